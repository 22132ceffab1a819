"""Reading the past in bulk, for the report and the audit export. The database does the adding up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlmodel import col, func, select

from backsoon.policies.budget import PERIOD, period_of
from backsoon.policies.runs import RunKind
from backsoon.policies.types import DAY, Json
from backsoon.storage.database import Tx
from backsoon.storage.tables import Audit, Run, Spend

AUDIT_COLUMNS = ("id", "at", "kind", "what", "actor", "channel", "action", "proposal_id", "reentry_id", "detail")
MOST_PLOTTED_RUNS = 3000


@dataclass(frozen=True, slots=True)
class RunTotals:
    """The runs of one kind that started on one day (UTC)."""

    day: float
    kind: str
    runs: int
    cost: float
    prompt_tokens: int
    cached_tokens: int


@dataclass(frozen=True, slots=True)
class Activity:
    runs: Sequence[RunTotals]
    spend: Sequence[tuple[float, float]]  # day, dollars
    depths: Sequence[tuple[str, float, int]]  # ending, difficulty, steps
    counts: Sequence[tuple[float, str, str, int]]  # day, "verdict" or "decision", which, how many
    trust: Sequence[tuple[str, str, float, Json]]  # channel, action, when, how the scope then stood
    channels: Sequence[tuple[str, int, float]]  # channel, runs, dollars; dearest first


def activity(tx: Tx, since: float) -> Activity:
    from_runs = (col(Run.started_at) >= since, col(Run.kind) != RunKind.SUBAGENT)  # a parent's cost includes theirs
    day, audit_day, spend_day = _day(Run.started_at), _day(Audit.at), _day(col(Spend.period) * PERIOD)
    prompt = col(Run.input_tokens) + Run.cache_write_tokens + Run.cache_read_tokens
    difficulty = col(Run.record)["difficulty"].as_float()
    channel = func.substr(Run.task_id, 1, func.length(Run.task_id) - len(":1234567890.123456"))

    def rows(*columns: Any, where: Sequence[Any], by: int = 0, order: Any = None, most: int | None = None) -> list[Any]:
        groups: list[Any] = [sa.literal_column(str(position + 1)) for position in range(by)]
        query = sa.select(*columns).where(*where).group_by(*groups).order_by(*(groups if order is None else [order]))
        return [tuple(row) for row in tx.connection().execute(query.limit(most))]

    sums = (func.count(), func.sum(Run.cost), func.sum(prompt), func.sum(Run.cache_read_tokens))
    recent = col(Audit.at) >= since
    return Activity(
        runs=[RunTotals(*row) for row in rows(day, Run.kind, *sums, where=from_runs, by=2)],
        spend=rows(spend_day, func.sum(Spend.amount), where=[col(Spend.period) >= period_of(since)], by=1),
        depths=rows(
            *(Run.outcome, difficulty, Run.steps),
            where=[*from_runs, difficulty.is_not(None), col(Run.ended_at).is_not(None)],
            order=col(Run.started_at).desc(),
            most=MOST_PLOTTED_RUNS,
        ),
        counts=rows(
            *(audit_day, Audit.kind, Audit.what, func.count()),
            where=[recent, col(Audit.kind).in_(["verdict", "decision"])],
            by=3,
        ),
        trust=rows(
            *(Audit.channel, Audit.action, Audit.at, Audit.detail),
            where=[recent, col(Audit.kind) != "verdict", col(Audit.detail)["approvals"].as_integer().is_not(None)],
            order=col(Audit.id),
        ),
        channels=rows(channel, *sums[:2], where=from_runs, by=1, order=sums[1].desc(), most=10),
    )


def _day(seconds: Any) -> Any:
    return sa.cast(func.floor(seconds / float(DAY)), sa.BigInteger) * DAY


def audit_trail(tx: Tx, since: float | None = None, until: float | None = None, **equal: object) -> Iterator[Json]:
    """Oldest first, without ever holding it all. `equal` names columns and their values; None is any value."""
    query = select(*(getattr(Audit, name) for name in AUDIT_COLUMNS)).order_by(col(Audit.id))
    query = query.filter_by(**{name: value for name, value in equal.items() if value is not None})
    if since is not None:
        query = query.where(col(Audit.at) >= since)
    if until is not None:
        query = query.where(col(Audit.at) < until)
    for row in tx.connection().execute(query.execution_options(yield_per=2000)):
        yield dict(zip(AUDIT_COLUMNS, row, strict=True))
