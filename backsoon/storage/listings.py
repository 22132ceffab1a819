"""Pages of rows for people to look through, newest first. A page costs the same however many rows there are."""

from collections.abc import Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlmodel import col, func, select

from backsoon.policies.budget import oldest_period
from backsoon.policies.kernel import State
from backsoon.policies.schedule import Status
from backsoon.storage.database import Tx
from backsoon.storage.scopes import EVERYWHERE
from backsoon.storage.tables import Audit, Proposal, Reentry, Rules, Scope, Signal, Spend

Row = TypeVar("Row", Audit, Proposal, Reentry)

_WAITING = col(Reentry.status) == Status.WAITING


def _page(tx: Tx, table: type[Row], before: int | None, most: int, *where: Any) -> list[Row]:
    query = select(table).where(*where, col(table.id) < before if before else sa.true())
    return list(tx.exec(query.order_by(col(table.id).desc()).limit(most)))


def _is_dm(channel: Any) -> Any:
    return func.substr(channel, 1, 1) == "D"


def waiting_for(tx: Tx, owner: str, before: int | None, most: int) -> list[Reentry]:
    """With those that have fired, and whose wake waits for the model or the budget."""
    put_off = sa.exists().where(col(Signal.reentry_id) == Reentry.id, col(Signal.pending))
    return _page(tx, Reentry, before, most, _WAITING | put_off, Reentry.owner == owner)


def waiting_for_others(tx: Tx, user: str, channel: str, before: int | None, most: int) -> list[Reentry]:
    there = ~_is_dm(Reentry.channel) if channel == EVERYWHERE else Reentry.channel == channel
    return _page(tx, Reentry, before, most, _WAITING, there, Reentry.owner != user)


def waiting_in(tx: Tx, channel: str, before: int | None, most: int) -> list[Reentry]:
    return _page(tx, Reentry, before, most, _WAITING, Reentry.channel == channel)


def _asks(user: str) -> Any:
    return (col(Proposal.state) == State.ASKING) & sa.cast(Proposal.approvers, sa.Text).contains(f'"{user}"')


def to_approve(tx: Tx, user: str, before: int | None, most: int) -> list[Proposal]:
    return _page(tx, Proposal, before, most, _asks(user))


def held_up(tx: Tx, owner: str, before: int | None, most: int) -> list[Proposal]:
    """Results that wait for a hold to end, or for someone else's approval."""
    unsent = col(Proposal.state).in_([State.HELD, State.ASKING])
    return _page(tx, Proposal, before, most, Proposal.owner == owner, unsent, ~_asks(owner))


def trail(tx: Tx, channel: str, before: int | None, most: int) -> list[Audit]:
    """A channel's trail includes the changes that were made for all channels."""
    if channel == EVERYWHERE:
        return _page(tx, Audit, before, most, ~_is_dm(Audit.channel))
    rows = [row for name in (channel, EVERYWHERE) for row in _page(tx, Audit, before, most, Audit.channel == name)]
    return sorted(rows, key=lambda row: -row.id)[:most]


def trail_of(tx: Tx, proposal: int, most: int) -> list[Audit]:
    return _page(tx, Audit, None, most, Audit.proposal_id == proposal)


def scopes_after(tx: Tx, after: tuple[str, str], most: int) -> Sequence[tuple[str, str]]:
    """Channels and actions in which trust was earned or set, in order."""
    key = (col(Scope.channel), col(Scope.action))
    query = select(*key).where(sa.tuple_(*key) > after, ~_is_dm(Scope.channel))
    return tx.exec(query.distinct().order_by(*key).limit(most)).all()


def paused(tx: Tx) -> Sequence[Rules]:
    return tx.exec(select(Rules).where(col(Rules.paused))).all()


def spend_by_payer(tx: Tx) -> Sequence[tuple[str, float]]:
    """Over the last day, most first."""
    total = func.sum(Spend.amount)
    query = select(Spend.payer, total).where(Spend.period >= oldest_period(tx.now))
    return tx.exec(query.group_by(Spend.payer).order_by(total.desc())).all()
