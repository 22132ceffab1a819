"""Matching events to waits. One that matches nothing costs a lookup in memory and a share of one read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import time

from backsoon.adapters.slack.api import Rejected
from backsoon.bot.batch import Batch
from backsoon.bot.context import Bot
from backsoon.bot.reentry import firing
from backsoon.policies.events import CaughtUp, Deleted, Edited, Event, Posted, Reacted
from backsoon.policies.matching import ChannelIndex, Filter, Sighting, is_echo, is_talk, passes, sightings
from backsoon.policies.types import Message
from backsoon.storage import matches, reentries
from backsoon.storage.database import Tx
from backsoon.storage.matches import MatchState
from backsoon.storage.tables import Reentry

MOST_MESSAGES, MOST_THREADS = 20_000, 200  # in one look at history


class Watch:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._revision: int | None = None
        self._channel_of: dict[int, str] = {}
        self._waits: dict[str, dict[int, Filter]] = defaultdict(dict)
        self._indexes: dict[str, ChannelIndex] = {}
        self._up_to_date: Batch[None, None] = Batch(self._refresh)

    async def hear(self, event: Event) -> None:
        bot = self._bot
        match event:
            case Posted(message):
                await self._see(message.channel, [Sighting(message, message.at)])
            case Edited(message, previous, at):
                await self._see(message.channel, [Sighting(message, at, previous=previous)])
            case Reacted(channel, ts, user, name, at):
                index = await self._index(channel)
                if index and index.awaits_reaction(name) and (target := await self._message(channel, ts)):
                    await self._see(channel, [Sighting(target, at, name, user)])
            case CaughtUp(channel, history):
                await self._see(channel, [seen for seen in sightings(history) if seen.reaction], from_history=True)
            case Deleted(channel, ts):
                await bot.db.write(matches.forget, channel, ts)

    async def _see(self, channel: str, sighted: Sequence[Sighting], *, from_history: bool = False) -> None:
        index, found = await self._index(channel), defaultdict(list)
        for seen in sighted:
            for wait in index.matches(seen, self._bot.me) if index else ():
                if wait in self._channel_of:
                    found[wait].append(seen)
        if found:
            await self._bot.db.write(_record_all, self._bot, found, from_history)

    async def _message(self, channel: str, ts: str) -> Message | None:
        try:
            return await self._bot.history.message(channel, ts)
        except Rejected:
            return None

    async def _index(self, channel: str) -> ChannelIndex | None:
        await self._up_to_date(None)
        if channel not in self._indexes and self._waits.get(channel):
            self._indexes[channel] = ChannelIndex(dict(self._waits[channel]))
        return self._indexes.get(channel)

    async def _refresh(self, _: object) -> None:
        """Another worker may have set a wait. One that has ended stays in its index until that is next rebuilt."""
        self._revision, changes = await self._bot.db.read(reentries.revised_after, self._revision)
        for wait, wanted in changes:
            if old := self._channel_of.pop(wait, None):
                del self._waits[old][wait]
                if not self._waits[old]:
                    self._indexes.pop(old, None)
            if wanted:
                self._channel_of[wait], self._waits[wanted.channel][wait] = wanted.channel, wanted
                self._indexes.pop(wanted.channel, None)


async def look_back(bot: Bot, reentry: Reentry, since: float) -> bool:
    """Records the matches that history shows. Says whether all of it could be read."""
    wanted, complete = reentry.filter, True
    if wanted.thread:
        history = await bot.history.thread(wanted.channel, wanted.thread)
    else:
        scan = await bot.history.scan(wanted.channel, since, most=MOST_MESSAGES, most_threads=MOST_THREADS)
        history, complete = scan.messages, scan.complete
    if found := [seen for seen in sightings(history) if passes(wanted, seen, bot.me)]:
        await bot.db.write(_record_all, bot, {reentry.id: found}, True)
    return complete


async def rescan(bot: Bot, wait: int) -> None:
    """The job that covers the moments between a request and its wait being in every worker's index."""
    if reentry := await bot.db.read(reentries.waiting, wait):
        try:
            await look_back(bot, reentry, reentry.since)
        except Rejected:
            return


def _record_all(tx: Tx, bot: Bot, found: dict[int, list[Sighting]], from_history: bool) -> None:
    for wait, sighted in found.items():
        if reentry := reentries.waiting(tx, wait):
            state = MatchState.UNSURE if reentry.filter.means else MatchState.FRESH
            gathering = bool(matches.in_state(tx, wait, state, 1))
            new = [
                seen for seen in _counting(bot, reentry, sighted, from_history) if matches.add(tx, wait, seen, state)
            ]
            if new and state is MatchState.UNSURE:
                firing.ask_to_sift(tx, reentry, already=gathering)
            elif new:
                firing.matched(tx, bot, reentry, already=gathering)


def _counting(bot: Bot, reentry: Reentry, sighted: Iterable[Sighting], from_history: bool) -> Iterable[Sighting]:
    deadline = reentry.due_at if reentry.due_at and not reentry.cron else float("inf")
    for seen in sighted:
        if seen.reaction and from_history:  # history has no time for it, but it was not there before
            if seen.message.at < reentry.baseline_at:
                continue
            seen = replace(seen, at=min(time(), reentry.due_at or deadline))
        echo = reentry.recurring and is_echo(reentry.filter, seen, bot.me, reentry.thread)
        talk = is_talk(reentry.filter, seen, bot.me, reentry.thread, reentry.owner)
        if reentry.since < seen.at <= deadline and not (echo or talk):
            yield seen
