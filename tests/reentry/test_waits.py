"""Coming back on an event."""

import json
import re

import pytest

from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.types import DAY, HOUR, MINUTE
from backsoon.storage.tables import Match, Reentry

FAILURE = {"channel": "#deploys", "contains": ["failed"]}


async def test_a_failure_reported_by_the_deploy_bot_wakes_a_run_that_reports_to_the_thread(team):
    slack = team.slack
    await team.trust()
    for days in (1, 3, 9):
        slack.alert("Deploy failed", ago=days * DAY)
    job = await team.come_back(event=FAILURE | {"sender": "deploybot"})
    assert "matched 2 times in the past week" in job.answer
    slack.alert("Deploy succeeded")
    slack.say("my build failed", channel=slack.deploys)
    slack.alert("Deploy failed elsewhere", channel=slack.add_channel("other", [slack.bot, slack.deploy_bot]))
    await team.idle()
    assert not job.wakes

    alert = slack.alert("Deploy 42 FAILED")
    slack.alert("Deploy 43 failed")
    await team.idle()
    [wake], [post] = job.wakes, team.after(job)
    assert "Deploy 42 FAILED" in wake.tail
    assert slack.permalink(alert) in wake.tail
    assert job.result in post


@pytest.mark.parametrize(
    "content",
    [
        {"attachments": [{"fallback": "Deploy", "fields": [{"title": "Status", "value": "it failed badly"}]}]},
        {"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "it failed badly"}}]},
    ],
)
async def test_an_alert_with_no_text_is_matched_and_shown_to_the_model(team, content):
    job = await team.come_back(event=FAILURE)
    team.slack.alert("", **content)
    await team.idle()
    assert "it failed badly" in job.wakes[0].tail


async def test_ten_waits_an_idle_day_and_500_other_messages_cost_nothing(team):
    waits = (
        call("come_back", goal="g", event=FAILURE | {"contains": [f"fault {n}"], "means": "bad"}) for n in range(10)
    )
    await team.ask([block for wait in waits for block in wait])
    await team.advance(DAY)
    calls, slack_calls = len(team.model.requests), len(team.slack.calls)
    for number in range(500):
        team.slack.alert(f"all is well {number}")
    await team.idle()
    assert (len(team.model.requests), len(team.slack.calls)) == (calls, slack_calls)
    assert not await team.rows(Match)


async def test_fifty_alerts_are_two_messages(team):
    job = await team.come_back(event=FAILURE, say="A deploy failed", repeat=True)
    await team.idle()
    alerts = [team.slack.alert(f"deploy {number} failed") for number in range(50)]
    await team.idle()
    await team.slack.redeliver(alerts[7])
    await team.advance(5 * MINUTE)
    await team.advance(HOUR)
    first, second = team.after(job)
    assert any(team.slack.permalink(alert) in first.visible for alert in alerts)
    assert "49 matches" in second


async def test_an_edit_counts_only_if_it_newly_matches_and_a_message_only_once(team):
    slack = team.slack
    old = slack.say("this failed yesterday", channel=slack.deploys, ago=DAY)
    running = slack.alert("Deploy running")
    job = await team.come_back(event=FAILURE, say="Failure", repeat=True)
    slack.edit(old, "this failed two days ago")
    await team.idle()
    assert not team.after(job)
    for text in ("Deploy failed", "Deploy retrying", "Deploy failed again"):
        slack.edit(running, text)
        await team.idle()
    await team.advance(HOUR)
    assert len(team.after(job)) == 1


async def test_a_match_that_comes_while_the_model_is_thinking_is_not_missed(team):
    def script(request):
        if request.tool_results:
            return say("Watching")
        team.slack.alert("Deploy failed")
        return call("come_back", goal="g", event=FAILURE, say="It broke")

    team.fallback = script
    question = team.slack.mention("tell me if it has failed", channel=team.slack.deploys)
    alert = await team.slack.expect("See it", thread=question)
    assert team.slack.permalink(question) not in alert.visible


async def test_a_reaction_counts_only_if_it_is_new(team):
    slack = team.slack
    plan = slack.say("The plan")
    slack.react(plan, "+1", slack.admin)
    await team.idle()
    job = await team.come_back(thread=plan, event={"this_thread": True, "reaction": ":thumbsup:"}, say="Agreed")
    slack.react(plan, "eyes", slack.member2)
    slack.react(plan, "+1", slack.member)
    await team.restart()
    assert not team.after(job)
    slack.react(plan, "+1::skin-tone-3", slack.member2)
    await slack.expect("Agreed", after=job.answer)


async def test_means_is_asked_only_after_the_other_filters_and_in_batches(team):
    def judge(request):
        lines = re.findall(r"^(\d+): (.*)", request.tail, re.MULTILINE)
        return say(json.dumps({"matching": [int(number) for number, text in lines if "customers" in text]}))

    job = await team.come_back(event=FAILURE | {"means": "customers are affected"}, say="Customers!")
    await team.idle()
    team.fallback, team.model.delay, before = judge, 0.2, len(team.model.requests)
    team.slack.alert("all fine for customers")
    for number in range(10):
        team.slack.alert(f"lint {number} failed")
    await team.idle()
    asked = team.model.requests[before:]
    assert 1 <= len(asked) < 5
    assert all(each.body["model"] == team.bot.settings.fast_model and "all fine" not in each.text for each in asked)
    assert not team.after(job)
    team.slack.alert("checkout failed for customers")
    await team.slack.expect("Customers!", after=job.answer)


async def test_another_bot_that_answers_every_post_starts_no_loop(team):
    slack = team.slack
    job = await team.come_back(channel=slack.deploys, event={"channel": "#deploys"}, say="Seen", repeat=True)
    slack.alert("a real event")
    for _ in range(3):
        await team.idle()
        slack.alert(f"{slack.bot.mention} thanks!", thread=job.message)
        slack.alert(f"{slack.bot.mention} posted something")
        await team.advance(6 * MINUTE)
    assert len(team.after(job)) == 1
    assert len(team.model.requests) == 2


async def test_a_match_during_downtime_is_caught_up_once(team):
    slack = team.slack
    plan = slack.say("The plan")
    message = await team.come_back(event=FAILURE, say="Failure", repeat=True)
    reaction = await team.come_back(thread=plan, event={"this_thread": True, "reaction": "+1"}, say="Agreed")
    await team.idle()
    await team.stop()
    with slack.losing_events():
        slack.alert("it failed", thread=slack.alert("Deploy started"))
        slack.react(plan, "+1", slack.admin)
    await team.advance(DAY)
    await team.start()
    await slack.until(lambda: team.after(message) and team.after(reaction))
    await team.restart()
    await team.advance(HOUR)
    assert len(team.after(message)) == len(team.after(reaction)) == 1


async def test_a_dropped_socket_misses_no_match(team):
    job = await team.come_back(event=FAILURE, say="Failure")
    await team.idle()
    with team.slack.losing_events():
        team.slack.alert("Deploy failed")
    await team.slack.drop_sockets("refresh_requested")
    await team.slack.expect("Failure", after=job.answer)


async def test_a_wait_with_a_deadline_ends_quietly_if_nothing_matched(team):
    job = await team.come_back(event=FAILURE, in_seconds=HOUR)
    await team.advance(HOUR)
    team.slack.alert("Deploy failed")
    await team.idle()
    assert not job.wakes
    assert "nothing matched in time" in job.answer


async def test_an_open_ended_wait_is_offered_renewal_before_it_expires(team):
    slack = team.slack
    kept, lapsed = await team.come_back(event=FAILURE, say="Kept"), await team.come_back(event=FAILURE, say="Lapsed")
    await team.advance(88 * DAY)
    offer = await slack.expect("Kept", to=slack.member, button="Renew")
    assert "now waits until" in await slack.click(offer, "Renew")
    await team.advance(4 * DAY)
    slack.alert("Deploy failed")
    await team.idle()
    assert team.after(kept)
    assert not team.after(lapsed)
    assert "Expired" in lapsed.answer


@pytest.mark.parametrize(
    ("lose", "why"),
    [
        (lambda slack, job: slack.archive(slack.deploys), "was archived"),
        (lambda slack, job: slack.remove_bot(slack.deploys), "no longer has me"),
        (lambda slack, job: slack.archive(slack.general), "was archived"),
        (lambda slack, job: slack.delete(job.message), "thread was deleted"),
    ],
)
async def test_the_owner_is_told_once_of_a_wait_that_can_no_longer_work(team, lose, why):
    job = await team.come_back(event=FAILURE)
    await team.idle()
    lose(team.slack, job)
    await team.idle()
    [notice] = team.slack.posts(to=team.slack.member)
    assert why in notice
    assert [row.status for row in await team.rows(Reentry)] == ["broken"]


async def test_if_the_owner_has_left_admins_are_told_but_not_what_was_private(team):
    slack = team.slack
    await team.come_back(in_seconds=HOUR, by=slack.member2, channel=slack.dm_of(slack.member2))
    slack.deactivate(slack.member2)
    await slack.expect("handoff", to=slack.admin)
    await team.advance(HOUR)
    assert "goal-job" not in await slack.expect("its owner has left", to=slack.admin)
    assert len(team.model.requests) == 2


async def test_a_wait_on_a_channel_that_turns_private_tells_the_thread_nothing(team):
    slack = team.slack
    await team.trust()
    job = await team.come_back(event=FAILURE)
    slack.make_private(slack.deploys)
    slack.alert("the secret deploy failed")
    await slack.expect("can no longer work", to=slack.member)
    assert not any("secret deploy" in request.text for request in team.model.requests)
    assert not team.after(job)


async def test_a_wait_follows_a_channel_whose_id_changes(team):
    slack = team.slack
    job = await team.come_back(event=FAILURE, say="Failure")
    await team.idle()
    slack.change_id(slack.deploys)
    slack.change_id(slack.general)
    await team.idle()
    slack.alert("Deploy failed")
    await slack.expect("Failure", thread=job.message, after=job.answer)
    await slack.expect("ok", after=slack.say("thanks, and now?", thread=job.message))
