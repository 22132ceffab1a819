"""Removing the transcripts that hold a deleted message."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa
from sqlmodel import col, delete, select

from backsoon.policies.runs import RunState
from backsoon.policies.types import HOUR
from backsoon.storage.database import Tx
from backsoon.storage.tables import Run, Step, task_id


def quoting(tx: Tx, channel: str, ts: str, thread: str) -> Sequence[str]:
    """The ended runs in its thread, and those elsewhere that read it, which always shows its link."""
    steps = sa.exists().where(col(Step.run_id) == Run.id)
    linked = steps.where(sa.cast(Step.message, sa.Text).contains(f"/{channel}/p{ts.replace('.', '')}"))
    read_it = sa.cast(Run.sources, sa.Text).contains(f'"{channel}"') & linked
    in_thread = (col(Run.task_id) == task_id(channel, thread)) & steps
    since_then = (col(Run.started_at) > float(ts) - HOUR, col(Run.ended_at) > float(ts), Run.state != RunState.PAUSED)
    return tx.exec(select(Run.id).where(*since_then, in_thread | read_it)).all()


def forget(tx: Tx, runs: Collection[str]) -> None:
    tx.exec(delete(Step).where(col(Step.run_id).in_(runs)))
