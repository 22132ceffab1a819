"""Keeping the ledger."""

from pydantic import Field

from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import Arguments, tool
from backsoon.policies.evidence import Purpose
from backsoon.storage.database import Tx
from backsoon.storage.tables import Task


class Update(Arguments):
    findings: list[str] = Field([], description="Facts learned, each with its link")
    open_questions: list[str] = Field([])
    resolved: list[str] = Field([], description="Existing entries to remove, quoted exactly")
    decisions: list[str] = Field([])
    next_step: str | None = None


@tool(Update, purpose=Purpose.NOTE, doing="Taking notes")
async def update_ledger(frame: Frame, update: Update, _: str) -> str:
    """Add to this thread's ledger, which outlives the run. Call it alongside other tools, not as a step of its own."""
    changes = update.model_dump()

    def store(tx: Tx) -> None:
        task = tx.get_one(Task, frame.task.id)
        task.ledger_json = task.ledger.updated(frame.run.sources, **changes).to_json()

    # First, as a deadline that falls in the commit answers from it.
    before, frame.ledger = frame.ledger, frame.ledger.updated(frame.run.sources, **changes)
    if not frame.parent:  # a subagent's ledger is its own
        try:
            await frame.commit(store)
        except Exception:
            frame.ledger = before
            raise
    return "Noted." + "".join(f"\nStill open: {question}" for question in frame.ledger.open_questions[:20])
