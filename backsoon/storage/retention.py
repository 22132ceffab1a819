"""Forgetting what people and the model wrote, once it is old and nothing open depends on it.

Words go and rows stay, because a row's key is what stops a message from being answered or posted twice. The audit
trail holds no words, and is never touched.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlmodel import SQLModel, col, select

from backsoon.policies.instructions import Fate
from backsoon.policies.kernel import OPEN, State
from backsoon.policies.missions import Status as MissionStatus
from backsoon.policies.runs import RunState
from backsoon.policies.schedule import Status
from backsoon.storage import queues
from backsoon.storage.database import Tx
from backsoon.storage.matches import MatchState
from backsoon.storage.memory_tables import Amendment, Episode, Mission
from backsoon.storage.tables import Delivery, Match, Proposal, Reentry, Run, Signal, Step

FORGOTTEN = "(no longer kept)"


@dataclass(frozen=True, slots=True)
class Rule:
    table: type[SQLModel]
    key: Any  # the column by which rows are taken in batches
    expired: Sequence[Any]  # conditions, all of which must hold
    values: dict[str, Any] | None = None  # what is left of a row; None deletes it


def rules(before: float) -> list[Rule]:
    pending = col(Signal.pending).is_(True)
    open_run = col(Run.state) != RunState.ENDED
    open_proposal = col(Proposal.state).in_([*OPEN, State.ALLOWED, State.STARTED])
    old_run = (~open_run, col(Run.ended_at) < before)
    live_reentry = sa.or_(
        col(Reentry.status) == Status.WAITING,
        col(Reentry.ended_at) >= before,
        _among(Reentry.id, Signal.reentry_id, pending),
        _among(Reentry.id, Run.reentry_id, open_run),
        _among(Reentry.id, Proposal.reentry_id, open_proposal),
    )
    signal = (~pending, col(Signal.created_at) < before, ~_among(Signal.run_id, Run.id, open_run))
    has_files = sa.cast(Signal.data, sa.Text).contains('"files"')
    proposal = (
        ~open_proposal,
        sa.func.coalesce(Proposal.decided_at, Proposal.created_at) < before,
        ~_among(Proposal.run_id, Run.id, open_run),
    )
    delivery = (
        col(Delivery.open).is_(False),
        col(Delivery.created_at) < before,
        ~_among(Delivery.id, Reentry.receipt_id, live_reentry),
        ~_among(Delivery.proposal_id, Proposal.id, open_proposal),
    )
    match = (
        col(Match.state).in_([MatchState.REJECTED, MatchState.CARRIED]),
        col(Match.at) < before,
        ~_among(Match.signal_id, Signal.id, pending),
    )
    goal = sa.case((col(Reentry.goal) == "", ""), else_=FORGOTTEN)
    say = sa.case((col(Reentry.say) == "", ""), else_=FORGOTTEN)
    return [
        Rule(Step, Step.run_id, [_among(Step.run_id, Run.id, *old_run)]),
        Rule(Run, Run.id, [*old_run, _any_words(Run.reason)], {"reason": FORGOTTEN}),
        Rule(Signal, Signal.id, [*signal, _any_words(Signal.text) | has_files], {"text": "", "data": {}}),
        Rule(
            Proposal,
            Proposal.id,
            [*proposal, col(Proposal.text) != FORGOTTEN],
            {"text": FORGOTTEN, "call": {}, "result": "", "reason": ""},
        ),
        Rule(
            Delivery,
            Delivery.id,
            [*delivery, _any_words(Delivery.text, Delivery.heading, Delivery.view)],
            {"text": "", "heading": "", "blocks": [], "view": ""},  # with no view, it is never redrawn
        ),
        Rule(Match, Match.reentry_id, [_among(Match.reentry_id, Reentry.id, ~live_reentry)]),
        Rule(Match, Match.reentry_id, [*match, _any_words(Match.text)], {"text": ""}),
        Rule(Reentry, Reentry.id, [~live_reentry, _any_words(Reentry.goal, Reentry.say)], {"goal": goal, "say": say}),
        Rule(Episode, Episode.run_id, [col(Episode.at) < before]),
        Rule(Amendment, Amendment.id, [col(Amendment.state) != Fate.OPEN, col(Amendment.created_at) < before]),
        Rule(Mission, Mission.id, [col(Mission.status) != MissionStatus.ACTIVE, col(Mission.ends_at) < before]),
    ]


def expired_keys(tx: Tx, rule: Rule) -> Sequence[Any]:
    return tx.exec(select(rule.key).where(*rule.expired).distinct()).all()


def forget(tx: Tx, rule: Rule, keys: Sequence[Any]) -> int:
    """Checks the conditions again, as the keys were found without the write lock."""
    change = sa.delete(rule.table) if rule.values is None else sa.update(rule.table).values(rule.values)
    return tx.connection().execute(change.where(col(rule.key).in_(keys), *rule.expired)).rowcount


def tidy(tx: Tx) -> None:
    connection = tx.connection()
    queues.delete_finished(connection)
    if connection.dialect.name == "sqlite":  # Postgres keeps its own statistics current
        connection.exec_driver_sql("PRAGMA optimize")


def _among(column: Any, other: Any, *conditions: Any) -> sa.Exists:
    """Whether a row of `other`'s table refers to, or is referred to by, this one."""
    return sa.exists().where(other == column, *conditions).correlate_except(other.class_)


def _any_words(*columns: Any) -> sa.ColumnElement[bool]:
    return sa.or_(*(column.not_in(["", FORGOTTEN]) for column in columns))
