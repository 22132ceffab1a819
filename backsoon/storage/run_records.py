"""What was predicted of runs, and how they turned out."""

from sqlmodel import col, select

from backsoon.policies.calibration import RunRecord
from backsoon.policies.runs import Ending, RunState
from backsoon.storage import deliveries
from backsoon.storage.database import Tx
from backsoon.storage.tables import Run

MOST_RECORDS = 5_000
# A run that failed or was stopped says nothing about depth.
_TELLING = (Ending.FINISHED, Ending.QUIET, Ending.CUT_OFF, Ending.STUCK)


def latest(tx: Tx) -> list[RunRecord]:
    query = select(Run.id, Run.outcome, Run.feedback, Run.record).where(
        col(Run.parent_id).is_(None), col(Run.outcome).in_(_TELLING)
    )
    return [
        RunRecord(
            id=run,
            outcome=Ending(outcome),
            thumbs=thumbs,
            opening=tuple(record["opening"]),
            **{name: record[name] for name in ("difficulty", "posture", "peak_difficulty", "steps", "wrap_up")},
        )
        for run, outcome, thumbs, record in tx.exec(query.order_by(col(Run.started_at).desc()).limit(MOST_RECORDS))
    ]


def vote(tx: Tx, channel: str, ts: str, person: str, thumb: int) -> None:
    """Each person has one vote on a run, so an event that comes twice counts once."""
    post = deliveries.posted_as(tx, channel, ts)
    run = tx.get(Run, post.run_id) if post and post.run_id else None
    if run and run.state == RunState.ENDED:
        votes = run.record.get("votes", {}) | {person: thumb}
        run.record, run.feedback = run.record | {"votes": votes}, sum(votes.values())
