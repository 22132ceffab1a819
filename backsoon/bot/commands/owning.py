"""What the owner of a re-entry, or an admin, can do with it."""

from collections.abc import Sequence

from backsoon.adapters.slack.directory import FRESH
from backsoon.adapters.slack.interactions import Reply
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import notify
from backsoon.bot.reentry import cancelling
from backsoon.policies.commands import Asked
from backsoon.policies.ids import reentry_number
from backsoon.policies.schedule import Status
from backsoon.policies.types import Person, Refused
from backsoon.storage import audit, proposals, reentries, scopes
from backsoon.storage.database import Tx
from backsoon.storage.tables import Reentry

MOST_NAMED = 15


async def cancel(bot: Bot, asked: Asked) -> Reply:
    number = reentry_number(asked.command.id)
    await cancelling.cancel(bot, number, asked.by)
    return Reply(f"R{number} is cancelled.")


async def handoff(bot: Bot, asked: Asked) -> Reply:
    """`all` means all of the sender's own. Those that the heir may not read stay where they are."""
    heir = await bot.directory.person(asked.command.people[0], FRESH)
    if heir.bot or heir.deleted or heir.outsider:
        raise Refused(f"<@{heir.id}> cannot own a re-entry. It needs an active person in this workspace.")
    if asked.command.everything:
        chosen = await bot.db.read(reentries.of_owner, asked.by.id)
    else:
        chosen = [await bot.db.read(cancelling.managed_by, bot, reentry_number(asked.command.id), asked.by)]
    sources = {source for reentry in chosen for source in (reentry.channel, *reentry.sources)}
    allowed = await audience.allowed(bot, sources, heir.id, fresh=True)
    readable = [reentry.id for reentry in chosen if allowed.issuperset({reentry.channel, *reentry.sources})]
    moved = await bot.db.write(_hand_over, bot, readable, asked.by, heir)
    said = [f"<@{heir.id}> now owns {_named(moved)}."] if moved else []
    if kept := sorted({reentry.id for reentry in chosen}.difference(readable)):
        said.append(f"<@{heir.id}> cannot take {_named(kept)}, as they cannot read every conversation involved.")
    return Reply(" ".join(said) or "There is nothing waiting to hand over.")


def _hand_over(tx: Tx, bot: Bot, numbers: Sequence[int], by: Person, heir: Person) -> list[int]:
    found = [cancelling.managed_by(tx, bot, number, by) for number in numbers]
    moving = [reentry for reentry in found if reentry.status == Status.WAITING and reentry.owner != heir.id]
    if not moving:
        return []
    if reentries.count_waiting(tx, heir.id) + len(moving) > (most := bot.settings.reentries_per_user):
        raise Refused(f"That would give <@{heir.id}> more than {most} re-entries, which is the limit.")
    for reentry in moving:
        _give(tx, reentry, by, heir)
    moved = [reentry.id for reentry in moving]
    if heir.id != by.id:
        heading = f"<@{by.id}> has handed you {_named(moved)}. `/backsoon tasks` shows what is yours."
        notify(tx, bot, heir.id, f"handoff:{moved[0]}:{tx.now}", heading)
    return moved


def _give(tx: Tx, reentry: Reentry, by: Person, heir: Person) -> None:
    reentry.owner = heir.id
    audit.of_reentry(tx, reentry, "handed off", actor=by.id, to=heir.id)
    scopes.inherit(tx, reentry.task_id, heir.id)
    if not reentry.firings:
        return
    if wake := reentries.pending_wake(tx, reentry.id):
        wake.user = heir.id
    for proposal in proposals.open_in(tx, reentry.task_id):
        if proposal.reentry_id == reentry.id and not proposal.call:  # a paused run goes on for its own owner
            proposal.owner = heir.id
            proposals.rejudge(tx, proposal)


def _named(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - MOST_NAMED} more" if len(numbers) > MOST_NAMED else ""
    return ", ".join(f"R{number}" for number in numbers[:MOST_NAMED]) + more
