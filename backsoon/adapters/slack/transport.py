"""How Slack reaches the bot: Bolt, over Socket Mode.

An event is acked only after `receive` has returned, so whatever that commits is safe. If it raises, Slack retries.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import WSMessage
from slack_bolt import BoltResponse
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.middleware.async_middleware import AsyncMiddleware
from slack_bolt.request.async_request import AsyncBoltRequest

from backsoon.adapters.slack.api import Api
from backsoon.adapters.slack.payloads import Identity, event_of
from backsoon.policies.events import Event


class _Events(AsyncMiddleware):
    """It stands before Bolt's own filters, which would hide the deletion of the bot's posts."""

    def __init__(self, me: Identity, receive: Callable[[Event], Awaitable[None]]) -> None:
        self._me, self._receive = me, receive

    async def async_process(
        self, *, req: AsyncBoltRequest, resp: BoltResponse, next: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        if req.body.get("type") != "event_callback":
            return await next()
        await self._receive(event_of(req.body["event"], self._me))
        return BoltResponse(status=200)


def bolt_app(api: Api, me: Identity, signing_secret: str, receive: Callable[[Event], Awaitable[None]]) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        """Bolt's own would call `auth.test` on the first request, and ack it unseen if that failed."""
        return AuthorizeResult(
            enterprise_id=me.enterprise, team_id=me.team, bot_user_id=me.user, bot_id=me.bot, bot_token=api.client.token
        )

    return AsyncApp(
        name="backsoon",
        client=api.client,
        signing_secret=signing_secret or "unused in Socket Mode",
        authorize=authorize,
        before_authorize=_Events(me, receive),
        process_before_response=True,
    )


@asynccontextmanager
async def socket_mode(
    app: AsyncApp, app_token: str, connected: Callable[[], None]
) -> AsyncIterator[Callable[[], float | None]]:
    """Calls `connected` for each new socket. Yields a function that says when Slack last answered a ping."""
    handler = AsyncSocketModeHandler(app, app_token, ping_interval=5)

    async def greet(frame: WSMessage) -> None:
        if '"hello"' in frame.data[:20]:
            connected()

    handler.client.on_message_listeners.append(greet)
    try:
        await handler.connect_async()  # type: ignore[no-untyped-call]
        yield lambda: handler.client.last_ping_pong_time
    finally:
        await asyncio.shield(handler.close_async())  # type: ignore[no-untyped-call]
