"""Acting on a verdict: post, ask, hold or deny. Each is audited, and an owner hears of whatever delays their result."""

from collections.abc import Sequence

from backsoon.adapters.slack.blocks import when
from backsoon.bot.context import Bot
from backsoon.bot.governance import cards, snapshot
from backsoon.bot.outbox import queue
from backsoon.policies.kernel import Outcome, Rule, State, Verdict
from backsoon.policies.output import inert
from backsoon.policies.signals import Kind as SignalKind
from backsoon.storage import audit, proposals, scopes, tasks
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Proposal, Signal

BETWEEN = "\n\n---\n\n"  # the results in a bundle


def carry_out(tx: Tx, bot: Bot, proposal: Proposal, verdict: Verdict, approvers: Sequence[str], decider: str) -> None:
    unchanged = (proposal.rule, proposal.held_until) == (verdict.rule, verdict.until) and proposal.state == State.HELD
    if unchanged:
        return
    proposal.rule, proposal.reason, proposal.held_until = verdict.rule, verdict.reason, verdict.until
    audit.of_proposal(tx, proposal, "verdict", verdict.outcome, rule=verdict.rule, reason=verdict.reason)
    if verdict.takes_quota and proposal.counted_at is None:
        proposal.counted_at = tx.now
    match verdict.outcome:
        case Outcome.ALLOW:
            _allow(tx, bot, proposal, decider)
        case Outcome.ASK:
            _ask(tx, bot, proposal, approvers)
        case Outcome.HOLD:
            _hold(tx, bot, proposal)
        case Outcome.DENY:
            refuse(tx, bot, proposal, State.DENIED, verdict.reason, tell=verdict.rule not in _EXPECTED)


_EXPECTED = (Rule.CANCELLED, Rule.FEATURE_OFF)  # the owner knows of these


def _allow(tx: Tx, bot: Bot, proposal: Proposal, decider: str) -> None:
    proposals.move(tx, proposal, State.ALLOWED)
    if proposal.rule == Rule.TRUSTED:
        scopes.use(tx, proposal.channel, proposal.action, proposal.owner, snapshot.lapse(bot))
    if proposal.call:
        return _resume(tx, proposal)
    place = proposal.model_dump(include={"channel", "thread", "text", "owner", "sources", "run_id"})
    post = Delivery(key=f"result:{proposal.id}", kind=Kind.RESULT, proposal_id=proposal.id, **place)
    post.blocks = cards.footer(proposal, decider or "an approver", tx.now)
    queue.add(tx, bot, post, allow_mass=proposal.rule == Rule.APPROVED)
    return None


def _ask(tx: Tx, bot: Bot, proposal: Proposal, approvers: Sequence[str]) -> None:
    # An earlier approval is void if the payload has changed since, as when its channel got a new id.
    proposal.choice, proposal.decided_by, proposal.decided_at, proposal.approved_digest = "", "", None, None
    proposals.move(tx, proposal, State.ASKING)
    proposal.expires_at = tx.now + bot.settings.approval_ttl_seconds
    tx.enqueue("expire_card", proposal.id, at=proposal.expires_at)
    invite(tx, bot, proposal, approvers)
    if proposal.owner not in approvers:
        names = " or ".join(f"<@{approver}>" for approver in approvers[:10])
        _tell(tx, bot, proposal, "asking", f"awaits approval by {names}.")


def invite(tx: Tx, bot: Bot, proposal: Proposal, approvers: Sequence[str]) -> None:
    """Sends a card to each approver who has none yet."""
    proposal.approvers = list(approvers)
    for approver in approvers:
        cards.send(tx, bot, proposal, approver)


def _hold(tx: Tx, bot: Bot, proposal: Proposal) -> None:
    proposals.move(tx, proposal, State.HELD)
    if proposal.held_until:
        proposals.rejudge(tx, proposal, proposal.held_until)
    # One notice covers all that gathers behind the same hold.
    theirs = [each for each in proposals.open_in(tx, proposal.task_id) if each.owner == proposal.owner]
    if not any(each.state == State.HELD and each is not proposal for each in theirs):
        until = f" until {when(proposal.held_until)}" if proposal.held_until else ""
        _tell(tx, bot, proposal, "held", f"is held{until}: {proposal.reason}.")


def refuse(tx: Tx, bot: Bot, proposal: Proposal, state: State, reason: str, *, tell: bool = True) -> None:
    """Ends a proposal that will not be carried out. A run that awaits it goes on, with the refusal as its result."""
    proposals.move(tx, proposal, state, reason)
    if proposal.call:
        _resume(tx, proposal)
    elif tell:
        news = f"was not posted: {inert(reason)}. Read it with `/backsoon why P{proposal.id}`."
        _tell(tx, bot, proposal, "refused", news)


def bundle(tx: Tx, proposal: Proposal, others: Sequence[Proposal]) -> None:
    everything = sorted([proposal, *others], key=lambda each: each.id)
    proposal.text = BETWEEN.join(each.text for each in everything)
    proposal.sources = sorted({source for each in everything for source in each.sources})
    proposal.cost = sum(each.cost for each in everything)
    for other in others:
        other.bundled_into = proposal.id
        proposals.move(tx, other, State.BUNDLED, f"it goes out as part of P{proposal.id}")
        audit.of_proposal(tx, other, "effect", State.BUNDLED, into=proposal.id)


def unbundle(tx: Tx, proposal: Proposal, others: Sequence[Proposal]) -> None:
    """Each goes before the kernel again, on its own."""
    before = "".join(each.text + BETWEEN for each in others if each.id < proposal.id)
    after = "".join(BETWEEN + each.text for each in others if each.id > proposal.id)
    proposal.text = proposal.text.removeprefix(before).removesuffix(after)
    for other in others:
        proposal.cost, other.bundled_into = proposal.cost - other.cost, None
        proposals.resubmit(tx, other)


def _resume(tx: Tx, proposal: Proposal) -> None:
    key = f"resume:{proposal.id}:{tx.now}"
    signal = Signal(key=key, task_id=proposal.task_id, kind=SignalKind.RESUME, user=proposal.owner, created_at=tx.now)
    signal.data = {"proposal": proposal.id}
    tasks.add(tx, signal)


def _tell(tx: Tx, bot: Bot, proposal: Proposal, key: str, news: str) -> None:
    link = bot.slack.link(*proposal.task_id.split(":"))
    woke = f" <{proposal.woke_by}|See what woke it>." if proposal.woke_by and proposal.woke_by != link else ""
    heading = f"P{proposal.id}, from <{link}|your thread>, {news}{woke}"
    queue.notify(tx, bot, proposal.owner, f"P{proposal.id}:{key}", heading)
