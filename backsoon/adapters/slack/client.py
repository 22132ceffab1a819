"""What the bot does in Slack. Each method is one attempt: only the outbox knows when another is safe."""

from collections.abc import Sequence
from typing import Literal

from backsoon.adapters.slack.api import Api
from backsoon.adapters.slack.payloads import KEY_EVENT, Identity
from backsoon.policies.types import Json, Message


class Slack:
    def __init__(self, api: Api, me: Identity) -> None:
        self.api, self.me = api, me

    def link(self, channel: str, ts: str, thread: str | None = None) -> str:
        """A permalink, built here because asking Slack for one costs a call."""
        link = f"{self.me.url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={thread}" if thread and thread != ts else link

    async def post(self, channel: str, thread: str | None, text: str, blocks: Sequence[Json], key: str) -> Message:
        """Says where it landed: in a DM's own id for a user id, and outside the thread if the parent is gone."""
        posted = await self.api.send(
            "chat.postMessage",
            channel=channel,
            thread_ts=thread,
            text=text,
            blocks=blocks,
            metadata=_metadata(key),
            unfurl_links=False,
            unfurl_media=False,
        )
        return Message(posted["channel"], posted["ts"], "", thread=posted["message"].get("thread_ts"))

    async def update(self, channel: str, ts: str, text: str, blocks: Sequence[Json], key: str) -> None:
        await self.api.send("chat.update", channel=channel, ts=ts, text=text, blocks=blocks, metadata=_metadata(key))

    async def delete(self, channel: str, ts: str) -> None:
        await self.api.send("chat.delete", channel=channel, ts=ts)

    async def react(self, channel: str, ts: str, name: str) -> None:
        await self.api.send("reactions.add", channel=channel, timestamp=ts, name=name)

    async def set_status(self, channel: str, thread: str, status: Literal["processing", "active"]) -> None:
        await self.api.send("agents.sessions.setStatus", channel_id=channel, thread_ts=thread, status=status)

    async def start_stream(self, channel: str, thread: str, user: str, doing: str) -> str:
        reader = {"recipient_user_id": user, "recipient_team_id": self.me.team}
        started = await self.api.send(
            "chat.startStream", channel=channel, thread_ts=thread, chunks=[_task(doing)], **reader
        )
        return str(started["ts"])

    async def append(self, channel: str, ts: str, text: str, doing: str) -> None:
        chunks = ([_task(doing)] if doing else []) + ([{"type": "markdown_text", "text": text}] if text else [])
        await self.api.send("chat.appendStream", channel=channel, ts=ts, chunks=chunks)

    async def stop_stream(self, channel: str, ts: str) -> None:
        await self.api.send("chat.stopStream", channel=channel, ts=ts)


async def identify(api: Api) -> Identity:
    me = await api.look("auth.test")
    return Identity(me["user_id"], me["bot_id"], me["team_id"], me.get("enterprise_id"), me["url"])


def _metadata(key: str) -> Json:
    return {"event_type": KEY_EVENT, "event_payload": {"key": key}}


def _task(title: str) -> Json:
    return {"type": "task_update", "id": "progress", "title": title[:250], "status": "in_progress"}
