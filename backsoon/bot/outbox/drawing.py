"""A delivery as Slack shows it: heading, text, then its own blocks and its view."""

import hashlib
import json
from dataclasses import dataclass

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.api import Rejected, Unavailable
from backsoon.bot.context import Bot
from backsoon.policies.output import preview
from backsoon.policies.types import Json
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Progress
from backsoon.storage.tables import Delivery

BAD_CONTENT = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long")


@dataclass(frozen=True, slots=True)
class Drawing:
    delivery: Delivery
    view: list[Json]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.view).encode()).hexdigest()[:16]

    @property
    def notification(self) -> str:
        return self.delivery.heading[:3000] or preview(self.delivery.text)

    def blocks(self, *, plain: bool = False) -> list[Json]:
        """Slack can turn Markdown into more blocks than it allows. The `plain` form is then sent."""
        heading, text = self.delivery.heading, self.delivery.text
        body = [] if not text else blocks.as_written(text) if plain else [blocks.markdown(text)]
        return [*([blocks.section(heading)] if heading else []), *body, *self.delivery.blocks, *self.view]


def draw(tx: Tx, bot: Bot, delivery: Delivery) -> Drawing:
    view = bot.views.get(delivery.view)
    return Drawing(delivery, view(tx, bot, delivery) if view else [])


async def update(bot: Bot, drawing: Drawing, ts: str) -> None:
    delivery = drawing.delivery
    try:
        await bot.slack.update(delivery.channel, ts, drawing.notification, drawing.blocks(), delivery.key)
    except Rejected as error:
        if error.code not in BAD_CONTENT:
            raise
        await bot.slack.update(delivery.channel, ts, drawing.notification, drawing.blocks(plain=True), delivery.key)


async def redraw(bot: Bot, delivery: int) -> None:
    """The job that keeps a card or a receipt current. One that is not sent yet is checked when it is."""
    drawing = await bot.db.read(_if_stale, bot, delivery)
    if drawing is None:
        return
    if drawing.delivery.drawn:  # if the outcome is never learned, it may show either
        await bot.db.write(_note_drawn, delivery, "")
    try:
        await update(bot, drawing, drawing.delivery.ts)
    except Rejected:
        return  # it was deleted, or its channel was lost
    except Unavailable as error:
        pause = error.retry_after or 2
        await bot.db.write(lambda tx: tx.enqueue("redraw", delivery, at=tx.now + pause, lane=f"draw:{delivery}"))
    else:
        await bot.db.write(_note_drawn, delivery, drawing.digest)


def _if_stale(tx: Tx, bot: Bot, key: int) -> Drawing | None:
    delivery = tx.get(Delivery, key)
    if delivery is None or delivery.state != Progress.SENT or delivery.view not in bot.views:
        return None
    drawing = draw(tx, bot, delivery)
    return drawing if drawing.digest != delivery.drawn else None


def _note_drawn(tx: Tx, delivery: int, digest: str) -> None:
    tx.get_one(Delivery, delivery).drawn = digest
