"""From an event to a stored signal. All of this happens before the ack, so it is short."""

import asyncio

from cachetools import LRUCache

from backsoon.bot.batch import Batch
from backsoon.bot.context import Bot
from backsoon.bot.intake import limits, second_thoughts
from backsoon.bot.run import progress, stopping
from backsoon.policies.events import ChannelMoved, Deleted, Edited, Event, Noise, Posted, StopPressed
from backsoon.policies.signals import Kind, classify, mentions, says_stop
from backsoon.policies.types import Message
from backsoon.storage import tasks
from backsoon.storage.database import Tx
from backsoon.storage.moving import move_channel
from backsoon.storage.tables import task_id


class Intake:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._engaged = Batch[str, set[str]](lambda ids: bot.db.read(tasks.existing, ids))
        # A mention comes as two events. The database would settle that too, at the price of a transaction.
        self._storing: LRUCache[str, asyncio.Future[None]] = LRUCache(1000)

    async def hear(self, event: Event) -> None:
        bot = self._bot
        match event:
            case Posted(message):
                await self._posted(message)
            case Edited(message, previous) if not message.bot_id:
                await self._stored(message.channel, message.ts)
                calls_now = mentions(message.own_words, bot.me) and not mentions(previous, bot.me)
                if await bot.db.read(tasks.by_key, tasks.key_of(message.channel, message.ts)):
                    await bot.db.write(second_thoughts.amend, event, calls_now)
                elif calls_now:
                    await self._posted(message)
            case Deleted(channel, ts):
                await self._stored(channel, ts)
                await second_thoughts.withdraw(bot, event)
            case StopPressed(channel, thread, user, ts):
                await stopping.on_request(bot, Message(channel, ts, "", user, thread))
            case ChannelMoved(old, new):
                await bot.db.write(move_channel, old, new)

    async def _stored(self, channel: str, ts: str) -> None:
        """An edit or a deletion must not overtake the commit of its message."""
        if storing := self._storing.get(tasks.key_of(channel, ts)):
            await asyncio.wait([storing])

    async def _posted(self, message: Message) -> None:
        kind = classify(message, self._bot.me)
        if isinstance(kind, Noise):
            return
        if kind is Kind.CONTINUATION:
            task = task_id(message.channel, message.root)
            if task not in self._storing and task not in await self._engaged(task):
                return
        key = tasks.key_of(message.channel, message.ts)
        storing = self._storing.get(key)
        if storing is None or (storing.done() and (storing.cancelled() or storing.exception())):
            storing = self._storing[key] = asyncio.ensure_future(self._accept(key, message, kind))
        await asyncio.shield(storing)

    async def _accept(self, key: str, message: Message, kind: Kind) -> None:
        bot = self._bot
        bot.spawn(bot.directory.person(message.user))  # the run will need it; ask while the commit goes on
        if says_stop(message.own_words) and await stopping.on_request(bot, message):
            return
        if await bot.db.write(_admit, bot, key, message, kind) and kind is Kind.ASK:
            progress.show_sign(bot, message.channel, message.ts, message.root)


def _admit(tx: Tx, bot: Bot, key: str, message: Message, kind: Kind) -> bool:
    """Says whether the message is new, and will be attended to."""
    if tasks.by_key(tx, key):
        return False
    admitted = limits.admit_ask(tx, bot, message)
    tasks.add_message(tx, key, message, kind, pending=admitted)
    return admitted
