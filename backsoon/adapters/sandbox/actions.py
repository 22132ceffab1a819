"""The default people and channels, and what people do with messages and channels."""

import mimetypes
from collections.abc import Callable, Mapping
from typing import TypedDict, Unpack
from urllib.parse import quote

from backsoon.adapters.sandbox.content import Json, rich_text
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.installation import OTHER_TEAM, TEAM
from backsoon.adapters.sandbox.things import Channel, Event, File, Message, Person, Role
from backsoon.adapters.sandbox.workspace import Workspace


class Saying(TypedDict, total=False):
    by: Person  # default: member
    channel: Channel  # default: the thread's, else general
    thread: Message  # any message of the thread
    files: Mapping[str, bytes]
    blocks: list[Json]
    attachments: list[Json]
    subtype: str  # such as `thread_broadcast`, or `bot_message` for a classic bot
    ago: float  # seconds: history from before the bot was listening, which raises no event


class Actions(Workspace):
    def __init__(self, manifest: Json, clock: Callable[[], float], ack_timeout: float, retry_delay: float) -> None:
        super().__init__(manifest, clock, ack_timeout, retry_delay)
        self.admin = self.add_person("admin", "admin", "Europe/London")
        self.member = self.add_person("member", tz="Europe/Berlin")
        self.member2 = self.add_person("member2", tz="America/New_York")
        self.approver = self.add_person("approver", tz="America/Los_Angeles")
        self.approver2 = self.add_person("approver2", tz="Asia/Kolkata")
        self.guest = self.add_person("guest", "guest")
        self.outsider = self.add_person("outsider", "outsider", "Asia/Tokyo")
        self.deploy_bot = self.add_person("deploybot", "bot")
        staff = [self.admin, self.member, self.member2, self.approver, self.approver2]
        self.general = self.add_channel("general", [*staff, self.bot])
        self.deploys = self.add_channel("deploys", [*staff, self.bot, self.deploy_bot])
        self.private = self.add_channel("private", [self.admin, self.member, self.approver, self.bot], "group")
        self.with_guest = self.add_channel("with-guest", [*staff, self.bot, self.guest])
        self.shared = self.add_channel("shared", [*staff, self.bot, self.outsider])
        self.unjoined = self.add_channel("unjoined", staff)

    def say(self, text: str = "", **how: Unpack[Saying]) -> Message:
        """Post `text`, given as Slack sends it: `<@U…>` for a mention, `&lt;` for a bracket."""
        by, thread = how.get("by", self.member), how.get("thread")
        channel = thread.channel if thread else how.get("channel", self.general)
        if by.id not in channel.members or by.deleted or channel.archived:
            raise Impossible(f"{by.name} cannot post in {channel.name}")
        files = [self._upload(name, data) for name, data in how.get("files", {}).items()]
        blocks = [{"block_id": f"auto{index}", **block} for index, block in enumerate(how.get("blocks", []))]
        message = Message(
            channel,
            by,
            text,
            blocks or rich_text(text),
            how.get("attachments", []),
            files,
            subtype=how.get("subtype", "file_share" if files else None),
            parent=(thread.parent or thread) if thread else None,
        )
        return self.store(message, self.clock() - how["ago"] if "ago" in how else None)

    def mention(self, text: str = "", **how: Unpack[Saying]) -> Message:
        return self.say(f"{self.bot.mention} {text}".rstrip(), **how)

    def dm(self, text: str = "", **how: Unpack[Saying]) -> Message:
        how["channel"] = self.dm_of(how.get("by", self.member))
        return self.say(text, **how)

    def alert(self, text: str = "", **how: Unpack[Saying]) -> Message:
        """Post as the deploy bot, by default in #deploys."""
        how.setdefault("by", self.deploy_bot)
        how.setdefault("channel", self.deploys)
        return self.say(text, **how)

    def edit(self, message: Message, text: str) -> list[Event]:
        mentioned = self.bot.mention in message.text
        events = self.revise(message, text=text, blocks=rich_text(text), edited=self.new_ts())
        return events if mentioned else events + self.emit_mention(message, message.json())

    def unfurl(self, message: Message, title: str = "A linked page", text: str = "") -> list[Event]:
        """Add a link's preview, which raises `message_changed` though nobody edited."""
        preview = {"id": 1, "title": title, "text": text, "fallback": title, "from_url": "https://example.com/"}
        return self.revise(message, attachments=[*message.attachments, preview])

    def touch(self, message: Message) -> list[Event]:
        """Raise `message_changed` with nothing changed, as Slack does for its own bookkeeping."""
        return self.revise(message)

    def react(self, message: Message, name: str, by: Person | None = None) -> list[Event]:
        return self.set_reaction(message, name, by or self.member, True)

    def unreact(self, message: Message, name: str, by: Person | None = None) -> list[Event]:
        return self.set_reaction(message, name, by or self.member, False)

    def join(self, person: Person, channel: Channel) -> None:
        if person.role == "outsider" and not channel.shared:
            channel.shared = True
            self.emit_within(
                channel, {"type": "channel_shared", "channel": channel.id, "connected_team_id": OTHER_TEAM}
            )
        channel.members[person.id] = person
        self.emit_within(channel, self._membership("member_joined_channel", person, channel))
        self.store(Message(channel, person, f"{person.mention} has joined the channel", subtype="channel_join"))

    def leave(self, person: Person, channel: Channel) -> None:
        del channel.members[person.id]
        if person is self.bot:
            self.emit({"type": f"{channel.kind}_left", "channel": channel.id, "actor_id": self.admin.id}, channel)
        else:
            self.emit_within(channel, self._membership("member_left_channel", person, channel))

    def remove_bot(self, channel: Channel) -> None:
        self.leave(self.bot, channel)

    def archive(self, channel: Channel) -> None:
        channel.archived = True
        self.emit_within(channel, {"type": f"{channel.kind}_archive", "channel": channel.id, "user": self.admin.id})

    def delete_channel(self, channel: Channel) -> None:
        del self.channels[channel.id]
        self.emit_within(channel, {"type": f"{channel.kind}_deleted", "channel": channel.id})

    def make_private(self, channel: Channel) -> None:
        """Slack has no event for this but a notice in the channel."""
        channel.kind = "group"
        self.store(Message(channel, self.admin, "made this channel *private*", subtype="channel_convert_to_private"))

    def change_id(self, channel: Channel) -> None:
        """Give a channel a new id, as sharing it can."""
        old, channel.id = channel.id, f"{channel.id}{next(self.serial)}"
        self.channels[channel.id] = self.channels.pop(old)
        self.emit_within(channel, {"type": "channel_id_changed", "old_channel_id": old, "new_channel_id": channel.id})

    def deactivate(self, person: Person) -> None:
        person.deleted = True
        self.change_person(person)

    def change_person(self, person: Person, *, role: Role | None = None, tz: str | None = None) -> None:
        person.role, person.tz = role or person.role, tz or person.tz
        self.emit({"type": "user_change", "user": person.json()})

    def press_stop(self, thread: Message, by: Person | None = None) -> list[Event]:
        """Press Stop in the agent pane, which also ends the thread's streams."""
        root = thread.parent or thread
        streams = [reply for reply in root.replies if reply.stream == "open"]
        for reply in streams:
            reply.stream = "stopped"
        body = {"type": "agent_session_stopped", "channel": root.channel.id, "thread_ts": root.ts}
        return self.emit(
            body | {"user": (by or self.member).id, "streaming_message_ts": [reply.ts for reply in streams]}
        )

    def _upload(self, name: str, data: bytes) -> File:
        key = f"F{next(self.serial):010}"
        mimetype = mimetypes.guess_type(name)[0] or "application/octet-stream"
        self.files[key] = File(key, name, mimetype, data, f"{self.url}/files-pri/{TEAM}-{key}/{quote(name, safe='')}")
        return self.files[key]

    @staticmethod
    def _membership(kind: str, person: Person, channel: Channel) -> Json:
        letter = "C" if channel.kind == "channel" else "G"
        return {"type": kind, "user": person.id, "channel": channel.id, "channel_type": letter, "team": person.team}
