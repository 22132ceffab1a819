"""Deleting notes: when a person asks, or when the message that they came from is deleted or edited."""

from collections.abc import Sequence

from backsoon.adapters.slack.history import may_go_further_back
from backsoon.bot.context import Bot
from backsoon.policies.events import CaughtUp, ChannelMoved, Deleted, Edited, Event
from backsoon.policies.extraction import undoes
from backsoon.policies.recall import Note
from backsoon.policies.types import Message, Person, Refused
from backsoon.storage import audit, episodes, marks, notes, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Task, task_id

MOST_LOOKUPS = 20  # in one channel, after one gap


def may_forget(bot: Bot, person: Person, note: Note) -> bool:
    return note.owner == person.id or bot.is_admin(person)


def forget(tx: Tx, bot: Bot, number: int, person: Person) -> None:
    note = next(iter(notes.by_ids(tx, [number])), None)
    if note is None:
        raise Refused(f"There is no note N{number}.")
    if not may_forget(bot, person, note):
        raise Refused(f"Only the person whom N{number} came from, or an admin, can delete it.")
    _remove(tx, [note])
    unread = episodes.undistilled(tx, task_id(note.channel, note.thread))
    episodes.mark_distilled(tx, {step.run_id for step in unread})  # or extraction could bring it back
    if note.owner != person.id:
        audit.record(tx, "admin", "forget", actor=person.id, channel=note.channel, note=number)


async def hear(bot: Bot, event: Event) -> None:
    """This listens even while `memory` is off, for the sake of notes that were made while it was on."""
    match event:
        case Deleted() if await bot.db.read(_has_trace, event):
            await bot.db.write(_withdraw, event)
        case Edited(message, previous) if not message.bot_id:
            if await bot.db.read(notes.from_message, message.channel, message.ts):
                await bot.db.write(_amend, bot, message, previous)
        case CaughtUp(channel, history):
            await _find_missed_deletions(bot, channel, history)
        case ChannelMoved():
            await bot.db.write(marks.increment, notes.MOVES)


def _task_of(tx: Tx, deleted: Deleted) -> Task | None:
    signal = tasks.by_key(tx, tasks.key_of(deleted.channel, deleted.ts))
    return tx.get(Task, signal.task_id if signal else task_id(deleted.channel, deleted.thread or deleted.ts))


def _has_trace(tx: Tx, deleted: Deleted) -> bool:
    return bool(notes.from_message(tx, deleted.channel, deleted.ts) or _task_of(tx, deleted))


def _withdraw(tx: Tx, deleted: Deleted) -> None:
    _remove(tx, notes.from_message(tx, deleted.channel, deleted.ts))
    _seal(tx, _task_of(tx, deleted))


def _seal(tx: Tx, task: Task | None) -> None:
    """Its steps and its ledger may quote what is gone, so no other thread is told of them."""
    if task:
        task.withdrawn = True
        episodes.erase(tx, task.id)


def _amend(tx: Tx, bot: Bot, message: Message, previous: str) -> None:
    """Notes that an edit has undone go, and the message is read again as it now stands."""
    made = notes.from_message(tx, message.channel, message.ts)
    undone = [note for note in made if undoes(previous, message.text, note.text)]
    _remove(tx, undone)
    if undone and (signal := tasks.by_key(tx, task_id(message.channel, message.ts))) and signal.run_id:
        episodes.mark_distilled(tx, [signal.run_id], False)
        episodes.distil_in(tx, signal.task_id, bot.settings.extract_after_seconds)


def _remove(tx: Tx, gone: Sequence[Note]) -> None:
    notes.remove(tx, [note.id for note in gone])
    for note in gone:
        _seal(tx, tx.get(Task, task_id(note.channel, note.thread)))


async def _find_missed_deletions(bot: Bot, channel: str, history: Sequence[Message]) -> None:
    """After a gap, a deletion shows only as a message that history lacks."""
    listed = {message.ts for message in history}
    since = history[0].ts if may_go_further_back(history) else ""
    missing = [ts for ts in await bot.db.read(notes.top_level_origins, channel, since) if ts not in listed]
    for ts in missing[:MOST_LOOKUPS]:
        if await bot.history.message(channel, ts) is None:
            await bot.hear(Deleted(channel, ts))
