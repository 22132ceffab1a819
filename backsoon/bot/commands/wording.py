"""Small pieces of mrkdwn that several commands share."""

from collections.abc import Sequence

from backsoon.bot.context import Bot
from backsoon.policies.output import clip, inert
from backsoon.policies.redaction import redact
from backsoon.policies.signals import is_dm
from backsoon.storage.scopes import EVERYWHERE


def place(channel: str) -> str:
    return "all channels" if channel == EVERYWHERE else "our DM" if is_dm(channel) else f"<#{channel}>"


def either(users: Sequence[str]) -> str:
    return " or ".join(f"<@{user}>" for user in users)


def quoted(bot: Bot, text: str, most: int) -> str:
    """The start of a person's or a model's text, on one line. Escaping may lengthen it, but not past twice `most`."""
    line = " ".join(redact(text, bot.secrets).split())
    shown = inert(clip(line, most))
    return shown if len(shown) <= 2 * most else inert(clip(line, most // 3))
