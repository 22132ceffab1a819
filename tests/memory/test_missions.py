import asyncio
import random
import re
import time
from itertools import count, pairwise

import pytest

from backsoon.adapters.sandbox.model import BAD_KEY, call, say
from backsoon.bot.operations.retention import forget_older_than
from backsoon.policies.types import DAY, HOUR, MINUTE
from backsoon.storage.memory_tables import Mission, Question
from backsoon.storage.tables import Proposal, Run
from tests.support.postgres import free_port
from tests.support.team import assembled

GOAL = "find questions here that go unanswered, and draft answers"


def draft(request):
    return say("draft-" + re.findall(r"question-(\w+)", request.tail)[-1])


async def resident(team, features="delivery,resident"):
    """Over HTTP, because a socket is taken for dead whenever the clock jumps."""
    team.fallback, port = draft, free_port()
    team.slack.use_http(port)
    return await team.start(features=features, port=port)


@pytest.fixture
async def team(unstarted):
    return await resident(unstarted)


def order(team, words):
    return team.slack.command(f"mission {words}", by=team.slack.admin)


async def start(team, terms=""):
    await team.slack.click(await order(team, f"start {terms} {GOAL}"), "Start")
    await team.idle()


def cards(team):
    return team.slack.posts(to=team.slack.approver, button="Approve")


async def run_for(team, seconds):
    """Moves the clock from each of the mission's timers to the next."""
    end = time.time() + seconds
    await team.idle()
    while (left := end - time.time()) > 0:
        due = [row.next_at - time.time() + 0.01 for row in await team.rows(Mission, status="active")]
        await team.advance(max(min([left, *due]), 0))
        await team.bot.jobs["mission_cycle"](team.bot, 1)  # its timer may still be asleep, by the real clock
        await team.idle()


async def decide(team, choice):
    for card in cards(team):
        await team.slack.click(card, choice)
    await team.idle()


async def test_a_simulated_week_of_a_support_channel(team):
    slack, chance, asked = team.slack, random.Random(1), {}

    def ask(answered=False):
        message = slack.say(f"question-{len(asked)}x: how do I export?")
        asked[f"draft-{len(asked)}x"] = None if answered else message
        if answered:
            slack.say("like this", by=slack.member2, thread=message)
            slack.say("thanks", thread=message)

    async def started_since(earlier_runs):
        return sorted(run.started_at for run in await team.rows(Run))[earlier_runs:]

    await start(team, "7d $5")
    await slack.command("trust set mission ask", by=slack.admin)

    for _ in range(2):  # Monday and Tuesday: people answer some, and the drafts for the rest are approved
        for _ in range(3):
            ask(answered=True)
            ask()
            await run_for(team, chance.uniform(30, 50) * MINUTE)
            assert len(cards(team)) == 1
            await decide(team, "Approve")
        calls = len(team.model.requests)
        await run_for(team, 22 * HOUR)
        assert len(team.model.requests) == calls
    assert {post.parent: re.search(r"draft-\w+", post.visible)[0] for post in slack.posts(channel=slack.general)} == {
        message: text for text, message in asked.items() if message
    }

    calls, lookups = len(team.model.requests), len(slack.calls)  # Wednesday: nobody writes
    await run_for(team, DAY)
    assert (len(team.model.requests), len(slack.calls)) == (calls, lookups)

    for _ in range(12):  # Thursday: a flood, and the approver is away
        ask()
    await run_for(team, DAY)
    assert len(cards(team)) == len(team.model.requests) - calls == 5
    assert "rests until" in await order(team, "")

    await decide(team, "Approve")  # Friday: the next drafts are denied, and then each one after
    await run_for(team, 2 * HOUR)
    await slack.click(cards(team)[0], "Approve")
    earlier_runs = len(await team.rows(Run))
    await decide(team, "Deny")
    for _ in range(6):
        ask()
    for _ in range(8):
        await run_for(team, 3 * HOUR)
        await decide(team, "Deny")
    gaps = [later - earlier for earlier, later in pairwise(await started_since(earlier_runs))]
    assert HOUR < gaps[0] < gaps[1] < gaps[-1]

    await run_for(team, 2 * DAY)  # the weekend, and the end
    [mission] = await team.rows(Mission)
    assert mission.status == "over" and slack.posts("reached its end", to=slack.admin)
    calls = len(team.model.requests)
    ask()
    await team.advance(DAY)
    assert len(team.model.requests) == calls
    assert 0 < sum(run.cost for run in await team.rows(Run)) <= 5
    assert {row.action for row in await team.rows(Proposal)} == {"mission"}


