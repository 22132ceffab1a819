"""What `/backsoon instructions` and `/backsoon mission` share: `VERB [#channel] REST`, and who may act on a channel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from xml.sax.saxutils import unescape  # Slack escapes the same three characters

from backsoon.adapters.slack.directory import FRESH
from backsoon.bot import audience
from backsoon.bot.commands import dispatch
from backsoon.bot.context import Bot
from backsoon.policies.commands import Asked
from backsoon.policies.output import clip
from backsoon.policies.types import Person, Refused

_WORDS = re.compile(r"(?P<verb>[^\s<#]*)\s*(?P<channel><#[^<>]*>|#[^\s#]+)?\s*(?P<rest>.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Order:
    verb: str
    channel: str
    rest: str


async def read(bot: Bot, asked: Asked, usages: Mapping[str, str]) -> Order:
    """`usages` gives each verb's arguments. With no verb typed, it is the first."""
    words = _WORDS.fullmatch(asked.command.rest.strip())
    assert words
    verb = words["verb"].lower() or next(iter(usages))
    if verb not in usages:
        nearest = get_close_matches(verb, usages, n=1) or usages
        lines = [f"`/backsoon {asked.command.name} {name} {usages[name]}".rstrip() + "`" for name in nearest]
        raise Refused("\n".join([f"I don't know `{clip(verb, 40)}`. Usage:", *lines]))
    channel = await dispatch.named_channel(bot, asked.by.id, words["channel"]) if words["channel"] else asked.channel
    return Order(verb, channel, unescape(words["rest"]))


async def admin_of(bot: Bot, user: str, *channels: str) -> Person:
    """Being an admin does not open a private conversation."""
    person = await bot.directory.person(user, FRESH)
    if not bot.is_admin(person):
        raise Refused("Only an admin can do that.")
    if not await audience.holds(bot, channels, user, fresh=True):
        raise Refused("That concerns a conversation that you or I cannot read. A member of it can `/invite` us.")
    return person
