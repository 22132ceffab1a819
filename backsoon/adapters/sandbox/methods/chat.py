"""Posting, changing and reacting to messages."""

import json
import re

from backsoon.adapters.sandbox import block_kit
from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Refusal
from backsoon.adapters.sandbox.methods.arguments import channel_of, flag, message_of, person_of, structure, writable
from backsoon.adapters.sandbox.things import Channel, Message
from backsoon.adapters.sandbox.workspace import Workspace

TEXT_CHARS = 4000
TRUNCATED_AT = 40_000
METADATA_BYTES = 4000  # Slack does not publish its limit, so this one is cautious


def read_content(args: Json) -> Json:
    """The text, blocks and attachments of a call, checked."""
    text, blocks = args.get("text") or "", structure(args, "blocks") or []
    attachments = structure(args, "attachments") or []
    if markdown := args.get("markdown_text"):
        if text or blocks:
            raise Refusal("markdown_text_conflict")
        if len(markdown) > block_kit.MARKDOWN_CHARS:
            raise Refusal("msg_too_long")
        text, blocks = markdown, [{"type": "markdown", "text": markdown}]
    if not (text or blocks or attachments):
        raise Refusal("no_text")
    return {"text": text[:TRUNCATED_AT], "blocks": block_kit.message_blocks(blocks), "attachments": attachments}


def read_metadata(args: Json) -> Json | None:
    metadata = structure(args, "metadata")
    if metadata is None:
        return None
    if not isinstance(metadata, dict) or not isinstance(metadata.get("event_payload"), dict):
        raise Refusal("invalid_metadata_format")
    if len(json.dumps(metadata)) > METADATA_BYTES:
        raise Refusal("metadata_too_large")
    # A bad event type costs only the metadata: the call still succeeds.
    return metadata if re.fullmatch(r"[\w-]+", str(metadata.get("event_type", "")), re.ASCII) else None


def root_of(channel: Channel, args: Json) -> Message | None:
    """The thread that a call names. If its parent is gone there is none, and a post lands at the top level."""
    named = channel.by_ts.get(args.get("thread_ts", ""))
    return (named.parent or named) if named else None


def stored(message: Message) -> Json:
    return {"channel": message.channel.id, "ts": message.ts, "message": message.json()}


def post(workspace: Workspace, args: Json) -> Json:
    if person := workspace.people.get(args.get("channel", "")):
        args = args | open_with(workspace, person.id)
    channel, body, metadata = writable(workspace, args), read_content(args), read_metadata(args)
    parent, text = root_of(channel, args), body["text"]
    parts = [text]
    if text and not body["blocks"]:  # Slack splits long bare text into several messages
        parts = [text[start : start + TEXT_CHARS] for start in range(0, len(text), TEXT_CHARS)]
    subtype = "thread_broadcast" if parent and flag(args, "reply_broadcast") else None
    unfurls = any(args.get(name) is None or flag(args, name) for name in ("unfurl_links", "unfurl_media"))
    for part in parts:
        message = Message(channel, workspace.bot, metadata=metadata, subtype=subtype, parent=parent, unfurls=unfurls)
        vars(message).update(body, text=part)
        workspace.store(message)
    return stored(message)


def open_with(workspace: Workspace, user: str) -> Json:
    person = person_of(workspace, user)
    if person.deleted:
        raise Refusal("user_disabled")
    if person.role == "bot":
        raise Refusal("cannot_dm_bot")
    return {"channel": workspace.dm_of(person).id}


def post_ephemeral(workspace: Workspace, args: Json) -> Json:
    channel, person = writable(workspace, args), person_of(workspace, args.get("user"))
    if person.id not in channel.members or person.deleted:
        raise Refusal("user_not_in_channel")
    message = Message(channel, workspace.bot, parent=root_of(channel, args), only_for=person, **read_content(args))
    return {"message_ts": workspace.store(message).ts}


def update(workspace: Workspace, args: Json) -> Json:
    message = _own(workspace, args, "cant_update_message")
    if message.stream == "open":
        raise Refusal("streaming_state_conflict")
    if len(args.get("text") or "") > TEXT_CHARS:
        raise Refusal("msg_too_long")
    metadata = read_metadata(args) or message.metadata
    workspace.revise(message, metadata=metadata, edited=workspace.new_ts(), **read_content(args))
    return stored(message) | {"text": message.text}


def delete(workspace: Workspace, args: Json) -> Json:
    message = _own(workspace, args, "cant_delete_message")
    workspace.delete(message)
    return {"channel": message.channel.id, "ts": message.ts}


def permalink(workspace: Workspace, args: Json) -> Json:
    message = message_of(channel_of(workspace, args), args.get("message_ts"))
    return {"channel": message.channel.id, "permalink": workspace.permalink(message)}


def add_reaction(workspace: Workspace, args: Json) -> Json:
    return _react(workspace, args, True, "already_reacted")


def remove_reaction(workspace: Workspace, args: Json) -> Json:
    return _react(workspace, args, False, "no_reaction")


def _react(workspace: Workspace, args: Json, present: bool, if_unchanged: str) -> Json:
    message, name = message_of(writable(workspace, args), args.get("timestamp")), args.get("name", "")
    if not re.fullmatch(r"[\w+'-]+(::skin-tone-\d)?", name):
        raise Refusal("invalid_name")
    if (workspace.bot.id in message.reactions.get(name, [])) == present:
        raise Refusal(if_unchanged)
    workspace.set_reaction(message, name, workspace.bot, present)
    return {}


def _own(workspace: Workspace, args: Json, if_not: str) -> Message:
    message = message_of(writable(workspace, args), args.get("ts"))
    if message.deleted:
        raise Refusal("message_not_found")
    if message.sender is not workspace.bot:
        raise Refusal(if_not)
    return message
