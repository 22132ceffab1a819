"""Value types that every layer shares. Times are Unix seconds; Slack's `ts` stays a string, as it is an id."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Json = dict[str, Any]

MINUTE, HOUR, DAY = 60, 3600, 86400


class Feature(StrEnum):
    REENTRY = "reentry"
    DELIVERY = "delivery"
    SUBAGENTS = "subagents"
    BREADTH = "breadth"
    MEMORY = "memory"
    INSTRUCTIONS = "instructions"
    CALIBRATION = "calibration"
    WEB = "web"
    RESIDENT = "resident"


class Refused(Exception):
    """A request that cannot be met. Its message is for whoever asked, person or model, and names the cause."""


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    name: str
    zone: str = "UTC"
    admin: bool = False
    guest: bool = False
    outsider: bool = False
    bot: bool = False
    deleted: bool = False

    @property
    def full_member(self) -> bool:
        return not (self.guest or self.outsider or self.bot or self.deleted)


@dataclass(frozen=True, slots=True)
class Channel:
    """Any Slack conversation."""

    id: str
    name: str
    private: bool = False
    dm_with: str | None = None
    shared: bool = False  # with another organisation
    archived: bool = False
    joined: bool = True


@dataclass(frozen=True, slots=True)
class File:
    id: str
    name: str = ""
    mimetype: str = ""
    size: int = 0
    url: str = ""  # empty for the stub that a shared channel sends


@dataclass(frozen=True, slots=True)
class Message:
    channel: str
    ts: str
    text: str  # gathered from text, blocks and attachments
    user: str = ""
    thread: str | None = None  # the parent's ts, for a reply
    bot_id: str = ""
    bot_name: str = ""
    edited: str = ""
    files: tuple[File, ...] = ()
    reactions: tuple[tuple[str, str], ...] = ()  # (name, user)
    latest_reply: str = ""
    key: str = ""  # the outbox key, on the bot's own posts
    typed: str | None = None  # the part of `text` that is not a preview or a forwarded message

    @property
    def own_words(self) -> str:
        return self.text if self.typed is None else self.typed

    @property
    def root(self) -> str:
        """The thread in which an answer to this message belongs."""
        return self.thread or self.ts

    @property
    def at(self) -> float:
        return float(self.ts)
