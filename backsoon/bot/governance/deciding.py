"""An approver's decision, or the lack of one. The first wins."""

import contextlib

from backsoon.bot.context import Bot
from backsoon.bot.governance import cards, snapshot, verdicts
from backsoon.bot.outbox import queue
from backsoon.policies.kernel import State
from backsoon.policies.trust import Choice, Pin, earner
from backsoon.policies.types import Refused
from backsoon.storage import audit, proposals, scopes
from backsoon.storage.database import Tx
from backsoon.storage.tables import Proposal, Task


def decide(tx: Tx, bot: Bot, number: int, choice: Choice, approver: str, text: str | None = None) -> None:
    proposal = tx.get_one(Proposal, number)
    check_undecided(proposal, tx.now)
    proposal.choice, proposal.decided_by, proposal.decided_at = choice, approver, tx.now
    _move_trust(tx, bot, proposal, choice)
    if choice in (Choice.DENY, Choice.DISMISS):
        state = State.DENIED if choice is Choice.DENY else State.DISMISSED
        verdicts.refuse(tx, bot, proposal, state, cards.refused_by(choice, approver), tell=approver != proposal.owner)
        return
    proposal.text = text or proposal.text
    proposal.approved_digest = snapshot.digest_of(proposal)
    proposals.resubmit(tx, proposal)


def check_undecided(proposal: Proposal, now: float) -> None:
    if proposal.decided_by:
        raise Refused(f"<@{proposal.decided_by}> has decided on P{proposal.id} already ({proposal.choice}).")
    if proposal.state != State.ASKING:
        raise Refused(f"P{proposal.id} is {proposal.state}: {proposal.reason}.")
    if (proposal.expires_at or 0) <= now:  # the job that says so may be behind
        raise Refused(f"P{proposal.id} has expired.")


def _move_trust(tx: Tx, bot: Bot, proposal: Proposal, choice: Choice) -> None:
    channel, action, owner, approver = proposal.channel, proposal.action, proposal.owner, proposal.decided_by
    rules = scopes.rules_for(tx, channel)
    before = snapshot.trust_in(tx, bot, rules, action, owner)
    if choice is Choice.DENY:
        scopes.zero(tx, channel, action)
    elif (person := earner(choice, approver=approver, owner=owner, destructive=bool(proposal.destructive))) is not None:
        scopes.earn(tx, channel, action, person, snapshot.lapse(bot))
        if person:
            scopes.adopt(tx, proposal.task_id, person)
    after = snapshot.trust_in(tx, bot, rules, action, owner)
    audit.of_proposal(tx, proposal, "decision", choice, actor=approver, **after.to_json())
    if before.trusted != after.trusted:
        tx.enqueue("redraw_receipts", channel)


def explain(tx: Tx, bot: Bot, number: int, reason: str) -> None:
    """Adds the reason for a denial. The task's ledger keeps it, so that later runs do not repeat the mistake."""
    proposal = tx.get_one(Proposal, number)
    if not cards.lacks_reason(proposal):
        raise Refused(f"P{number} has a reason already.")
    proposals.move(tx, proposal, State.DENIED, f"{proposal.reason}: {reason}")
    audit.of_proposal(tx, proposal, "decision", "explained", actor=proposal.decided_by)
    if task := tx.get(Task, proposal.task_id):
        entry = f"P{number} ({proposal.action}) was not carried out. {proposal.reason}"
        with contextlib.suppress(Refused):  # the ledger is full; the proposal and its owner still get the reason
            task.ledger_json = task.ledger.updated(proposal.sources, decisions=[entry]).to_json()
    if proposal.decided_by != proposal.owner:
        heading = f"<@{proposal.decided_by}> gave a reason for denying P{number}."
        queue.notify(tx, bot, proposal.owner, f"P{number}:reason", heading, quote=reason, sources=proposal.sources)


def withdraw(tx: Tx, bot: Bot, proposal: Proposal, actor: str) -> bool:
    """Takes back the trust under which a post went out, earned or pinned. False if there is none left to take."""
    channel, action = proposal.channel, proposal.action
    rules = scopes.rules_for(tx, channel)
    trust = snapshot.trust_in(tx, bot, rules, action, proposal.owner)
    if not trust.trusted:
        return False
    scopes.zero(tx, channel, action)
    if trust.pin == Pin.TRUSTED:
        scopes.pin(tx, channel, action, None)
    stands = snapshot.trust_in(tx, bot, rules, action).to_json()
    audit.of_proposal(tx, proposal, "decision", "withdraw", actor=actor, **stands)
    tx.enqueue("redraw_receipts", channel)
    return True


async def expire_card(bot: Bot, number: int) -> None:
    def expire(tx: Tx) -> None:
        proposal = tx.get(Proposal, number)
        if proposal and proposal.state == State.ASKING and (proposal.expires_at or 0) <= tx.now:
            audit.of_proposal(tx, proposal, "decision", State.EXPIRED)
            verdicts.refuse(tx, bot, proposal, State.EXPIRED, "nobody decided in time")

    await bot.db.write(expire)
