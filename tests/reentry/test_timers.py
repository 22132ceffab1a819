"""Coming back at a time."""

import asyncio
import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from backsoon.adapters.sandbox.model import BAD_KEY, call, in_turn, say
from backsoon.policies.types import DAY, HOUR, MINUTE
from backsoon.storage.tables import Proposal, Reentry, Run

BERLIN = ZoneInfo("Europe/Berlin")


async def go_to(team, *moment, zone=UTC):
    await team.advance(datetime(*moment, tzinfo=zone).timestamp() - time.time())


def next_year():
    return datetime.now(UTC).year + 1


async def test_a_reminder_is_posted_in_the_askers_zone_with_no_model_call(team):
    year = next_year()
    job = await team.come_back(at=f"{year}-01-08T09:00", say="Cut the release")
    assert "Says: Cut the release" in job.answer
    assert "09:00 Europe/Berlin" in job.answer
    calls = len(team.model.requests)
    await go_to(team, year, 1, 8, 7, 59)
    assert team.slack.posts() == [job.answer]
    await go_to(team, year, 1, 8, 8, 0)
    [reminder] = team.slack.posts(after=job.answer)
    assert reminder.parent is job.message
    assert reminder.visible.startswith(f"{team.slack.member.mention} Cut the release")
    assert "Late" not in reminder
    assert len(team.model.requests) == calls
    assert "Done" in job.answer
    assert not job.answer.buttons


async def test_fixed_text_never_overtakes_its_receipt(team):
    team.model.delay = 0.2
    job = await team.come_back(in_seconds=0, say="now")
    await team.slack.expect(f"{team.slack.member.mention} now", after=job.answer)


async def test_a_look_again_resumes_from_the_ledger_and_thread_and_may_stay_quiet(team):
    steps = call("update_ledger", findings=["p95 was 900 ms"], open_questions=["Is it the cache?"])
    steps += call("come_back", goal="goal-job1x", in_seconds=14 * DAY)
    job = await team.ask(steps, on_wake=call("stay_quiet", reason="it is settled"))
    team.slack.say(f"{team.slack.member.mention} fixed it", thread=job.message, by=team.slack.member2)
    await team.restart()
    await team.advance(14 * DAY)
    [wake] = job.wakes
    assert all(words in wake.tail for words in ("p95 was 900 ms", "Is it the cache?", "fixed it", "goal-job1x"))
    assert team.slack.posts() == [job.answer]
    assert "nothing to report" in job.answer

    story = (await team.ask(call("status", id="R1"), thread=job.message)).results[0]["content"]
    assert "it is settled" in story
    assert "has cost $0." in story


async def test_a_promise_without_the_tool_gets_no_receipt_and_the_prompt_forbids_it(team):
    team.fallback = lambda _: say("I'll let you know!")
    answer = await team.slack.expect(thread=team.slack.mention("tell me later"))
    assert [block["type"] for block in answer.blocks] == ["markdown"]
    assert "Never say that you will remind" in team.model.requests[0].system


async def test_with_reentry_off_the_model_is_told_that_it_cannot_come_back(unstarted):
    team = await unstarted.start(features="")
    request = (await team.ask()).requests[0]
    assert request.tools == ["read_channel", "search", "update_ledger"]
    assert "cannot come back" in request.system


async def test_with_delivery_off_a_result_is_kept_and_the_receipt_says_so(unstarted):
    team = await unstarted.start(features="reentry")
    job = await team.come_back(in_seconds=60)
    assert "will not be posted" in job.answer
    await team.advance(60)
    assert team.slack.posts() == [job.answer]
    assert "/backsoon why R1" in job.answer
    assert job.result in (await team.rows(Proposal))[0].text


async def test_a_result_lands_under_its_request_while_another_thread_is_busy(team):
    await team.trust()
    job = await team.come_back(in_seconds=60, thread=team.slack.say("an older thread"))
    team.fallback = lambda _: asyncio.Future()
    team.slack.mention("something slow")
    await team.advance(60, idle=False)
    await team.release_timers()
    await team.slack.expect(job.result, thread=job.message)


