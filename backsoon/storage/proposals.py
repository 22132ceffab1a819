"""Proposals, and the quota that they have taken."""

from collections.abc import Sequence

from sqlalchemy import bindparam, true
from sqlmodel import col, func, select

from backsoon.policies.kernel import OPEN, State
from backsoon.policies.trust import POST
from backsoon.policies.types import Refused
from backsoon.storage import deliveries
from backsoon.storage.database import Tx
from backsoon.storage.tables import Proposal, Reentry

_PASSING = (State.PROPOSED, State.ALLOWED, State.STARTED)  # too brief to be worth an edit of the receipt

# Built once, as every verdict runs them.
_BY_KEY = select(Proposal).where(Proposal.key == bindparam("key"))
_IN_PERIOD = (col(Proposal.counted_at) > bindparam("since"), Proposal.fixed == bindparam("fixed"))
# Concatenation keeps the planner off the owner's index, which holds their whole past.
_WHOSE = {
    "owner": col(Proposal.owner).concat("") == bindparam("owner"),
    "channel": col(Proposal.channel) == bindparam("channel"),
    "anywhere": true(),
}
_COUNT = {by: select(func.count()).where(*_IN_PERIOD, whose) for by, whose in _WHOSE.items()}
_TIMES = {by: select(Proposal.counted_at).where(*_IN_PERIOD, whose) for by, whose in _WHOSE.items()}


def add(tx: Tx, proposal: Proposal) -> Proposal:
    """Puts a proposal before the kernel, unless one with its key was put already."""
    if earlier := by_key(tx, proposal.key):
        return earlier
    proposal.created_at = tx.now
    tx.add(proposal)
    tx.flush()
    rejudge(tx, proposal)
    return proposal


def rejudge(tx: Tx, proposal: Proposal, at: float = 0) -> None:
    tx.enqueue("judge", proposal.id, at=at, lane=deliveries.line_of(proposal.channel, proposal.thread))


def resubmit(tx: Tx, proposal: Proposal) -> None:
    """Sends it before the kernel again, whatever its last verdict."""
    move(tx, proposal, State.PROPOSED)
    rejudge(tx, proposal)


def move(tx: Tx, proposal: Proposal, state: State, reason: str | None = None) -> None:
    """Changes its state, and so what its cards and its receipt show."""
    proposal.state = state
    if reason is not None:
        proposal.reason = reason
    for card in deliveries.of_proposal(tx, proposal.id, deliveries.Kind.CARD) if proposal.approvers else ():
        if card.view:
            deliveries.redraw(tx, card.id)
    if proposal.reentry_id and state not in _PASSING and (reentry := tx.get(Reentry, proposal.reentry_id)):
        deliveries.redraw(tx, reentry.receipt_id)


def numbered(tx: Tx, number: int) -> Proposal:
    if proposal := tx.get(Proposal, number):
        return proposal
    raise Refused(f"There is no P{number}.")


def by_key(tx: Tx, key: str) -> Proposal | None:
    return tx.exec(_BY_KEY, params={"key": key}).first()


def of_reentry(tx: Tx, reentry: int, most: int) -> Sequence[Proposal]:
    """Latest first."""
    query = select(Proposal).where(Proposal.reentry_id == reentry)
    return tx.exec(query.order_by(col(Proposal.id).desc()).limit(most)).all()


def open_in(tx: Tx, task: str, states: Sequence[State] = OPEN) -> Sequence[Proposal]:
    query = select(Proposal).where(Proposal.task_id == task, col(Proposal.state).in_(states))
    return tx.exec(query.order_by(col(Proposal.id))).all()


def bundled_into(tx: Tx, proposal: Proposal) -> Sequence[Proposal]:
    query = select(Proposal).where(Proposal.task_id == proposal.task_id, Proposal.state == State.BUNDLED)
    return tx.exec(query.where(Proposal.bundled_into == proposal.id).order_by(col(Proposal.id))).all()


def stalled(tx: Tx, channel: str | None) -> Sequence[Proposal]:
    """Those that are held or await approval, in one channel or in all; oldest first."""
    query = select(Proposal).where(col(Proposal.state).in_([State.HELD, State.ASKING]))
    return tx.exec((query.where(Proposal.channel == channel) if channel else query).order_by(col(Proposal.id))).all()


def last_call(tx: Tx, task: str, action: str) -> Proposal | None:
    """The latest call of a tool in a thread that took effect, or may have."""
    sent = col(Proposal.state).in_([State.STARTED, State.DONE, State.UNKNOWN])
    query = select(Proposal).where(Proposal.task_id == task, Proposal.action == action, sent)
    return tx.exec(query.order_by(col(Proposal.id).desc())).first()


def posts_of(tx: Tx, task: str, run: str) -> Sequence[Proposal]:
    return tx.exec(
        select(Proposal).where(Proposal.task_id == task, Proposal.run_id == run, Proposal.action == POST)
    ).all()


def count(tx: Tx, since: float, *, fixed: bool) -> int:
    """How much quota was taken in the whole workspace."""
    return tx.exec(_COUNT["anywhere"], params={"since": since, "fixed": fixed}).one()


def counted(tx: Tx, since: float, limit: int, *, fixed: bool, owner: str = "", channel: str = "") -> list[float]:
    """When quota was taken: for one owner, in one channel, or with neither, anywhere. Oldest first.

    Under the limit the times make no difference, and are not read.
    """
    by = "owner" if owner else "channel" if channel else "anywhere"
    given = {"since": since, "fixed": fixed, "owner": owner, "channel": channel}
    if tx.exec(_COUNT[by], params=given).one() < limit:
        return []
    return sorted(filter(None, tx.exec(_TIMES[by], params=given)))
