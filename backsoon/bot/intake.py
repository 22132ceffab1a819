"""From an event to a stored signal. All of this happens before the ack, so it is short."""

import asyncio
from dataclasses import asdict

from cachetools import LRUCache

from backsoon.bot import limits
from backsoon.bot.batch import Batch
from backsoon.bot.context import Bot
from backsoon.bot.run import progress, stopping
from backsoon.policies.events import ChannelMoved, Deleted, Edited, Event, Noise, Posted, StopPressed
from backsoon.policies.runs import RunState
from backsoon.policies.signals import Kind, classify, mentions, says_stop
from backsoon.policies.types import Json, Message, Person
from backsoon.storage import runs, tasks
from backsoon.storage.database import Tx
from backsoon.storage.moving import move_channel
from backsoon.storage.tables import Run, Signal, task_id


def key_of(channel: str, ts: str) -> str:
    """Also the id of the task in the thread that the message starts."""
    return task_id(channel, ts)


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
                if await bot.db.read(tasks.by_key, key_of(message.channel, message.ts)):
                    await bot.db.write(_amend, event)
                elif mentions(message.text, bot.me) and not mentions(previous, bot.me):
                    await self._posted(message)
            case Deleted(channel, ts):
                stopping.interrupt(bot, await bot.db.write(_withdraw, bot, key_of(channel, ts)))
            case StopPressed(channel, thread, user, ts):
                await self._stop(Message(channel, ts, "", user, thread))
            case ChannelMoved(old, new):
                await bot.db.write(move_channel, old, new)

    async def _posted(self, message: Message) -> None:
        kind = classify(message, self._bot.me)
        if isinstance(kind, Noise):
            return
        if kind is Kind.CONTINUATION:
            task = task_id(message.channel, message.root)
            if task not in self._storing and task not in await self._engaged(task):
                return
        key = key_of(message.channel, message.ts)
        storing = self._storing.get(key)
        if storing is None or (storing.done() and (storing.cancelled() or storing.exception())):
            storing = self._storing[key] = asyncio.ensure_future(self._accept(message, kind))
        await asyncio.shield(storing)

    async def _accept(self, message: Message, kind: Kind) -> None:
        bot = self._bot
        bot.spawn(bot.directory.person(message.user))  # the run will need it; ask while the commit goes on
        if says_stop(message.text) and await self._stop(message):
            return
        if await bot.db.write(_admit, bot, message, kind) and kind is Kind.ASK:
            progress.show_sign(bot, message.channel, message.ts, message.root)

    async def _stop(self, message: Message) -> bool:
        """Says whether there was anything for this person to stop."""
        person = await self._bot.directory.person(message.user)
        stopped = await self._bot.db.write(_stop, self._bot, message, person)
        stopping.interrupt(self._bot, stopped or [])
        return stopped is not None


def _admit(tx: Tx, bot: Bot, message: Message, kind: Kind) -> bool:
    """Says whether the message is new, and will be attended to."""
    key = key_of(message.channel, message.ts)
    if tasks.by_key(tx, key):
        return False
    admitted = limits.admit_ask(tx, bot, message)
    _store(tx, key, message, kind, pending=admitted)
    return admitted


def _store(tx: Tx, key: str, message: Message, kind: Kind, *, pending: bool = True) -> None:
    task = tasks.touch(tx, message.channel, message.root)
    data = {"files": [asdict(file) for file in message.files]} if message.files else {}
    said: Json = {"user": message.user, "ts": message.ts, "text": message.text, "data": data}
    tasks.add(tx, Signal(key=key, task_id=task.id, kind=kind, created_at=message.at, pending=pending, **said))


def _amend(tx: Tx, edit: Edited) -> None:
    """An edit changes a request that is waiting, and reaches a run that is working on it. After that it is too late."""
    message = edit.message
    signal = tasks.by_key(tx, key_of(message.channel, message.ts))
    if signal is None or signal.text == message.text:
        return
    signal.text = message.text
    key = f"{signal.key}:{edit.at}"
    if signal.run_id and runs.is_running(tx, signal.run_id) and not tasks.by_key(tx, key):
        _store(tx, key, message, Kind.EDIT)


def _withdraw(tx: Tx, bot: Bot, key: str) -> list[str]:
    """A deleted request is forgotten, and a run that it started ends."""
    stopped = []
    for signal in tasks.about_message(tx, key):
        signal.text, signal.data, signal.pending = "", {}, False
        run = tx.get(Run, signal.run_id) if signal.run_id else None
        if run and run.signal_id == signal.id and run.state != RunState.ENDED:
            stopped.append(stopping.stop(tx, bot, run, "its request was deleted", signal.user, quietly=True))
        runs.forget_transcripts(tx, signal.task_id)
    return stopped


def _stop(tx: Tx, bot: Bot, message: Message, person: Person) -> list[str] | None:
    """In a thread, its run; outside one, the person's own runs in the conversation. None if there was nothing."""
    key = key_of(message.channel, message.ts)
    if tasks.by_key(tx, key):
        return []
    task = task_id(message.channel, message.root)
    here = [*filter(None, [runs.running(tx, task)]), *runs.paused(tx, task)]
    found = here if message.thread else runs.running_for(tx, person.id, message.channel)
    mine = [run for run in found if run.owner == person.id or bot.is_admin(person)]
    queued = [signal.id for signal in tasks.pending_from(tx, task, person.id)]
    if not mine and not queued:
        return None
    tasks.take(tx, queued, None)
    _store(tx, key, message, Kind.STOP, pending=False)
    if not mine:
        stopping.confirm(tx, bot, task, f"stop:{task}:{message.ts}")
    return [stopping.stop(tx, bot, run, "a person stopped it", person.id) for run in mine]
