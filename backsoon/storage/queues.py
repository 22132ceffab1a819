"""What the engine reads and changes in DBOS's own tables, beyond what the library's calls can do in our transaction.

A job's row is DELAYED, ENQUEUED, or PENDING in the hands of one worker. The statuses are spelt out in each statement,
because SQLite uses a partial index only then. `pyproject.toml` holds DBOS to the minor version with this layout.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from backsoon.storage.database import Job

LANES, FREE = "lanes", "free"
IN_FLIGHT = "status IN ('ENQUEUED', 'PENDING')"
IN_LANES = f"queue_name = '{LANES}' AND {IN_FLIGHT} AND queue_partition_key IS NOT NULL"
IN_LANE = f"SELECT workflow_uuid FROM {{schema}}workflow_status WHERE {IN_LANES} AND queue_partition_key = :lane"
ORPHANED = "executor_id NOT IN (SELECT id FROM worker)"
CLAIM = "UPDATE {schema}workflow_status SET status = 'PENDING', executor_id = :worker WHERE workflow_uuid = :id"
RELEASE = "UPDATE {schema}workflow_status SET status = 'ENQUEUED', owner_xid = NULL WHERE status = 'PENDING' AND "


@dataclass(frozen=True, slots=True)
class Backlog:
    running: int
    waiting: int
    delayed: int
    overdue_seconds: float  # the longest wait of a job that nothing is ahead of


@cache
def _statement(sql: str, dialect: str) -> sa.TextClause:
    statement = sa.text(sql.format(schema="" if dialect == "sqlite" else "dbos."))
    return statement.bindparams(sa.bindparam("many", type_=sa.Text, expanding=True)) if ":many" in sql else statement


def _run(connection: sa.Connection, sql: str, **values: object) -> sa.CursorResult[*tuple[Any, ...]]:
    return connection.execute(_statement(sql, connection.dialect.name), values)


def claim_new(connection: sa.Connection, job: Job, worker: str) -> bool:
    """Takes a job that this transaction added, unless another is in its lane. The write lock makes that certain."""
    alone = f" AND NOT EXISTS ({IN_LANE} AND workflow_uuid <> :id)" if job.lane else ""
    return _run(connection, CLAIM + alone, id=job.id, lane=job.lane, worker=worker).rowcount == 1


def claim_next(connection: sa.Connection, lane: str, worker: str) -> Job | None:
    """Takes the first job of a lane that this transaction freed, and that DBOS therefore still sees as busy."""
    first = f"{IN_LANE} AND status = 'ENQUEUED' ORDER BY priority, created_at, workflow_uuid LIMIT 1"
    sql = f"SELECT workflow_uuid, inputs FROM {{schema}}workflow_input WHERE workflow_uuid = ({first})"
    if not (row := _run(connection, sql, lane=lane).first()):
        return None
    _run(connection, CLAIM, id=row.workflow_uuid, worker=worker)
    name, args, at, _, attempt = json.loads(row.inputs)["positionalArgs"]
    return Job(name, tuple(args), at, lane, attempt, row.workflow_uuid)


def release(connection: sa.Connection, job_ids: Collection[str], worker: str) -> None:
    _run(connection, RELEASE + "executor_id = :worker AND workflow_uuid IN :many", many=list(job_ids), worker=worker)


def any_orphans(connection: sa.Connection) -> bool:
    sql = f"SELECT 1 FROM {{schema}}workflow_status WHERE status = 'PENDING' AND {ORPHANED} LIMIT 1"
    return _run(connection, sql).first() is not None


def release_orphans(connection: sa.Connection) -> int:
    return _run(connection, RELEASE + ORPHANED).rowcount


def delete(connection: sa.Connection, job_ids: Collection[str]) -> list[str]:
    """Gives the lanes that this frees. A job that DBOS ran has freed its own already."""
    sql, ids = "DELETE FROM {{schema}}workflow_{} WHERE workflow_uuid IN :many", list(job_ids)
    for table in ("input", "output"):
        _run(connection, sql.format(table), many=ids)
    deleted = _run(connection, sql.format("status") + " RETURNING status, queue_partition_key", many=ids)
    return [lane for status, lane in deleted if lane and status == "PENDING"]


def delete_finished(connection: sa.Connection) -> None:
    """A job's worker deletes it. These are the few whose worker died between finishing and deleting."""
    sql = "SELECT workflow_uuid FROM {schema}workflow_status WHERE completed_at IS NOT NULL LIMIT 1000"
    delete(connection, _run(connection, sql).scalars().all())


def backlog(connection: sa.Connection, now: float) -> Backlog:
    table = "{schema}workflow_status"
    sql = f"""SELECT
        (SELECT count(*) FROM {table} WHERE status = 'PENDING'),
        (SELECT count(*) FROM {table} WHERE {IN_FLIGHT} AND status = 'ENQUEUED'),
        (SELECT count(*) FROM {table} WHERE status = 'DELAYED'),
        (SELECT min(delay_until_epoch_ms) FROM {table} WHERE status = 'DELAYED'),
        (SELECT min(coalesce(delay_until_epoch_ms, created_at)) FROM {table} AS job
            WHERE {IN_FLIGHT} AND status = 'ENQUEUED' AND NOT EXISTS (
                SELECT 1 FROM {table}
                WHERE {IN_LANES} AND status = 'PENDING' AND queue_partition_key = job.queue_partition_key))"""
    running, waiting, delayed, *due_ms = _run(connection, sql).one()
    return Backlog(running, waiting, delayed, max([0, *(now - due / 1000 for due in due_ms if due)]))
