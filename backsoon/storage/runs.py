"""Runs and their transcripts."""

from collections.abc import Sequence

from sqlalchemy import bindparam
from sqlmodel import col, func, insert, select, update

from backsoon.policies.runs import Ending, RunKind, RunState
from backsoon.policies.types import Json
from backsoon.storage.database import Tx
from backsoon.storage.tables import Prefix, Run, Step

# Others write these while a run goes on.
_NOT_THE_LOOPS = {"id", "task_id", "stream", "feedback"}
_ADD_RUN, _ADD_STEP = insert(Run), insert(Step)
_UPDATE = update(Run).where(
    col(Run.id) == bindparam("run"),
    col(Run.task_id) == bindparam("task"),
    col(Run.length) == bindparam("stored"),
    col(Run.state) == RunState.RUNNING,
)
_STATE = select(Run.state).where(Run.id == bindparam("run"))
_RUNNING = select(Run).where(
    Run.task_id == bindparam("task"), Run.state == RunState.RUNNING, col(Run.parent_id).is_(None)
)


def save(tx: Tx, run: Run, messages: Sequence[Json], stored: int | None) -> bool:
    """Stores a run and the end of its transcript. Fails if it was stopped or moved, or another has taken it further."""
    connection, values = tx.connection(), run.model_dump() | {"length": len(messages)}
    if stored is None:
        if run.parent_id and not is_running(tx, run.parent_id):
            return False
        connection.execute(_ADD_RUN, values)
    else:
        changes = {name: values[name] for name in values.keys() - _NOT_THE_LOOPS}
        if not connection.execute(_UPDATE, changes | {"run": run.id, "task": run.task_id, "stored": stored}).rowcount:
            return False
    steps = [{"run_id": run.id, "position": n, "message": messages[n]} for n in range(stored or 0, len(messages))]
    if steps:
        connection.execute(_ADD_STEP, steps)
    return True


def save_prefix(tx: Tx, prefix: Prefix) -> None:
    tx.merge(prefix)


def load(tx: Tx, run: Run) -> tuple[Prefix, list[Json]]:
    transcript = select(Step.message).where(Step.run_id == run.id).order_by(col(Step.position))
    return tx.get_one(Prefix, run.prefix), [dict(message) for message in tx.exec(transcript)]


def running(tx: Tx, task: str) -> Run | None:
    return tx.exec(_RUNNING, params={"task": task}).first()


def turns_of(tx: Tx, owner: str, channel: str) -> list[Run]:
    query = select(Run).where(Run.state == RunState.RUNNING, Run.owner == owner, Run.kind == RunKind.TURN)
    return [run for run in tx.exec(query) if run.task_id.startswith(f"{channel}:")]


def is_running(tx: Tx, run: str) -> bool:
    return tx.connection().execute(_STATE, {"run": run}).scalar() == RunState.RUNNING


def was_stopped(tx: Tx, run: str | None) -> bool:
    return run is not None and tx.exec(select(Run.outcome).where(Run.id == run)).first() == Ending.STOPPED


def paused(tx: Tx, task: str) -> Sequence[Run]:
    return tx.exec(select(Run).where(Run.task_id == task, Run.state == RunState.PAUSED)).all()


def reopen(run: Run) -> None:
    run.state, run.outcome, run.ended_at, run.stream = RunState.RUNNING, "", None, ""


def stop(tx: Tx, run: Run, reason: str) -> None:
    """Ends a run from outside, with its subagents."""
    stored = tx.get_one(Run, run.id)
    if stored.state != RunState.ENDED:
        _stop(tx, stored, reason)
    stop_subagents(tx, run, reason)


def stop_subagents(tx: Tx, run: Run, reason: str) -> None:
    query = select(Run).where(Run.task_id == run.task_id, Run.state == RunState.RUNNING, Run.parent_id == run.id)
    for subagent in tx.exec(query).all():
        stop(tx, subagent, reason)


def _stop(tx: Tx, run: Run, reason: str) -> None:
    run.state, run.outcome, run.reason, run.ended_at = RunState.ENDED, Ending.STOPPED, reason, tx.now


def set_stream(tx: Tx, run: str, stream: str) -> bool:
    query = update(Run).where(col(Run.id) == run, col(Run.state) == RunState.RUNNING).values(stream=stream)
    return bool(tx.connection().execute(query).rowcount)


def set_cost(tx: Tx, run: str, cost: float) -> None:
    tx.connection().execute(update(Run).where(col(Run.id) == run).values(cost=cost))


def of_reentry(tx: Tx, reentry: int, most: int) -> Sequence[Run]:
    """Latest first."""
    query = select(Run).where(Run.reentry_id == reentry, col(Run.parent_id).is_(None))
    return tx.exec(query.order_by(col(Run.started_at).desc()).limit(most)).all()


def cost_of(tx: Tx, task: str) -> float:
    """A run's cost includes its subagents'."""
    return tx.exec(select(func.sum(Run.cost)).where(Run.task_id == task, col(Run.parent_id).is_(None))).one() or 0
