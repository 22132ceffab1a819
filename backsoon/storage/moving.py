"""Slack can give a channel a new id when it is shared. All that is stored about it follows."""

import sqlalchemy as sa
from sqlmodel import SQLModel, col, select

from backsoon.policies.runs import RunState
from backsoon.storage import reentries, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Run, Signal

_IS_A_CHANNEL = {"channel", "watched"}
_OPENS_WITH_A_CHANNEL = {"task_id", "task.id", "signal.key"}
_LISTS_CHANNELS = {"sources", "ledger_json", "event"}


def move_channel(tx: Tx, old: str, new: str) -> None:
    for table in SQLModel.metadata.sorted_tables:
        for column in () if table.name == "audit" else table.columns:
            if column.name in _IS_A_CHANNEL:
                tx.exec(table.update().where(column == old).values({column: new}))
            elif {column.name, str(column)} & _OPENS_WITH_A_CHANNEL:
                moved = sa.func.replace(column, f"{old}:", f"{new}:")
                tx.exec(table.update().where(column.startswith(f"{old}:")).values({column: moved}))
            elif column.name in _LISTS_CHANNELS:
                text = sa.cast(column, sa.Text)
                moved = sa.func.replace(text, f'"{old}"', f'"{new}"')
                as_json = moved if tx.connection().dialect.name == "sqlite" else sa.cast(moved, sa.JSON)
                tx.exec(table.update().where(text.contains(f'"{old}"')).values({column: as_json}))
    for reentry in reentries.relying_on(tx, new):
        reentries.revise(tx, reentry)
    for signal in tx.exec(select(Signal).where(col(Signal.pending), col(Signal.task_id).startswith(f"{new}:"))):
        tasks.schedule(tx, signal)
    for task in tx.exec(
        select(Run.task_id).where(Run.state == RunState.RUNNING, col(Run.task_id).startswith(f"{new}:"))
    ):
        tx.enqueue("turn", task, lane=task)  # the frame that holds the old id can store nothing more
