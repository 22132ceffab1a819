"""The job that puts a proposal before the kernel. The snapshot, the quota and the verdict are one transaction."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from backsoon.adapters.slack.api import Rejected, SlackError
from backsoon.adapters.slack.directory import FRESH
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot, verdicts
from backsoon.bot.governance.approvers import approvers_of
from backsoon.bot.governance.snapshot import Facts
from backsoon.bot.outbox import sending, undelivered
from backsoon.bot.outbox.drawing import Drawing
from backsoon.policies import kernel
from backsoon.policies.events import Deleted
from backsoon.policies.kernel import Outcome, State, Verdict
from backsoon.policies.types import Channel
from backsoon.storage import deliveries, listings, proposals
from backsoon.storage.database import Tx
from backsoon.storage.scopes import EVERYWHERE
from backsoon.storage.tables import Delivery, Proposal, Reentry

RECEIPT_PAUSE = 0.5
BATCH = 20  # jobs added in one transaction, which holds up every other writer


class _ApproversNeeded(Exception):
    """Looking them up takes several calls to Slack, so it is done only once the verdict is known to be to ask."""


async def judge(bot: Bot, number: int) -> None:
    proposal, kin = await bot.db.read(_with_kin, number)
    if proposal is None:
        return None
    # A tool call posts nothing, and its run may judge it from outside the line's lane.
    line = None if proposal.call else deliveries.line_of(proposal.channel, proposal.thread)
    if proposal.state not in kernel.OPEN:
        return await sending.flush(bot, line) if line else None  # a crash may have left its post unsent
    sources = {source for each in (proposal, *kin) for source in each.sources}
    facts = await _look_up(bot, proposal, sources)

    def decide(tx: Tx, approvers: list[str] | None) -> Drawing | None:
        if (stored := tx.get_one(Proposal, number)).channel != proposal.channel:  # the facts and the line are stale
            proposals.rejudge(tx, stored)
            return None
        _decide(tx, bot, number, [each.id for each in kin], facts, approvers)
        return sending.claim(tx, bot, line) if line else None

    try:
        claimed = await bot.db.write(decide, None)
    except _ApproversNeeded:
        approvers = await approvers_of(bot, proposal.action, proposal.channel, proposal.owner, sources & facts.allowed)
        claimed = await bot.db.write(decide, approvers)
    if facts.thread_gone and proposal.thread:
        await bot.hear(Deleted(proposal.channel, proposal.thread))
    return await sending.flush(bot, line, claimed) if line and claimed else None


async def reconsider(bot: Bot, channel: str) -> None:
    """After an admin's change, all that waits in the channel goes before the kernel again."""

    def rejudge(tx: Tx, batch: Sequence[Proposal]) -> None:
        for proposal in batch:
            proposals.rejudge(tx, proposal)

    stalled = await bot.db.read(proposals.stalled, None if channel == EVERYWHERE else channel)
    for start in range(0, len(stalled), BATCH):
        await bot.db.write(rejudge, stalled[start : start + BATCH])


async def redraw_receipts(bot: Bot, channel: str) -> None:
    """A receipt says whether its result will need approval. Slack limits edits, so only the latest are kept to it."""

    def redraw(tx: Tx) -> None:
        for reentry in listings.waiting_in(tx, channel, None, BATCH):
            deliveries.redraw(tx, reentry.receipt_id)

    await bot.db.write(redraw)


def _with_kin(tx: Tx, number: int) -> tuple[Proposal | None, list[Proposal]]:
    """A proposal, and if it is held, the others that could go out with it as one message."""
    proposal = tx.get(Proposal, number)
    if proposal is None or not _can_bundle(proposal):
        return proposal, []
    alike = {"channel", "thread", "owner", "action", "fixed"}
    held = [each for each in proposals.open_in(tx, proposal.task_id) if each is not proposal and _can_bundle(each)]
    return proposal, [each for each in held if each.model_dump(include=alike) == proposal.model_dump(include=alike)]


def _can_bundle(proposal: Proposal) -> bool:
    return proposal.state == State.HELD and not proposal.call and proposal.counted_at is None


async def _look_up(bot: Bot, proposal: Proposal, sources: set[str]) -> Facts:
    async def destination() -> Channel:
        try:
            return await bot.directory.channel(proposal.channel, FRESH)
        except Rejected:  # the channel is lost, which the outbox will find and report
            return Channel(proposal.channel, "")

    async def thread_is_gone() -> bool:
        try:
            return bool(
                proposal.thread and not await bot.history.message(proposal.channel, proposal.thread, patient=False)
            )
        except SlackError:  # not worth a delay: the outbox checks where a post lands
            return False

    allowed, channel, gone = await asyncio.gather(
        audience.allowed(bot, sources, proposal.channel, fresh=True), destination(), thread_is_gone()
    )
    decider = (await bot.directory.person(proposal.decided_by)).name if proposal.decided_by else ""
    return Facts(frozenset(allowed), channel.shared, channel.dm_with, gone, decider)


def _decide(tx: Tx, bot: Bot, number: int, kin: Sequence[int], facts: Facts, approvers: list[str] | None) -> None:
    proposal = tx.get_one(Proposal, number)
    if proposal.state not in kernel.OPEN:
        return None
    verdict = _verdict(tx, bot, proposal, facts, approvers)
    stands = proposal.state == State.ASKING and verdict.outcome is not Outcome.DENY  # until someone decides
    if (stands or verdict.outcome is Outcome.ASK) and approvers is None:
        raise _ApproversNeeded
    if stands:
        return verdicts.invite(tx, bot, proposal, approvers) if approvers else None
    if verdict.takes_quota and facts.thread_gone and not proposal.call:
        return undelivered.hand_back(tx, bot, proposal, undelivered.THREAD_GONE)
    if verdict.outcome is Outcome.ALLOW and _receipt_is_unseen(tx, proposal):
        return proposals.rejudge(tx, proposal, tx.now + RECEIPT_PAUSE)
    if verdict.takes_quota and _can_bundle(proposal):
        others = [other for number in kin if _can_bundle(other := tx.get_one(Proposal, number))]
        if verdict.outcome is Outcome.ASK:  # while it waits, cancelling a re-entry must stop its results and no others
            others = [other for other in others if other.reentry_id == proposal.reentry_id]
        alike = [other for other in others if _verdict(tx, bot, other, facts, approvers).rule is verdict.rule]
        verdicts.bundle(tx, proposal, alike)
    proposal.destructive = snapshot.as_value(proposal, facts).destructive
    return verdicts.carry_out(tx, bot, proposal, verdict, approvers or [], facts.decider)


def _verdict(tx: Tx, bot: Bot, proposal: Proposal, facts: Facts, approvers: list[str] | None) -> Verdict:
    taken = replace(snapshot.take(tx, bot, proposal, facts), approver_reachable=approvers != [])
    return kernel.judge(snapshot.as_value(proposal, facts), taken)


def _receipt_is_unseen(tx: Tx, proposal: Proposal) -> bool:
    """A result never overtakes the answer that promised it. Fixed text is vouched for only once that has shown it."""
    reentry = tx.get(Reentry, proposal.reentry_id) if proposal.reentry_id else None
    if reentry is None or not reentry.from_turn:
        return False
    receipt = tx.get(Delivery, reentry.receipt_id) if reentry.receipt_id else None
    return reentry.receipt_id is None or bool(receipt and receipt.open)
