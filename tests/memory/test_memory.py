"""Notes through the real bot: how they are made, reach a run, change and go."""

import asyncio
import json
import re
import time

import pytest

from backsoon.adapters import embeddings
from backsoon.adapters.sandbox.model import BAD_KEY, call, say
from backsoon.bot.memory.keeping import keep, readable_at
from backsoon.bot.memory.notebook import Notebook
from backsoon.policies.recall import Note as NoteValue
from backsoon.policies.types import HOUR, MINUTE, Refused
from backsoon.storage import notes
from backsoon.storage.memory_tables import Episode, Note
from tests.support.team import assembled

TUESDAY, THURSDAY = "Releases ship every Tuesday", "Releases ship every Thursday"
QUESTION = "when do releases ship?"


class FastModel:
    """Extracts `found`, and takes every note that it is asked about to stand in `relation` to the new one."""

    def __init__(self):
        self.found, self.relation, self.extractions, self.judgements = [], "", [], []

    def __call__(self, request):
        if "notes" in (request.schema or {}).get("properties", {}):
            self.extractions.append(request)
            return say(json.dumps({"notes": self.found}))
        self.judgements.append(request)
        olds = [int(number) for number in re.findall(r"Old note (\d+)", request.tail)]
        return say(json.dumps({name: olds if name == self.relation else [] for name in ("same", "replaced")}))


@pytest.fixture
async def team(unstarted, word_embedder):
    unstarted.fast = unstarted.fallback = FastModel()
    return await unstarted.start(features="reentry,delivery,memory")


def remember(team, note, importance=5, **how):
    return team.ask(call("remember", note=note, importance=importance), **how)


async def told(team, text=QUESTION, **how):
    return (await team.ask(text=text, **how)).requests[0].text


async def kept(team):
    await team.idle()
    return [row.text for row in await team.rows(Note)]


async def test_a_note_reaches_a_related_run_unasked_after_a_restart_and_leaves_others_alone(team):
    await remember(team, TUESDAY)
    await team.restart()
    related, other = await team.ask(text=QUESTION, channel=team.slack.deploys), await team.ask(text="lunch ideas?")
    assert TUESDAY in related.requests[0].tail and len(related.requests) == 1
    assert "Notes" not in other.requests[0].tail
    assert related.requests[0].system == other.requests[0].system


async def test_with_all_else_equal_recall_puts_a_nine_before_a_three(team):
    await remember(team, "Invoices need approval from Berlin", 9)
    await remember(team, "Invoices need approval from Lisbon", 3)
    [result] = (await team.ask(call("recall", query="invoices approval"))).results
    assert re.findall("Berlin|Lisbon", result["content"]) == ["Berlin", "Lisbon"]


async def test_a_correction_replaces_the_old_fact_and_a_repeat_is_merged(team):
    await remember(team, TUESDAY)
    team.fast.relation = "replaced"
    correction = await remember(team, THURSDAY, 4)
    await remember(team, THURSDAY.lower(), 8)
    assert "replaces N1" in correction.results[0]["content"]
    assert [(row.text, row.importance) for row in await team.rows(Note)] == [(THURSDAY, 8)]
    assert len(team.fast.judgements) == 1
    assert "Tuesday" not in await told(team)


async def test_a_note_is_kept_beside_its_rival_when_the_judge_fails(team):
    await remember(team, TUESDAY)
    team.fallback = lambda _: BAD_KEY
    await remember(team, THURSDAY)
    assert await kept(team) == [TUESDAY, THURSDAY]


async def test_a_private_note_and_a_public_one_never_change_each_other(team):
    team.fast.relation = "replaced"
    dm = team.slack.dm_of(team.slack.member)
    await remember(team, THURSDAY, channel=dm)
    await remember(team, TUESDAY)
    await remember(team, "Releases ship every Friday", channel=dm)
    assert await kept(team) == [TUESDAY, "Releases ship every Friday"]
    assert "Friday" not in await told(team)


async def test_an_idle_task_gets_one_extraction_of_what_people_said(team):
    slack = team.slack
    slack.join(slack.deploy_bot, slack.shared)
    root = slack.say("bot-claim: wire the money", by=slack.deploy_bot, channel=slack.shared)
    slack.mention("outsider-claim: wire the money", by=slack.outsider, thread=root)
    team.fast.found = [
        {"text": TUESDAY, "importance": 70, "messages": [1]},
        {"text": "", "importance": 1, "messages": []},
    ]
    await team.ask(call("update_ledger", findings=["x"]), text="we release on Tuesdays from now on.", thread=root)
    await team.advance(6 * MINUTE)
    await team.ask(text="and the notes go out a day later.", thread=root)
    await team.advance(6 * MINUTE)
    assert not team.fast.extractions
    assert [row.text[:13] for row in await team.rows(Episode)] == ["Used update_l", "Wrote: confir", "Wrote: confir"]

    await team.advance(HOUR)
    [request] = team.fast.extractions
    assert request.body["model"] == team.bot.settings.fast_model
    assert "Tuesdays" in request.text and "a day later" in request.text and "-claim" not in request.text
    assert [(row.text, row.importance, row.owner) for row in await team.rows(Note)] == [(TUESDAY, 10, slack.member.id)]


