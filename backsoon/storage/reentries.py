"""Re-entries."""

from collections.abc import Sequence
from typing import Any

from sqlmodel import col, func, or_, select

from backsoon.policies.matching import Filter
from backsoon.policies.schedule import Status
from backsoon.storage import audit, deliveries, marks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Reentry, Signal

_REVISION = "waits"
_WAITING = col(Reentry.status) == Status.WAITING


def waiting(tx: Tx, reentry: int) -> Reentry | None:
    found = tx.get(Reentry, reentry)
    return found if found and found.status == Status.WAITING else None


def by_key(tx: Tx, key: str) -> Reentry | None:
    return tx.exec(select(Reentry).where(Reentry.key == key)).first()


def count_waiting(tx: Tx, owner: str) -> int:
    return tx.exec(select(func.count()).where(Reentry.owner == owner, _WAITING)).one()


def of_owner(tx: Tx, owner: str, most: int | None = None) -> Sequence[Reentry]:
    """Those still waiting, oldest first."""
    return _listed(tx, Reentry.owner == owner, _WAITING, most=most)


def of_task(tx: Tx, task: str, most: int | None = None) -> Sequence[Reentry]:
    """The latest, in any state; oldest first."""
    query = select(Reentry).where(Reentry.task_id == task).order_by(col(Reentry.id).desc())
    return tx.exec(query.limit(most)).all()[::-1]


def of_receipt(tx: Tx, receipt: int) -> Sequence[Reentry]:
    return _listed(tx, Reentry.receipt_id == receipt)


def of_run(tx: Tx, task: str, run: str) -> Sequence[Reentry]:
    return _listed(tx, Reentry.task_id == task, Reentry.run_id == run)


def next_due(tx: Tx, first_in: str) -> Reentry | None:
    """The one whose time comes soonest; those of the given task go first."""
    query = select(Reentry).where(_WAITING, col(Reentry.due_at).is_not(None))
    return tx.exec(query.order_by(col(Reentry.task_id) != first_in, col(Reentry.due_at)).limit(1)).first()


def relying_on(tx: Tx, channel: str) -> Sequence[Reentry]:
    """Those that report to a channel, or watch it."""
    return _listed(tx, or_((col(Reentry.channel) == channel) & _WAITING, (col(Reentry.watched) == channel) & _WAITING))


def _listed(tx: Tx, *where: Any, most: int | None = None) -> Sequence[Reentry]:
    return tx.exec(select(Reentry).where(*where).order_by(col(Reentry.id)).limit(most)).all()


def end(tx: Tx, reentry: Reentry, status: Status, reason: str = "", *, actor: str = "", redraw: bool = True) -> None:
    reentry.status, reentry.reason, reentry.ended_at = status, reason, tx.now
    audit.of_reentry(tx, reentry, status, actor=actor, reason=reason)
    revise(tx, reentry)
    if redraw:
        deliveries.redraw(tx, reentry.receipt_id)


def call_off(tx: Tx, reentry: Reentry, status: Status, reason: str = "", *, actor: str = "") -> None:
    """Ends it, with any wake that has yet to start."""
    end(tx, reentry, status, reason, actor=actor)
    if wake := pending_wake(tx, reentry.id):
        wake.pending = False


def gain_approver(tx: Tx, channel: str) -> None:
    for reentry in _listed(tx, Reentry.channel == channel, _WAITING, col(Reentry.no_approver)):
        reentry.no_approver = False
        deliveries.redraw(tx, reentry.receipt_id)


def revise(tx: Tx, reentry: Reentry) -> None:
    """Tells every worker's index that this wait has changed."""
    if reentry.watched:
        reentry.revision = marks.increment(tx, _REVISION)


def revised_after(tx: Tx, revision: int | None) -> tuple[int, list[tuple[int, Filter | None]]]:
    """The latest revision, and the waits that have changed up to it. One that has ended has no filter."""
    latest = int(marks.get(tx, _REVISION) or 0)
    if latest == revision:
        return latest, []
    query = select(Reentry.id, Reentry.status, Reentry.event).where(col(Reentry.revision) > (revision or 0))
    rows = tx.exec(query.where(_WAITING) if revision is None else query)
    return latest, [(wait, Filter(**event) if status == Status.WAITING else None) for wait, status, event in rows]


def pending_wake(tx: Tx, reentry: int) -> Signal | None:
    return tx.exec(select(Signal).where(Signal.reentry_id == reentry, col(Signal.pending))).first()
