"""Episodes, and what people said in the runs that they record."""

from collections.abc import Collection, Sequence

from sqlmodel import col, func, select, update

from backsoon.policies.signals import Kind
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Episode
from backsoon.storage.tables import Signal


def count_for(tx: Tx, run: str) -> int:
    return tx.exec(select(func.count()).where(Episode.run_id == run)).one()


def undistilled(tx: Tx, task: str) -> Sequence[Episode]:
    return tx.exec(select(Episode).where(Episode.task_id == task, ~col(Episode.distilled))).all()


def said_in(tx: Tx, task: str, runs: Collection[str]) -> Sequence[Signal]:
    """As it now reads, oldest first. Bots and outsiders start no runs, so none of it is theirs."""
    spoken = col(Signal.kind).in_([Kind.ASK, Kind.CONTINUATION])
    query = select(Signal).where(Signal.task_id == task, col(Signal.run_id).in_(runs), spoken, Signal.text != "")
    return tx.exec(query.order_by(col(Signal.created_at))).all()


def mark_distilled(tx: Tx, runs: Collection[str], distilled: bool = True) -> None:
    tx.exec(update(Episode).where(col(Episode.run_id).in_(runs)).values(distilled=distilled))


def distil_in(tx: Tx, task: str, seconds: float) -> None:
    tx.enqueue("distil", task, at=tx.now + seconds, lane=f"notes:{task}")


def erase(tx: Tx, task: str) -> None:
    """Any of a task's steps may quote what is being deleted."""
    tx.exec(update(Episode).where(col(Episode.task_id) == task).values(text=""))


def recent(tx: Tx, channels: Collection[str], since: float, most: int) -> Sequence[Episode]:
    query = select(Episode).where(col(Episode.channel).in_(channels), Episode.at >= since, Episode.text != "")
    return tx.exec(query.order_by(col(Episode.at).desc(), col(Episode.step).desc()).limit(most)).all()
