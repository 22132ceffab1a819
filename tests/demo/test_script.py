"""Each request that the demo lists works against the real bot."""

import pytest

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.sandbox.model import SimulatedModel, say
from backsoon.bot.demo import script
from backsoon.bot.demo.stage import staged
from backsoon.bot.settings import Settings

EXAMPLES = {known.play: known.example for known in script.REQUESTS}


@pytest.fixture
async def stage():
    async with staged() as stage:
        yield stage
        assert not stage.model.rejected


async def test_every_listed_request_is_understood(stage):
    slack = stage.slack
    for example in EXAMPLES.values():
        answer = await slack.expect(thread=slack.mention(example))
        assert "scripted" not in answer and "could not" not in answer, answer
    assert slack.posts("payment timeout")[0].visible.count("/archives/") == 5
    assert len(slack.posts(button="Cancel")) >= 6
    assert "R1" in answer
    await slack.expect("I am a scripted model", thread=slack.mention("Write a poem"))


async def test_a_reply_in_the_thread_settles_or_cancels(stage):
    slack = stage.slack
    asked = slack.mention(EXAMPLES[script.look_again])
    await slack.expect(thread=asked, button="Cancel")
    slack.say("This is settled.", by=slack.member2, thread=asked)
    assert "R1" in await stage.bring_forward(asked)
    await slack.expect("nothing to report", thread=asked)

    asked = slack.mention(EXAMPLES[script.remind])
    await slack.expect(thread=asked, button="Cancel")
    slack.say("cancel that", thread=asked)
    await slack.expect("R2 is cancelled", thread=asked)
    assert "No re-entry" in await stage.bring_forward()


async def test_bringing_a_schedule_forward_plays_one_day_at_a_time(stage):
    slack = stage.slack
    await slack.expect(thread=slack.mention(EXAMPLES[script.check_later]), button="Cancel")
    asked = slack.mention(EXAMPLES[script.guard])
    receipt = await slack.expect(thread=asked, button="Cancel")
    first_day = receipt.visible

    await stage.finish_backup()
    assert "R2" in await stage.bring_forward(asked)
    await slack.until(lambda: receipt.visible != first_day)
    assert slack.posts(thread=asked) == [receipt]

    await stage.bring_forward(asked)
    warning = await slack.expect("has not posted", thread=asked, after=receipt)
    assert "Late" not in warning


async def test_with_a_key_the_page_talks_to_that_model_and_says_so():
    elsewhere = SimulatedModel()
    elsewhere.script = lambda _: say("From the other endpoint")
    async with Sandbox(routes=elsewhere.routes()) as endpoint:
        real = Settings(anthropic_api_key="another-made-up-key", anthropic_base_url=endpoint.url)
        async with staged(real) as stage:
            await stage.slack.expect("From the other endpoint", thread=stage.slack.mention("Write a poem"))
    assert "scripted" not in stage.notice and stage.bot.settings.model in stage.notice
    assert "another-made-up-key" in str(elsewhere.requests[0].headers)
    assert not stage.model.requests
