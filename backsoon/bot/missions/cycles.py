"""A mission's cycle: ask the gate, start runs if it opens, and ask the tempo governor when to look again."""

from dataclasses import replace

from backsoon.bot.context import Bot
from backsoon.bot.governance import verdicts
from backsoon.bot.outbox.queue import notify
from backsoon.bot.run import stopping
from backsoon.policies import kernel
from backsoon.policies.missions import Gate, Need, Standing, Status, Thread, gap, gate, ripe, room
from backsoon.policies.output import dollars
from backsoon.policies.runs import RunKind
from backsoon.storage import audit, missions, tasks
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Mission, Pickup
from backsoon.storage.tables import Signal

SIGNAL = RunKind.MISSION.value


async def mission_cycle(bot: Bot, number: int) -> None:
    await bot.db.write(_cycle, bot, number)


def _cycle(tx: Tx, bot: Bot, number: int) -> None:
    mission = missions.active(tx, number)
    if mission is None or tx.now < mission.next_at:
        return None  # this timer was overtaken by an earlier one
    tempo = bot.settings.tempo
    standing, threads = missions.standing(tx, mission), missions.threads(tx, number)
    verdict = gate(standing, threads, tx.now, tempo)
    if verdict in (Gate.ENDED, Gate.SPENT):
        return finish(tx, bot, number, verdict)
    if verdict is Gate.OPEN:
        taken = ripe(threads, tx.now, tempo)[: room(standing, tempo)]
        for thread in taken:
            _take_up(tx, mission, thread, min(bot.settings.run_cost_usd, standing.left_usd / len(taken)))
    quiet = all(thread.need is not Need.WAITING and thread.at < mission.cycled_at for thread in threads)
    mission.idle_cycles, mission.cycled_at = mission.idle_cycles + 1 if quiet else 0, tx.now
    return _look_at(tx, mission, _due(tx, bot, mission, standing, threads))


def quicken(tx: Tx, bot: Bot, mission: Mission) -> None:
    """Someone has spoken, so a mission that had slowed down for want of work picks up again."""
    mission.idle_cycles = 0
    threads = missions.threads(tx, mission.id)
    if waiting := [thread.at for thread in threads if thread.need is Need.WAITING]:
        due = _due(tx, bot, mission, missions.standing(tx, mission), threads)
        if (sooner := max(due, min(waiting) + bot.settings.tempo.grace)) < mission.next_at:
            _look_at(tx, mission, sooner)


def _due(tx: Tx, bot: Bot, mission: Mission, standing: Standing, threads: list[Thread]) -> float:
    signals = [thread.as_item(mission.channel) for thread in threads]
    standing = replace(standing, idle_cycles=mission.idle_cycles)
    return mission.cycled_at + gap(standing, signals, tx.now, bot.settings.tempo, bot.settings.fading)


def _look_at(tx: Tx, mission: Mission, at: float) -> None:
    mission.next_at = min(at, mission.ends_at)
    tx.enqueue("mission_cycle", mission.id, at=mission.next_at)


def _take_up(tx: Tx, mission: Mission, thread: Thread, ceiling: float) -> None:
    task = tasks.touch(tx, mission.channel, thread.root)
    key = f"mission:{mission.id}:{thread.root}:{tx.now}"
    signal = Signal(key=key, task_id=task.id, kind=SIGNAL, user=mission.owner, created_at=tx.now)
    tasks.add(tx, signal)
    tx.flush()
    tx.add(Pickup(signal_id=signal.id, mission_id=mission.id, ceiling=ceiling))
    missions.follow(tx, mission.id, replace(thread, need=Need.MET))


def finish(tx: Tx, bot: Bot, number: int, reason: str, admin: str = "") -> None:
    """Its runs stop. Drafts that are written stay up for approval, unless an admin stopped it."""
    if not (mission := missions.active(tx, number)):
        return
    mission.status, mission.reason, mission.ends_at = Status.OVER, reason, min(mission.ends_at, tx.now)
    for run in missions.running(tx, number):
        stopping.stop(tx, bot, run, "its mission is over", admin, quietly=True)
    drafts = missions.drafts(tx, number)
    for draft in drafts if admin else ():
        if draft.state in kernel.UNSENT:
            verdicts.refuse(tx, bot, draft, kernel.State.DENIED, "its mission was stopped", tell=False)
    audit.record(tx, "admin", "mission over", actor=admin, channel=mission.channel, mission=number, reason=reason)
    if admin != mission.owner:
        news = f"Mission M{number} in <#{mission.channel}> is over: {reason}. {tally(tx, mission)}"
        notify(tx, bot, mission.owner, f"mission:{number}", news)


def tally(tx: Tx, mission: Mission) -> str:
    states = [draft.state for draft in missions.drafts(tx, mission.id)]
    sent, waiting = states.count(kernel.State.DONE), sum(state in kernel.OPEN for state in states)
    spent = missions.standing(tx, mission).spent_usd
    return (
        f"Drafts: {len(states)} written, {sent} posted, {waiting} waiting. "
        f"Spent {dollars(spent)} of {dollars(mission.budget_usd)}."
    )
