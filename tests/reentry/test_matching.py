"""What counts as a match, and what does not."""

import pytest

from backsoon.adapters.sandbox.model import call
from backsoon.policies.types import HOUR
from backsoon.storage.tables import Reentry

BACKUP = {"channel": "#deploys", "contains": ["backup done"]}


async def test_the_request_itself_does_not_satisfy_a_silence_check(team):
    job = await team.ask(
        call("come_back", goal="g", event=BACKUP, wake_on="silence", cron="0 6 * * *", say="No backup"),
        text="warn us any day 'backup done' has not been posted here by 06:00",
        channel=team.slack.deploys,
    )
    await team.idle()
    await team.until_due(job)
    assert team.after(job), "no backup was ever posted, and no alarm came"


async def test_talking_to_the_bot_about_a_wait_does_not_use_it_up(team):
    slack = team.slack
    job = await team.come_back(
        channel=slack.deploys, event={"channel": "#deploys", "contains": ["failed"]}, say="It broke"
    )
    slack.mention("will you also catch FAILED in capitals?", thread=job.message)
    await team.idle()
    assert not slack.posts("It broke", thread=job.message, after=job.answer)
    assert (await team.rows(Reentry))[0].status == "waiting"


@pytest.mark.parametrize("subtype", [None, "bot_message"])
async def test_a_bot_named_as_sender_matches_its_classic_posts(team, subtype):
    job = await team.come_back(
        event={"channel": "#deploys", "sender": "deploybot", "contains": ["failed"]}, say="It broke"
    )
    alert = team.slack.alert("deploy failed", **({"subtype": subtype} if subtype else {}))
    await team.idle()
    await team.advance(2)
    assert team.after(job), (alert.json(), job.reentry.event)


@pytest.mark.parametrize("text", ["Deploy failed", "Deploy *failed*", "<https://ci.example/1|Deploy> failed"])
async def test_a_phrase_matches_what_people_see(team, text):
    job = await team.come_back(event={"channel": "#deploys", "contains": ["deploy failed"]}, say="It broke")
    team.slack.alert("", blocks=[{"type": "section", "text": {"type": "mrkdwn", "text": text}}])
    await team.idle()
    await team.advance(2)
    assert team.after(job)


async def test_either_on_a_schedule_raises_no_false_alarm_on_the_first_day(team):
    team.slack.alert("Backup done", ago=0.5)
    job = await team.come_back(event=BACKUP, wake_on="either", cron="0 6 * * *")
    await team.idle()
    await team.until_due(job)
    assert not [wake for wake in job.wakes if "did not come" in wake.tail]


async def test_a_handoff_does_not_turn_the_askers_nudge_into_an_answer(team):
    slack = team.slack
    job = await team.come_back(event={"this_thread": True}, wake_on="silence", in_seconds=HOUR, say="Nobody answered")
    slack.say(f"{slack.admin.mention} anyone?", thread=job.message)
    await team.idle()
    assert "now owns" in await slack.command(f"handoff R1 {slack.member2.mention}")
    await team.advance(HOUR)
    assert team.after(job), job.answer.visible


async def test_a_phrase_with_an_underscore_matches_through_emphasis(team):
    await team.trust()
    job = await team.come_back(
        in_seconds=HOUR,
        wake_on="silence",
        say="No backup!",
        event={"channel": "#deploys", "contains": ["db_main finished"]},
    )
    team.slack.alert("Backup of `db_main` finished")
    await team.idle()
    await team.advance(HOUR)
    assert not team.after(job)
