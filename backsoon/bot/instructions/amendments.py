"""A change that the model proposes, and the card on which an admin decides. Trust never stands in for that."""

from pydantic import Field

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click
from backsoon.bot import audience
from backsoon.bot.commands.orders import admin_of
from backsoon.bot.context import Bot
from backsoon.bot.instructions import versions
from backsoon.bot.outbox import queue
from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import Arguments, tool
from backsoon.policies.evidence import Purpose
from backsoon.policies.instructions import Fate, Version, checked_name, diff, fenced, latest, next_number, title
from backsoon.policies.output import inert
from backsoon.policies.redaction import redact
from backsoon.policies.runs import RunKind
from backsoon.policies.types import Json, Refused
from backsoon.storage import audit, instructions
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.memory_tables import Amendment
from backsoon.storage.tables import Delivery

VIEW, APPROVE, DENY = "amendment", "approve_amendment", "deny_amendment"
MOST_OPEN = 3  # in one channel, so that nobody can flood the admins
MOST_CARDS = 20


class Proposed(Arguments):
    text: str = Field(description="The whole new text, with all that is to stay")
    reason: str = Field(min_length=1, max_length=500)
    playbook: str = Field("", description="Its one-word name; omit for the standing instructions")


@tool(
    Proposed,
    purpose=Purpose.ACT,
    doing="Proposing an instruction",
    offered=lambda frame: frame.run.kind in (RunKind.TURN, RunKind.WAKE),
)
async def propose_instruction(frame: Frame, given: Proposed, key: str) -> str:
    """Propose a lasting change to how you work in this channel. It applies only if an admin approves it."""
    bot, run, channel = frame.bot, frame.run, frame.task.channel
    amendment = Amendment(key=key, channel=channel, name=checked_name(given.playbook), owner=run.owner, state=Fate.OPEN)
    amendment.text, amendment.reason = versions.checked(bot, given.text), redact(given.reason, bot.secrets)
    amendment.sources = run.sources
    admins = [user for user in await bot.admins() if await _may_decide(bot, user, amendment)]
    if not admins:
        raise Refused("No admin can read this conversation, so nobody could approve that.")
    await frame.commit(_propose, bot, amendment, admins[:MOST_CARDS])
    return "Sent to the admins for approval. It is not in force; do not say that it is."


async def _may_decide(bot: Bot, user: str, amendment: Amendment) -> bool:
    return bot.is_admin(await bot.directory.person(user)) and await audience.holds(bot, amendment.sources, user)


def _propose(tx: Tx, bot: Bot, amendment: Amendment, admins: list[str]) -> None:
    if instructions.amendment_by_key(tx, amendment.key):
        return
    if len(instructions.open_amendments(tx, amendment.channel)) >= MOST_OPEN:
        raise Refused(f"{MOST_OPEN} proposals for this channel await an admin already.")
    known = instructions.versions(tx, amendment.channel)
    next_number(known, amendment.name, amendment.text, bot.settings.playbooks_per_channel)  # refuses what cannot apply
    current = latest(known, amendment.name)
    amendment.created_at = tx.now
    tx.add(amendment)
    tx.flush()
    heading = (
        f"In a thread with <@{amendment.owner}>, I proposed a change to my {title(amendment.name)} in "
        f"<#{amendment.channel}>.\nWhy: {inert(' '.join(amendment.reason.split()))}"
    )
    cards = []
    for admin in admins:
        card = Delivery(key=f"amendment:{amendment.id}:{admin}", kind=Kind.CARD, channel=admin, heading=heading)
        card.text, card.view = fenced(diff(current.text, amendment.text), "diff"), VIEW
        card.sources = sorted({*amendment.sources, *current.sources})
        cards.append(queue.send(tx, bot, card)[-1])
    tx.flush()
    amendment.cards = [card.id for card in cards]
    tx.enqueue("expire_amendment", amendment.id, at=tx.now + bot.settings.approval_ttl_seconds)


def view(tx: Tx, bot: Bot, card: Delivery) -> list[Json]:
    amendment = tx.get(Amendment, int(card.key.split(":")[1]))
    if amendment is None:
        return []
    if amendment.state == Fate.OPEN:
        number = str(amendment.id)
        return [
            blocks.actions(blocks.button("Approve", APPROVE, number, "primary"), blocks.button("Deny", DENY, number))
        ]
    undo = f"/backsoon instructions rollback <#{amendment.channel}> {amendment.name and f'playbook {amendment.name}'}"
    fates = {
        Fate.APPROVED: f"Approved by <@{amendment.decided_by}>. `{undo.strip()}` undoes it.",
        Fate.DENIED: f"Denied by <@{amendment.decided_by}>.",
        Fate.EXPIRED: "Expired: nobody decided in time.",
        Fate.OUTDATED: "Outdated: the text was changed after this was proposed.",
    }
    return [blocks.context(fates[Fate(amendment.state)])]


async def click(bot: Bot, click: Click) -> None:
    amendment = await bot.db.read(lambda tx: tx.get_one(Amendment, int(click.value)))
    await admin_of(bot, click.user, *amendment.sources)
    await bot.db.write(
        _decide, bot, amendment.id, Fate.APPROVED if click.action == APPROVE else Fate.DENIED, click.user
    )


def _decide(tx: Tx, bot: Bot, number: int, fate: Fate, admin: str) -> None:
    amendment = tx.get_one(Amendment, number)
    if amendment.state != Fate.OPEN:
        raise Refused(f"That proposal is {amendment.state} already.")
    channel, name = amendment.channel, amendment.name
    instructions.settle(tx, amendment, fate, admin)
    audit.record(tx, "admin", f"amendment {fate}", actor=admin, channel=channel, name=name, asked_by=amendment.owner)
    if fate is Fate.APPROVED:
        versions.add(
            tx, bot, Version(channel, name, amendment.text, admin, amendment.reason, frozenset(amendment.sources))
        )
    if amendment.owner != admin:
        news = f"<@{admin}> {fate} the change to my {title(name)} in <#{channel}>."
        queue.notify(tx, bot, amendment.owner, f"amendment:{number}", news)


async def expire_amendment(bot: Bot, number: int) -> None:
    def expire(tx: Tx) -> None:
        amendment = tx.get(Amendment, number)
        if amendment and amendment.state == Fate.OPEN:
            instructions.settle(tx, amendment, Fate.EXPIRED)
            news = f"No admin decided in time on the change to my {title(amendment.name)} in <#{amendment.channel}>."
            queue.notify(tx, bot, amendment.owner, f"amendment:{number}", news)

    await bot.db.write(expire)