async def test_a_mission_stays_within_its_budget_however_long_its_runs_would_go_on(team):
    words = (f"word{number}x" for number in count())
    for _ in range(40):
        team.slack.say(f"{next(words)} {'detail ' * 900}", channel=team.slack.deploys)
    words = (f"word{number}x" for number in count())
    team.fallback = lambda _: say("thinking " * 300) + call("search", contains=[next(words)])
    for number in range(3):
        team.slack.say(f"question-{number}", ago=HOUR)
    await start(team, "$0.15")
    await run_for(team, 3 * DAY)
    assert 0.1 < sum(run.cost for run in await team.rows(Run)) <= 0.15
    assert team.slack.posts("used its budget", to=team.slack.admin)
    assert not team.slack.posts(channel=team.slack.general)


async def test_nothing_starts_until_the_card_with_its_budget_and_end_is_confirmed(team):
    slack = team.slack
    slack.say("question-old: anyone?", ago=HOUR)
    slack.say("question-ancient: anyone?", ago=3 * DAY)
    card = await order(team, f"start $2 3d {GOAL}")
    assert "$2.00" in card and "Ends" in card and GOAL in card and "needs approval" in card
    await team.restart()
    assert not team.model.requests
    await slack.click(card, "Start")
    await slack.expect("draft-old", to=slack.approver, button="Approve")
    assert len(team.model.requests) == 1 and GOAL in team.model.requests[0].tail
    assert "has a mission already" in await order(team, "start something else")


async def test_stopping_a_mission_withdraws_its_drafts(team):
    team.slack.say("question-1", ago=HOUR)
    await start(team)
    assert cards(team)
    assert "Stopped mission M1" in await order(team, "stop")
    team.slack.say("question-2")
    await team.idle()
    await team.advance(DAY)
    assert not cards(team) and len(team.model.requests) == 1
    assert "an admin stopped it" in await order(team, "list")


async def test_a_missions_thread_gets_no_direct_answer_and_its_run_cannot_act(unstarted, word_embedder):
    team = await resident(unstarted, "reentry,delivery,resident,memory,instructions")
    await team.trust(action="reply")
    question = team.slack.say("question-1", ago=HOUR)
    await start(team)
    acts = {"come_back", "cancel_reentry", "post_message", "remember", "forget", "propose_instruction"}
    assert "stay_quiet" in team.model.requests[0].tools and not acts & set(team.model.requests[0].tools)
    team.slack.say("anyone?", thread=question)
    await run_for(team, HOUR)
    assert len(cards(team)) == len(team.model.requests) == 1 and not team.slack.posts(thread=question)


async def test_a_mission_leaves_alone_what_is_not_a_waiting_members_question(team):
    slack = team.slack
    await team.slack.click(await order(team, f"start {slack.shared.mention} {GOAL}"), "Start")
    slack.say("question-outsider", by=slack.outsider, channel=slack.shared)
    slack.join(slack.deploy_bot, slack.shared)
    slack.say("question-bot", by=slack.deploy_bot, channel=slack.shared)
    slack.say("question-elsewhere")
    slack.delete(slack.say("question-deleted", channel=slack.shared))
    answered = slack.say("question-answered", channel=slack.shared)
    await team.idle()
    with slack.losing_events():
        slack.say("an answer", by=slack.member2, thread=answered)
    await run_for(team, 2 * HOUR)
    assert not team.model.requests


