"""A result that Slack would not take at once may have been cancelled, paused or blocked before the next try."""

from backsoon.adapters.slack.directory import FRESH
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot, verdicts
from backsoon.policies.kernel import State
from backsoon.storage import deliveries, proposals
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Proposal


async def recall(bot: Bot, unsent: Delivery) -> bool:
    """Takes it out of the outbox and back to the kernel, if that would no longer allow it and no part has gone."""
    channel = await bot.directory.channel(unsent.channel, FRESH)
    return await bot.db.write(_recall, bot, unsent, channel.shared)


def _recall(tx: Tx, bot: Bot, unsent: Delivery, shared: bool) -> bool:
    proposal = tx.get_one(Proposal, unsent.proposal_id)
    parts = deliveries.of_proposal(tx, proposal.id, Kind.RESULT)
    others = proposals.bundled_into(tx, proposal)
    if all(other.reentry_id == proposal.reentry_id for other in others):
        others = []  # they stand or fall together, and an approver may have edited them as one
    refused = proposal.state != State.ALLOWED  # as when its mission was stopped
    stands = not refused and all(snapshot.still_allowed(tx, bot, each, shared=shared) for each in (proposal, *others))
    if stands or not all(part.open for part in parts):
        return False
    for part in parts:
        tx.delete(part)
    if not refused:
        proposals.resubmit(tx, proposal)
        verdicts.unbundle(tx, proposal, others)
    return True
