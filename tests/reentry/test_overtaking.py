"""News that arrives while a re-entry is being judged, woken or drawn."""

import asyncio
import json
import time

from backsoon.adapters.sandbox.model import BAD_KEY, say
from backsoon.policies.types import DAY, MINUTE

BACKUP = {"channel": "#deploys", "contains": ["backup"], "means": "it succeeded"}


def sifted(request):
    return say(json.dumps({"matching": [1] if "1: backup succeeded" in request.tail else []}))


async def test_a_silence_check_judges_a_message_as_it_was_last_edited(team):
    team.fallback = sifted
    job = await team.come_back(event=BACKUP, wake_on="silence", cron="0 6 * * *", say="No backup")
    status = team.slack.alert("backup running")
    await team.idle()
    team.slack.edit(status, "backup succeeded")
    await team.idle()
    await team.until_due(job)
    assert not team.after(job)


async def test_an_edit_made_while_its_message_is_being_sifted_counts(team):
    slack, verdict = team.slack, asyncio.Future()
    job = await team.come_back(event=BACKUP, say="Backed up")
    team.fallback = lambda request: verdict if "backup running" in request.tail else sifted(request)
    status = slack.alert("backup running")
    await slack.until(lambda: team.model.requests[-1].schema)
    slack.edit(status, "backup succeeded")
    await slack.acked()
    verdict.set_result(say(json.dumps({"matching": []})))
    await team.idle()
    assert len(team.after(job)) == 1


async def test_a_match_that_joins_a_wake_for_silence_while_it_is_being_seeded_is_shown(team):
    slack = team.slack
    job = await team.come_back(event={"channel": "#deploys"}, wake_on="either", cron="0 6 * * *")
    await team.idle()
    seeding = slack.faults.hang("conversations.replies", when=lambda args: args["ts"] == job.message.ts)
    await team.advance(job.reentry.due_at - time.time(), idle=False)
    await team.release_timers()
    await slack.until(lambda: seeding.hits)
    slack.alert("late, but here")
    await slack.acked()
    seeding.clear()
    await team.idle()
    assert any("late, but here" in wake.text for wake in job.wakes)


async def test_a_receipt_is_put_right_after_an_edit_of_it_whose_outcome_is_unknown(team):
    slack = team.slack
    job = await team.come_back(event={"channel": "#deploys"}, repeat=True)
    await team.idle()
    slack.faults.hang("chat.update", applied=True, when=lambda args: "Awaiting approval" in str(args))
    slack.alert("it broke")
    await slack.until(lambda: "Awaiting approval" in job.answer)
    await slack.click(await team.card(job), "Dismiss")
    await team.restart()
    assert "Awaiting approval" not in job.answer


async def test_a_receipt_promises_no_further_try_once_the_retry_is_stopped(team):
    job = await team.come_back(in_seconds=0, on_wake=BAD_KEY)
    await team.idle()
    job.on_wake = asyncio.Future()
    await team.advance(2 * MINUTE, idle=False)
    await team.release_timers()
    await team.slack.until(lambda: job.wakes[1:])
    team.slack.say("stop", thread=job.message)
    await team.idle()
    assert "will try again" not in job.answer and "Stopped" in job.answer


async def test_a_reentry_cancelled_while_its_wake_finds_an_obstacle_stays_cancelled(team):
    slack = team.slack
    job = await team.come_back(event={"channel": "#deploys", "contains": ["failed"]})
    await team.advance(MINUTE)
    slack.make_private(slack.deploys)
    checking = slack.faults.hang("conversations.members")
    slack.alert("it failed")
    await slack.until(lambda: checking.hits)
    await slack.click(job.answer, "Cancel")
    checking.clear()
    await team.idle()
    assert "Cancelled" in job.answer and not slack.posts("can no longer work")


async def test_a_match_during_downtime_is_not_lost_to_an_expiry_that_overtakes_the_catch_up(team):
    slack = team.slack
    job = await team.come_back(event={"channel": "#deploys", "contains": ["failed"]}, say="It failed")
    await team.advance(87 * DAY)
    await team.stop()
    await team.advance(DAY)
    with slack.losing_events():
        slack.alert("Deploy failed")
    await team.advance(3 * DAY)
    slack.faults.hang("users.conversations")
    await team.start()
    await team.release_timers()
    await slack.expect("It failed", thread=job.message, after=job.answer)
