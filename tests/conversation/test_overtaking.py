"""News that arrives while the bot is still acting on what it knew before."""

import asyncio
import json

import pytest

from backsoon.adapters.sandbox.model import call, say
from backsoon.storage.tables import Signal
from tests.support.holding import writer_held
from tests.support.looking import give_look, look


@pytest.mark.parametrize("how", ["delete", "edit"])
async def test_a_second_thought_counts_though_its_request_is_not_yet_committed(team, how):
    slack, heard = team.slack, []

    async def note(event):
        heard.append(type(event).__name__)

    root = slack.say("a thread")
    await team.idle()
    team.bot.listeners.insert(0, note)
    team.fallback = lambda _: asyncio.Future()
    async with writer_held(team) as queued:
        asked = slack.mention("post on Monday", thread=root)
        await queued(1)
        slack.delete(asked) if how == "delete" else slack.edit(asked, "post on Tuesday")
        await slack.until(lambda: {"Deleted", "Edited"} & set(heard))
        await team.rows(Signal)  # as long as its own look at the database takes
    await slack.acked()
    assert {signal.text for signal in await team.rows(Signal)} == {"" if how == "delete" else "post on Tuesday"}


async def test_an_edit_made_while_the_run_is_being_seeded_reaches_it(team, slow_download):
    asked = team.slack.mention("remind me on Monday", files={"a.txt": b"a"})
    await slow_download.begun.wait()
    team.slack.edit(asked, asked.text.replace("Monday", "Tuesday"))
    await team.slack.acked()
    slow_download.go.set()
    await team.idle()
    [request] = team.model.requests
    assert request.tail.endswith("on Tuesday") and len(team.slack.posts(thread=asked)) == 1


async def test_a_mention_added_while_the_classifier_decides_is_answered(team):
    slack, verdict = team.slack, asyncio.Future()
    job = await team.ask()
    team.fallback = lambda request: verdict if request.schema else say("here you are")
    said = slack.say("what about yesterday?", thread=job.message, by=slack.member2)
    await slack.until(lambda: team.model.requests[-1].schema)
    slack.edit(said, f"{slack.bot.mention} what about yesterday?")
    await slack.acked()
    verdict.set_result(say(json.dumps({"for_me": False})))
    await team.idle()
    assert [post.visible for post in team.after(job)] == ["here you are"]


async def test_a_follow_up_that_the_deadline_kept_from_the_model_gets_its_own_run(team, slow_download, deadline):
    looked = asyncio.Future()
    give_look(team, lambda _: looked)
    job = await team.ask(look(0), wait=False)
    await team.slack.until(lambda: job.requests)
    team.slack.mention("and check this log", thread=job.message, files={"a.txt": b"a"})
    await team.slack.acked()
    looked.set_result("something")
    await slow_download.begun.wait()
    await deadline()
    await team.idle()
    assert team.model.requests[-1].tail.endswith("and check this log")


@pytest.mark.parametrize("where", ["thread", "dm"])
async def test_a_stop_that_is_caught_up_late_spares_a_newer_request(team, where):
    slack, step = team.slack, asyncio.Future()
    channel = slack.dm_of(slack.member) if where == "dm" else slack.general
    job = await team.ask(channel=channel)
    place = {"thread": job.message} if where == "thread" else {"channel": channel}
    await team.idle()
    await team.stop()
    with slack.losing_events():
        slack.say("never mind", **place)
    catching_up = slack.faults.hang("users.conversations")
    await team.start()
    newer = await team.ask(step, wait=False, **place)
    await slack.until(lambda: newer.requests)
    catching_up.clear()
    await slack.until(lambda: team.rows(Signal, text="never mind"), "the catch-up")
    step.set_result(call("status"))
    await slack.expect(f"confirmed-{newer.tag}")
    assert "never mind" not in newer.requests[-1].tail


async def test_a_list_of_people_on_its_way_does_not_undo_the_news_that_one_is_now_a_guest(team):
    slack = team.slack
    slack.alert("the secret is swordfish")
    listing = slack.faults.hang("users.list", applied=True)
    admins = asyncio.create_task(team.bot.admins())
    await slack.until(lambda: listing.hits and listing.hits[0].result)
    slack.leave(slack.member2, slack.deploys)
    slack.change_person(slack.member2, role="guest")
    await slack.acked()
    listing.clear()
    await admins
    job = await team.ask(call("read_channel", channel="#deploys"))
    assert job.results[0]["is_error"] and "swordfish" not in job.requests[-1].text


@pytest.mark.parametrize("how", ["delete", "edit"])
async def test_an_edit_that_is_caught_up_late_does_not_undo_a_newer_second_thought(team, how):
    slack = team.slack
    asked = (await team.ask(text="on Monday")).message
    await team.idle()
    await team.stop()
    with slack.losing_events():
        slack.edit(asked, "on Tuesday")
    reading = slack.faults.hang("conversations.replies", applied=True)
    await team.start()
    await slack.until(lambda: reading.hits and reading.hits[0].result)
    slack.delete(asked) if how == "delete" else slack.edit(asked, "on Friday")
    await slack.acked()
    reading.clear()
    await team.idle()
    assert [signal.text for signal in await team.rows(Signal)] == ["" if how == "delete" else "on Friday"]


async def test_a_stop_that_is_caught_up_late_spares_a_newer_request_that_its_run_has_taken(team):
    slack, step = team.slack, asyncio.Future()
    job = await team.ask(asyncio.Future(), wait=False)
    await slack.until(lambda: job.requests)
    await team.stop()
    with slack.losing_events():
        slack.say("never mind", thread=job.message)
    job.steps, catching_up = [step, asyncio.Future()], slack.faults.hang("users.conversations")
    await team.start()
    await slack.until(lambda: job.requests[1:])
    slack.mention("what about lunch?", thread=job.message)
    await slack.acked()
    step.set_result(call("status"))
    await slack.until(lambda: "lunch" in job.requests[-1].tail)
    catching_up.clear()
    await team.idle()
    assert {post.visible for post in slack.posts(thread=job.message)} == {"Stopped.", "ok"}


async def test_a_run_follows_a_channel_whose_id_changes_under_it(team):
    answer = asyncio.Future()
    job = await team.ask(answer, wait=False)
    await team.slack.until(lambda: job.requests)
    team.slack.change_id(team.slack.general)
    await team.slack.acked()
    answer.set_result(say("the answer"))
    await team.idle()
    assert [(post.parent, post.visible) for post in team.slack.posts()] == [(job.message, "the answer")]
