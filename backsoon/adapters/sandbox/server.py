"""The sandbox as a server on loopback: the Web API with its faults, sockets, files and response URLs."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Refusal
from backsoon.adapters.sandbox.faults import Call, Fault, Faults, RateLimits
from backsoon.adapters.sandbox.installation import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, TEAM
from backsoon.adapters.sandbox.interactions import Interactions
from backsoon.adapters.sandbox.methods import METHODS, streams
from backsoon.adapters.sandbox.things import Event, Message
from backsoon.adapters.slack.manifest import read_manifest

LARGEST_REQUEST = 64 * 2**20  # routes mounted beside the API, such as a model's, take whole files
LOGIN_PAGE = "<!DOCTYPE html><html><title>Sign in</title><body>Sign in to see this file.</body></html>"


class Sandbox(Interactions):
    """A Slack workspace on a free loopback port, for as long as its `async with` block lasts."""

    team_id = TEAM
    bot_token = BOT_TOKEN
    app_token = APP_TOKEN
    signing_secret = SIGNING_SECRET

    def __init__(
        self,
        *,
        routes: Iterable[web.AbstractRouteDef] = (),
        manifest: Json | None = None,
        clock: Callable[[], float] = time.time,
        ack_timeout: float = 3.0,
        retry_delay: float = 0.2,
        rate_limits: bool = False,
        latency: float = 0.0,
    ) -> None:
        super().__init__(manifest or read_manifest(), clock, ack_timeout, retry_delay)
        self.calls = []
        self.responders = {}
        self.faults = Faults()
        self.latency = latency
        self._limits = RateLimits() if rate_limits else None
        app = web.Application(client_max_size=LARGEST_REQUEST, middlewares=[_refuse_other_sites])
        app.router.add_route("*", "/api/{method}", self._serve_api)
        app.router.add_get("/socket", self._serve_socket)
        app.router.add_get("/files-pri/{team}-{file}/{name}", self._serve_file)
        app.router.add_post("/respond/{key}", self._serve_response)
        app.add_routes(routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, max_line_size=2**16)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.link.close()
        await self._runner.cleanup()

    def mount(self, routes: Iterable[web.AbstractRouteDef]) -> None:
        """Serve more routes. Call it before the sandbox starts."""
        self._runner.app.add_routes(routes)

    @property
    def api_url(self) -> str:
        return f"{self.url}/api/"

    @property
    def env(self) -> dict[str, str]:
        """The settings with which the bot joins."""
        mode = {"SLACK_SIGNING_SECRET": SIGNING_SECRET} if self.link.request_url else {"SLACK_APP_TOKEN": APP_TOKEN}
        return {"SLACK_API_URL": self.api_url, "SLACK_BOT_TOKEN": BOT_TOKEN, **mode}

    def use_http(self, port: int) -> None:
        """Send everything as signed requests to the bot's port on loopback, in place of Socket Mode."""
        self.link.request_url = f"http://127.0.0.1:{port}/slack/events"

    def losing_events(self) -> AbstractContextManager[list[Event]]:
        """Within this block events are never sent, as in a long outage. It yields the list of them."""
        return self.link.losing_events()

    async def redeliver(self, what: Message | Iterable[Event], *, retry: int = 1) -> bool:
        """Send a message's events, or the given ones, one by one. Say whether all were acked."""
        events = what.events if isinstance(what, Message) else what
        acks = [await self.link.attempt(event, retry) for event in events]
        return all(acks)

    async def drop_sockets(self, reason: str | None = None) -> None:
        """Close every socket; with a `reason`, after a `disconnect` frame."""
        await self.link.drop_sockets(reason)

    def freeze_sockets(self) -> None:
        """Leave the sockets open, but answer no pings and send nothing on them."""
        self.link.freeze_sockets()

    async def _serve_api(self, request: web.Request) -> web.Response:
        body = await request.json() if request.content_type == "application/json" and request.body_exists else None
        args = {**request.query, **(await request.post() if body is None else body)}
        token = request.headers.get("authorization", "").removeprefix("Bearer ") or args.get("token")

        def apply() -> Json:
            method = request.match_info["method"]
            if method not in METHODS:
                raise Refusal("unknown_method")
            self._authenticate(token, APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN)
            serve, scope = METHODS[method]
            if scope:
                self.app.require(scope)
            return {"ok": True, **serve(self, args)}

        call = Call(request.match_info["method"], args, self.clock())
        headers = {"x-oauth-scopes": ",".join(sorted(self.app.scopes))} if token == BOT_TOKEN else {}
        return await self._carry_out(request, call, apply) or web.json_response(call.result, headers=headers)

    async def _serve_response(self, request: web.Request) -> web.Response:
        call = Call("response_url", await request.json(), self.clock())
        struck = await self._carry_out(request, call, lambda: self.respond(request.match_info["key"], call.args))
        return struck or web.json_response(call.result, status=404 if call.error else 200)

    async def _serve_file(self, request: web.Request) -> web.Response:
        call = Call("download", {"file": request.match_info["file"]}, self.clock())

        def apply() -> Json:
            self._authenticate(request.headers.get("authorization", "").removeprefix("Bearer "), BOT_TOKEN)
            self.app.require("files:read")
            return {"ok": True}

        if struck := await self._carry_out(request, call, apply):
            return struck
        if call.error:
            return web.Response(text=LOGIN_PAGE, content_type="text/html")
        if file := self.files.get(call.args["file"]):
            return web.Response(body=file.data, content_type=file.mimetype)
        raise web.HTTPNotFound

    async def _serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        # A browser always names its origin, and no web page has any business here.
        if request.query.get("ticket") != APP_TOKEN or "origin" in request.headers:
            raise web.HTTPForbidden
        return await self.link.serve_socket(request)

    @staticmethod
    def _authenticate(token: object, needed: str) -> None:
        if not token:
            raise Refusal("not_authed")
        if token != needed:
            raise Refusal("not_allowed_token_type" if token in (BOT_TOKEN, APP_TOKEN) else "invalid_auth")

    async def _carry_out(self, request: web.Request, call: Call, apply: Callable[[], Json]) -> web.Response | None:
        """Record a call and set its result. Return a response only if a fault or a limit takes the place of that."""
        self.calls.append(call)
        if self.latency:
            await asyncio.sleep(self.latency)
        fault = self.faults.take(call)
        self.changed()
        if not fault and self._limits and (wait := self._limits.wait_for(call)):
            return _throttled(call, str(wait))
        if fault and not fault.applied and (struck := await self._strike(fault, request, call)):
            return struck
        try:
            call.result = apply()
        except Refusal as refusal:
            call.result = refusal.body
        self.changed()
        return await self._strike(fault, request, call) if fault and fault.applied else None

    async def _strike(self, fault: Fault, request: web.Request, call: Call) -> web.Response | None:
        match fault.kind:
            case "hang":
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(fault.cleared.wait(), fault.seconds)
            case "end_stream":
                streams.expire(self, call.args)
            case "lose":
                if request.transport:
                    request.transport.abort()
                return web.Response()
            case "throttle":
                return _throttled(call, fault.detail)
            case "status":
                return web.Response(status=int(fault.detail), text="<h1>Server error</h1>", content_type="text/html")
            case "error":
                refused = Refusal(fault.detail).body
                call.result = call.result or refused
                return web.json_response(refused)
        return None


@web.middleware
async def _refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any web page can aim requests at loopback, also under a name of its own that resolves there."""
    own = f"http://{request.host}"
    if (
        request.host.partition(":")[0] not in ("127.0.0.1", "localhost")
        or request.headers.get("origin", own) != own
        or request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    ):
        raise web.HTTPForbidden(text="The sandbox answers only its own page. Type its address in the address bar.")
    return await handler(request)


def _throttled(call: Call, seconds: str) -> web.Response:
    call.result = Refusal("ratelimited").body
    return web.json_response(call.result, status=429, headers={"Retry-After": seconds})
