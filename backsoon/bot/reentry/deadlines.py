"""The job that runs when a re-entry's time comes. For a wait it first asks history, so downtime invents no silence."""

import time

from backsoon.adapters.slack.api import Rejected, Unavailable
from backsoon.bot import meter
from backsoon.bot.context import Bot
from backsoon.bot.reentry import firing, sifting, watch
from backsoon.bot.reentry.arming import window_of
from backsoon.policies.model import ModelError
from backsoon.policies.schedule import Cause, Status, WakeOn, occurrence_after
from backsoon.storage import deliveries, matches, reentries
from backsoon.storage.database import Tx
from backsoon.storage.matches import MatchState
from backsoon.storage.tables import Reentry

RETRY_PAUSES = (5, 30, 120)


async def due(bot: Bot, number: int, due_at: float, attempt: int = 0) -> None:
    """`due_at` names the occurrence, so a job that runs twice finds it gone."""
    wait = await bot.db.write(_fire_unless_waiting, bot, number, due_at)
    if wait is None:
        return None
    start, end = window_of(wait, time.time())
    try:
        checked = await ask_history(bot, wait, start, end)
    except Rejected:
        checked = False
    except (Unavailable, ModelError, meter.OverBudget):
        if attempt < len(RETRY_PAUSES):
            pause = RETRY_PAUSES[attempt]
            return await bot.db.write(lambda tx: tx.enqueue("due", number, due_at, attempt + 1, at=tx.now + pause))
        checked = False
    return await bot.db.write(_conclude, bot, number, due_at, start, end, checked)


def _fire_unless_waiting(tx: Tx, bot: Bot, number: int, due_at: float) -> Reentry | None:
    reentry = _still_due(tx, number, due_at)
    if reentry is None or reentry.watched:
        return reentry
    end = window_of(reentry, tx.now)[1]
    firing.fire(tx, bot, reentry, Cause.TIME, end)
    _move_on(tx, reentry, end)
    return None


async def ask_history(bot: Bot, wait: Reentry, start: float, end: float) -> bool:
    async def broken() -> bool:
        return wait.wake_on == WakeOn.SILENCE and await bot.db.read(matches.any_between, wait.id, start, end)

    complete = await broken() or await watch.look_back(bot, wait, start)
    while wait.filter.means and not await broken() and await sifting.sift_batch(bot, wait.id):
        pass
    return complete


def _conclude(tx: Tx, bot: Bot, number: int, due_at: float, start: float, end: float, checked: bool) -> None:
    if not (wait := _still_due(tx, number, due_at)):
        return
    matched = matches.any_between(tx, number, start, end)
    if wait.wake_on != WakeOn.SILENCE and not wait.cron and matches.in_state(tx, number, MatchState.FRESH, 1):
        firing.fire(tx, bot, wait, Cause.MATCH)  # what was still being gathered
    elif not matched and not checked:
        firing.fire(tx, bot, wait, Cause.UNCHECKED, end)
    elif not matched and wait.wake_on != WakeOn.EVENT:
        firing.fire(tx, bot, wait, Cause.SILENCE, end)
    if wait.wake_on == WakeOn.SILENCE:
        matches.retire(tx, number, end)
    _move_on(tx, wait, end, firing.CAME_IN_TIME if matched else "nothing matched in time")


def _still_due(tx: Tx, number: int, due_at: float) -> Reentry | None:
    reentry = reentries.waiting(tx, number)
    return reentry if reentry and reentry.due_at == due_at else None


def _move_on(tx: Tx, reentry: Reentry, after: float, outcome: str = "") -> None:
    if reentry.status != Status.WAITING:
        return
    if reentry.cron and (following := occurrence_after(reentry.cron, after, reentry.zone)):
        reentry.due_at = following
        tx.enqueue("due", reentry.id, following, at=following)
        deliveries.redraw(tx, reentry.receipt_id)
    else:
        reentries.end(tx, reentry, Status.DONE, "" if reentry.firings else outcome)
