"""A result that Slack would not take at once may have been cancelled, paused or blocked before the next try."""

from dataclasses import replace

from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot
from backsoon.policies import kernel
from backsoon.policies.kernel import Outcome, State
from backsoon.policies.signals import is_dm
from backsoon.storage import deliveries, proposals
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Proposal


def recall(tx: Tx, bot: Bot, unsent: Delivery) -> bool:
    """Takes it out of the outbox and back to the kernel, if that would no longer allow it and no part has gone."""
    proposal = tx.get_one(Proposal, unsent.proposal_id)
    parts = deliveries.of_proposal(tx, proposal.id, Kind.RESULT)
    facts = snapshot.Facts(frozenset(proposal.sources), dm_with=proposal.owner if is_dm(proposal.channel) else None)
    value = replace(snapshot.as_value(proposal, facts), carried_out=False)
    verdict = kernel.judge(value, snapshot.take(tx, bot, proposal, facts))
    if verdict.outcome is Outcome.ALLOW or not all(part.open for part in parts):
        return False
    for part in parts:
        tx.delete(part)
    proposals.move(tx, proposal, State.PROPOSED)
    proposals.rejudge(tx, proposal)
    return True
