"""Slack's JSON, translated to our types."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from backsoon.adapters.slack.words import words_of
from backsoon.policies import events
from backsoon.policies.matching import emoji
from backsoon.policies.types import Channel, File, Json, Message, Person

KEY_EVENT = "backsoon_post"  # Slack drops metadata whose event type has a dot
SYSTEM_USERS = ("USLACK", "USLACKBOT")

_SPEECH = {None, "bot_message", "thread_broadcast", "file_share", "me_message"}
_LOST = {"archive": "was archived", "deleted": "was deleted", "left": "no longer has me in it"}


@dataclass(frozen=True, slots=True)
class Identity:
    """The installation, as `auth.test` describes it."""

    user: str
    bot: str
    team: str
    enterprise: str | None = None
    url: str = ""


def event_of(event: Json, me: Identity) -> events.Event:
    match event.get("type", "").split("_"):
        case ["message"] | ["app", "mention"] if event.get("channel") and event.get("ts"):
            return _message_event(event, me)
        case ["reaction", "added"] if event["item"].get("type") == "message" and event["user"] != me.user:
            item, name, at = event["item"], emoji(event["reaction"]), float(event["event_ts"])
            return events.Reacted(item["channel"], item["ts"], event["user"], name, at, event.get("item_user", ""))
        case ["channel" | "group", how] if how in _LOST:
            return events.ChannelLost(event["channel"], _LOST[how])
        case ["member", "left", "channel"] if event["user"] == me.user:
            return events.ChannelLost(event["channel"], _LOST["left"])
        case ["member", _, "channel"] | ["channel", "shared"]:
            return events.ChannelChanged(event["channel"])
        case ["channel", "id", "changed"]:
            return events.ChannelMoved(event["old_channel_id"], event["new_channel_id"])
        case ["user", "change"]:
            return events.PersonChanged(person_of(event["user"], me))
        case ["app", "home", "opened"]:
            return events.HomeOpened(event["user"], event.get("tab", "home"))
        case ["agent", "session", "stopped"]:
            return events.StopPressed(event["channel"], event["thread_ts"], event["user"], event["event_ts"])
    return events.Noise("of no use to the bot")


def _message_event(event: Json, me: Identity) -> events.Event:
    channel = event["channel"]
    match event.get("subtype"):
        case "message_deleted":
            return events.Deleted(channel, event["deleted_ts"], (event.get("previous_message") or {}).get("thread_ts"))
        case "message_changed":
            return _change(event, me)
        case str(subtype) if subtype.startswith(("channel_convert", "channel_name", "group_name")):
            return events.ChannelChanged(channel)
    message = message_of(event, channel, me)
    if message is None or message.user == me.user:
        return events.Noise("the bot's own post" if message else "a notice from Slack")
    if message.edited:
        return events.Noise("an edit, which also comes as a change")
    return events.Posted(message)


def _change(event: Json, me: Identity) -> events.Event:
    channel, old = event["channel"], event.get("previous_message") or {}
    new = {"ts": old.get("ts", event["ts"])} | event["message"]
    if new.get("subtype") == "tombstone":
        return events.Deleted(channel, new["ts"])
    message = message_of(new, channel, me)
    if message is None or message.user == me.user:
        return events.Noise("the bot's own post" if message else "a notice from Slack")
    previous = words_of(old)
    # A bot's update need not be marked as an edit. A link's preview under a person's message is none.
    if message.text == previous or not (
        message.bot_id or new.get("text") != old.get("text") or new.get("edited") != old.get("edited")
    ):
        return events.Noise("changed, but not edited")
    return events.Edited(message, previous, float(event["ts"]))


def message_of(message: Json, channel: str, me: Identity) -> Message | None:
    """None for what nobody said: joins, topics, tombstones and Slack's own notices."""
    user, bot_id = message.get("user") or "", message.get("bot_id") or ""
    if message.get("subtype") not in _SPEECH or not (user or bot_id) or (user in SYSTEM_USERS and not bot_id):
        return None
    own = bot_id == me.bot
    metadata, thread = message.get("metadata") or {}, message.get("thread_ts")
    return Message(
        channel=channel,
        ts=message["ts"],
        text=words_of(message, own=own),
        user=me.user if own else user,
        thread=None if thread == message["ts"] else thread,
        bot_id=bot_id,
        bot_name=message.get("username") or (message.get("bot_profile") or {}).get("name", "") if bot_id else "",
        edited=(message.get("edited") or {}).get("ts", ""),
        files=tuple(file_of(file) for file in message.get("files") or () if file.get("mode") != "tombstone"),
        reactions=tuple((each["name"], who) for each in message.get("reactions") or () for who in each["users"]),
        latest_reply=message.get("latest_reply", ""),
        key=(metadata.get("event_payload") or {}).get("key", "") if own else "",
        typed=words_of(message | {"attachments": None}) if message.get("attachments") and not bot_id else None,
    )


def file_of(file: Json) -> File:
    name = file.get("name") or file.get("title") or ""
    return File(file["id"], name, file.get("mimetype") or "", file.get("size") or 0, file.get("url_private") or "")


def person_of(user: Json, me: Identity) -> Person:
    profile, grid = user.get("profile") or {}, user.get("enterprise_user") or {}
    here = user.get("team_id") == me.team or me.team in grid.get("teams", ())
    colleague = here or (me.enterprise is not None and grid.get("enterprise_id") == me.enterprise)
    return Person(
        id=user["id"],
        name=profile.get("display_name") or profile.get("real_name") or user.get("name") or user["id"],
        zone=_zone(user.get("tz")),
        admin=here and bool(user.get("is_admin") or user.get("is_owner")),
        # Someone from another workspace of the organisation cannot read this one's public channels either.
        guest=colleague and bool(user.get("is_restricted") or user.get("is_ultra_restricted") or not here),
        outsider=not colleague,
        bot=bool(user.get("is_bot")) or user["id"] in SYSTEM_USERS,
        deleted=bool(user.get("deleted")),
    )


def channel_of(channel: Json) -> Channel:
    return Channel(
        id=channel["id"],
        name=channel.get("name") or "direct-message",
        private=any(channel.get(flag) for flag in ("is_private", "is_im", "is_mpim")),
        dm_with=channel.get("user") if channel.get("is_im") else None,
        shared=bool(channel.get("is_ext_shared") or channel.get("is_pending_ext_shared")),
        archived=bool(channel.get("is_archived")),
        joined=channel.get("is_member", True),
    )


def _zone(name: str | None) -> str:
    try:
        return ZoneInfo(name or "UTC").key
    except (ZoneInfoNotFoundError, ValueError):
        return "UTC"
