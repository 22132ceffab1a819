"""Adding messages to the outbox, in the transaction that decides to send them."""

from collections.abc import Collection, Sequence

from backsoon.bot.context import Bot
from backsoon.policies.output import safe, split
from backsoon.policies.types import Json
from backsoon.storage import deliveries
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind, Progress
from backsoon.storage.tables import Delivery

PART_CHARS = 9000  # leaves room in one message for a receipt or a card's details


def add(tx: Tx, bot: Bot, delivery: Delivery, *, allow_mass: bool = False) -> list[Delivery]:
    """Makes its text safe, and stores it as one row for each part. The caller's job must then flush the line."""
    delivery.line = delivery.line or deliveries.line_of(delivery.channel, delivery.thread)
    delivery.state, delivery.created_at = Progress.QUEUED, tx.now
    delivery.text, *rest = split(safe(delivery.text, bot.secrets, allow_mass=allow_mass), PART_CHARS)
    parts = [delivery]
    for number, text in enumerate(rest, 2):
        previous = parts[-1]
        shared = previous.model_dump(exclude={"key", "heading", "text", "stream"})
        parts.append(Delivery(key=f"{delivery.key}/{number}", text=text, **shared))
        previous.view, previous.blocks = "", []  # they go under the last part
    tx.add_all(parts)
    return parts


def send(tx: Tx, bot: Bot, delivery: Delivery) -> list[Delivery]:
    """As `add`, with a job of its own. A key that was used before sends nothing."""
    if deliveries.by_key(tx, delivery.key):
        return []
    parts = add(tx, bot, delivery)
    tx.enqueue("deliver", delivery.line, lane=delivery.line)
    return parts


def notify(
    tx: Tx,
    bot: Bot,
    user: str,
    key: str,
    heading: str,
    *,
    quote: str = "",
    sources: Collection[str] = (),
    blocks: Sequence[Json] = (),
) -> None:
    """Tells one person, once for each key, by DM. If they have left, admins are told.

    `heading` is mrkdwn in the bot's own words. `quote` is Markdown, and is left out if they may not read its sources.
    """
    notice = Delivery(key=f"notice:{key}", kind=Kind.NOTICE, channel=user, owner=user, heading=heading, text=quote)
    notice.sources, notice.blocks = sorted(sources), list(blocks)
    send(tx, bot, notice)
