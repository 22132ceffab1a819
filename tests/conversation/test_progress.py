"""A sign of work, and a live message for a slow answer."""

import asyncio

import pytest

from backsoon.adapters.sandbox.model import call, say, slowly
from backsoon.adapters.slack.manifest import read_manifest
from backsoon.bot.run import progress
from tests.support.team import assembled


@pytest.fixture
async def streaming(unstarted, monkeypatch):
    monkeypatch.setattr(progress, "APPEND_SECONDS", 0.01)
    return await unstarted.start(stream_after_seconds=0)


def when_streaming(team, outcome):
    async def script(_):
        await team.slack.until(lambda: team.slack.calls_to("chat.startStream"))
        return outcome

    return script


async def test_a_warm_answer_shows_a_sign_of_work_and_takes_two_calls(unstarted):
    team = await unstarted.start(working_after_seconds=0)

    async def answer(_):
        await team.slack.until(lambda: question.reactions)
        return say("done")

    team.fallback = answer
    for _ in range(2):
        before, question = len(team.slack.calls), team.slack.mention("hello")
        await team.slack.expect("done", thread=question)
        await team.idle()
    assert [call.method for call in team.slack.calls[before:]] == ["reactions.add", "chat.postMessage"]


async def test_a_slow_answer_is_streamed_and_ends_as_one_whole_message(streaming):
    team, words = streaming, [f"word{number} " for number in range(12)]
    team.fallback = when_streaming(team, slowly(*words, gap=0.03))
    question = team.slack.mention("explain")
    answer = await team.slack.expect("word11", thread=question)
    await team.idle()
    assert team.slack.calls_to("chat.appendStream")
    assert team.slack.posts() == [answer]
    assert answer.visible == "".join(words).strip()
    assert answer.metadata


async def test_the_live_message_says_what_the_run_is_doing(streaming):
    team = streaming
    reading = team.slack.faults.hang("conversations.history")
    steps = when_streaming(team, call("read_channel", channel="#deploys"))
    team.fallback = lambda request: say("done") if request.tool_results else steps(request)
    team.slack.mention("what happened?")
    await team.slack.until(lambda: any("Reading a channel" in str(each.args) for each in team.slack.calls))
    reading.clear()
    await team.slack.expect("done")


@pytest.mark.parametrize(
    "strike",
    [
        lambda faults: faults.end_stream(),
        lambda faults: faults.end_stream("chat.stopStream"),
        lambda faults: faults.lose_response("chat.startStream"),
        lambda faults: faults.lose_response("chat.update"),
        lambda faults: faults.error("chat.startStream", "feature_not_enabled"),
    ],
)
async def test_whatever_becomes_of_the_stream_the_whole_answer_is_there_once(streaming, strike):
    team = streaming
    fault = strike(team.slack.faults)
    team.fallback = when_streaming(team, slowly("one ", "two ", "three ", "four", gap=0.05))
    team.slack.mention("count")
    await team.idle()
    assert fault.hits
    assert [(post.visible, post.stream != "open") for post in team.slack.posts()] == [("one two three four", True)]


async def test_a_stream_never_shows_a_ping_or_a_secret_that_came_in_pieces(streaming):
    team, token = streaming, streaming.slack.bot_token
    team.fallback = when_streaming(team, slowly("Hey <!he", "re> use ", token[:9], token[9:], " now ", "ok", gap=0.04))
    team.slack.mention("announce")
    await team.idle()
    appended = team.slack.calls_to("chat.appendStream")
    streamed = "".join(chunk.get("text", "") for each in appended for chunk in each.args["chunks"])
    assert "Hey" in streamed
    for text in (streamed, team.slack.posts()[0].visible):
        assert "<!here>" not in text
        assert token[:9] not in text


async def test_a_stream_left_by_a_crash_or_a_stop_is_finished(streaming):
    team = streaming
    team.fallback = lambda _: asyncio.Future()
    stopped, crashed = team.slack.mention("one"), team.slack.mention("two")
    await team.slack.until(lambda: len(team.slack.posts()) == 2)
    team.slack.say("stop", thread=stopped)
    await team.slack.expect("Stopped.")
    team.fallback = lambda _: say("recovered")
    await team.restart()
    shown = {post.parent: (post.visible, post.stream) for post in team.slack.posts()}
    assert shown == {stopped: ("Stopped.", "closed"), crashed: ("recovered", "closed")}
    assert len(team.slack.posts()) == 2


async def test_the_agent_pane_shows_a_status_and_its_stop_button_works(tmp_path):
    async with assembled(f"sqlite:///{tmp_path}/bot.db", manifest=read_manifest(agent_pane=True)) as team:
        await team.start(agent_view=True, working_after_seconds=0)
        team.fallback = lambda _: asyncio.Future()
        question = team.slack.dm("think hard")
        await team.slack.until(lambda: list(team.slack.statuses.values()) == ["processing"])
        team.slack.press_stop(question)
        await team.slack.expect("Stopped.", thread=question)
        await team.slack.until(lambda: list(team.slack.statuses.values()) == ["active"])


async def test_a_stream_that_cannot_be_edited_leaves_one_answer(unstarted):
    team = await unstarted.start(stream_after_seconds=0.1)
    slack = team.slack
    team.fallback = lambda _: slowly("The answer ", "is four. ", "Yes.", gap=0.6)
    slack.faults.error("chat.update", "block_mismatch", times=None)
    asked = slack.mention("2+2?")
    await slack.expect("Yes.", thread=asked)
    await team.idle()
    assert len(slack.posts("The answer", thread=asked)) == 1, slack.posts(thread=asked)
