"""Finding what the bot said, and waiting for it."""

import asyncio
import contextlib
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypedDict, TypeVar, Unpack, overload

from backsoon.adapters.sandbox.actions import Actions
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.faults import Call
from backsoon.adapters.sandbox.things import Channel, Message, Person

T = TypeVar("T")

# A condition may rest on something that the sandbox cannot see change, such as a database.
RECHECK_SECONDS = 0.05


class Where(TypedDict, total=False):
    channel: Channel
    thread: Message  # any message of the thread
    to: Person  # what only this person sees: their DM, and ephemeral messages
    button: str  # has a button with this label
    after: Message


class Watching(Actions):
    patience = 15.0  # seconds that any wait lasts by default
    calls: list[Call]

    def posts(self, text: str = "", **where: Unpack[Where]) -> list[Message]:
        """The bot's standing messages that show `text` in any case, oldest first. Ephemeral ones need `to`."""
        return [post for post in self.said if self._is_at(post, where) and (not text or text in post)]

    def calls_to(self, method: str) -> list[Call]:
        return [call for call in self.calls if call.method == method]

    async def expect(self, text: str = "", *, timeout: float | None = None, **where: Unpack[Where]) -> Message:
        """Wait for a message of the bot's that `posts` finds and that is not still streaming, and return the newest."""

        def newest() -> Message | None:
            return next((post for post in reversed(self.posts(text, **where)) if post.stream != "open"), None)

        return await self.until(newest, f"a post showing {text!r} with {where}", timeout=timeout)

    @overload
    async def until(
        self, holds: Callable[[], Awaitable[T | None]], what: str = "", *, timeout: float | None = None
    ) -> T: ...
    @overload
    async def until(self, holds: Callable[[], T | None], what: str = "", *, timeout: float | None = None) -> T: ...
    async def until(self, holds: Callable[[], Any], what: str = "", *, timeout: float | None = None) -> Any:
        """Wait until a plain or async function returns something true, and return that."""
        timeout = self.patience if timeout is None else timeout
        deadline = time.monotonic() + timeout
        while True:
            change = self.next_change
            result = holds()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
            if time.monotonic() >= deadline:
                raise Impossible(f"Waited {timeout:g} s for {what or _source(holds)}\n{self.describe()}")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RECHECK_SECONDS):
                    await change.wait()

    async def connected(self, sockets: int = 1) -> None:
        await self.until(lambda: len(self.link.sockets) >= sockets, f"{sockets} open socket(s)")

    async def acked(self, timeout: float | None = None) -> None:
        """Wait until no event is on its way: each was acked, or has run out of retries."""
        await self.until(lambda: not self.link.deliveries, "every event to be acked", timeout=timeout)

    async def settle(self, seconds: float = 0.25) -> None:
        """Wait until every event is acked and nothing has happened for `seconds`: use it to show that nothing does."""
        async with asyncio.timeout(self.patience + seconds):
            while True:
                await self.acked()
                change = self.next_change
                await asyncio.sleep(seconds)
                if not change.is_set():
                    return

    def describe(self) -> str:
        """The state of things, for a failure's message."""
        refused = [call for call in self.calls if call.error]
        return "\n".join(
            [
                f"Sockets open: {len(self.link.sockets)}. Events not yet acked: {len(self.link.deliveries)}.",
                f"The bot's last posts, of {len(self.said)}:",
                *(f"  {post}" for post in self.said[-10:]),
                f"Its last calls: {', '.join(call.method for call in self.calls[-12:]) or 'none'}",
                *(f"  {call.method} was refused: {call.result}" for call in refused[-5:]),
            ]
        )

    def _is_at(self, post: Message, where: Where) -> bool:
        if "to" in where:
            reaches = post.only_for is where["to"] or (
                post.channel.kind == "im" and where["to"].id in post.channel.members
            )
        else:
            reaches = post.only_for is None
        return (
            reaches
            and not post.deleted
            and post.channel is where.get("channel", post.channel)
            and ("thread" not in where or post.parent is (where["thread"].parent or where["thread"]))
            and ("after" not in where or post.ts > where["after"].ts)
            and ("button" not in where or where["button"] in post.buttons)
        )


def _source(function: Callable[[], Any]) -> str:
    try:
        return f"`{inspect.getsource(function).strip()}`"
    except (OSError, TypeError):
        return repr(function)
