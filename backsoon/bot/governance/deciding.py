"""An approver's decision, or the lack of one. The first wins."""

from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot, verdicts
from backsoon.bot.governance.approvers import approvers_for
from backsoon.policies.kernel import State
from backsoon.policies.trust import Choice, earner
from backsoon.policies.types import Refused
from backsoon.storage import audit, proposals, scopes
from backsoon.storage.database import Tx
from backsoon.storage.tables import Proposal


async def click(bot: Bot, click: Click) -> Reply | None:
    proposal = await bot.db.read(lambda tx: tx.get_one(Proposal, int(click.value.removeprefix("P"))))
    if click.user not in await approvers_for(bot, proposal, proposal.sources):
        raise Refused("Only an approver can decide on this.")
    await bot.db.write(decide, bot, proposal.id, Choice(click.action), click.user)
    return None


def decide(tx: Tx, bot: Bot, number: int, choice: Choice, approver: str) -> None:
    proposal = tx.get_one(Proposal, number)
    if proposal.state != State.ASKING:
        raise Refused(f"P{number} has been settled already.")
    proposal.choice, proposal.decided_by, proposal.decided_at = choice, approver, tx.now
    audit.of_proposal(tx, proposal, "decision", choice, actor=approver)
    if choice is Choice.DENY:
        scopes.zero(tx, proposal.channel, proposal.action)
        return verdicts.refuse(tx, bot, proposal, State.DENIED, f"<@{approver}> denied it")
    person = earner(choice, approver=approver, owner=proposal.owner, destructive=bool(proposal.destructive))
    if person is not None:
        scopes.earn(tx, proposal.channel, proposal.action, person, snapshot.lapse(bot))
    proposal.approved_digest = snapshot.digest_of(proposal)
    proposals.move(tx, proposal, State.PROPOSED)
    return proposals.rejudge(tx, proposal)


async def expire_card(bot: Bot, number: int) -> None:
    def expire(tx: Tx) -> None:
        proposal = tx.get(Proposal, number)
        if proposal and proposal.state == State.ASKING and (proposal.expires_at or 0) <= tx.now:
            audit.of_proposal(tx, proposal, "decision", State.EXPIRED)
            verdicts.refuse(tx, bot, proposal, State.EXPIRED, "nobody decided in time")

    await bot.db.write(expire)
