"""Is a message for the bot? Whether it also wakes a re-entry is a separate question: see `matching`.

Bots never start a conversation. A mention or a DM is an ask. In a thread that the bot is in, a message needs no
mention, unless it opens by addressing someone else.
"""

import re
from collections.abc import Sequence
from enum import StrEnum

from backsoon.policies.events import Noise
from backsoon.policies.types import Message

MENTION = re.compile(r"<@([A-Z0-9_]+)(?:\|[^>]*)?>")
_ADDRESS = re.compile(r"\W*(?:(?:hey|hi|hello|thanks|cc|fyi)\W+)?<(?:@|!subteam|!here|!channel)", re.IGNORECASE)
_STOP = re.compile(r"\W*(?:please\W+)?(?:stop|cancel|abort|never ?mind)(?:\W+(?:it|that|now|please))*\W*", re.I)


class Kind(StrEnum):
    """What a stored signal asks of its task."""

    ASK = "ask"
    CONTINUATION = "continuation"  # in the bot's thread with no mention; confirmed before it starts a run
    EDIT = "edit"  # of a message that a run is working on
    STOP = "stop"
    WAKE = "wake"
    RESUME = "resume"  # a run that ended to await a verdict on a tool may go on


SPOKEN = (Kind.ASK, Kind.CONTINUATION, Kind.EDIT)


def is_dm(channel: str) -> bool:
    return channel.startswith("D")


def mentions(text: str, user: str) -> bool:
    return "<@" in text and user in MENTION.findall(text)


def classify(message: Message, me: str) -> Kind | Noise:
    """A continuation counts only in a thread that the bot is in, which the caller then looks up."""
    if message.bot_id or message.user == me:
        return Noise("from a bot")
    if is_dm(message.channel) or mentions(message.own_words, me):
        return Kind.ASK
    if message.thread is None:
        return Noise("not for the bot")
    if _ADDRESS.match(message.text[:200]):
        return Noise("addresses someone else")
    return Kind.CONTINUATION


def says_stop(text: str) -> bool:
    return len(text) < 100 and _STOP.fullmatch(MENTION.sub("", text)) is not None


def alone_with_bot(thread: Sequence[Message], user: str, me: str) -> bool:
    """No other person has spoken in the thread, or been spoken to."""
    people = [message for message in thread if not message.bot_id]
    bots = {me} | {message.user for message in thread if message.bot_id}
    named = {found for message in people for found in MENTION.findall(message.text)}
    return {message.user for message in people} | (named - bots) <= {user}
