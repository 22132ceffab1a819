"""Missions, the threads that they follow, and how their runs and drafts have fared."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from sqlmodel import col, func, select

from backsoon.policies.kernel import OPEN, Rule, State
from backsoon.policies.missions import Need, Standing, Status, Thread
from backsoon.policies.orientation import Item
from backsoon.policies.runs import RunState
from backsoon.policies.types import HOUR
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Mission, Pickup, Question
from backsoon.storage.tables import Proposal, Run, Signal

MOST_THREADS = 200


def active(tx: Tx, number: int) -> Mission | None:
    mission = tx.get(Mission, number)
    return mission if mission and mission.status == Status.ACTIVE else None


def active_in(tx: Tx, channels: Collection[str]) -> dict[str, Mission]:
    query = select(Mission).where(Mission.status == Status.ACTIVE, col(Mission.channel).in_(channels))
    return {mission.channel: mission for mission in tx.exec(query)}


def listed(tx: Tx, most: int) -> Sequence[Mission]:
    """The active ones, then the latest that are over."""
    query = select(Mission).where(Mission.status != Status.OFFERED)
    return tx.exec(query.order_by(col(Mission.status) != Status.ACTIVE, col(Mission.id).desc()).limit(most)).all()


def _thread(row: Question) -> Thread:
    return Thread(row.thread, row.asker, row.at, Need(row.state), row.helped, row.failures)


def thread(tx: Tx, mission: int, root: str) -> Thread | None:
    row = tx.get(Question, (mission, root))
    return _thread(row) if row else None


def follow(tx: Tx, mission: int, thread: Thread) -> None:
    row = Question(mission_id=mission, thread=thread.root, asker=thread.asker, at=thread.at, state=thread.need)
    row.helped, row.failures = thread.helped, thread.failures
    tx.merge(row)


def threads(tx: Tx, mission: int) -> list[Thread]:
    """Those that have waited longest, and those with a message in the past hour."""
    query = select(Question).where(Question.mission_id == mission).limit(MOST_THREADS)
    waiting = tx.exec(query.where(Question.state == Need.WAITING).order_by(col(Question.at)))
    lively = tx.exec(query.where(Question.at > tx.now - HOUR).order_by(col(Question.at).desc()))
    return list({row.thread: _thread(row) for row in (*waiting, *lively)}.values())


def waiting_in(tx: Tx, channels: Collection[str]) -> list[Item]:
    found = [(channel, threads(tx, mission.id)) for channel, mission in active_in(tx, channels).items()]
    return [each.as_item(channel) for channel, followed in found for each in followed if each.need is Need.WAITING]


def running(tx: Tx, mission: int) -> Sequence[Run]:
    query = select(Run).join(Pickup, col(Pickup.run_id) == Run.id).where(Pickup.mission_id == mission)
    return tx.exec(query.where(Run.state == RunState.RUNNING)).all()


def drafts(tx: Tx, mission: int) -> Sequence[Proposal]:
    """Latest first."""
    query = select(Proposal).join(Pickup, col(Pickup.proposal_id) == Proposal.id).where(Pickup.mission_id == mission)
    return tx.exec(query.order_by(col(Proposal.id).desc())).all()


def standing(tx: Tx, mission: Mission) -> Standing:
    mine = col(Pickup.mission_id) == mission.id
    spent = tx.exec(select(func.sum(Run.cost)).join(Pickup, col(Pickup.run_id) == Run.id).where(mine)).one()
    queued = select(func.count()).select_from(Pickup).join(Signal, col(Signal.id) == Pickup.signal_id)
    query = select(Proposal.state).join(Pickup, col(Pickup.proposal_id) == Proposal.id)
    latest_first = func.coalesce(Proposal.decided_at, Proposal.created_at).desc()
    states = tx.exec(query.where(mine, Proposal.rule != Rule.FEATURE_OFF).order_by(latest_first)).all()
    settled = [state for state in states if state not in OPEN]
    return Standing(
        mission.started_at,
        mission.ends_at,
        mission.budget_usd,
        spent_usd=spent or 0,
        writing=tx.exec(queued.where(mine, col(Signal.pending))).one() + len(running(tx, mission.id)),
        pending=len(states) - len(settled),
        denials=len(list(takewhile(lambda state: state not in (State.ALLOWED, State.DONE), settled))),
        idle_cycles=mission.idle_cycles,
    )
