"""Cancelling a re-entry, with whatever it has set in motion. Tools, buttons and commands all come here."""

from backsoon.bot.context import Bot
from backsoon.bot.run import stopping
from backsoon.policies.kernel import UNSENT
from backsoon.policies.runs import RunState
from backsoon.policies.schedule import Status
from backsoon.policies.types import Person, Refused
from backsoon.storage import proposals, reentries, runs
from backsoon.storage.database import Tx
from backsoon.storage.tables import Reentry


async def cancel(bot: Bot, number: int, by: Person, *, within: str | None = None, sparing: str = "") -> None:
    """`within` limits it to one task. `sparing` names a run that is cancelling its own re-entry, and goes on."""
    stopping.interrupt(bot, await bot.db.write(_cancel, bot, number, by, within, sparing))


def managed_by(tx: Tx, bot: Bot, number: int, by: Person) -> Reentry:
    reentry = tx.get(Reentry, number)
    if reentry is None:
        raise Refused(f"There is no R{number}.")
    if by.id != reentry.owner and not bot.is_admin(by):
        raise Refused(f"Only its owner or an admin can change R{number}.")
    return reentry


def _cancel(tx: Tx, bot: Bot, number: int, by: Person, within: str | None, sparing: str) -> list[str]:
    reentry = managed_by(tx, bot, number, by)
    if within not in (None, reentry.task_id):
        raise Refused(f"R{number} belongs to another thread.")
    if reentry.status == Status.CANCELLED:
        return []
    wake = reentries.pending_wake(tx, number)
    working = [run for run in runs.of_reentry(tx, number, 1) if run.state != RunState.ENDED]
    unsent = [each for each in proposals.open_in(tx, reentry.task_id, UNSENT) if each.reentry_id == number]
    if reentry.status != Status.WAITING and not (wake or working or unsent):
        raise Refused(f"R{number} has ended already.")
    # A run that ends its own repeat still has its last word to say.
    own = any(run.id == sparing for run in working)
    reentries.call_off(tx, reentry, Status.DONE if own else Status.CANCELLED, actor=by.id)
    for proposal in unsent:
        proposals.rejudge(tx, proposal)
    running = [run for run in working if run.state == RunState.RUNNING and not own]
    return [stopping.stop(tx, bot, run, "it was cancelled", by.id, quietly=True) for run in running]
