"""How much is under way, for the metrics."""

from dataclasses import dataclass
from typing import Any

from sqlmodel import col, func, select

from backsoon.policies.kernel import State
from backsoon.policies.schedule import Status
from backsoon.storage import queues, spend
from backsoon.storage.database import Tx
from backsoon.storage.tables import Delivery, Proposal, Reentry


@dataclass(frozen=True, slots=True)
class Workload:
    jobs: queues.Backlog
    spent: float
    reentries: int
    asking: int
    held: int
    unsent: int


def workload(tx: Tx) -> Workload:
    def count(condition: Any) -> int:
        return tx.exec(select(func.count()).where(condition)).one()

    return Workload(
        jobs=queues.backlog(tx.connection(), tx.now),
        spent=spend.budget(tx, payer="", limit=0).spent,
        reentries=count(Reentry.status == Status.WAITING),
        asking=count(Proposal.state == State.ASKING),
        held=count(Proposal.state == State.HELD),
        unsent=count(col(Delivery.open).is_(True)),
    )
