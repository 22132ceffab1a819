"""Streamed messages."""

from backsoon.adapters.sandbox import block_kit
from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Refusal
from backsoon.adapters.sandbox.methods.arguments import message_of, structure, writable
from backsoon.adapters.sandbox.methods.chat import read_metadata, root_of, stored
from backsoon.adapters.sandbox.things import Message
from backsoon.adapters.sandbox.workspace import Workspace

LIFETIME_SECONDS = 300
STREAM_BYTES = 11_000  # undocumented: the lowest cap that has been reported
TASK_STATUSES = ("pending", "in_progress", "complete", "error")


def start(workspace: Workspace, args: Json) -> Json:
    channel = writable(workspace, args)
    if not args.get("thread_ts"):
        raise Refusal("invalid_arguments", "missing required field: thread_ts")
    parent = root_of(channel, args)
    if parent is None:
        raise Refusal("thread_not_found")
    for name in ("recipient_user_id", "recipient_team_id"):
        if channel.kind != "im" and not args.get(name):
            raise Refusal(f"missing_{name}")
    message = Message(channel, workspace.bot, parent=parent, stream="open", unfurls=False, **_grown("", args))
    return stored(workspace.store(message))


def append(workspace: Workspace, args: Json) -> Json:
    message = _live(workspace, args)
    vars(message).update(_grown(message.text, args))
    workspace.changed()
    return {"channel": message.channel.id, "ts": message.ts}


def stop(workspace: Workspace, args: Json) -> Json:
    message = _live(workspace, args)
    body = _grown(message.text, args)
    blocks = block_kit.message_blocks(body["blocks"] + (structure(args, "blocks") or []))
    workspace.revise(message, text=body["text"], blocks=blocks, metadata=read_metadata(args), stream="closed")
    key = message.channel.id, str(message.thread_ts)
    if key in workspace.statuses:
        workspace.statuses[key] = args.get("session_status", "active")
    return stored(message)


def expire(workspace: Workspace, args: Json) -> None:
    """End the stream that a call names, as Slack does after a while."""
    message_of(writable(workspace, args), args.get("ts")).stream = "closed"


def _live(workspace: Workspace, args: Json) -> Message:
    message = message_of(writable(workspace, args), args.get("ts"))
    if message.stream == "open" and workspace.clock() - float(message.ts) > LIFETIME_SECONDS:
        message.stream = "closed"
    if message.stream != "open":
        raise Refusal("stopped_by_user" if message.stream == "stopped" else "message_not_in_streaming_state")
    return message


def _grown(text: str, args: Json) -> Json:
    chunks = structure(args, "chunks") or []
    if chunks and args.get("markdown_text"):
        raise Refusal("invalid_arguments", "give markdown_text or chunks, not both")
    text += args.get("markdown_text") or ""
    progress = {}
    for chunk in chunks:
        kind = chunk.get("type")
        if kind == "markdown_text":
            text += chunk["text"]
        elif kind not in ("plan_update", "blocks") and (
            kind != "task_update" or chunk.get("status") not in TASK_STATUSES
        ):
            raise Refusal("invalid_chunks")
        elif "title" in chunk:
            progress = {"doing": chunk["title"]}
    if len(text.encode()) > STREAM_BYTES:
        raise Refusal("msg_too_long")
    blocks = [{"type": "markdown", "block_id": "streamed", "text": text}] if text else []
    return {"text": text, "blocks": blocks, **progress}
