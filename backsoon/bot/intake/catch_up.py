"""After a restart or a dead socket, read what was missed from history and hear it as events."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Callable

import structlog

from backsoon.adapters.slack.api import Rejected
from backsoon.bot.context import Bot
from backsoon.policies.events import CaughtUp, Edited, Posted
from backsoon.policies.types import DAY, MINUTE
from backsoon.storage import marks, reentries, tasks
from backsoon.storage.database import Tx
from backsoon.storage.engine import DATABASE_DOWN

log = structlog.get_logger()

HEARD, GAP, GAPS = "heard_at", "gap_from", "gaps"
NOTE_EVERY = MINUTE
MARGIN = 30  # an event can be this late and still be on its way
LONGEST_GAP = 30 * DAY  # after that, an answer is more surprise than help
MOST_MESSAGES, MOST_THREADS = 20_000, 200  # in one conversation
UNPACED, PACE_SECONDS = 20, 2  # leaves the rest of Slack's quota for history to the runs


async def keep_noting(bot: Bot, heard_at: Callable[[], float | None]) -> None:
    """Keeps the time up to which the bot is known to have heard everything."""
    while True:
        await asyncio.sleep(NOTE_EVERY)
        if at := heard_at():
            with contextlib.suppress(*DATABASE_DOWN):
                await bot.db.write(marks.put, HEARD, at)


def open_gap(tx: Tx) -> None:
    """Call on each new connection. A bot that has never listened has missed nothing."""
    if (heard := marks.get(tx, HEARD)) is not None:
        marks.put(tx, GAP, min(heard - MARGIN, marks.get(tx, GAP) or heard))
        tx.enqueue("catch_up", marks.increment(tx, GAPS), lane="catch_up")
    marks.put(tx, HEARD, tx.now)


async def catch_up(bot: Bot, gap: int) -> None:
    """Gaps that queue up are merged: the job of the latest covers them all."""
    if not (missed := await bot.db.read(_missed, gap)):
        return
    since, threads = missed
    joined = [channel.id for channel in await bot.directory.joined(0)]
    for number, channel in enumerate(dict.fromkeys([*threads, *joined])):
        await asyncio.sleep(PACE_SECONDS if number >= UNPACED else 0)
        try:
            await _replay(bot, channel, since, threads.get(channel, set()))
        except Rejected as error:
            log.warning("catch_up_refused", channel=channel, error=error.code)
    await bot.db.write(_close_gap, gap)


def _missed(tx: Tx, gap: int) -> tuple[float, dict[str, set[str]]] | None:
    """When the gap began, and the threads that matter in each channel that does; watched channels first."""
    since = marks.get(tx, GAP)
    if since is None or marks.get(tx, GAPS) != gap:
        return None
    threads: dict[str, set[str]] = defaultdict(set)
    for _, wanted in reentries.revised_after(tx, None)[1]:
        if wanted:
            threads[wanted.channel].update(filter(None, [wanted.thread]))
    for task in tasks.active_since(tx, since - DAY):
        threads[task.channel].add(task.thread)
    return since, threads


async def _replay(bot: Bot, channel: str, since: float, threads: set[str]) -> None:
    since = max(since, time.time() - LONGEST_GAP)
    scan = await bot.history.scan(channel, since, most=MOST_MESSAGES, most_threads=MOST_THREADS, threads=threads)
    for message in (message for message in scan.messages if message.user != bot.me):
        if message.at > since:
            await bot.hear(Posted(message))
        if float(message.edited or 0) > since:
            heard = await bot.db.read(tasks.by_key, tasks.key_of(channel, message.ts))  # history has no earlier text
            await bot.hear(Edited(message, heard.text if heard else "", float(message.edited)))
    await bot.hear(CaughtUp(channel, scan.messages))


def _close_gap(tx: Tx, gap: int) -> None:
    if marks.get(tx, GAPS) == gap:
        marks.drop(tx, GAP)
