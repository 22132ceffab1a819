"""Tasks and their inbox of signals."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import bindparam, exists, literal_column, true
from sqlmodel import and_, col, select, update

from backsoon.policies.runs import RunState
from backsoon.policies.signals import SPOKEN, Kind
from backsoon.policies.types import Json, Message
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import line_of
from backsoon.storage.tables import Delivery, Run, Signal, Task, task_id

# Built once, as every message for the bot runs them.
_TASK = select(Task).where(Task.id == bindparam("task"))
_EXISTING = select(Task.id).where(col(Task.id).in_(bindparam("tasks", expanding=True)))
_AGENDA = (
    select(Task, exists().where(col(Delivery.line) == Task.id, col(Delivery.open) == true()), Run)
    .outerjoin(Run, and_(Run.task_id == Task.id, Run.state == RunState.RUNNING, col(Run.parent_id).is_(None)))
    .where(Task.id == bindparam("task"))
)
_BY_KEY = select(Signal).where(Signal.key == bindparam("key"))
_IS_PENDING = col(Signal.pending) == true()
_PENDING = (
    select(Signal)
    .where(Signal.task_id == bindparam("task"), _IS_PENDING)
    .order_by(col(Signal.created_at), col(Signal.id))
)
_TAKE = (
    update(Signal)
    .where(col(Signal.id).in_(bindparam("signals", expanding=True)), _IS_PENDING)
    .returning(col(Signal.id), col(Signal.text))
)
_UNATTENDED = (
    select(Signal.id)
    .outerjoin(Run, col(Run.id) == Signal.run_id)
    .where(Signal.key == bindparam("key"), _IS_PENDING | (col(Run.state) == RunState.RUNNING))
)


@dataclass(frozen=True, slots=True)
class Agenda:
    """What a task has to attend to, most pressing first."""

    task: Task
    unsent: bool
    running: Run | None
    signals: Sequence[Signal]


def agenda(tx: Tx, task: str) -> Agenda | None:
    found = tx.exec(_AGENDA, params={"task": task}).first()
    return found and Agenda(*found, [signal for signal in pending(tx, task) if signal.not_before <= tx.now])


def touch(tx: Tx, channel: str, thread: str) -> Task:
    """The task of a thread, made if need be."""
    key = task_id(channel, thread)
    task = tx.exec(_TASK, params={"task": key}).first() or Task(id=key, channel=channel, thread=thread, updated_at=0)
    task.updated_at = tx.now
    tx.add(task)
    return task


def existing(tx: Tx, tasks: Collection[str]) -> set[str]:
    return set(tx.connection().scalars(_EXISTING, {"tasks": list(tasks)}))


def active_since(tx: Tx, since: float) -> Sequence[Task]:
    """Latest first."""
    return tx.exec(select(Task).where(Task.updated_at >= since).order_by(col(Task.updated_at).desc())).all()


def add(tx: Tx, signal: Signal) -> None:
    """Each pending signal gets a turn of its own, in the task's lane."""
    tx.add(signal)
    if signal.pending:
        schedule(tx, signal)


def key_of(channel: str, ts: str) -> str:
    """A message's key. It is also the id of the task in the thread that the message starts."""
    return task_id(channel, ts)


def add_message(tx: Tx, key: str, message: Message, kind: Kind, *, pending: bool = True) -> None:
    task = touch(tx, message.channel, message.root)
    data = {"files": [asdict(file) for file in message.files]} if message.files else {}
    said: Json = {"user": message.user, "ts": message.ts, "text": message.text, "data": data}
    add(tx, Signal(key=key, task_id=task.id, kind=kind, created_at=message.at, pending=pending, **said))


def put_back(tx: Tx, run: Run, but_not: str = "", after: float = 0) -> None:
    """The other messages that a run had taken are pending again."""
    for signal in tx.exec(select(Signal).where(Signal.task_id == run.task_id, Signal.run_id == run.id)):
        if signal.kind in SPOKEN and signal.ts != but_not and signal.created_at > after and signal.text:
            signal.pending, signal.run_id = True, None
            schedule(tx, signal)


