"""How fast one person may ask. These stop a runaway script; what people may spend is the budget's business."""

import time

from cachetools import TTLCache

from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import notify
from backsoon.policies.types import HOUR, MINUTE, Message
from backsoon.storage import tasks
from backsoon.storage.database import Tx


def admit_ask(tx: Tx, bot: Bot, message: Message) -> bool:
    """Someone over the limit is told, at most once an hour."""
    most = bot.settings.asks_per_minute
    if not tasks.said_at_least(tx, message.user, most, message.at - MINUTE, message.at):
        return True
    link = bot.slack.link(message.channel, message.ts, message.thread)
    heading = (
        f"I take at most {most} requests a minute from one person, so I am skipping <{link}|this one> "
        "and any others over that rate. Ask again in a minute."
    )
    notify(tx, bot, message.user, f"too_fast:{message.user}:{message.at // HOUR:.0f}", heading)
    return False


class CommandRate:
    """Counted by each worker alone, since a refusal must cost no transaction."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._counts: TTLCache[str, list[int]] = TTLCache(100_000, MINUTE, time.monotonic)

    def refusal(self, user: str) -> str | None:
        count = self._counts.setdefault(user, [0])  # changed in place, so that the minute runs from the first
        count[0] += 1
        if count[0] > self._most:
            return f"I take at most {self._most} commands a minute from one person. Try again in a minute."
        return None
