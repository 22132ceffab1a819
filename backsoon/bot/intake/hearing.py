"""Knows up to when this worker has heard everything, and has history read for whatever it may have missed."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

import structlog

from backsoon.adapters.slack.api import Unavailable
from backsoon.bot.context import Bot
from backsoon.bot.intake import catch_up
from backsoon.policies.events import Event
from backsoon.storage import marks
from backsoon.storage.database import DATABASE_DOWN, Tx

log = structlog.get_logger()

RETRY_SECONDS = 1


class Hearing:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self.link_heard_at: Callable[[], float | None] = time.time  # over HTTP there is no link to lose
        self.events: Counter[str] = Counter(acked=0, unacked=0)
        self._deaf_since: float | None = None  # the start of a gap that is not stored yet
        self._gap = asyncio.Event()

    async def receive(self, event: Event) -> None:
        began = time.time()
        try:
            await self._bot.hear(event)
        except Exception as error:
            self.events["unacked"] += 1
            if isinstance(error, (Unavailable, *DATABASE_DOWN)):  # Slack's retries may run out before that ends
                self.missed(began)
            raise
        self.events["acked"] += 1

    def missed(self, since: float | None = None) -> None:
        """By default, since the stored time up to which everything was heard."""
        self._deaf_since = min(since or time.time(), self._deaf_since or time.time())
        self._gap.set()

    def heard_at(self) -> float | None:
        return None if self._deaf_since else self.link_heard_at()

    async def store_gaps(self) -> None:
        while await self._gap.wait():
            self._gap.clear()
            try:
                await self._bot.db.write(_open_gap, self._deaf_since)
            except DATABASE_DOWN as error:
                log.warning("database_unavailable", error=error)
                self._gap.set()
            if self._gap.is_set():
                await asyncio.sleep(RETRY_SECONDS)
            else:
                self._deaf_since = None


def _open_gap(tx: Tx, since: float | None) -> None:
    """Other workers go on noting that all is heard, which is not true of what Slack sent to this one."""
    if since and since < (marks.get(tx, catch_up.HEARD) or 0):
        marks.put(tx, catch_up.HEARD, since)
    catch_up.open_gap(tx)