def schedule(tx: Tx, signal: Signal) -> None:
    tx.enqueue("turn", signal.task_id, at=signal.not_before, lane=signal.task_id)


def postpone(tx: Tx, signal: int, until: float) -> None:
    waiting = tx.get_one(Signal, signal)
    waiting.not_before = until
    schedule(tx, waiting)


def by_key(tx: Tx, key: str) -> Signal | None:
    return tx.exec(_BY_KEY, params={"key": key}).first()


def pending(tx: Tx, task: str) -> Sequence[Signal]:
    return tx.exec(_PENDING, params={"task": task}).all()


def pending_from(tx: Tx, task: str, user: str) -> list[Signal]:
    return [signal for signal in pending(tx, task) if signal.user == user and signal.kind in SPOKEN]


def added_to(tx: Tx, run: Run) -> list[Signal]:
    """An older message that is heard late is no addition, and has a turn of its own."""
    said = pending_from(tx, run.task_id, run.owner)
    since = asked_at(tx, run) if said else 0
    return [each for each in said if each.created_at >= since]


def asked_at(tx: Tx, run: Run) -> float:
    return tx.get_one(Signal, run.signal_id).created_at


def take(tx: Tx, signals: Collection[int], run: str | None) -> dict[int, str]:
    """Gives the text of those that were still pending."""
    taken = tx.connection().execute(_TAKE, {"signals": list(signals), "pending": False, "run_id": run})
    return {row.id: row.text for row in taken}


def pass_over(tx: Tx, signals: Sequence[Signal]) -> None:
    """One that an edit has since made an ask stays, and has a turn of its own."""
    take(tx, [signal.id for signal in signals if tx.get_one(Signal, signal.id).kind == signal.kind], None)


def about_message(tx: Tx, key: str) -> Sequence[Signal]:
    """The signal that a message raised, and those of its edits."""
    first = by_key(tx, key)
    if first is None:
        return []
    return tx.exec(select(Signal).where(Signal.task_id == first.task_id, Signal.ts == first.ts)).all()


def attended(tx: Tx, key: str) -> bool:
    """Whether nothing more is to come of a message."""
    return tx.connection().scalar(_UNATTENDED, {"key": key}) is None


def recent_exchanges(tx: Tx, task: Task, since: float, most: int) -> Sequence[tuple[Signal | None, Delivery]]:
    """The last things that the bot posted in a conversation's other threads, with what asked for each; oldest first."""
    recent = select(Task.thread).where(Task.channel == task.channel, Task.updated_at >= since, Task.id != task.id)
    threads = tx.exec(recent.order_by(col(Task.updated_at).desc()).limit(most)).all()
    lines = [line(task.channel, thread) for thread in threads for line in (task_id, line_of)]
    query = (
        select(Signal, Delivery)
        .select_from(Delivery)
        .outerjoin(Run, col(Run.id) == Delivery.run_id)
        .outerjoin(Signal, (col(Signal.id) == Run.signal_id) & col(Signal.kind).in_([Kind.ASK, Kind.CONTINUATION]))
        .where(col(Delivery.line).in_(lines), Delivery.ts != "")
    )
    return list(tx.exec(query.order_by(col(Delivery.id).desc()).limit(most)))[::-1]


_SAID = select(Signal.id).where(
    col(Signal.user) == bindparam("user"),
    col(Signal.created_at).between(bindparam("start"), bindparam("end")),
    col(Signal.kind).in_([literal_column(f"'{kind}'") for kind in SPOKEN]),
)
_NTH_SAID = _SAID.offset(bindparam("skipped")).limit(1)


def said_at_least(tx: Tx, user: str, count: int, start: float, end: float) -> bool:
    values = {"user": user, "start": start, "end": end, "skipped": count - 1}
    return tx.connection().execute(_NTH_SAID, values).first() is not None
