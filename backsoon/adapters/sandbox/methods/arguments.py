"""Reading a call's arguments, and refusing as Slack does when they name nothing usable."""

import json
from typing import Any, TypeVar

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Refusal
from backsoon.adapters.sandbox.things import Channel, Message, Person
from backsoon.adapters.sandbox.workspace import Workspace

T = TypeVar("T")


def flag(args: Json, name: str) -> bool:
    return args.get(name) in (True, "1", "true", "True")


def structure(args: Json, name: str) -> Any:
    """An argument that is JSON, which a form sends as a string."""
    value = args.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Refusal("invalid_arguments", f"{name} is not JSON") from None


def person_of(workspace: Workspace, key: object) -> Person:
    if key not in workspace.people:
        raise Refusal("user_not_found")
    return workspace.people[str(key)]


def channel_of(workspace: Workspace, args: Json, name: str = "channel") -> Channel:
    """A conversation that the bot can see. To it, a private one that it is not in does not exist."""
    channel = workspace.channels.get(args.get(name, ""))
    if channel is None or (channel.kind != "channel" and workspace.bot.id not in channel.members):
        raise Refusal("channel_not_found")
    return channel


def joined(workspace: Workspace, args: Json) -> Channel:
    channel = channel_of(workspace, args)
    if workspace.bot.id not in channel.members:
        raise Refusal("not_in_channel")
    return channel


def writable(workspace: Workspace, args: Json) -> Channel:
    if channel_of(workspace, args).archived:
        raise Refusal("is_archived")
    return joined(workspace, args)


def message_of(channel: Channel, ts: object, error: str = "message_not_found") -> Message:
    if ts not in channel.by_ts:
        raise Refusal(error)
    return channel.by_ts[str(ts)]


def page(items: list[T], args: Json, most: int, default: int = 100) -> tuple[list[T], Json]:
    """One page of a list, and the fields that lead to the next."""
    cursor = str(args.get("cursor") or "at:0")
    if not cursor.removeprefix("at:").isdecimal():
        raise Refusal("invalid_cursor")
    start = int(cursor.removeprefix("at:"))
    end = start + min(int(args.get("limit") or default), most)
    return items[start:end], {"response_metadata": {"next_cursor": f"at:{end}" if end < len(items) else ""}}
