"""How Slack reaches the bot: Bolt, over Socket Mode or signed HTTP.

An event is acked only after `receive` has returned, so whatever that commits is safe. If it raises, Slack retries.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

import structlog
from aiohttp import WSMessage, web
from aiohttp.typedefs import Handler
from slack_bolt import BoltResponse
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.middleware.async_middleware import AsyncMiddleware
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier

from backsoon.adapters.slack.api import Api
from backsoon.adapters.slack.payloads import Identity, event_of
from backsoon.policies.events import Event

log = structlog.get_logger()

MOST_EVENT_BYTES = 4 * 2**20  # also what aiohttp allows a socket's frame


class _Doorway(AsyncMiddleware):
    """It stands before Bolt's own filters, which would hide the deletion of the bot's posts."""

    def __init__(
        self, me: Identity, receive: Callable[[Event], Awaitable[None]], refuse_command: Callable[[str], str | None]
    ) -> None:
        self._me, self._receive, self._refuse_command = me, receive, refuse_command

    async def async_process(
        self, *, req: AsyncBoltRequest, resp: BoltResponse, next: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        if req.body.get("type") == "event_callback":
            await self._receive(event_of(req.body["event"], self._me))
            return BoltResponse(status=200)
        if "command" in req.body and (refusal := self._refuse_command(req.body["user_id"])):
            return BoltResponse(status=200, body=refusal)
        return await next()


def bolt_app(
    api: Api,
    me: Identity,
    receive: Callable[[Event], Awaitable[None]],
    refuse_command: Callable[[str], str | None],
) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        """Bolt's own would call `auth.test` on the first request, and ack it unseen if that failed."""
        return AuthorizeResult(
            enterprise_id=me.enterprise, team_id=me.team, bot_user_id=me.user, bot_id=me.bot, bot_token=api.client.token
        )

    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)  # it would warn at every start that it ignores the token, which is meant
    return AsyncApp(
        name="backsoon",
        logger=logger,
        client=api.client,
        request_verification_enabled=False,  # `signed_requests` does it, before Bolt parses the body
        authorize=authorize,
        before_authorize=_Doorway(me, receive, refuse_command),
        process_before_response=True,
    )


def signed_requests(app: AsyncApp, signing_secret: str) -> Handler:
    """HTTP mode: the one way by which a request reaches the app."""
    verifier = SignatureVerifier(signing_secret)

    async def handle(request: web.Request) -> web.Response:
        body, signed = await request.read(), False
        with suppress(ValueError, TypeError):  # a body, timestamp or signature that is not even well formed
            signed = verifier.is_valid_request(body, dict(request.headers))
        if not signed:
            raise web.HTTPUnauthorized(text="The signature is wrong, or its timestamp is over five minutes off.")
        return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))

    return handle


class Socket:
    """Socket Mode, for as long as its block lasts. It calls `connected` for each new socket."""

    def __init__(self, app: AsyncApp, app_token: str, ping_seconds: float, connected: Callable[[], None]) -> None:
        self._app, self._token, self._ping_seconds, self._connected = app, app_token, ping_seconds, connected
        self._greeted = asyncio.Event()

    async def __aenter__(self) -> Self:
        """Raises SlackError if Slack will not have the token, where the SDK would try for ever."""
        api = Api(self._token, self._app.client.base_url)
        try:
            url = (await api.look("apps.connections.open"))["url"]
        finally:
            await api.close()
        self._client = AsyncSocketModeHandler(self._app, self._token, ping_interval=self._ping_seconds).client
        self._client.wss_uri, self._client.proxy = url, self._app.client.proxy
        self._client.on_message_listeners.append(self._greet)
        self._keeper = asyncio.create_task(self._keep_open())
        with suppress(TimeoutError):  # it goes on trying, and health says so
            await asyncio.wait_for(self._greeted.wait(), 5)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._keeper.cancel()
        with suppress(TimeoutError):  # a dead socket never answers the goodbye
            await asyncio.wait_for(self._client.close(), 1)  # type: ignore[no-untyped-call]
        await self._client.aiohttp_client_session.close()

    def heard_at(self) -> float | None:
        """When Slack last answered a ping. None while the socket is closed or has gone silent."""
        session, at = self._client.current_session, self._client.last_ping_pong_time
        return at if session and not session.closed and at and time.time() - at < 3 * self._ping_seconds else None

    async def _greet(self, frame: WSMessage) -> None:
        if '"hello"' in frame.data[:100] and frame.json().get("type") == "hello":
            log.info("socket_connected")
            self._connected()
            self._greeted.set()

    async def _keep_open(self) -> None:
        """The SDK reconnects by itself, but keeps to an address that has failed, and Slack's soon expire."""

        async def forget_address() -> None:
            while True:
                await asyncio.sleep(self._ping_seconds)
                self._client.wss_uri = None

        await asyncio.gather(self._client.connect(), forget_address())  # type: ignore[no-untyped-call]
