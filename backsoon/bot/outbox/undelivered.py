"""What happens to a message that Slack will not take: its owner gets it, with the reason."""

from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import add, notify, send
from backsoon.policies import events
from backsoon.policies.kernel import State
from backsoon.storage import audit, deliveries, proposals
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind, Progress
from backsoon.storage.tables import Delivery, Proposal

AUDIENCE, THREAD_GONE = "audience", "thread_not_found"

_LOST = {"is_archived": "was archived", "channel_not_found": "is gone", "not_in_channel": "no longer has me in it"}
_WITHHELD = "I cannot answer here: what I found draws on a conversation that some readers of this one cannot read."


def why(code: str) -> str:
    known = {AUDIENCE: "some readers there may not read its sources", THREAD_GONE: "its thread was deleted"}
    return f"the channel {_LOST[code]}" if code in _LOST else known.get(code, f"Slack refused it (`{code}`)")


async def report(bot: Bot, delivery: Delivery, code: str) -> None:
    stand_ins: list[str] = []
    if delivery.kind == Kind.NOTICE and delivery.owner == delivery.channel:
        stand_ins = await bot.admins() if (await bot.directory.person(delivery.owner, 0)).deleted else []
    await bot.db.write(_close, bot, delivery.id, code, stand_ins)
    # The event that says so may have been missed, and re-entries may still rely on the place.
    if code in _LOST and delivery.kind == Kind.RESULT:
        await bot.hear(events.ChannelLost(delivery.channel, _LOST[code]))
    elif code == THREAD_GONE and delivery.thread:
        await bot.hear(events.Deleted(delivery.channel, delivery.thread))


def hand_back(tx: Tx, bot: Bot, proposal: Proposal, code: str) -> None:
    """Gives a result to its owner in place of its destination."""
    proposals.move(tx, proposal, State.UNDELIVERED, why(code))
    audit.of_proposal(tx, proposal, "effect", State.UNDELIVERED, error=code)
    heading = f"I could not post this in <#{proposal.channel}>: {why(code)}."
    notify(
        tx, bot, proposal.owner, f"undelivered:P{proposal.id}", heading, quote=proposal.text, sources=proposal.sources
    )


def _close(tx: Tx, bot: Bot, key: int, code: str, stand_ins: list[str]) -> None:
    """The later parts of the same message fail with it."""
    first = tx.get_one(Delivery, key)
    parts = [first, *deliveries.later_parts(tx, first)]
    for part in parts:
        part.state, part.open, part.error = Progress.UNDELIVERED, False, code
    text = "\n\n".join(part.text for part in parts)
    if first.kind == Kind.RESULT and first.proposal_id:
        hand_back(tx, bot, tx.get_one(Proposal, first.proposal_id), code)
    elif first.kind == Kind.ANSWER and first.owner:
        heading = f"I could not answer you in <#{first.channel}>: {why(code)}."
        notify(tx, bot, first.owner, f"undelivered:{first.key}", heading, quote=text, sources=first.sources)
        if code == AUDIENCE:
            place = first.model_dump(include={"line", "kind", "channel", "thread", "stream"})
            add(tx, bot, Delivery(key=f"withheld:{first.key}", text=_WITHHELD, **place))
    for admin in stand_ins:
        heading = f"<@{first.owner}> has left, so this comes to you. {first.heading}"
        copy = Delivery(key=f"{first.key}:{admin}", kind=Kind.NOTICE, channel=admin, heading=heading, text=text)
        copy.sources, copy.blocks = first.sources, parts[-1].blocks
        send(tx, bot, copy)