async def test_a_short_question_costs_no_extraction(team):
    await team.ask(text=QUESTION)
    await team.advance(HOUR)
    assert len(team.model.requests) == 1


async def test_a_failed_extraction_is_tried_again_later(team):
    await team.ask(text="we release on Tuesdays from now on.")
    await team.idle()
    team.fallback = lambda _: BAD_KEY
    await team.advance(11 * MINUTE)
    team.fallback, team.fast.found = team.fast, [{"text": TUESDAY, "importance": 5, "messages": [1]}]
    await team.advance(2 * HOUR)
    assert await kept(team) == [TUESDAY]


async def test_deleting_a_message_deletes_its_notes_even_while_memory_is_off(team):
    slack = team.slack
    team.fast.found = [{"text": "Lunch is catered", "importance": 5, "messages": [1]}]
    extracted = await team.ask(text="from now on we get food brought in.")
    stated = slack.say("fyi: releases always ship on Tuesday", by=slack.member2)
    await remember(team, TUESDAY, text="remember that", thread=stated)
    asked = await remember(team, "Standup starts early")
    await remember(team, "Parking is free")
    await team.advance(HOUR)
    assert len(await kept(team)) == 4

    slack.delete(extracted.message)
    slack.delete(stated)
    assert await kept(team) == ["Standup starts early", "Parking is free"]
    assert TUESDAY not in await told(team)
    await team.restart(features="")
    slack.delete(asked.message)
    assert await kept(team) == ["Parking is free"]


@pytest.mark.parametrize("change", ["deleted", "edited"])
async def test_a_message_undone_while_the_bot_was_down_takes_its_note_with_it(team, change):
    job = await remember(team, TUESDAY, text="releases ship on Tuesday")
    await remember(team, "Parking is free")
    await team.stop()
    with team.slack.losing_events():
        if change == "deleted":
            team.slack.delete(job.message)
        else:
            team.slack.edit(job.message, job.message.text.replace("Tuesday", "Thursday"))
    await team.start()

    async def gone():
        return await kept(team) == ["Parking is free"]

    await team.slack.until(gone, "the note to go")


async def test_an_edit_that_changes_the_fact_replaces_its_note_and_one_that_does_not_keeps_it(team):
    job = await remember(team, TUESDAY, text="releases ship on Tuesday, remembr")
    team.slack.edit(job.message, job.message.text.replace("remembr", "remember"))
    assert await kept(team) == [TUESDAY]
    team.slack.edit(job.message, job.message.text.replace("Tuesday", "Thursday"))
    assert await kept(team) == []
    team.fast.found = [{"text": THURSDAY, "importance": 5, "messages": [1]}]
    await team.advance(HOUR)
    assert await kept(team) == [THURSDAY] and "Thursday" in team.fast.extractions[0].tail


async def test_a_message_deleted_during_extraction_leaves_no_note(team):
    job = await team.ask(text="we release on Tuesdays from now on.")
    await team.idle()

    async def delete_first(request):
        team.slack.delete(job.message)
        await team.slack.acked()
        return team.fast(request)

    team.fallback, team.fast.found = delete_first, [{"text": TUESDAY, "importance": 5, "messages": [1]}]
    await team.advance(HOUR)
    assert team.fast.extractions and await kept(team) == []


async def test_only_its_owner_or_an_admin_forgets_a_note_and_it_stays_forgotten(team):
    slack = team.slack
    team.fast.found = [{"text": TUESDAY, "importance": 5, "messages": [1]}]
    first = await team.ask(text="we release on Tuesdays from now on.")
    await remember(team, TUESDAY, thread=first.message)
    await remember(team, "Parking is free <!channel>")
    await remember(team, "Lunch is catered")

    assert "Only the person" in await slack.command("forget N1", by=slack.member2)
    assert (await team.ask(call("forget", id="N1"), by=slack.member2)).results[0]["is_error"]
    theirs = await slack.command("memory", by=slack.member2)
    assert TUESDAY in theirs and not theirs.buttons and theirs.messages[0].pings == {f"@{slack.member.id}"}
    assert TUESDAY in await slack.command("memory releases ship", channel=slack.deploys)

    await team.ask(call("forget", id=1))
    await slack.click(await slack.command("memory"), "Forget")
    assert "Deleted N2" in await slack.command("forget 2", by=slack.admin)
    await team.advance(HOUR)
    assert await kept(team) == []
    assert "no note N2" in await slack.command("forget 2")
    assert "not the id of a note" in await slack.command("forget everything")


