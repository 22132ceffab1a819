"""Ending a run from outside. The row is what stops it; interrupting its task only saves the wait."""

from collections.abc import Iterable

from backsoon.bot.context import Bot
from backsoon.bot.outbox import queue
from backsoon.policies.schedule import Status
from backsoon.storage import proposals, reentries, runs
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Run, Task


def stop(tx: Tx, bot: Bot, run: Run, reason: str, actor: str, *, quietly: bool = False) -> str:
    """What the run had set in motion stops with it. Gives the run's id, for `interrupt`."""
    runs.stop(tx, run, reason)
    for reentry in reentries.of_run(tx, run.task_id, run.id):
        if reentry.status != Status.CANCELLED:
            reentries.end(tx, reentry, Status.CANCELLED, "the run that set it was stopped", actor=actor)
    for proposal in proposals.open_in(tx, run.task_id):
        proposals.rejudge(tx, proposal)
    if run.stream or not quietly:
        confirm(tx, bot, run.task_id, f"stop:{run.id}", run.stream)
    return run.id


def confirm(tx: Tx, bot: Bot, task: str, key: str, stream: str = "") -> None:
    place = tx.get_one(Task, task).model_dump(include={"channel", "thread"})
    queue.send(tx, bot, Delivery(key=key, line=task, kind=Kind.ANSWER, text="Stopped.", stream=stream, **place))


def interrupt(bot: Bot, stopped: Iterable[str]) -> None:
    for run in stopped:
        if work := bot.running.get(run):
            work.cancel()
