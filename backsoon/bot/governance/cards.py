"""The approval card, and the footer of an unprompted post."""

from backsoon.adapters.slack import blocks
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot
from backsoon.bot.outbox import queue
from backsoon.policies.drafts import shown_call
from backsoon.policies.kernel import Rule, State
from backsoon.policies.output import clip, dollars, escape, inert
from backsoon.policies.schedule import LATE_AFTER
from backsoon.policies.trust import TOOL_PREFIX, Choice, Pin
from backsoon.policies.types import Json
from backsoon.storage import scopes
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Proposal

VIEW, EXPLAIN, WITHDRAW = "card", "explain", "withdraw"

_DECIDED = {
    Choice.APPROVE: ":white_check_mark: *Approved*",
    Choice.EDIT: ":white_check_mark: *Edited and approved*",
    Choice.DISMISS: ":heavy_minus_sign: *Dismissed*",
    Choice.DENY: ":no_entry_sign: *Denied*",
}
_ON_ITS_WAY = (State.PROPOSED, State.ALLOWED, State.STARTED, State.DONE)  # drawn alike, so a card is edited once


def send(tx: Tx, bot: Bot, proposal: Proposal, approver: str) -> None:
    card = Delivery(key=f"card:{proposal.id}:{approver}", kind=Kind.CARD, channel=approver, proposal_id=proposal.id)
    card.heading, card.text, card.sources, card.view = question(bot, proposal), draft(proposal), proposal.sources, VIEW
    queue.send(tx, bot, card)


def question(bot: Bot, proposal: Proposal) -> str:
    return f"*May I {deed(bot, proposal)}?*"


def deed(bot: Bot, proposal: Proposal) -> str:
    if proposal.call:
        return f"use `{escape(proposal.action.removeprefix(TOOL_PREFIX))}` from <#{proposal.channel}>"
    if proposal.thread:
        return f"reply to <{bot.slack.link(proposal.channel, proposal.thread)}|this thread> in <#{proposal.channel}>"
    return f"post in <#{proposal.channel}>"


def draft(proposal: Proposal) -> str:
    """The whole of what would happen, as Markdown that is not yet made safe."""
    return f"{proposal.text}\n\n{shown_call(proposal.call)}".lstrip() if proposal.call else proposal.text


def view(tx: Tx, bot: Bot, card: Delivery) -> list[Json]:
    return details(tx, bot, tx.get_one(Proposal, card.proposal_id))


def details(tx: Tx, bot: Bot, proposal: Proposal) -> list[Json]:
    """What an approver sees under the draft."""
    value = f"P{proposal.id}"
    if proposal.state != State.ASKING:
        explain = blocks.button("Add a reason", EXPLAIN, value) if lacks_reason(proposal) else None
        progress = _progress(tx, bot, proposal) if proposal.choice in (Choice.APPROVE, Choice.DENY) else ""
        return [
            blocks.divider(),
            blocks.section(_outcome(proposal), explain),
            blocks.context(origin(bot, proposal), progress),
        ]
    buttons = [
        blocks.button("Approve", Choice.APPROVE, value, "primary"),
        *([] if proposal.call else [blocks.button("Edit", Choice.EDIT, value)]),
        blocks.button("Dismiss", Choice.DISMISS, value),
        blocks.button("Deny", Choice.DENY, value, "danger"),
    ]
    return [
        blocks.divider(),
        blocks.context(f"{origin(bot, proposal)} · expires {blocks.when(proposal.expires_at or 0)}"),
        blocks.context(_progress(tx, bot, proposal)),
        blocks.actions(*buttons),
    ]


def origin(bot: Bot, proposal: Proposal) -> str:
    asked = bot.slack.link(*proposal.task_id.split(":"))
    parts = [
        f"P{proposal.id}",
        f"<{asked}|asked for> by <@{proposal.owner}>",
        f"woken by <{proposal.woke_by}|this message>" if proposal.woke_by not in ("", asked) else "",
        f"from R{proposal.reentry_id}" if proposal.reentry_id else "",
        f"cost {dollars(proposal.cost)}",
        f"written {blocks.when(proposal.created_at)}",
    ]
    return " · ".join(filter(None, parts))


def refused_by(choice: str, approver: str) -> str:
    return f"<@{approver}> {'denied' if choice == Choice.DENY else 'dismissed'} it"


def lacks_reason(proposal: Proposal) -> bool:
    return proposal.reason == refused_by(Choice.DENY, proposal.decided_by)


def _outcome(proposal: Proposal) -> str:
    reason = inert(clip(proposal.reason, 500))
    if not proposal.choice:
        return f":heavy_minus_sign: *{'Expired' if proposal.state == State.EXPIRED else 'Closed'}*: {reason}"
    decided = f"{_DECIDED[Choice(proposal.choice)]} by <@{proposal.decided_by}>"
    if proposal.choice in (Choice.DENY, Choice.DISMISS):
        return decided + reason.removeprefix(refused_by(proposal.choice, proposal.decided_by))
    if proposal.state in _ON_ITS_WAY:
        return decided
    return f"{decided}, but {'held' if proposal.state == State.HELD else proposal.state}: {reason}"


def _progress(tx: Tx, bot: Bot, proposal: Proposal) -> str:
    if proposal.destructive:
        return f":warning: This always needs approval, as {proposal.destructive}."
    rules = scopes.rules_for(tx, proposal.channel)
    trust = snapshot.trust_in(tx, bot, rules, proposal.action, proposal.owner, proposal.task_id)
    scope = f"`{escape(proposal.action)}` in <#{proposal.channel}>"
    if trust.pin:
        return f"An admin has set {scope} to {'always ask' if trust.pin == Pin.ASK else trust.pin}."
    whose = "" if snapshot.trust_in(tx, bot, rules, proposal.action) == trust else f" for <@{proposal.owner}>"
    if trust.trusted:
        return f"{scope} is now trusted{whose}, so the next will not need approval."
    return f"{trust.approvals} of {trust.needed} approvals in a row, after which {scope} will not need one{whose}."


def footer(proposal: Proposal, decider: str, now: float) -> list[Json]:
    """Why a post was sent. It gives the approver's name, as a mention would notify them of every post."""
    approved = "Edited and approved" if proposal.choice == Choice.EDIT else "Approved"
    known = {Rule.APPROVED: f"{approved} by {escape(decider)}", Rule.VOUCHED: "Sent as asked"}
    why = known.get(Rule(proposal.rule), f"Sent without approval: {escape(proposal.reason)}")
    parts = [why, f"written {blocks.when(proposal.created_at)}" if now - proposal.created_at > LATE_AFTER else ""]
    line = blocks.context(" · ".join(filter(None, [*parts, f"P{proposal.id}"])))
    if proposal.rule != Rule.TRUSTED:
        return [line]
    return [line, blocks.actions(blocks.button("Withdraw trust", WITHDRAW, f"P{proposal.id}"))]