async def test_downtime_across_the_due_time_gives_one_firing_marked_late(team):
    await team.trust()
    once, daily = await team.come_back(in_seconds=HOUR), await team.come_back(cron="0 9 * * *", say="Stand-up")
    await team.stop()
    await team.advance(daily.reentry.due_at - time.time() + 2 * DAY + 3 * HOUR)
    await team.start()
    await team.advance(0)
    assert "You are late" in once.wakes[0].tail
    for job in (once, daily):
        [post] = team.slack.posts(thread=job.message, after=job.answer)
        assert "Late: this was due" in post
    assert time.time() < (await team.rows(Reentry, id=daily.reentry.id))[0].due_at < time.time() + DAY


@pytest.mark.parametrize("month", [3, 10])
async def test_daily_at_nine_keeps_berlin_time_across_a_clock_change(team, month):
    year = next_year()
    change = max(day for day in range(25, 32) if datetime(year, month, day, tzinfo=UTC).weekday() == 6)
    await go_to(team, year, month, change - 2, 12, 0)
    job = await team.come_back(cron="0 9 * * *", say="Stand-up")
    assert "Europe/Berlin" in job.answer
    for _ in range(3):
        await team.advance((await team.rows(Reentry))[0].due_at - time.time())
    posted = [datetime.fromtimestamp(float(post.ts), BERLIN) for post in team.slack.posts(after=job.answer)]
    assert [(at.weekday(), at.hour, at.minute) for at in posted] == [(5, 9, 0), (6, 9, 0), (0, 9, 0)]


async def test_after_a_proactive_post_why_and_stop_that_find_their_mark(team):
    await team.trust()
    other, job = await team.come_back(cron="0 * * * *", say="other"), await team.come_back(cron="0 * * * *")
    await team.advance(HOUR)
    team.slack.say("why?", thread=job.message)
    await team.idle()
    assert f"you: @member {job.result}" in team.model.requests[-1].tail

    team.fallback = in_turn(call("cancel_reentry", id="R2"), say("Cancelled"))
    team.jobs.clear()
    team.slack.say("stop that", thread=job.message)
    await team.idle()
    assert "R2, waiting" in team.model.requests[-2].tail
    assert "R1" not in team.model.requests[-2].tail
    assert {row.id: row.status for row in await team.rows(Reentry)} == {other.reentry.id: "waiting", 2: "cancelled"}


async def test_one_that_is_listed_and_cancelled_from_elsewhere_never_fires(team):
    job = await team.come_back(in_seconds=HOUR, say="never", channel=team.slack.deploys)
    await team.restart()
    refused = await team.ask(call("cancel_reentry", id="R1"), by=team.slack.member2)
    assert "Only its owner or an admin" in refused.results[0]["content"]
    listed, cancelled = (await team.ask(call("status"), call("cancel_reentry", id=1))).results
    assert "R1, waiting" in listed["content"]
    assert "is_error" not in cancelled
    await team.advance(2 * HOUR)
    assert team.slack.posts(channel=team.slack.deploys) == [job.answer]
    assert "Cancelled" in job.answer


async def test_the_cancel_button_is_for_the_owner_and_withdraws_a_pending_card(team):
    job = await team.come_back(in_seconds=0)
    card = await team.card(job)
    await team.idle()
    assert "Awaiting approval" in job.answer
    assert "Only its owner" in await team.slack.click(job.answer, "Cancel", by=team.slack.member2)
    await team.slack.click(job.answer, "Cancel")
    await team.idle()
    assert "Approve" not in card.buttons
    assert "Cancelled" in job.answer


