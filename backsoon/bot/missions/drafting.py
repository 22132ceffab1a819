"""A mission's run: an ordinary background run in one unanswered thread, whose answer goes to the kernel."""

from collections.abc import Sequence
from dataclasses import replace

from backsoon.bot.context import Bot
from backsoon.bot.missions import cycles
from backsoon.bot.run import seed
from backsoon.bot.run.frame import Frame, Superseded
from backsoon.policies import transcript
from backsoon.policies.missions import Gate, Need, Thread, heard
from backsoon.policies.runs import Ending, Result, RunKind
from backsoon.policies.trust import MISSION
from backsoon.storage import missions, proposals, tasks
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Mission, Pickup
from backsoon.storage.tables import Proposal, Signal, Task

ATTEMPTS = 3
TASK = (
    "You are on a standing mission in this channel, and nobody has answered this thread. Nobody asked you, so speak "
    "only if the mission calls for it and you can really help; otherwise call stay_quiet. Your answer is a draft of "
    "a reply to the thread.\nYour goal:\n  {goal}"
)


async def open_run(bot: Bot, task: Task, pending: Sequence[Signal]) -> Frame | None:
    signal = pending[0]
    if (frame := await _seed(bot, task, signal)) is None:
        await bot.db.write(tasks.take, [signal.id], None)
    return frame


async def _seed(bot: Bot, task: Task, signal: Signal) -> Frame | None:
    pickup, mission = await bot.db.read(_load, signal.id)
    if pickup is None or mission is None:
        return None
    owner = await bot.directory.person(mission.owner)
    if not bot.is_admin(owner):
        await bot.db.write(cycles.finish, bot, mission.id, "its owner is no longer an admin")
        return None

    # Events can be missed or come out of order, so Slack has the last word on whether anyone is still waiting.
    messages, thread = await seed.thread_of(bot, task), None
    for message in messages:
        thread = heard(thread, message, bot.me)
    if thread is None or thread.need is not Need.WAITING or (await bot.directory.person(thread.asker)).outsider:
        return None

    frame = seed.new_frame(bot, task, [signal], owner, RunKind.MISSION)
    frame.run.action, frame.run.ceiling = MISSION, pickup.ceiling
    frame.defer(lambda tx: _attach(tx, signal.id, frame.run.id))
    about = "\n".join(message.text for message in messages if message.user == thread.asker)
    goal = TASK.format(goal=transcript.indent(mission.goal))
    await seed.begin(frame, about, await seed.told(frame, "This thread so far", messages), goal)
    if bot.model.estimate(frame.request()) >= pickup.ceiling:
        await bot.db.write(cycles.finish, bot, mission.id, Gate.SPENT)
        return None
    return frame


def _load(tx: Tx, signal: int | None) -> tuple[Pickup | None, Mission | None]:
    pickup = tx.get(Pickup, signal)
    return pickup, missions.active(tx, pickup.mission_id) if pickup else None


def _attach(tx: Tx, signal: int, run: str) -> None:
    pickup, mission = _load(tx, signal)
    if pickup is None or mission is None:
        raise Superseded
    pickup.run_id = run


def close_run(tx: Tx, frame: Frame, result: Result) -> None:
    """Only a finished answer is a draft: nobody in the thread is owed an apology for a run that was cut off."""
    run, task = frame.run, frame.task
    pickup, mission = _load(tx, run.signal_id)
    if pickup is None or mission is None or not (thread := missions.thread(tx, mission.id, task.thread)):
        return
    if result.ending is Ending.FAILED:
        missions.follow(tx, mission.id, _after_failure(thread))
    elif result.ending is Ending.FINISHED and result.text.strip() and not _answered_meanwhile(thread, run.started_at):
        draft = Proposal(key=f"{run.id}:answer", task_id=task.id, owner=run.owner, action=MISSION, channel=task.channel)
        draft.thread, draft.woke_by = task.thread, frame.bot.slack.link(task.channel, task.thread)
        draft.text, draft.run_id, draft.sources, draft.cost = result.text, run.id, run.sources, run.cost
        pickup.proposal_id = proposals.add(tx, draft).id
        missions.follow(tx, mission.id, replace(thread, need=Need.CLOSED))


def _answered_meanwhile(thread: Thread, since: float) -> bool:
    return thread.at > since and thread.need is not Need.WAITING


def _after_failure(thread: Thread) -> Thread:
    failures = thread.failures + 1
    return replace(thread, failures=failures, need=Need.WAITING if failures < ATTEMPTS else Need.CLOSED)
