"""The job in a task's lane. Each signal enqueues one, and each carries at most one run from start to end."""

import asyncio
import time

import structlog

from backsoon.adapters.slack.api import Unavailable
from backsoon.bot import audience, meter
from backsoon.bot.context import Bot
from backsoon.bot.outbox import sending
from backsoon.bot.outbox.drawing import Drawing
from backsoon.bot.outbox.queue import notify
from backsoon.bot.run import budget, progress, seed
from backsoon.bot.run.frame import Frame, Superseded
from backsoon.bot.run.loop import run_loop
from backsoon.policies.runs import Ending, Result
from backsoon.policies.types import MINUTE
from backsoon.storage import runs, tasks
from backsoon.storage.database import Tx
from backsoon.storage.engine import DATABASE_DOWN
from backsoon.storage.tables import Signal

log = structlog.get_logger()

STOP_CHECK_SECONDS = 1  # a stop that reached another worker shows only in the database
OFF_RETRY = 10 * MINUTE
BUG = "Something went wrong on my side. An admin can find it in the log."


async def turn(bot: Bot, task: str) -> None:
    agenda = await bot.db.read(tasks.agenda, task)
    if agenda is None:
        return
    if agenda.unsent:
        await sending.flush(bot, task)
    with structlog.contextvars.bound_contextvars(task=task):
        frame = await seed.resume(bot, agenda.task, agenda.running) if agenda.running else await _open(bot, agenda)
        if frame:
            with structlog.contextvars.bound_contextvars(run=frame.run.id):
                await _carry(frame)


async def _open(bot: Bot, agenda: tasks.Agenda) -> Frame | None:
    if not agenda.signals:
        return None
    first = agenda.signals[0]
    if first.kind not in bot.openers:  # its feature is off for now
        await bot.db.write(tasks.postpone, first.id, time.time() + OFF_RETRY)
        return None
    try:
        return await bot.openers[first.kind](bot, agenda.task, agenda.signals)
    except (Unavailable, *DATABASE_DOWN):
        raise
    except Exception:  # trying again would fail again, and hold up the whole thread
        log.exception("signal_failed", signal=first.id)
        await bot.db.write(_give_up, bot, first, bot.slack.link(agenda.task.channel, agenda.task.thread))
        return None


async def _carry(frame: Frame) -> None:
    bot, task = frame.bot, frame.task
    try:
        async with progress.streamed(frame):
            result = await _out_of_reach(frame) or await _until_stopped(frame)
        frame.end(result)
        answer = await frame.commit(_end, frame, result)
    except meter.OverBudget as spent:
        await bot.db.write(budget.postpone, bot, frame.run, str(spent))
    except Superseded:
        # The signal that this job came for may still be pending, behind the one that was withdrawn.
        await bot.db.write(lambda tx: tx.enqueue("turn", task.id, lane=task.id))
    else:
        if answer:
            await sending.flush(bot, task.id, answer)
        log.info("run_ended", ending=result.ending, steps=frame.run.steps, cost=round(frame.run.cost, 6))
    await progress.clear_sign(bot, task)


async def _out_of_reach(frame: Frame) -> Result | None:
    """While a run was interrupted, who can read its thread or its sources may have changed."""
    run, channel = frame.run, frame.task.channel
    if frame.stored is None or await audience.holds(frame.bot, run.sources, channel, fresh=True):
        return None
    run.sources = [channel]  # all that it will now say is this
    return Result(Ending.FAILED, reason="It drew on a conversation that not everyone here may read any more.")


async def _until_stopped(frame: Frame) -> Result:
    bot, run = frame.bot, frame.run.id
    work = bot.running[run] = asyncio.create_task(run_loop(frame))
    try:
        while not (await asyncio.wait([work], timeout=STOP_CHECK_SECONDS))[0]:
            if frame.stored is not None and not await bot.db.read(runs.is_running, run):
                raise Superseded
        if work.cancelled():
            raise Superseded
        return work.result()
    except (Superseded, meter.OverBudget, *DATABASE_DOWN):
        raise
    except Exception:
        log.exception("run_failed")
        return Result(Ending.FAILED, reason=BUG)
    finally:
        work.cancel()
        if bot.running.get(run) is work:  # else it has been resumed under its channel's new id
            del bot.running[run]


def _end(tx: Tx, frame: Frame, result: Result) -> Drawing | None:
    bot = frame.bot
    for step in (bot.closers[frame.run.kind], *bot.after_run):
        step(tx, frame, result)
    return sending.claim(tx, bot, frame.task.id)


def _give_up(tx: Tx, bot: Bot, signal: Signal, link: str) -> None:
    tasks.take(tx, [signal.id], None)
    notify(tx, bot, signal.user, f"failed:{signal.id}", f"I could not start on <{link}|this thread>. {BUG}")
