"""What a workspace holds, each with the JSON that Slack gives for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from backsoon.adapters.sandbox import content
from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.installation import APP, TEAM

Role = Literal["member", "admin", "owner", "guest", "outsider", "bot"]
Kind = Literal["channel", "group", "im", "mpim"]


@dataclass(eq=False)
class Person:
    id: str
    name: str
    role: Role
    tz: str = field(repr=False)
    team: str = field(repr=False)
    deleted: bool = field(default=False, repr=False)

    @property
    def mention(self) -> str:
        return f"<@{self.id}>"

    @property
    def bot_id(self) -> str:
        return f"B{self.id[1:]}"

    def json(self) -> Json:
        offset = datetime.now(ZoneInfo(self.tz)).utcoffset() or timedelta()
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.name,
            "real_name": self.name,
            "profile": {"display_name": self.name, "real_name": self.name, "team": self.team},
            "deleted": self.deleted,
            "tz": self.tz,
            "tz_offset": int(offset.total_seconds()),
            "is_admin": self.role in ("admin", "owner"),
            "is_owner": self.role == "owner",
            "is_restricted": self.role == "guest",
            "is_ultra_restricted": False,
            "is_bot": self.role == "bot",
        }


@dataclass(eq=False)
class Channel:
    id: str
    name: str
    kind: Kind
    members: dict[str, Person] = field(repr=False)
    shared: bool = field(default=False, repr=False)
    archived: bool = field(default=False, repr=False)
    by_ts: dict[str, Message] = field(default_factory=dict, repr=False)
    history: list[Message] = field(default_factory=list, repr=False)  # the top level, oldest first

    @property
    def mention(self) -> str:
        return f"<#{self.id}|{self.name}>"

    @property
    def family(self) -> str:
        """The prefix of this conversation's scopes, and the suffix of its message event."""
        return {"channel": "channels", "group": "groups"}.get(self.kind, self.kind)

    def json(self, bot: Person) -> Json:
        common = {"id": self.id, "is_archived": self.archived, "is_im": self.kind == "im", "context_team_id": TEAM}
        if self.kind == "im":
            return common | {"user": next(member for member in self.members if member != bot.id)}
        return common | {
            "name": self.name,
            "is_channel": self.kind != "mpim",
            "is_group": False,
            "is_mpim": self.kind == "mpim",
            "is_private": self.kind != "channel",
            "is_general": self.name == "general",
            "is_member": bot.id in self.members,
            "is_shared": self.shared,
            "is_ext_shared": self.shared,
            "is_pending_ext_shared": False,
            "is_org_shared": False,
            "topic": {"value": ""},
            "purpose": {"value": ""},
        }


@dataclass(eq=False)
class File:
    id: str
    name: str
    mimetype: str
    data: bytes = field(repr=False)
    url: str = field(repr=False)

    def json(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "title": self.name,
            "mimetype": self.mimetype,
            "filetype": self.name.rpartition(".")[2],
            "size": len(self.data),
            "mode": "hosted",
            "is_external": False,
            "file_access": "visible",
            "url_private": self.url,
            "url_private_download": self.url,
        }


@dataclass(eq=False)
class Event:
    """One event for the app, and how its delivery went."""

    payload: Json
    attempts: int = 0
    acked: bool = False

    @property
    def type(self) -> str:
        return str(self.payload["event"]["type"])


class Surface:
    """Something on a screen: a message or a view."""

    blocks: list[Json]

    @property
    def visible(self) -> str:
        return "\n".join(content.words(self.blocks))

    @property
    def buttons(self) -> list[str]:
        return [button["text"]["text"] for button in content.buttons(self.blocks)]

    def __contains__(self, text: str) -> bool:
        return text.casefold() in self.visible.casefold()


