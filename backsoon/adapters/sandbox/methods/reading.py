"""Looking things up: the app itself, conversations, history, people and files."""

import re
from bisect import bisect_left, bisect_right

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Refusal
from backsoon.adapters.sandbox.installation import APP_TOKEN, TEAM
from backsoon.adapters.sandbox.methods.arguments import channel_of, flag, joined, message_of, page, person_of
from backsoon.adapters.sandbox.methods.chat import open_with
from backsoon.adapters.sandbox.things import Channel, Message, Person
from backsoon.adapters.sandbox.workspace import BY_TS, Workspace

TYPES = {
    "public_channel": ("channel", "channels:read"),
    "private_channel": ("group", "groups:read"),
    "im": ("im", "im:read"),
    "mpim": ("mpim", "mpim:read"),
}


def auth_test(workspace: Workspace, args: Json) -> Json:
    bot = workspace.bot
    team = {"url": f"{workspace.url}/", "team": "Sandbox", "team_id": TEAM, "is_enterprise_install": False}
    return team | {"user": bot.name.lower(), "user_id": bot.id, "bot_id": bot.bot_id}


def connections_open(workspace: Workspace, args: Json) -> Json:
    return {"url": f"{workspace.url.replace('http', 'ws', 1)}/socket?ticket={APP_TOKEN}"}


def history(workspace: Workspace, args: Json) -> Json:
    found = _between(_readable(workspace, args).history, args)
    if cursor := args.get("cursor"):
        found = found[: bisect_right(found, _cursor(cursor), key=BY_TS)]
    limit = min(int(args.get("limit") or 100), 999)
    return _messages(found[-limit:][::-1], found[-limit - 1] if len(found) > limit else None, args)


def replies(workspace: Workspace, args: Json) -> Json:
    named = message_of(_readable(workspace, args), args.get("ts"), "thread_not_found")
    found = _between(named.replies, args)
    if cursor := args.get("cursor"):
        found = found[bisect_left(found, _cursor(cursor), key=BY_TS) :]
    limit = min(int(args.get("limit") or 1000), 1000)
    # The parent leads every page, whatever the range.
    return _messages([named, *found[:limit]], found[limit] if len(found) > limit else None, args)


def conversation_info(workspace: Workspace, args: Json) -> Json:
    channel = _described(workspace, args)
    count = {"num_members": len(channel.members)} if flag(args, "include_num_members") else {}
    return {"channel": channel.json(workspace.bot) | count}


def members(workspace: Workspace, args: Json) -> Json:
    found, more = page(list(_described(workspace, args).members), args, 1000)
    return {"members": found, **more}


def conversations(workspace: Workspace, args: Json) -> Json:
    return _listing(workspace, args, None)


def user_conversations(workspace: Workspace, args: Json) -> Json:
    return _listing(workspace, args, person_of(workspace, args.get("user") or workspace.bot.id))


def open_dm(workspace: Workspace, args: Json) -> Json:
    users = args.get("users") or ""
    first, *others = users.split(",") if isinstance(users, str) else users
    if others:
        workspace.app.require("mpim:write")
    return {"channel": {"id": open_with(workspace, first)["channel"]}}


def user_info(workspace: Workspace, args: Json) -> Json:
    return {"user": person_of(workspace, args.get("user")).json()}


def users(workspace: Workspace, args: Json) -> Json:
    found, more = page([person for person in workspace.people.values() if person.team == TEAM], args, 1000, 1000)
    return {"members": [person.json() for person in found], **more}


def file_info(workspace: Workspace, args: Json) -> Json:
    if args.get("file") not in workspace.files:
        raise Refusal("file_not_found")
    return {"file": workspace.files[args["file"]].json()}


def _readable(workspace: Workspace, args: Json) -> Channel:
    channel = joined(workspace, args)
    workspace.app.require(f"{channel.family}:history")
    return channel


def _described(workspace: Workspace, args: Json) -> Channel:
    channel = channel_of(workspace, args)
    workspace.app.require(f"{channel.family}:read")
    return channel


def _listing(workspace: Workspace, args: Json, person: Person | None) -> Json:
    kinds = set()
    for name in str(args.get("types") or "public_channel").split(","):
        if name.strip() not in TYPES:
            raise Refusal("invalid_types")
        kind, scope = TYPES[name.strip()]
        workspace.app.require(scope)
        kinds.add(kind)
    listed = [
        channel
        for channel in workspace.channels.values()
        if channel.kind in kinds
        and (channel.kind == "channel" or workspace.bot.id in channel.members)
        and (person is None or person.id in channel.members)
        and not (channel.archived and flag(args, "exclude_archived"))
    ]
    found, more = page(listed, args, 999)
    # `users.conversations` leaves out `is_member`.
    omitted = "is_member" if person else ""
    described = [{key: value for key, value in each.json(workspace.bot).items() if key != omitted} for each in found]
    return {"channels": described, **more}


def _bound(args: Json, name: str) -> str | None:
    if not args.get(name):
        return None
    # Slack misreads more than six decimals, and quietly returns the wrong range. Here that is an error.
    parsed = re.fullmatch(r"(\d{1,10})(?:\.(\d{0,6}))?", str(args[name]))
    if not parsed:
        raise Refusal(f"invalid_ts_{name}", "a timestamp has at most six decimals")
    return f"{parsed[1]:0>10}.{parsed[2] or '':0<6}"


def _between(messages: list[Message], args: Json) -> list[Message]:
    oldest, latest = _bound(args, "oldest"), _bound(args, "latest")
    first, last = (bisect_left, bisect_right) if flag(args, "inclusive") else (bisect_right, bisect_left)
    return messages[
        first(messages, oldest, key=BY_TS) if oldest else 0 : last(messages, latest, key=BY_TS) if latest else None
    ]


def _cursor(cursor: str) -> str:
    if not cursor.startswith("ts:"):
        raise Refusal("invalid_cursor")
    return cursor.removeprefix("ts:")


def _messages(found: list[Message], following: Message | None, args: Json) -> Json:
    whole = flag(args, "include_all_metadata")
    more = {"response_metadata": {"next_cursor": f"ts:{following.ts}"}} if following else {}
    return {"messages": [message.json(whole_metadata=whole) for message in found], "has_more": bool(following), **more}