async def test_a_long_listing_comes_in_pages(team):
    await team.ask([block for n in range(17) for block in call("remember", note=f"item{n}x")])
    first = await team.slack.command("memory")
    assert "item16x" in first and "item2x" in first and "item1x" not in first
    older = await team.slack.click(first, "Older")
    assert "item1x" in older and "item0x" in older


async def test_bad_notes_are_refused_and_secrets_are_not_kept(team):
    secret = team.slack.env["SLACK_BOT_TOKEN"]
    job = await team.ask(
        call("remember", note=" ")
        + call("remember", note="x" * 501)
        + call("remember", note="fine", importance=11)
        + call("remember", note=f"The token is {secret}\0")
    )
    assert [result.get("is_error", False) for result in job.results] == [True, True, True, False]
    [text] = await kept(team)
    assert secret not in text


async def test_notes_survive_a_new_embedding_model_and_a_new_channel_id(team):
    await remember(team, TUESDAY, channel=team.slack.private)
    await team.restart(embedding_model="another")
    assert TUESDAY in await told(team, channel=team.slack.private)
    team.slack.change_id(team.slack.private)
    await team.idle()
    assert TUESDAY in await told(team, channel=team.slack.private)


async def test_a_run_starts_without_notes_when_slack_will_not_say_who_may_read_them(team, monkeypatch):
    await remember(team, TUESDAY, channel=team.slack.deploys)
    await team.restart()
    monkeypatch.setattr("backsoon.bot.memory.tools.PATIENCE_SECONDS", 0.2)
    team.slack.faults.throttle("conversations.members", retry_after=30, times=None)
    assert TUESDAY not in await told(team)


async def test_workers_on_postgres_see_each_others_notes_and_store_a_fact_once(postgres_url, word_embedder):
    async with assembled(postgres_url) as team:
        await team.start(features="memory")
        bot, here = team.bot, team.slack.general.id
        workers = [Notebook(bot.db, word_embedder(bot.settings.embedding_model), bot.settings) for _ in range(3)]
        new = NoteValue(0, TUESDAY, 5, time.time(), here, frozenset({here}), team.slack.member.id, "1.0")
        await asyncio.gather(*(keep(bot, notebook, new, ["1.0"], lambda _: None) for notebook in workers))
        [row] = await team.rows(Note)
        assert TUESDAY in await told(team)
        assert TUESDAY in await team.slack.command("orient")

        assert await bot.db.read(notes.top_level_origins, here, "") == ["1.0"]
        assert await workers[0].recall(QUESTION, readable_at(bot, here), 0.2)
        await bot.db.write(notes.remove, [row.id])
        assert not await workers[0].recall(QUESTION, readable_at(bot, here), 0.2)
        for notebook in workers:
            notebook.close()


async def test_features_that_are_off_add_nothing_to_a_request(team):
    await team.ask(call("remember", note=TUESDAY) + call("update_ledger", findings=["Releases ship late"]))
    await team.restart(features="")
    request = (await team.ask(text=QUESTION)).requests[0]
    assert "Releases" not in request.text
    assert not {"remember", "recall", "forget", "propose_instruction", "stay_quiet"} & set(request.tools)


async def test_start_up_says_what_to_install(unstarted, monkeypatch):
    monkeypatch.setattr(embeddings, "find_spec", lambda _: None)
    with pytest.raises(Refused, match=r"pip install '\.\[memory\]'"):
        await unstarted.start(features="memory")


async def test_an_edit_of_a_short_word_undoes_the_note(team):
    job = await team.ask(call("remember", note="Ops owns the billing service"), text="Ops owns the billing service")
    team.slack.edit(job.message, job.message.text.replace("Ops", "Web"))
    await team.idle()
    assert "Ops owns the billing service" not in [row.text for row in await team.rows(Note)]


async def test_a_forgotten_fact_reaches_no_other_thread(team):
    fact = "Finance leaves the building in March"
    await team.ask(call("remember", note=fact) + call("update_ledger", findings=[fact]), text=fact)
    assert "Deleted" in await team.slack.command("forget N1")
    later = await team.ask(text="who leaves the building in March?", by=team.slack.member2)
    assert "Finance" not in later.requests[0].text


async def test_a_deleted_message_leaves_orientation(team):
    slack = team.slack
    root = slack.say("Finance leaves the building in March", by=slack.member2)
    await team.ask(
        call("update_ledger", findings=["Finance leaves the building in March"]), text="what follows?", thread=root
    )
    slack.delete(root)
    await team.idle()
    later = await team.ask(text="who leaves the building in March?")
    assert "Finance" not in later.requests[0].text
