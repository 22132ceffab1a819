"""A pause, quiet hours and limits put work off, and never drop it."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from backsoon.policies.types import DAY, HOUR


async def due_now(team, **how):
    job = await team.come_back(in_seconds=0, **how)
    await team.idle()
    return job


async def test_a_pause_holds_results_across_a_restart_and_resume_sends_one_bundle_for_the_thread(team):
    slack = team.slack
    await team.trust()
    await slack.command("pause all", by=slack.admin, channel=slack.deploys)
    first = await due_now(team)
    second, cancelled = [await due_now(team, thread=first.message) for _ in range(2)]
    await slack.command(f"cancel R{cancelled.reentry.id}")
    await team.restart()
    assert not slack.posts("result-") and len(slack.posts("is held", to=slack.member)) == 1
    assert second.result in await slack.command("pending")

    assert "still paused" in await slack.command("resume #general", by=slack.admin)
    assert "Resumed in all channels" in await slack.command("resume", by=slack.admin)
    await team.idle()
    (post,) = slack.posts("result-")
    assert post.visible.index(first.result) < post.visible.index(second.result) and cancelled.result not in post


async def test_quiet_hours_in_the_admins_zone_hold_all_but_what_is_urgent_or_due_at_a_chosen_time(team):
    slack = team.slack
    await team.trust()
    hour = datetime.fromtimestamp(time.time(), ZoneInfo(slack.admin.tz)).hour
    assert slack.admin.tz in await slack.command(f"quiet {hour:02}:00-{(hour + 3) % 24:02}:00", by=slack.admin)
    held, urgent, fixed = await due_now(team), await due_now(team, urgent=True), await due_now(team, say="stand up")
    assert not slack.posts(held.result) and slack.posts(urgent.result)
    assert slack.posts("stand up", after=fixed.answer)
    await team.advance(4 * HOUR)
    (late,) = slack.posts(held.result, thread=held.message)
    assert "written" in late and "written" not in slack.posts(urgent.result)[0]


async def test_a_card_and_its_send_count_once_and_work_over_a_limit_waits_its_turn(unstarted):
    team = await unstarted.start(sends_per_day=2, trust_after=1)
    slack = team.slack
    await slack.command("limit 1", by=slack.admin)
    jobs = [await due_now(team) for _ in range(3)]
    await slack.click(await team.card(jobs[0]), "Approve")
    for wait, sent in ((0, 1), (HOUR + 1, 2), (HOUR + 1, 2), (DAY, 3)):
        await team.advance(wait)
        assert sum(len(slack.posts(job.result, thread=job.message)) for job in jobs) == sent


async def test_an_approver_named_during_quiet_hours_gets_the_waiting_card(team):
    slack = team.slack
    job = await team.come_back(in_seconds=HOUR)
    await team.advance(HOUR)
    await team.card(job)
    now = time.gmtime(time.time())
    slack.admin.tz = "UTC"
    await slack.command(f"quiet {(now.tm_hour - 1) % 24:02}:00-{(now.tm_hour + 2) % 24:02}:00", by=slack.admin)
    await slack.command(f"approvers {slack.approver2.mention}", by=slack.admin)
    await team.idle()
    await team.advance(4 * HOUR)
    pending = await slack.command("pending", by=slack.approver2)
    assert slack.posts(job.result, to=slack.approver2) and "P1" in pending, pending.text


async def test_quiet_off_in_a_channel_does_not_claim_what_is_untrue(team):
    slack = team.slack
    await slack.command("quiet all 22:00-07:00", by=slack.admin)
    reply = await slack.command("quiet off", by=slack.admin)
    assert "as in all channels: 22:00-07:00" in reply


@pytest.mark.parametrize(("order", "then"), [("pause all", 1), ("cancel R1", 0)])
async def test_a_post_that_is_waiting_out_a_429_is_judged_again(team, order, then):
    slack = team.slack
    await team.trust()
    job = await team.come_back(cron="0 9 * * *")
    await team.idle()
    throttle = slack.faults.throttle("chat.postMessage", times=None, when=lambda args: job.result in str(args))
    await team.advance(job.reentry.due_at - time.time() + 1, idle=False)
    await team.release_timers()
    await slack.until(lambda: throttle.hits)
    await slack.command(order, by=slack.admin)
    await team.idle()
    throttle.clear()
    assert not team.after(job)
    await slack.command("resume all", by=slack.admin)
    await team.idle()
    assert len(team.after(job)) == then
