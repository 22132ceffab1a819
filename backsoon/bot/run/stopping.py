"""Ending a run from outside. The row is what stops it; interrupting its task only saves the wait."""

from collections.abc import Iterable

from backsoon.bot.context import Bot
from backsoon.bot.outbox import queue
from backsoon.policies.runs import RunKind, RunState
from backsoon.policies.schedule import Status
from backsoon.policies.signals import Kind as SignalKind
from backsoon.policies.types import Message, Person
from backsoon.storage import deliveries, proposals, reentries, runs, tasks
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Reentry, Run, Task, task_id


async def on_request(bot: Bot, message: Message) -> bool:
    """In a thread, stops its run; outside one, the sender's own turns in that conversation.

    Says whether that settles the message. If not, it is an ordinary request: "stop that" may mean a re-entry.
    """
    settled, stopped = await bot.db.write(_on_request, bot, message, await bot.directory.person(message.user))
    interrupt(bot, stopped)
    return settled


def _on_request(tx: Tx, bot: Bot, message: Message, person: Person) -> tuple[bool, list[str]]:
    key, task = tasks.key_of(message.channel, message.ts), task_id(message.channel, message.root)
    if tasks.by_key(tx, key):
        return True, []
    here = [*filter(None, [runs.running(tx, task)]), *runs.paused(tx, task)]
    found = here if message.thread else runs.turns_of(tx, person.id, message.channel)
    found = [run for run in found if tasks.asked_at(tx, run) <= message.at]  # a stop can be heard late
    mine = [run for run in found if run.owner == person.id or bot.is_admin(person)]
    turns = [run for run in mine if run.kind == RunKind.TURN]
    if queued := [each.id for each in tasks.pending_from(tx, task, person.id) if each.created_at <= message.at]:
        tasks.take(tx, queued, None)
    if turns or queued:
        tasks.add_message(tx, key, message, SignalKind.STOP, pending=False)
    if queued and not turns:
        _confirm(tx, bot, task, f"stop:{key}")
    stopped = [stop(tx, bot, run, "a person stopped it", person.id, quietly=run not in turns) for run in mine]
    for run in turns:
        tasks.put_back(tx, run, after=message.at)
    return bool(turns or queued), stopped


def stop(tx: Tx, bot: Bot, run: Run, reason: str, actor: str, *, quietly: bool = False) -> str:
    """What the run had set in motion stops with it. Gives the run's id, for `interrupt`."""
    stream = run.stream if run.state == RunState.RUNNING else ""  # a paused run's has become its answer
    runs.stop(tx, run, reason)
    for reentry in reentries.of_run(tx, run.task_id, run.id):
        if reentry.status != Status.CANCELLED:
            reentries.call_off(tx, reentry, Status.CANCELLED, "the run that set it was stopped", actor=actor)
    if run.reentry_id and (woken := tx.get(Reentry, run.reentry_id)):
        deliveries.redraw(tx, woken.receipt_id)
    for proposal in proposals.open_in(tx, run.task_id):
        proposals.rejudge(tx, proposal)
    if stream or not quietly:
        _confirm(tx, bot, run.task_id, f"stop:{run.id}", stream)
    return run.id


def _confirm(tx: Tx, bot: Bot, task: str, key: str, stream: str = "") -> None:
    place = tx.get_one(Task, task).model_dump(include={"channel", "thread"})
    queue.send(tx, bot, Delivery(key=key, line=task, kind=Kind.ANSWER, text="Stopped.", stream=stream, **place))


def interrupt(bot: Bot, stopped: Iterable[str]) -> None:
    for run in stopped:
        if work := bot.running.get(run):
            work.cancel()
