"""The approval card, and the footer of an unprompted post."""

from backsoon.adapters.slack import blocks
from backsoon.bot.context import Bot
from backsoon.bot.outbox import queue
from backsoon.policies.kernel import Rule, State
from backsoon.policies.trust import Choice
from backsoon.policies.types import Json
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Proposal

VIEW = "card"


def send(tx: Tx, bot: Bot, proposal: Proposal, approver: str) -> None:
    card = Delivery(key=f"card:{proposal.id}:{approver}", kind=Kind.CARD, channel=approver, proposal_id=proposal.id)
    card.heading = f"<@{proposal.owner}> asked for this in <#{proposal.channel}>. May I post it?"
    card.text, card.sources, card.view = proposal.text, proposal.sources, VIEW
    queue.send(tx, bot, card)


def view(tx: Tx, bot: Bot, card: Delivery) -> list[Json]:
    proposal = tx.get_one(Proposal, card.proposal_id)
    if proposal.state != State.ASKING:
        by = f" by <@{proposal.decided_by}>" if proposal.decided_by else ""
        return [blocks.context(f"P{proposal.id}: {proposal.choice or proposal.state}{by}")]
    approve = blocks.button("Approve", Choice.APPROVE, f"P{proposal.id}", "primary")
    return [blocks.actions(approve, blocks.button("Deny", Choice.DENY, f"P{proposal.id}", "danger"))]


def footer(proposal: Proposal, written: float | None) -> list[Json]:
    why = f"Approved by <@{proposal.decided_by}>" if proposal.rule == Rule.APPROVED else proposal.reason
    return [blocks.context(why, f"Written {blocks.when(written)}" if written else "")]
