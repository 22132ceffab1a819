"""Reading what was said."""

from collections.abc import AsyncIterator, Collection, Iterable
from dataclasses import dataclass

from backsoon.adapters.slack.api import Api, Rejected
from backsoon.adapters.slack.payloads import Identity, message_of
from backsoon.policies.types import Json, Message

PAGE = 200


@dataclass(frozen=True, slots=True)
class Scan:
    messages: list[Message]  # oldest first; some may be older than was asked for
    complete: bool


class History:
    def __init__(self, api: Api, me: Identity) -> None:
        self._api, self._me = api, me

    async def pages(self, channel: str, since: float = 0, until: float = 0) -> AsyncIterator[list[Message]]:
        """The top level, newest first."""
        async for page in self._api.pages("conversations.history", "messages", **_range(channel, since, until, PAGE)):
            yield self._messages(page, channel)

    async def thread(self, channel: str, root: str, since: float = 0, until: float = 0) -> list[Message]:
        """Oldest first. The root is included whatever the range."""
        pages = self._api.pages("conversations.replies", "messages", ts=root, **_range(channel, since, until, 1000))
        found = {message.ts: message async for page in pages for message in self._messages(page, channel)}
        return sorted(found.values(), key=lambda message: message.at)

    async def message(self, channel: str, ts: str, *, patient: bool = True) -> Message | None:
        """One message, at the top level or in a thread. None if it was deleted."""
        ask = self._api.look if patient else self._api.glance
        try:
            page = await ask("conversations.replies", channel=channel, ts=ts, oldest=ts, latest=ts, inclusive="true")
        except Rejected as error:
            if error.code in ("thread_not_found", "message_not_found"):
                return None
            raise
        found = next((each for each in page["messages"] if each["ts"] == ts), None)
        if found is None or found.get("subtype") == "tombstone":
            return None
        return message_of(found, channel, self._me) or Message(channel, ts, "")

    async def top_level(self, channel: str, since: float, most: int) -> Scan:
        """Slack lists a thread only under its root, so the page that reaches past `since` is kept, for its roots."""
        found: list[Message] = []
        async for page in self.pages(channel):
            found += page
            if page and page[-1].at <= since:
                break
            if len(found) >= most:
                return Scan(found[::-1], complete=False)
        return Scan(found[::-1], complete=True)

    async def scan(
        self, channel: str, since: float, *, most: int, most_threads: int, threads: Collection[str] = ()
    ) -> Scan:
        """All that was said since a time, in threads too. A much older thread is read if `threads` names it."""
        top = await self.top_level(channel, since, most)
        found = {message.ts: message for message in top.messages}
        roots = [root for root in threads if root not in found] + [root.ts for root in active(top.messages, since)]
        for root in roots[:most_threads]:
            found |= {message.ts: message for message in await self.thread_if_there(channel, root, since)}
        return Scan(sorted(found.values(), key=lambda message: message.at), top.complete and len(roots) <= most_threads)

    async def thread_if_there(self, channel: str, root: str, since: float) -> list[Message]:
        try:
            return await self.thread(channel, root, since)
        except Rejected as error:
            if error.code != "thread_not_found":
                raise
            return []

    async def own_posts(self, channel: str, thread: str | None, since: float) -> list[Message]:
        """The bot's posts in a thread, and at the top level, where one lands if the thread is gone."""
        found = [message async for page in self.pages(channel, since) for message in page]
        found += await self.thread_if_there(channel, thread, since) if thread else []
        return [message for message in found if message.user == self._me.user]

    def _messages(self, page: list[Json], channel: str) -> list[Message]:
        return [message for each in page if (message := message_of(each, channel, self._me))]


def may_go_further_back(messages: Collection[Message]) -> bool:
    """Pages can be short, but a history this short is all that there is."""
    return len(messages) >= PAGE // 2


def active(messages: Iterable[Message], since: float) -> list[Message]:
    """The roots of the threads with a reply since then, latest first."""
    roots = [message for message in messages if float(message.latest_reply or 0) > since]
    return sorted(roots, key=lambda root: -float(root.latest_reply))


def _range(channel: str, since: float, until: float, limit: int) -> Json:
    bounds = {name: f"{at:.6f}" for name, at in (("oldest", since), ("latest", until)) if at > 0}
    return {"channel": channel, "limit": limit, "include_all_metadata": "true", **bounds}
