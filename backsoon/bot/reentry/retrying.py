"""A wake that failed is tried again from the start, and must not repeat what an earlier try has said."""

from dataclasses import dataclass

from backsoon.bot import audience
from backsoon.bot.run.frame import Frame
from backsoon.policies.output import clip
from backsoon.policies.runs import RunKind
from backsoon.policies.schedule import Status
from backsoon.policies.transcript import indent
from backsoon.policies.types import Refused
from backsoon.storage import matches, proposals, reentries, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Reentry, Signal

FAILED = "failed_runs"  # in a signal's data
QUOTED_CHARS = 500


@dataclass(frozen=True, slots=True)
class Said:
    channel: str
    text: str
    sources: list[str]


def try_again(tx: Tx, reentry: Reentry, failed: Signal, run: str, at: float) -> None:
    for following in reentries.of_run(tx, reentry.task_id, run):
        if not _has_spoken(following):  # the next try will set it again
            reentries.call_off(tx, following, Status.CANCELLED, "the run that set it failed")
    signal = reentries.pending_wake(tx, reentry.id)
    if signal is None:
        again = failed.model_dump(include={"task_id", "kind", "user", "data", "reentry_id", "created_at"})
        signal = Signal(key=f"again:{failed.id}", not_before=at, **again)
        tasks.add(tx, signal)
        tx.flush()
    signal.data = signal.data | {FAILED: [*failed.data.get(FAILED, ()), run]}
    matches.pass_on(tx, failed.id, signal.id)


async def brief(frame: Frame, signal: Signal) -> str:
    lines = []
    for said in await frame.bot.db.read(_said, signal.id) if FAILED in signal.data else ():
        if await audience.holds(frame.bot, said.sources, frame.task.channel):
            frame.draws_on(*said.sources)
            lines.append(f"- in <#{said.channel}>: {indent(clip(said.text, QUOTED_CHARS))}")
    return "\n".join(["An earlier try failed after it had sent this, so do not repeat it:", *lines]) if lines else ""


async def refuse_repeat(frame: Frame, channel: str, text: str) -> None:
    if text and frame.run.kind == RunKind.WAKE:
        earlier = await frame.bot.db.read(_said, frame.run.signal_id)
        if any((said.channel, said.text) == (channel, text) for said in earlier):
            raise Refused("An earlier try at this job has sent that already.")


def _said(tx: Tx, number: int | None) -> list[Said]:
    signal = tx.get_one(Signal, number)
    said = []
    for run in signal.data.get(FAILED, ()):
        said += [Said(each.channel, each.text, each.sources) for each in proposals.posts_of(tx, signal.task_id, run)]
        fixed = filter(_has_spoken, reentries.of_run(tx, signal.task_id, run))
        said += [Said(each.channel, each.say, each.sources) for each in fixed]
    return said


def _has_spoken(reentry: Reentry) -> bool:
    return bool(reentry.say and reentry.firings)
