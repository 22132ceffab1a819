"""The workspace's state, and the events that changes to its messages raise."""

import asyncio
import bisect
import itertools
import re
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.installation import APP, OTHER_TEAM, TEAM, Installation
from backsoon.adapters.sandbox.link import Link
from backsoon.adapters.sandbox.things import Channel, Event, File, Kind, Message, Person, Role, View

BY_TS = attrgetter("ts")


def timestamp(micros: int) -> str:
    """A `ts`. They are all of one width, so they sort as text."""
    return f"{micros // 1_000_000:010}.{micros % 1_000_000:06}"


def slack_id(prefix: str, name: str) -> str:
    """An id of Slack's shape that a failing test can still read."""
    return prefix + re.sub("[^A-Z0-9]", "", name.upper()).rjust(10, "0")


class Workspace:
    def __init__(self, manifest: Json, clock: Callable[[], float], ack_timeout: float, retry_delay: float) -> None:
        self.url = ""
        self.app = Installation(manifest)
        self.clock = clock
        self.link = Link(self.changed, ack_timeout, retry_delay)
        self.people: dict[str, Person] = {}
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, File] = {}
        self.said: list[Message] = []  # all that the bot has posted, ephemeral or since deleted too
        self.homes: dict[Person, View] = {}
        self.modals: dict[Person, View] = {}
        self.triggers: dict[str, tuple[Person, float]] = {}
        self.statuses: dict[tuple[str, str], str] = {}  # the agent pane's, by channel and thread
        self.serial = itertools.count(1)
        self.next_change = asyncio.Event()
        self._micros = 0
        self.bot = self.add_person(self.app.name, "bot")

    def changed(self) -> None:
        self.next_change.set()
        self.next_change = asyncio.Event()

    def new_ts(self) -> str:
        self._micros = max(self._micros + 1, int(self.clock() * 1_000_000))
        return timestamp(self._micros)

    def add_person(self, name: str, role: Role = "member", tz: str = "UTC") -> Person:
        key = slack_id("U", name)
        key += str(next(self.serial)) if key in self.people else ""
        self.people[key] = Person(key, name, role, tz, OTHER_TEAM if role == "outsider" else TEAM)
        return self.people[key]

    def add_channel(self, name: str, members: Iterable[Person], kind: Kind = "channel") -> Channel:
        """A conversation with just these members: list `bot` among them for it to be in."""
        key = slack_id("D" if kind == "im" else "C", name)
        key += str(next(self.serial)) if key in self.channels else ""
        people = {person.id: person for person in members}
        shared = any(person.role == "outsider" for person in people.values())
        self.channels[key] = Channel(key, name, kind, people, shared)
        return self.channels[key]

    def dm_of(self, person: Person) -> Channel:
        """A person's conversation with the bot."""
        key = f"D{person.id[1:]}"
        if key not in self.channels:
            members = {person.id: person, self.bot.id: self.bot}
            self.channels[key] = Channel(key, f"dm-{person.name}", "im", members, person.role == "outsider")
        return self.channels[key]

    def permalink(self, message: Message) -> str:
        link = f"{self.url}/archives/{message.channel.id}/p{message.ts.replace('.', '')}"
        return f"{link}?thread_ts={message.thread_ts}&cid={message.channel.id}" if message.parent else link

    def emit(self, body: Json, channel: Channel | None = None) -> list[Event]:
        """Raise an event, if the app is subscribed to it."""
        self.changed()
        subscription = f"message.{channel.family}" if channel and body["type"] == "message" else body["type"]
        if not self.app.hears(subscription):
            return []
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "context_team_id": TEAM,
            "api_app_id": APP,
            "event": {"event_ts": body.get("ts") or self.new_ts(), **body},
            "event_id": f"Ev{next(self.serial):09}",
            "event_time": int(self.clock()),
            "authorizations": [{"enterprise_id": None, "team_id": TEAM, "user_id": self.bot.id, "is_bot": True}],
            "is_ext_shared_channel": bool(channel and channel.shared),
        }
        event = Event(payload)
        self.link.raise_event(event)
        return [event]

    def emit_within(self, channel: Channel, body: Json) -> list[Event]:
        """Raise an event that only a member of the conversation would see."""
        if self.bot.id in channel.members:
            return self.emit(body, channel)
        self.changed()
        return []

    def store(self, message: Message, at: float | None = None) -> Message:
        """Put a message in its conversation. One backdated with `at` raises no event."""
        channel = message.channel
        message.ts = self.new_ts() if at is None else self._free_ts(channel, at)
        if message.sender is self.bot:
            self.said.append(message)
        if not message.only_for:
            channel.by_ts[message.ts] = message
            for shelf in self._shelves(message):
                bisect.insort(shelf, message, key=BY_TS)
            if at is None:
                self._announce(message)
        self.changed()
        return message

    def revise(self, message: Message, **changes: Any) -> list[Event]:
        before = message.json()
        vars(message).update(changes)
        if message.only_for:
            self.changed()
            return []
        return self._hidden(message, "message_changed", message=message.json(), previous_message=before)

    def delete(self, message: Message) -> list[Event]:
        """Delete a message. One with replies leaves a tombstone."""
        if message.deleted:
            raise Impossible(f"{message} is already deleted")
        if message.replies:
            gone: Json = {"blocks": [], "attachments": [], "files": [], "metadata": None, "deleted": True}
            return self.revise(message, subtype="tombstone", text="This message was deleted.", **gone)
        message.deleted = True
        if message.only_for:
            self.changed()
            return []
        del message.channel.by_ts[message.ts]
        for shelf in self._shelves(message):
            shelf.remove(message)
        return self._hidden(message, "message_deleted", deleted_ts=message.ts, previous_message=message.json())

    def set_reaction(self, message: Message, name: str, by: Person, present: bool) -> list[Event]:
        others = [who for who in message.reactions.pop(name, []) if who != by.id]
        if others or present:
            message.reactions[name] = [*others, by.id] if present else others
        body = {
            "type": "reaction_added" if present else "reaction_removed",
            "user": by.id,
            "reaction": name,
            "item": {"type": "message", "channel": message.channel.id, "ts": message.ts},
            "item_user": message.sender.id,
        }
        return self.emit_within(message.channel, body)

    def emit_mention(self, message: Message, body: Json) -> list[Event]:
        if message.channel.kind == "im" or message.sender is self.bot or message.subtype == "channel_join":
            return []
        if self.bot.mention not in message.text:
            return []
        mention = {key: value for key, value in body.items() if key != "subtype"}
        return self.emit_within(message.channel, mention | {"type": "app_mention", "channel": message.channel.id})

    def _announce(self, message: Message) -> None:
        channel, body = message.channel, message.json()
        if channel.shared and message.files:
            body["files"] = [
                {"id": file.id, "mode": "file_access", "file_access": "check_file_info"} for file in message.files
            ]
        message.events += self.emit_within(channel, body | {"channel": channel.id, "channel_type": channel.kind})
        message.events += self.emit_mention(message, body)

    def _hidden(self, about: Message, subtype: str, **fields: Any) -> list[Event]:
        channel = about.channel
        body = {"type": "message", "subtype": subtype, "hidden": True, "ts": self.new_ts(), **fields}
        return self.emit_within(channel, body | {"channel": channel.id, "channel_type": channel.kind})

    @staticmethod
    def _shelves(message: Message) -> list[list[Message]]:
        if not message.parent:
            return [message.channel.history]
        broadcast = message.subtype == "thread_broadcast"
        return [message.parent.replies, message.channel.history] if broadcast else [message.parent.replies]

    @staticmethod
    def _free_ts(channel: Channel, at: float) -> str:
        candidates = map(timestamp, itertools.count(int(at * 1_000_000)))
        return next(ts for ts in candidates if ts not in channel.by_ts)