async def test_a_quiet_run_is_not_repeated_and_a_failed_one_is(team):
    team.fallback = lambda request: BAD_KEY if "question-2" in request.tail else call("stay_quiet", reason="chat")
    team.slack.say("question-1", ago=HOUR)
    team.slack.say("question-2", ago=HOUR)
    await start(team)
    team.fallback = draft
    await run_for(team, 2 * HOUR)
    [card] = cards(team)
    assert "draft-2" in card and len(team.model.requests) == 3


async def test_a_mission_on_postgres_finds_what_was_asked_while_it_was_down(postgres_url):
    async with assembled(postgres_url) as team:
        await start(await resident(team))
        await team.stop()
        with team.slack.losing_events():
            team.slack.say("question-1")
        await team.start()
        await team.slack.until(lambda: team.slack.calls_to("users.conversations"), "the catch-up")
        await run_for(team, HOUR)
        assert "1 written, 0 posted, 1 waiting" in await order(team, "")
        team.slack.archive(team.slack.general)
        await team.slack.expect("is over", to=team.slack.admin)


async def test_mistakes_are_named_and_start_nothing(team):
    slack = team.slack
    mistakes = {
        "strat x": "mission start [#channel]",
        "start": "Say what",
        "start 90d x": "at most 30 days",
        f"start {slack.unjoined.mention} x": "/invite",
        "stop M9": "not running",
    }
    for words, cause in mistakes.items():
        assert cause in await order(team, words)
    assert "Only an admin" in await slack.command("mission start x")
    card = await order(team, "start x")
    await team.advance(2 * HOUR)
    assert "no longer live" in await slack.click(card, "Start")
    assert not await team.rows(Mission, status="active")


async def test_retention_removes_a_mission_that_is_long_over_and_keeps_one_that_is_not(team):
    team.slack.say("question-1", ago=HOUR)
    await start(team)
    await order(team, "stop")
    await start(team)
    await forget_older_than(team.bot.db, days=-0.01)
    assert [row.id for row in await team.rows(Mission)] == [2]
    assert {row.mission_id for row in await team.rows(Question)} == {2}


async def test_a_mission_does_not_post_once_a_person_has_answered(unstarted):
    team = await resident(unstarted)
    slack = team.slack
    await team.trust(action="mission")
    await start(team)
    await slack.command("pause", by=slack.admin)
    asked = slack.say("question-1x: how do I export?")
    await run_for(team, HOUR)
    assert [p.state for p in await team.rows(Proposal)] == ["held"]
    slack.say("File > Export", thread=asked, by=slack.member2)
    slack.say("thanks, solved", thread=asked)
    await team.idle()
    await slack.command("resume", by=slack.admin)
    await run_for(team, HOUR)
    assert not slack.posts("draft-1x", thread=asked)


async def test_stopping_a_mission_withdraws_a_draft_that_is_waiting_out_a_429(team):
    slack = team.slack
    await team.trust(action="mission")
    asked = slack.say("question-1x", ago=HOUR)
    throttle = slack.faults.throttle("chat.postMessage", times=None, when=lambda args: args.get("thread_ts"))
    await slack.click(await order(team, f"start {GOAL}"), "Start")
    await slack.until(lambda: throttle.hits)
    await order(team, "stop")
    throttle.clear()
    await team.idle()
    assert not slack.posts(thread=asked)


async def test_an_answer_that_is_caught_up_late_withdraws_the_draft(team):
    slack = team.slack
    asked = slack.say("question-1x", ago=HOUR)
    team.fallback = lambda _: asyncio.Future()
    await slack.click(await order(team, f"start {GOAL}"), "Start")
    await slack.until(lambda: team.model.requests)
    await team.stop()
    with slack.losing_events():
        slack.say("File > Export", thread=asked, by=slack.member2)
    team.fallback, catching_up = draft, slack.faults.hang("users.conversations")
    await team.start()
    await slack.until(lambda: cards(team))
    catching_up.clear()
    await team.idle()
    assert not cards(team)
