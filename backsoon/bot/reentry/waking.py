"""A woken run: seeded from its goal, the ledger, the thread and what woke it; its result goes to the kernel."""

import time
from collections.abc import Sequence

from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.reentry import arming, firing, retrying
from backsoon.bot.reentry.sifting import OUT_OF_REACH
from backsoon.bot.run import seed
from backsoon.bot.run.frame import Frame, Superseded
from backsoon.policies import arrangement, transcript
from backsoon.policies.runs import Ending, Result, RunKind, words_for
from backsoon.policies.schedule import LATE_AFTER, Cause, Status, local
from backsoon.policies.types import Message, Person
from backsoon.storage import deliveries, matches, proposals
from backsoon.storage.database import Tx
from backsoon.storage.tables import Match, Reentry, Signal, Task

MOST_MATCHES = 50
TASK = (
    "You have woken for R{id}, which {owner} asked for on {set}. Nobody is waiting on you now. Your answer is posted "
    "to the thread unprompted, so make it stand alone; if there is nothing worth saying, call stay_quiet. {stays}"
    "\nYour goal:\n  {goal}"
)


async def open_wake(bot: Bot, task: Task, pending: Sequence[Signal]) -> Frame | None:
    signal = pending[0]
    reentry, carried, count = await bot.db.read(_load, signal)
    owner = await bot.directory.person(reentry.owner)
    if obstacle := await _obstacle(bot, task, reentry, owner):
        await bot.db.write(lambda tx: firing.give_up(tx, bot, tx.get_one(Reentry, reentry.id), obstacle))
        return None

    frame = seed.new_frame(bot, task, [signal], owner, RunKind.WAKE)
    frame.draws_on(*reentry.sources)
    if reentry.watched:
        frame.defer(lambda tx: _check_nothing_joined(tx, signal, count))
    thread = await seed.told(frame, "This thread so far", await seed.thread_of(bot, task))
    instruction = TASK.format(
        id=reentry.id,
        owner=f"{transcript.name_of(owner)} <@{owner.id}>",
        set=local(reentry.created_at, owner.zone),
        stays="It stays set, until you cancel it." if reentry.recurring else "It will not fire again.",
        goal=transcript.indent(reentry.goal),
    )
    cause, done = await _cause(frame, reentry, signal, carried, count), await retrying.brief(frame, signal)
    return await seed.begin(frame, reentry.goal, thread, cause, done, instruction)


def _load(tx: Tx, signal: Signal) -> tuple[Reentry, Sequence[Match], int]:
    return tx.get_one(Reentry, signal.reentry_id), *matches.carried_by(tx, signal.id, MOST_MATCHES)


def _check_nothing_joined(tx: Tx, signal: Signal, count: int) -> None:
    """A match that joined the wake while it was being seeded would be missed, so it is seeded again."""
    if matches.carried_by(tx, signal.id, 0)[1] != count:
        raise Superseded


async def _obstacle(bot: Bot, task: Task, reentry: Reentry, owner: Person) -> str | None:
    if owner.deleted:
        return "its owner has left"
    if not await audience.holds(bot, reentry.sources, task.channel, fresh=True):
        return OUT_OF_REACH
    return None if reentry.from_turn else arming.chain_spent(bot, task)


async def _cause(frame: Frame, reentry: Reentry, signal: Signal, carried: Sequence[Match], count: int) -> str:
    zone, due = frame.owner.zone, signal.data["due"]
    parts = [f"You are late: this was due {local(due, zone)}."] if time.time() - due > LATE_AFTER else []
    if signal.data["cause"] == Cause.SILENCE:
        parts.append(f"The deadline passed, and this did not come: {arrangement.describe(reentry.filter)}.")
    if carried:
        shown = transcript.fitting(map(_as_message, reversed(carried)), frame.bot.settings.thread_context_chars // 2)
        lines = await seed.rendered(frame.bot, shown[::-1], zone, links=True)
        parts.append(f"What woke you, in <#{reentry.watched}> ({len(shown)} of {count}):\n{lines}")
    return "\n".join(parts)


def _as_message(match: Match) -> Message:
    text = match.text or "(since deleted)"
    text = f"(reacted with :{match.reaction}: to) {text}" if match.reaction else text
    return Message(match.channel, match.ts, text, match.user, match.thread, match.bot_name, match.bot_name)


def close_wake(tx: Tx, frame: Frame, result: Result) -> None:
    bot, run = frame.bot, frame.run
    reentry, signal = tx.get_one(Reentry, run.reentry_id), tx.get_one(Signal, run.signal_id)
    _count_in_chain(tx.get_one(Task, run.task_id), reentry, run.cost, result)
    if result.ending is Ending.FAILED:
        if reentry.status != Status.CANCELLED and (again := firing.failed(tx, bot, reentry, result.reason)):
            retrying.try_again(tx, reentry, signal, run.id, again)
        return
    reentry.failures = 0
    if result.ending in (Ending.QUIET, Ending.AWAITING) or not (result.text.strip() or result.reason):
        deliveries.redraw(tx, reentry.receipt_id)
        return
    carried, due = matches.carried_by(tx, signal.id, 1)[0], signal.data["due"]
    woke_by = bot.slack.link(carried[0].channel, carried[0].ts, carried[0].thread) if carried else ""
    late = due if run.started_at - due > LATE_AFTER else None
    proposal = firing.result_of(reentry, f"{run.id}:answer", words_for(result), late, woke_by=woke_by)
    proposal.run_id, proposal.sources, proposal.cost = run.id, run.sources, run.cost
    proposals.add(tx, proposal)


def _count_in_chain(task: Task, reentry: Reentry, cost: float, result: Result) -> None:
    """A repeat that a person asked for starts a new chain each time. One that a run set adds only its cost."""
    if result.ending is Ending.AWAITING:
        return  # it will be counted when it ends
    if reentry.recurring and reentry.from_turn:
        task.chain_wakes, task.chain_cost = 0, 0
    task.chain_wakes += not reentry.recurring and result.ending is not Ending.FAILED
    task.chain_cost += cost
