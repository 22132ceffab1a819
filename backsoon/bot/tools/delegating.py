"""Subagents: the same loop, on a fresh frame that knows only its goal."""

import time

from pydantic import Field

from backsoon.bot.run import seed
from backsoon.bot.run.frame import Frame
from backsoon.bot.run.loop import run_loop
from backsoon.bot.tools.base import Arguments, key_of, tool
from backsoon.policies.model import text_block, text_of
from backsoon.policies.runs import Ending, Result, RunKind, RunState, words_for
from backsoon.policies.transcript import indent
from backsoon.policies.types import Refused
from backsoon.storage import runs
from backsoon.storage.database import Tx
from backsoon.storage.tables import Run


class Errand(Arguments):
    goal: str = Field(min_length=1, max_length=8000, description="Complete in itself: it sees nothing of this thread")


def _may_delegate(frame: Frame) -> bool:
    return frame.run.kind != RunKind.MISSION and len(list(frame.ancestors)) < frame.bot.settings.subagent_depth


@tool(Errand, doing="Waiting for subagents", offered=_may_delegate)
async def delegate(frame: Frame, errand: Errand, key: str) -> str:
    """Have a subagent research one separable question and return its findings. Several calls run side by side."""
    most = frame.bot.settings.subagents_per_step
    if key not in [key_of(frame, call) for call in frame.open_calls if call.name == "delegate"][:most]:
        raise Refused(f"One step can start at most {most} subagents.")
    earlier = await frame.bot.db.read(lambda tx: tx.get(Run, key))
    child = (
        await seed.resume(frame.bot, frame.task, earlier, frame) if earlier else await _open(frame, errand.goal, key)
    )
    if child.run.state == RunState.RUNNING:
        result = await run_loop(child)
        child.end(result)
        # Kept as its last message, so that a parent that is resumed need not pay for it again.
        child.messages.append({"role": "user", "content": [text_block(words_for(result))]})
        await child.save()
    frame.draws_on(*child.run.sources)
    findings = text_of(child.messages[-1]["content"])
    if child.run.outcome == Ending.FAILED:
        raise Refused(findings)
    return findings


async def _open(parent: Frame, goal: str, key: str) -> Frame:
    inherited = parent.run.model_dump(include={"task_id", "owner", "model", "prefix", "sources"})
    run = Run(id=key, kind=RunKind.SUBAGENT, state=RunState.RUNNING, started_at=time.time(), **inherited)
    run.parent_id = parent.run.id
    child = Frame(parent.bot, parent.task, run, parent.owner, parent=parent)
    return await seed.open_with(child, f"Your goal:\n  {indent(goal)}")


def end_stragglers(tx: Tx, frame: Frame, result: Result) -> None:
    """A run that ends in mid-step, as at its deadline, leaves its subagents unfinished."""
    if frame.abandons_step(result):
        runs.stop_subagents(tx, frame.run, "its parent ended")
