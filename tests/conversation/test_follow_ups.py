"""What people say after the bot has spoken, asked or unasked."""

import json

from backsoon.adapters.sandbox.model import call, say, slowly
from backsoon.policies.types import DAY, HOUR, MINUTE


async def test_the_classifier_is_asked_about_the_persons_message(team):
    slack, asked = team.slack, []

    def fallback(request):
        if request.schema:
            asked.append(request.tail)
            return say(json.dumps({"for_me": False}))
        return slowly("The answer ", "is 4.", gap=0.7)

    team.fallback = fallback
    question = slack.mention("how many errors today?")
    await slack.until(lambda: team.model.requests)
    slack.say("and please do yesterday too", thread=question, by=slack.member2)
    await slack.until(lambda: asked)
    last = [line for line in asked[0].splitlines() if line.startswith("[")][-1]
    assert "yesterday" in last, asked[0]


async def test_a_reply_under_the_bots_own_post_is_heard(team):
    slack = team.slack
    await team.trust(action="post")
    await team.ask(call("post_message", channel="#general", text="Freeze starts Friday"))
    post = await slack.expect("Freeze starts Friday")
    await team.idle()
    slack.say("why Friday?", thread=post)
    await team.idle()
    assert slack.posts(thread=post)


async def test_a_reply_to_a_fresh_reminder_is_caught_up(team):
    slack = team.slack
    job = await team.come_back(in_seconds=7 * DAY, say="Cut the release")
    await team.advance(3 * DAY)
    for n in range(210):
        slack.say(f"chat {n}", by=slack.member2, ago=1000 - n)
    await team.advance(4 * DAY)
    await slack.expect("Cut the release", thread=job.message, after=job.answer)
    await team.restart()
    await team.stop()
    await team.advance(10 * MINUTE)
    with slack.losing_events():
        asked = slack.mention("remind me again tomorrow", thread=job.message)
    await team.advance(10 * MINUTE)
    await team.start()
    assert await slack.expect(thread=job.message, after=asked)


async def test_never_mind_in_a_dm_does_not_kill_another_threads_wake(team):
    slack = team.slack
    job = await team.come_back(
        in_seconds=HOUR, channel=slack.dm_of(slack.member), on_wake=lambda _: slowly("the ", "report", gap=1)
    )
    await team.advance(HOUR, idle=False)
    await team.release_timers()
    await slack.until(lambda: job.wakes)
    slack.dm("what is 2+2")
    await slack.expect("ok", to=slack.member)
    slack.dm("never mind")
    await team.idle()
    await slack.settle()
    assert team.after(job), job.answer.visible


async def test_stop_that_at_the_top_of_a_dm_has_the_reminder_in_context(team):
    slack = team.slack
    job = await team.come_back(channel=slack.dm_of(slack.member), cron="0 9 * * *", say="Water the plants")
    for _ in range(3):
        await team.until_due(job)
    assert len(team.after(job)) == 3
    slack.dm("why did you send that?")
    await team.idle()
    assert "Water the plants" in team.model.requests[-1].tail, team.model.requests[-1].tail
