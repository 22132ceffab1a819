"""Re-entries that age, or lose what they rely on. None ends without its owner hearing of it."""

import contextlib

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.api import Rejected
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot import meter
from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import notify
from backsoon.bot.reentry import arming, cancelling, deadlines, firing
from backsoon.policies.events import ChannelLost, Deleted, Event, PersonChanged
from backsoon.policies.ids import reentry_number
from backsoon.policies.model import ModelError
from backsoon.policies.schedule import Cause, Status, WakeOn
from backsoon.policies.types import Person, Refused
from backsoon.storage import audit, deliveries, matches, reentries
from backsoon.storage.database import Tx
from backsoon.storage.matches import MatchState
from backsoon.storage.tables import Reentry, task_id

RENEW = "renew"


async def hear(bot: Bot, event: Event) -> None:
    match event:
        case ChannelLost(channel, why):
            await bot.db.write(_lose_channel, bot, channel, why)
        case Deleted(channel, ts):
            await bot.db.write(_lose_thread, bot, task_id(channel, ts))
        case PersonChanged(person) if person.deleted:
            await bot.db.write(_lose_owner, bot, person)


def _lose_channel(tx: Tx, bot: Bot, channel: str, why: str) -> None:
    for reentry in reentries.relying_on(tx, channel):
        firing.give_up(tx, bot, reentry, f"<#{channel}> {why}")


def _lose_thread(tx: Tx, bot: Bot, task: str) -> None:
    for reentry in reentries.of_task(tx, task):
        if reentry.status == Status.WAITING:
            firing.give_up(tx, bot, reentry, "its thread was deleted")


def _lose_owner(tx: Tx, bot: Bot, owner: Person) -> None:
    """The notice cannot reach them, so the outbox takes it to the admins."""
    if waiting := reentries.of_owner(tx, owner.id):
        ids = ", ".join(f"R{reentry.id}" for reentry in waiting[:100])
        heading = f"Still waiting for them: {ids}. Use `/backsoon handoff ID @person` or `/backsoon cancel ID`."
        notify(tx, bot, owner.id, f"left:{owner.id}:{waiting[-1].id}", heading)


async def offer_renewal(bot: Bot, number: int, expires_at: float) -> None:
    def offer(tx: Tx) -> None:
        if reentry := _unrenewed(tx, number, expires_at):
            button = blocks.actions(blocks.button("Renew", RENEW, f"R{number}", "primary"))
            news = f"expires {blocks.when(expires_at, reentry.zone)}. Renew it if you still want it."
            firing.tell(tx, bot, reentry, f"renewal:{expires_at}", news, button)
            # If the bot was down, the owner still gets their time to answer.
            notice = min(arming.RENEWAL_NOTICE, (expires_at - reentry.created_at) / 2)
            tx.enqueue("expire", number, expires_at, at=max(expires_at, tx.now + notice))

    await bot.db.write(offer)


async def expire(bot: Bot, number: int, expires_at: float) -> None:
    def end(tx: Tx) -> None:
        if reentry := _unrenewed(tx, number, expires_at):
            if reentry.wake_on != WakeOn.SILENCE and matches.in_state(tx, number, MatchState.FRESH, 1):
                firing.fire(tx, bot, reentry, Cause.MATCH)
            reentries.end(tx, reentry, Status.EXPIRED, "it was not renewed")

    # The offer of renewal ran in time, so any downtime that catch-up has yet to cover began after it.
    if wait := await bot.db.read(_unrenewed, number, expires_at):
        with contextlib.suppress(Rejected, ModelError, meter.OverBudget):
            await deadlines.ask_history(bot, wait, expires_at - arming.RENEWAL_NOTICE, expires_at)
        await bot.db.write(end)


def _unrenewed(tx: Tx, number: int, expires_at: float) -> Reentry | None:
    reentry = reentries.waiting(tx, number)
    return reentry if reentry and reentry.expires_at == expires_at else None


async def renew(bot: Bot, click: Click) -> Reply:
    def extend(tx: Tx, by: Person) -> Reentry:
        reentry = cancelling.managed_by(tx, bot, reentry_number(click.value), by)
        if reentry.status != Status.WAITING:
            raise Refused(f"R{reentry.id} has ended. Ask me again in its thread.")
        arming.renew(tx, bot, reentry)
        audit.of_reentry(tx, reentry, "renewed", actor=by.id)
        deliveries.redraw(tx, reentry.receipt_id)
        return reentry

    reentry = await bot.db.write(extend, await bot.directory.person(click.user))
    return Reply(f"R{reentry.id} now waits until {blocks.when(reentry.expires_at or 0, reentry.zone)}.")
