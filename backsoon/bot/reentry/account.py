"""Re-entries in words, from their rows: for receipts, for the model and for commands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from backsoon.bot import audience
from backsoon.bot.run.frame import Frame
from backsoon.policies import arrangement
from backsoon.policies.output import clip, dollars
from backsoon.policies.schedule import Status, WakeOn, describe_cron, local
from backsoon.policies.transcript import indent
from backsoon.policies.types import Refused
from backsoon.storage import proposals, reentries, runs
from backsoon.storage.database import Tx
from backsoon.storage.tables import Reentry

IN_THREAD, OF_OWNER, WAKES = 10, 100, 10  # how many are listed


def condition(reentry: Reentry, time: Callable[[float, str], str] = local, *, in_full: bool = True) -> str:
    """What it waits for, as plain text."""
    waiting = reentry.status == Status.WAITING
    due = time(reentry.due_at, reentry.zone) if reentry.due_at else ""
    if reentry.cron:
        schedule = describe_cron(reentry.cron)
        schedule = f"{schedule[0].lower()}{schedule[1:]} ({reentry.zone})"
        due = f"{schedule}, next {due.removesuffix(f' {reentry.zone}')}" if waiting else schedule
    if not reentry.watched:
        return due
    event = arrangement.describe(reentry.filter, in_full=in_full)
    within = f" in the {arrangement.span(reentry.window_seconds)} before" if reentry.window_seconds else ""
    match reentry.wake_on:
        case WakeOn.SILENCE:
            return f"{due}, unless there has been {event}{within}"
        case WakeOn.EITHER:
            return f"on {event}, or without one{within}, {due}"
    until = f", until {due or time(reentry.expires_at or 0, reentry.zone)}" if waiting else ""
    return f"{'each time there is' if reentry.repeat else 'on'} {event}{until}"


def confirmation(reentry: Reentry) -> str:
    return f"R{reentry.id} is set: {condition(reentry)}. {reentry.past_matches}".strip()


def summary(reentry: Reentry, reader: str) -> str:
    state = reentry.status + (f" ({reentry.reason})" if reentry.reason else "")
    does = f"says: {reentry.say}" if reentry.say else f"goal: {reentry.goal}"
    where = f"for <@{reentry.owner}> in <#{reentry.channel}>, fired {arrangement.times(reentry.firings)}"
    if not reentry.open_to(reader):
        return f"R{reentry.id}, {state}, {where}; {condition(reentry, in_full=False)}; its words are for its owner"
    return f"R{reentry.id}, {state}, {where}; {condition(reentry)}; {indent(clip(does, 300))}"


def around(tx: Tx, task: str, owner: str) -> tuple[list[Reentry], str]:
    """A thread's latest re-entries and all that one person has waiting; and what the thread has cost."""
    found = {
        each.id: each for each in (*reentries.of_task(tx, task, IN_THREAD), *reentries.of_owner(tx, owner, OF_OWNER))
    }
    return list(found.values()), dollars(runs.cost_of(tx, task))


async def listing(frame: Frame, listed: Sequence[Reentry]) -> str:
    """Those that this run's conversation may hear of."""
    sources = {source for reentry in listed for source in reentry.sources}
    allowed = await audience.allowed(frame.bot, sources, frame.task.channel)
    shown = [reentry for reentry in listed if allowed.issuperset(reentry.sources)]
    frame.draws_on(*(source for reentry in shown for source in reentry.sources))
    hidden = [f"{len(listed) - len(shown)} more cannot be shown here."] if len(shown) < len(listed) else []
    return "\n".join([*(summary(reentry, frame.owner.id) for reentry in shown), *hidden])


async def brief(frame: Frame, _: str) -> str:
    """Lets "stop that" find its mark. A thread's first run has nothing to be told."""
    if frame.is_first:
        return ""
    listed = await frame.bot.db.read(reentries.of_task, frame.task.id, IN_THREAD)
    lines = await listing(frame, [each for each in listed if each.status == Status.WAITING or not frame.background])
    return lines and f"Re-entries in this thread:\n{lines}"


@dataclass(frozen=True, slots=True)
class Story:
    reentry: Reentry
    text: str
    sources: set[str]


def story(tx: Tx, number: int, reader: str) -> Story:
    """One re-entry's latest wakes and verdicts, and its cost. It holds no draft, which may be unapproved."""
    reentry = tx.get(Reentry, number)
    if reentry is None:
        raise Refused(f"There is no R{number}.")
    wakes, results = runs.of_reentry(tx, number, WAKES), proposals.of_reentry(tx, number, WAKES)
    entries = [
        (run.started_at, f"woke, {run.outcome or 'running'}, {dollars(run.cost)}. {run.reason}") for run in wakes
    ]
    entries += [(result.created_at, f"result P{result.id} is {result.state}: {result.reason}") for result in results]
    lines = [f"{local(at, reentry.zone)}: {indent(entry)}".strip() for at, entry in sorted(entries)]
    cost = f"Its thread has cost {dollars(runs.cost_of(tx, reentry.task_id))} in all."
    sources = {*reentry.sources, *(source for run in wakes for source in run.sources)}
    return Story(reentry, "\n".join([summary(reentry, reader), *lines, cost]), sources)
