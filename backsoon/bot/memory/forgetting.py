"""Deleting notes: when a person asks, or when the message that they came from is deleted."""

from backsoon.bot.context import Bot
from backsoon.policies.events import ChannelMoved, Deleted, Event
from backsoon.policies.recall import Note
from backsoon.policies.types import Person, Refused
from backsoon.storage import audit, episodes, marks, notes, orientation, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import task_id


def may_forget(bot: Bot, person: Person, note: Note) -> bool:
    return note.owner == person.id or bot.is_admin(person)


def forget(tx: Tx, bot: Bot, number: int, person: Person) -> None:
    note = next(iter(notes.by_ids(tx, [number])), None)
    if note is None:
        raise Refused(f"There is no note N{number}.")
    if not may_forget(bot, person, note):
        raise Refused(f"Only the person whom N{number} came from, or an admin, can delete it.")
    notes.remove(tx, [number])
    task = task_id(note.channel, note.thread)
    episodes.erase(tx, task)
    episodes.mark_distilled(tx, {step.run_id for step in episodes.undistilled(tx, task)})  # or it could come back
    if note.owner != person.id:
        audit.record(tx, "admin", "forget", actor=person.id, channel=note.channel, note=number)


async def hear(bot: Bot, event: Event) -> None:
    """This listens even while `memory` is off, for the sake of notes that were made while it was on."""
    match event:
        case Deleted(channel, ts) if await bot.db.read(_has_trace, channel, ts):
            await bot.db.write(_withdraw, channel, ts)
        case ChannelMoved():
            await bot.db.write(marks.increment, notes.MOVES)


def _has_trace(tx: Tx, channel: str, ts: str) -> bool:
    return bool(notes.from_message(tx, channel, ts) or tasks.by_key(tx, task_id(channel, ts)))


def _withdraw(tx: Tx, channel: str, ts: str) -> None:
    found = notes.by_ids(tx, notes.from_message(tx, channel, ts))
    notes.remove(tx, [note.id for note in found])
    for note in found:
        episodes.erase(tx, task_id(channel, note.thread))
    if signal := tasks.by_key(tx, task_id(channel, ts)):
        signal.data = {orientation.WITHDRAWN: True}
        episodes.erase(tx, signal.task_id)
