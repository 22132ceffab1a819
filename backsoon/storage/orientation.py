"""The one query behind orientation. It only reads, and leaves the audience rule and the ranking to its caller."""

from collections.abc import Collection, Iterator

from sqlmodel import col, select

from backsoon.policies.orientation import Item, Layer, ledger_items
from backsoon.policies.runs import RunState
from backsoon.policies.schedule import Status
from backsoon.policies.signals import SPOKEN
from backsoon.policies.types import DAY, HOUR
from backsoon.storage import episodes, missions, notes
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import HAS_LEDGER
from backsoon.storage.tables import Reentry, Run, Signal, Task

MOST_ROWS = 50  # of each kind
MOST_CHANNELS, MOST_REENTRIES = 10, 3


def work_in(tx: Tx, channels: Collection[str]) -> list[Item]:
    """Requests under way, and ledgers."""
    return [*_requests(tx, channels), *_ledgers(tx, channels)]


def everything_in(tx: Tx, channels: Collection[str], reader: str, *, memory: bool) -> list[Item]:
    awaited = [*_reentries(tx, channels, reader), *missions.waiting_in(tx, channels)]
    return [*work_in(tx, channels), *awaited, *(_remembered(tx, channels) if memory else ())]


def channels_of(tx: Tx, person: str) -> list[str]:
    """Where they have worked with the bot in the past week."""
    query = select(Run.task_id).where(Run.state == RunState.ENDED, Run.owner == person)
    tasks = tx.exec(query.where(Run.started_at > tx.now - 7 * DAY).order_by(col(Run.started_at).desc()).limit(500))
    return list(dict.fromkeys(task.partition(":")[0] for task in tasks))[:MOST_CHANNELS]


def _requests(tx: Tx, channels: Collection[str]) -> Iterator[Item]:
    query = (
        select(Task.channel, Task.thread, Signal.text, Signal.created_at)
        .select_from(Run)
        .join(Signal, col(Signal.id) == Run.signal_id)
        .join(Task, col(Task.id) == Run.task_id)
        .where(Run.state == RunState.RUNNING, col(Task.channel).in_(channels), col(Signal.kind).in_(SPOKEN))
    )
    for channel, thread, text, at in tx.exec(query.limit(MOST_ROWS)):
        yield Item(Layer.IMMEDIATE, "request under way", text, at, frozenset({channel}), 1, channel, thread)


def _ledgers(tx: Tx, channels: Collection[str]) -> Iterator[Item]:
    query = select(Task).where(col(Task.channel).in_(channels), HAS_LEDGER, ~col(Task.withdrawn))
    for task in tx.exec(query.order_by(col(Task.updated_at).desc()).limit(MOST_ROWS)):
        yield from ledger_items(task.ledger, task.channel, task.thread, task.updated_at)


def _reentries(tx: Tx, channels: Collection[str], reader: str) -> Iterator[Item]:
    """One that is waiting does not fade."""
    query = select(Reentry).where(col(Reentry.channel).in_(channels), Reentry.status == Status.WAITING)
    for each in tx.exec(query.order_by(col(Reentry.id).desc()).limit(MOST_REENTRIES)):
        text = (each.goal or each.say) if each.open_to(reader) else "a follow-up, which only its owner can read"
        sources = frozenset({each.channel, *each.sources})
        yield Item(Layer.WORKING, f"waiting, R{each.id}", text, tx.now, sources, 0.4, each.channel, each.thread)


def _remembered(tx: Tx, channels: Collection[str]) -> Iterator[Item]:
    for step in episodes.recent(tx, channels, tx.now - HOUR, MOST_ROWS):
        yield Item(Layer.IMMEDIATE, "step", step.text, step.at, frozenset(step.sources), 0.3, step.channel, step.thread)
    for note in notes.newest(tx, channels, None, MOST_ROWS):
        weight = note.importance / 10
        yield Item(
            Layer.LONG_TERM, f"note N{note.id}", note.text, note.at, note.sources, weight, note.channel, note.thread
        )
