"""Coming back when something fails to happen."""

import time

import pytest

from backsoon.policies.types import DAY, HOUR, MINUTE
from backsoon.storage.tables import Reentry

UNANSWERED = {"event": {"this_thread": True}, "wake_on": "silence", "in_seconds": HOUR, "say": "Nobody answered"}
BACKUP = {"channel": "#deploys", "contains": ["backup done"]}


async def test_the_asker_is_chased_only_if_no_other_person_answers(team):
    slack = team.slack
    answered, ignored = await team.come_back(**UNANSWERED), await team.come_back(channel=slack.deploys, **UNANSWERED)
    slack.say(f"{slack.member.mention} here you go", thread=answered.message, by=slack.member2)
    slack.say(f"{slack.admin.mention} anyone?", thread=ignored.message)
    slack.alert("a bot chimes in", thread=ignored.message)
    await team.idle()
    assert "it came in time" in answered.answer
    await team.advance(HOUR)
    assert not team.after(answered)
    assert "Nobody answered" in team.after(ignored)[0]


@pytest.mark.parametrize(("answered_after", "chased"), [(30 * MINUTE, False), (90 * MINUTE, True)])
async def test_silence_is_judged_by_message_time_after_downtime(team, answered_after, chased):
    job = await team.come_back(**UNANSWERED)
    await team.idle()
    await team.stop()
    await team.advance(answered_after)
    with team.slack.losing_events():
        team.slack.say(f"{team.slack.member.mention} done", thread=job.message, by=team.slack.member2)
    await team.advance(2 * HOUR)
    await team.start()
    await team.advance(0)
    assert bool(team.after(job)) is chased


async def test_a_daily_check_warns_only_on_a_day_without_the_backup(team):
    slack = team.slack
    slack.alert("Backup done", ago=0.5)  # before the request, but since the previous 06:00
    job = await team.come_back(event=BACKUP, wake_on="silence", cron="0 6 * * *", say="No backup")
    await team.until_due(job)
    await team.advance(HOUR)
    with slack.losing_events():
        slack.alert("Backup done")
    await team.until_due(job)
    assert not team.after(job)

    await team.until_due(job)
    assert len(team.after(job)) == 1
    assert len(team.model.requests) == 2


async def test_the_bots_own_downtime_raises_no_false_alarm(team):
    job = await team.come_back(event=BACKUP, wake_on="silence", cron="0 6 * * *", say="No backup")
    await team.idle()
    await team.stop()
    await team.advance(job.reentry.due_at - time.time() + 2 * HOUR)
    for _ in range(3):
        with team.slack.losing_events():
            team.slack.alert("Backup done")
        await team.advance(DAY)
    await team.start()
    await team.advance(0)
    assert not team.after(job)
    assert (await team.rows(Reentry))[0].due_at > time.time()


async def test_a_window_ignores_what_came_before_it(team):
    job = await team.come_back(
        event=BACKUP | {"window_seconds": HOUR}, wake_on="silence", in_seconds=3 * HOUR, say="Stale"
    )
    team.slack.alert("Backup done")
    await team.advance(3 * HOUR)
    assert "Stale" in team.after(job)[0]


@pytest.mark.parametrize("comes", [True, False])
async def test_either_wakes_once_and_says_which(team, comes):
    job = await team.come_back(event=BACKUP, wake_on="either", in_seconds=HOUR)
    if comes:
        team.slack.alert("Backup done")
    await team.idle()
    await team.advance(HOUR)
    [wake] = job.wakes
    assert ("What woke you" if comes else "did not come") in wake.tail


async def test_if_history_cannot_be_read_it_retries_and_then_says_so(team):
    job = await team.come_back(event=BACKUP, wake_on="silence", in_seconds=HOUR, say="No backup")
    await team.idle()
    team.slack.faults.throttle("conversations.history", retry_after=3600, times=None)
    await team.advance(HOUR)
    for _ in range(3):
        assert not team.after(job)
        await team.advance(3 * MINUTE)
    [post] = team.after(job)
    assert "could not check" in post
    assert "No backup" not in post