@dataclass(eq=False, repr=False)
class Message(Surface):
    channel: Channel
    sender: Person
    text: str = ""
    blocks: list[Json] = field(default_factory=list)
    attachments: list[Json] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    metadata: Json | None = None
    subtype: str | None = None
    parent: Message | None = None
    only_for: Person | None = None  # set on an ephemeral message
    unfurls: bool = True
    ts: str = ""
    edited: str | None = None
    stream: Literal["open", "closed", "stopped"] | None = None
    doing: str = ""  # the title of a stream's latest task
    deleted: bool = False
    replies: list[Message] = field(default_factory=list)
    reactions: dict[str, list[str]] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)

    @property
    def thread_ts(self) -> str | None:
        return self.parent.ts if self.parent else None

    @property
    def typed(self) -> bool:
        """Whether the blocks, if any, only repeat `text`."""
        return all(block["block_id"] == "typed" for block in self.blocks)

    @property
    def visible(self) -> str:
        body = [content.unescape(self.text)] if self.typed else content.words(self.blocks)
        return "\n".join(body + content.words(self.attachments))

    @property
    def pings(self) -> set[str]:
        return content.pings(self.text if self.typed else "", self.blocks)

    def __repr__(self) -> str:
        place = self.channel.name + (f" under {self.thread_ts}" if self.parent else "")
        private = f", only for {self.only_for.name}" if self.only_for else ""
        return f"<{self.ts} {self.sender.name} in {place}{private}: {self.visible[:300]!r} {self.buttons or ''}>"

    def json(self, *, whole_metadata: bool = True) -> Json:
        body: Json = {"type": "message", "ts": self.ts, "text": self.text, **self._author(), **self._thread()}
        metadata = self.metadata
        if metadata and not whole_metadata:
            metadata = {"event_type": metadata["event_type"]}
        optional = {
            "subtype": self.subtype,
            "blocks": self.blocks,
            "attachments": self.attachments,
            "files": [file.json() for file in self.files],
            "metadata": metadata,
            "edited": self.edited and {"user": self.sender.id, "ts": self.edited},
            "reactions": [{"name": name, "users": [*who], "count": len(who)} for name, who in self.reactions.items()],
        }
        return body | {key: value for key, value in optional.items() if value}

    def _author(self) -> Json:
        sender = self.sender
        if self.subtype == "tombstone":
            return {"user": "USLACKBOT", "hidden": True}
        if self.subtype == "bot_message":
            return {"bot_id": sender.bot_id, "username": sender.name}
        author: Json = {"user": sender.id, "team": sender.team}
        if self.channel.shared:
            author |= {"user_team": sender.team, "source_team": sender.team}
        if self.subtype == "channel_join":
            return author
        if sender.role != "bot":
            return author | {"client_msg_id": f"{self.channel.id}-{self.ts}"}
        app = f"A{sender.id[1:]}"
        return author | {
            "bot_id": sender.bot_id,
            "app_id": app,
            "bot_profile": {"id": sender.bot_id, "name": sender.name},
        }

    def _thread(self) -> Json:
        if self.parent:
            return {"thread_ts": self.parent.ts, "parent_user_id": self.parent.sender.id}
        if not self.replies:
            return {}
        repliers = list(dict.fromkeys(reply.sender.id for reply in self.replies))
        return {
            "thread_ts": self.ts,
            "reply_count": len(self.replies),
            "reply_users": repliers[:5],
            "reply_users_count": len(repliers),
            "latest_reply": self.replies[-1].ts,
        }


@dataclass(eq=False, repr=False)
class View(Surface):
    """A modal, or one person's App Home."""

    id: str
    owner: Person
    content: Json
    hash: str
    errors: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.blocks = self.content["blocks"]

    def __repr__(self) -> str:
        return f"<{self.content['type']} of {self.owner.name}: {self.visible[:600]!r}>"

    def json(self) -> Json:
        return self.content | {
            "id": self.id,
            "hash": self.hash,
            "team_id": TEAM,
            "app_id": APP,
            "state": {"values": {}},
        }
