"""Storing a re-entry, with the jobs that will notice its moment."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from backsoon.bot.context import Bot
from backsoon.bot.governance.approvers import approvers_of
from backsoon.bot.governance.snapshot import forecast
from backsoon.bot.outbox.queue import notify
from backsoon.bot.run.frame import Frame
from backsoon.policies import arrangement
from backsoon.policies.kernel import Outcome
from backsoon.policies.matching import Filter, Sighting, is_talk, passes, sightings
from backsoon.policies.schedule import WakeOn, latest_occurrence, silence_window
from backsoon.policies.trust import REPLY
from backsoon.policies.types import DAY, Refused
from backsoon.storage import audit, deliveries, matches, reentries
from backsoon.storage.database import Tx
from backsoon.storage.matches import MatchState
from backsoon.storage.tables import Reentry, Run, Signal, Task

WEEK = 7 * DAY
WEEK_MESSAGES, WEEK_THREADS = 1000, 10  # how much of it is read
RENEWAL_NOTICE = 3 * DAY


async def already_set(bot: Bot, key: str) -> Reentry | None:
    return await bot.db.read(reentries.by_key, key)


async def arm(frame: Frame, key: str, wanted: Filter | None, **terms: Any) -> Reentry:
    bot, task, run = frame.bot, frame.task, frame.run
    if wanted:
        frame.draws_on(wanted.channel)
    reentry = Reentry(
        key=key,
        task_id=task.id,
        run_id=run.id,
        channel=task.channel,
        thread=task.thread,
        owner=run.owner,
        zone=frame.owner.zone,
        created_at=run.started_at,
        sources=run.sources,
        from_turn=not frame.background,
        shared=(await bot.directory.channel(task.channel)).shared,
        **terms,
    )
    past: Sequence[Sighting] = ()
    if wanted:
        reentry.watched, reentry.event = wanted.channel, asdict(wanted)
        past = await _past_week(bot, reentry, wanted)
    if (await bot.db.read(forecast, bot, reentry)).outcome is Outcome.ASK:
        reentry.no_approver = not await approvers_of(bot, REPLY, task.channel, run.owner, run.sources)
    if refusal := await frame.commit(_store, frame, reentry, past):
        raise Refused(refusal)
    return reentry


async def _past_week(bot: Bot, reentry: Reentry, wanted: Filter) -> list[Sighting]:
    """What would have matched. It is stored too, so that an old reaction or a later edit never looks like news."""
    reentry.baseline_at = since = reentry.created_at - WEEK
    if wanted.thread:
        reentry.baseline_at, history = 0, await bot.history.thread(wanted.channel, wanted.thread)
        return [seen for seen in sightings(history) if passes(wanted, seen, bot.me)]
    scan = await bot.history.scan(wanted.channel, since, most=WEEK_MESSAGES, most_threads=WEEK_THREADS)
    found = [seen for seen in sightings(scan.messages) if passes(wanted, seen, bot.me)]
    found = [seen for seen in found if not is_talk(wanted, seen, bot.me, reentry.thread, reentry.owner)]
    if not scan.complete:
        reentry.baseline_at = max(since, min(message.at for message in scan.messages))
    count = len({seen.key for seen in found if since < seen.at and seen.key != reentry.thread})
    reentry.past_matches = arrangement.past_week(count, complete=scan.complete, unsure=bool(wanted.means))
    return found


def _store(tx: Tx, frame: Frame, reentry: Reentry, past: Sequence[Sighting]) -> str | None:
    bot, run = frame.bot, frame.run
    if reentries.count_waiting(tx, reentry.owner) >= (most := bot.settings.reentries_per_user):
        return f"This person has {most} re-entries waiting, which is the limit. They can cancel one first."
    if frame.background and (spent := chain_spent(bot, tx.get_one(Task, run.task_id), run)):
        tell_chain_ended(tx, bot, reentry, spent)
        return f"This job cannot come back again: {spent}. Give your result now."
    # What happens while the model is still thinking counts too.
    reentry.since = min(tx.get_one(Signal, run.signal_id).created_at, tx.now) if reentry.from_turn else run.started_at
    reentry.created_at = tx.now
    if reentry.due_at and reentry.wake_on == WakeOn.SILENCE:
        reentry.since = window_of(reentry, reentry.due_at)[0]
    if run.reentry_id and (parent := tx.get(Reentry, run.reentry_id)):
        reentry.receipt_id = parent.receipt_id
        deliveries.redraw(tx, parent.receipt_id)
    tx.add(reentry)
    tx.flush()
    audit.of_reentry(tx, reentry, "set", actor=reentry.owner)
    if reentry.due_at is None:
        renew(tx, bot, reentry)
    else:
        tx.enqueue("due", reentry.id, reentry.due_at, at=reentry.due_at)
    if reentry.watched:
        # It is too late to wake for these, but one within the first deadline's window is no silence.
        judged_from = window_of(reentry, reentry.due_at)[0] if reentry.due_at and not reentry.filter.means else tx.now
        for seen in {seen.key: seen for seen in past if seen.at < reentry.since}.values():
            matches.add(tx, reentry.id, seen, MatchState.CARRIED if seen.at > judged_from else MatchState.OLD)
        reentries.revise(tx, reentry)
        tx.enqueue("rescan", reentry.id)
    return None


def window_of(reentry: Reentry, now: float) -> tuple[float, float]:
    """The period that the deadline judges. After downtime, a schedule's latest occurrence stands for all."""
    assert reentry.due_at
    due, previous = reentry.due_at, None
    if reentry.cron:
        due, previous = latest_occurrence(reentry.cron, due, now, reentry.zone)
    return silence_window(due, set_at=reentry.since, previous=previous, window=reentry.window_seconds), due


def renew(tx: Tx, bot: Bot, reentry: Reentry) -> None:
    """Only a wait with no deadline expires."""
    life = bot.settings.wait_expiry_days * DAY
    reentry.expires_at = tx.now + life
    tx.enqueue("offer_renewal", reentry.id, reentry.expires_at, at=reentry.expires_at - min(RENEWAL_NOTICE, life / 2))


def chain_spent(bot: Bot, task: Task, under_way: Run | None = None) -> str | None:
    settings, wakes, cost = bot.settings, task.chain_wakes, task.chain_cost
    if under_way:
        wakes, cost = wakes + 1, cost + under_way.cost
    return arrangement.chain_refusal(wakes, cost, most_wakes=settings.chain_wakes, most_cost=settings.chain_cost_usd)


def tell_chain_ended(tx: Tx, bot: Bot, reentry: Reentry, why: str) -> None:
    link = bot.slack.link(reentry.channel, reentry.thread)
    heading = f"I have stopped coming back to <{link}|this job>: {why}. Say something in the thread to carry on."
    notify(tx, bot, reentry.owner, f"chain:{reentry.run_id}", heading)