BAD_INPUT = [
    ({"at": "2020-01-01T09:00"}, "in the past"),
    ({"in_seconds": -5}, "in the past"),
    ({"in_seconds": 1e18}, "ten years"),
    ({"at": "2099-02-30T09:00"}, "not an ISO 8601 time"),
    ({"cron": "every day"}, "not a valid cron"),
    ({"cron": "*/2 * * * *"}, "more often than every 5 minutes"),
    ({"in_seconds": 5, "cron": "0 9 * * *"}, "only one of"),
    ({}, "Say when"),
    ({"event": {}}, "exactly one of `channel` and `this_thread`"),
    ({"event": {"channel": "#nowhere"}}, "no such channel"),
    ({"event": {"channel": "C0NOWHERE"}}, "no such channel"),
    ({"event": {"channel": "#unjoined"}}, "/invite"),
    ({"event": {"channel": "#deploys"}, "wake_on": "silence"}, "needs a deadline"),
    ({"in_seconds": 5, "wake_on": "silence"}, "needs an `event`"),
    ({"in_seconds": 5, "repeat": True}, "use `cron`"),
    ({"in_seconds": 5, "when": "soon"}, "`when`"),
]


async def test_bad_input_gives_an_error_that_names_the_cause_and_stores_nothing(team):
    job = await team.ask([block for arguments, _ in BAD_INPUT for block in call("come_back", goal="g", **arguments)])
    for (arguments, cause), result in zip(BAD_INPUT, job.results, strict=True):
        assert result.get("is_error"), arguments
        assert cause in result["content"]
    assert not await team.rows(Reentry)
    assert not job.answer.buttons


async def test_one_reentry_too_many_is_refused(unstarted):
    team = await unstarted.start(reentries_per_user=2)
    job = await team.ask([block for _ in range(3) for block in call("come_back", goal="g", in_seconds=60)])
    assert ["limit" in result["content"] for result in job.results] == [False, False, True]
    assert len(await team.rows(Reentry)) == 2


async def test_many_long_reminders_from_one_turn_each_show_all_of_their_text(team):
    texts = [f"reminder {number} " + "x" * 1400 for number in range(14)]
    await team.ask([block for text in texts for block in call("come_back", goal="g", in_seconds=60, say=text)])
    await team.idle()
    assert all(team.slack.posts(text, button="Cancel") for text in texts)


async def test_a_chain_ends_at_its_length_and_a_human_word_renews_it(unstarted):
    team = await unstarted.start(chain_wakes=3)

    def again(request):
        return (
            call("stay_quiet", reason="not yet")
            if request.tool_results
            else call("come_back", goal="job1x SECRET", in_seconds=0)
        )

    job = await team.come_back(in_seconds=0, on_wake=again)
    await team.slack.expect("stopped coming back", to=team.slack.member)
    await team.idle()
    assert len(await team.rows(Run, kind="wake")) == 3
    assert "SECRET" not in job.answer

    await team.come_back(in_seconds=0, on_wake=again, thread=job.message)
    await team.slack.until(lambda: len(team.slack.posts("stopped coming back", to=team.slack.member)) == 2)


async def test_a_wake_that_fails_is_no_success_and_is_tried_again(team):
    await team.trust()
    job = await team.come_back(in_seconds=0, on_wake=in_turn(BAD_KEY, BAD_KEY, say("at last")))
    await team.slack.expect("failed", to=team.slack.member)
    await team.idle()
    assert "Done" not in job.answer
    await team.advance(MINUTE)
    await team.advance(2 * MINUTE)
    assert len(team.slack.posts("at last", thread=job.message)) == 1
    assert [run.outcome for run in await team.rows(Run, kind="wake")] == ["failed", "failed", "finished"]
    assert len(team.slack.posts(to=team.slack.member)) == 1


async def test_a_wake_that_keeps_failing_is_given_up_and_its_owner_told(team):
    job = await team.come_back(in_seconds=0, on_wake=BAD_KEY)
    await team.idle()
    for _ in range(7):
        await team.advance(2 * HOUR)
    assert "can no longer work" in team.slack.posts(to=team.slack.member)[-1]
    assert "Broken" in job.answer
