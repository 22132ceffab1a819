"""What Slack tells the bot, in our own words."""

from collections.abc import Sequence
from dataclasses import dataclass

from backsoon.policies.types import Message, Person


@dataclass(frozen=True, slots=True)
class Posted:
    message: Message


@dataclass(frozen=True, slots=True)
class Edited:
    message: Message
    previous: str  # the text before the edit; empty when it is not known
    at: float


@dataclass(frozen=True, slots=True)
class Deleted:
    channel: str
    ts: str
    thread: str | None = None


@dataclass(frozen=True, slots=True)
class Reacted:
    channel: str
    ts: str
    user: str
    name: str
    at: float
    author: str = ""  # of the message


@dataclass(frozen=True, slots=True)
class StopPressed:
    """The agent pane's Stop button."""

    channel: str
    thread: str
    user: str
    ts: str


@dataclass(frozen=True, slots=True)
class ChannelLost:
    channel: str
    why: str


@dataclass(frozen=True, slots=True)
class ChannelMoved:
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class ChannelChanged:
    """Its members, privacy or sharing may be different now."""

    channel: str


@dataclass(frozen=True, slots=True)
class PersonChanged:
    person: Person


@dataclass(frozen=True, slots=True)
class HomeOpened:
    user: str
    tab: str


@dataclass(frozen=True, slots=True)
class CaughtUp:
    """A channel's history after a gap. Only there do missed reactions show."""

    channel: str
    messages: Sequence[Message]


@dataclass(frozen=True, slots=True)
class Noise:
    reason: str


Event = (
    Posted
    | Edited
    | Deleted
    | Reacted
    | StopPressed
    | ChannelLost
    | ChannelMoved
    | ChannelChanged
    | PersonChanged
    | HomeOpened
    | CaughtUp
    | Noise
)
