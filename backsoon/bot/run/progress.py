"""Showing that a turn is under way: a sign within a second, and a live message if it is slow.

All of it is best effort. The outbox replaces the live message with the whole answer, whatever became of the stream.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator

from backsoon.adapters.slack.api import Rejected, SlackError, Unavailable
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.run.frame import Frame
from backsoon.policies.output import safe, settled
from backsoon.policies.signals import is_dm
from backsoon.policies.types import MINUTE
from backsoon.storage import runs, tasks
from backsoon.storage.deliveries import LOST_STREAM
from backsoon.storage.tables import Task, task_id

SIGN = "eyes"  # it stays: taking it off would cost every answer a third call
STREAMS_A_MINUTE = 15  # of Slack's 20
APPEND_SECONDS = 1.0
STREAM_BYTES = 9000
THINKING = "Thinking"


def show_sign(bot: Bot, channel: str, ts: str, thread: str) -> None:
    async def show() -> None:
        await asyncio.sleep(bot.settings.working_after_seconds)
        if await bot.db.read(tasks.attended, task_id(channel, ts)):
            return
        with contextlib.suppress(SlackError):
            if not _in_pane(bot, channel):
                await bot.slack.react(channel, ts, SIGN)
                return
            await bot.slack.set_status(channel, thread, "processing")
            if await bot.db.read(tasks.attended, task_id(channel, ts)):  # the answer overtook it
                await bot.slack.set_status(channel, thread, "active")

    bot.spawn(show())


async def clear_sign(bot: Bot, task: Task) -> None:
    if _in_pane(bot, task.channel):
        with contextlib.suppress(SlackError):
            await bot.slack.set_status(task.channel, task.thread, "active")


def _in_pane(bot: Bot, channel: str) -> bool:
    return bot.settings.agent_view and is_dm(channel)


@contextlib.asynccontextmanager
async def streamed(frame: Frame) -> AsyncIterator[None]:
    """On leaving, `frame.run.stream` names the live message, if there is one."""
    if frame.background:
        yield
        return
    done = asyncio.Event()
    live = asyncio.create_task(_stream(frame, done))
    try:
        yield
    except asyncio.CancelledError:
        live.cancel()
        raise
    finally:
        done.set()
        if frame.run.stream:  # a call may be in flight, and must land before the answer does
            await asyncio.wait([live])
        live.cancel()


async def _stream(frame: Frame, done: asyncio.Event) -> None:
    bot = frame.bot
    if await _within(done, bot.settings.stream_after_seconds) or frame.run.stream or not _has_quota(bot.streams):
        return
    with contextlib.suppress(SlackError):
        if await _start(frame):
            await _follow(frame, done)


async def _start(frame: Frame) -> bool:
    bot, task, run = frame.bot, frame.task, frame.run
    run.stream = LOST_STREAM
    if not await bot.db.write(runs.set_stream, run.id, LOST_STREAM):
        run.stream = ""
        return False
    try:
        run.stream = await bot.slack.start_stream(task.channel, task.thread, run.owner, frame.doing or THINKING)
    except SlackError as error:
        if isinstance(error, Rejected) or (isinstance(error, Unavailable) and not error.maybe_done):
            run.stream = ""
    return await bot.db.write(runs.set_stream, run.id, run.stream) and run.stream not in ("", LOST_STREAM)


async def _follow(frame: Frame, done: asyncio.Event) -> None:
    bot, channel = frame.bot, frame.task.channel
    shown, doing, room, checked = "", frame.doing, STREAM_BYTES, [channel]
    while True:
        text, sources = safe(settled(frame.draft, bot.secrets), bot.secrets), frame.run.sources
        if text and sources != checked and not await audience.holds(bot, sources, channel, fresh=True):
            return
        checked = sources if text else checked
        more = text.removeprefix(shown) if text.startswith(shown) else text and f"\n\n{text}"  # a new response
        room -= len(more.encode(errors="replace"))
        if room < 0:
            return
        if more or frame.doing != doing:
            step, doing, shown = frame.doing != doing, frame.doing, text or shown
            await bot.slack.append(channel, frame.run.stream, more, (doing or THINKING) if step else "")
        if await _within(done, APPEND_SECONDS):
            return


def _has_quota(started: deque[float]) -> bool:
    while started and started[0] < time.monotonic() - MINUTE:
        started.popleft()
    if len(started) >= STREAMS_A_MINUTE:
        return False
    started.append(time.monotonic())
    return True


async def _within(done: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(done.wait(), seconds)
    return done.is_set()
