"""The way from Slack to the app: Socket Mode or signed HTTP, with acks and retries."""

import asyncio
import contextlib
import itertools
import json
import time
from collections.abc import Callable, Iterator
from urllib.parse import urlencode

import aiohttp
from aiohttp import web
from slack_sdk.signature import SignatureVerifier

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.installation import APP, SIGNING_SECRET
from backsoon.adapters.sandbox.things import Event

RETRIES = 3
MOST_SOCKETS = 10
IN_FLIGHT = 64  # without a window, a burst would time out in the app's queue and come back as a storm of retries


class Link:
    def __init__(self, changed: Callable[[], None], ack_timeout: float, retry_delay: float) -> None:
        self.ack_timeout = ack_timeout
        self.retry_delay = retry_delay
        self.request_url: str | None = None  # set for HTTP mode
        self.sockets: list[web.WebSocketResponse] = []
        self.connections = 0
        self.events: list[Event] = []
        self.deliveries: set[asyncio.Task[None]] = set()
        self._changed = changed
        self._frozen: set[web.WebSocketResponse] = set()
        self._open = asyncio.Event()
        self._window = asyncio.Semaphore(IN_FLIGHT)
        self._acks: dict[str, tuple[web.WebSocketResponse, asyncio.Future[Json | None]]] = {}
        self._serial = itertools.count()
        self._lost: list[Event] | None = None
        self._http: aiohttp.ClientSession | None = None

    def raise_event(self, event: Event) -> None:
        self.events.append(event)
        if self._lost is not None:
            self._lost.append(event)
            return
        task = asyncio.create_task(self._deliver(event))
        self.deliveries.add(task)
        task.add_done_callback(self._delivered)

    @contextlib.contextmanager
    def losing_events(self) -> Iterator[list[Event]]:
        self._lost = []
        try:
            yield self._lost
        finally:
            self._lost = None

    async def attempt(self, event: Event, retry: int) -> bool:
        """Send an event once, and say whether it was acked in time."""
        event.attempts += 1
        acked = await self.send("events_api", event.payload, self.ack_timeout, retry) is not None
        event.acked |= acked
        return acked

    async def send(self, kind: str, payload: Json, timeout: float, retry: int = 0) -> Json | None:
        """The body of the app's ack, or None if there was none."""
        try:
            async with asyncio.timeout(timeout):
                if self.request_url:
                    return await self._over_http(self.request_url, kind, payload, retry)
                return await self._over_socket(kind, payload, retry)
        except (TimeoutError, ConnectionError, aiohttp.ClientError):
            return None

    async def serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(autoping=False, compress=False, timeout=0.2)
        await socket.prepare(request)
        if len(self.sockets) >= MOST_SOCKETS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            return socket
        hello = {"type": "hello", "num_connections": len(self.sockets) + 1, "connection_info": {"app_id": APP}}
        await socket.send_json(hello)
        self.sockets.append(socket)
        self.connections += 1
        self._open.set()
        self._changed()
        try:
            async for frame in socket:
                if socket not in self._frozen:
                    await self._receive(socket, frame)
        except ConnectionError:
            pass  # the app went away between its ping and our pong
        finally:
            self._retire(socket)
            self._frozen.discard(socket)
        return socket

    def freeze_sockets(self) -> None:
        for socket in list(self.sockets):
            self._frozen.add(socket)
            self._retire(socket)

    async def drop_sockets(self, reason: str | None = None) -> None:
        for socket in [*self.sockets, *self._frozen]:
            self._retire(socket)
            with contextlib.suppress(ConnectionError):
                if reason:
                    await socket.send_json({"type": "disconnect", "reason": reason})
                await socket.close()

    async def close(self) -> None:
        self._lost = []
        for task in self.deliveries:
            task.cancel()
        await asyncio.gather(*self.deliveries, return_exceptions=True)
        await self.drop_sockets()
        if self._http:
            await self._http.close()

    async def _deliver(self, event: Event) -> None:
        # Slack's first attempt fails while no socket is open, so what the app then gets is a retry.
        first = 0 if self.request_url or self.sockets else 1
        for retry in range(first, RETRIES + 1):
            async with self._window:
                if not self.request_url:
                    await self._open.wait()
                if await self.attempt(event, retry):
                    return
            await asyncio.sleep(self.retry_delay)

    def _delivered(self, task: asyncio.Task[None]) -> None:
        self.deliveries.discard(task)
        self._changed()

    def _retire(self, socket: web.WebSocketResponse) -> None:
        if socket in self.sockets:
            self.sockets.remove(socket)
        if not self.sockets:
            self._open.clear()
        for carrier, ack in self._acks.values():
            if carrier is socket and not ack.done():
                ack.set_result(None)
        self._changed()

    async def _receive(self, socket: web.WebSocketResponse, frame: aiohttp.WSMessage) -> None:
        if frame.type is aiohttp.WSMsgType.PING:
            await socket.pong(frame.data)
        elif frame.type is aiohttp.WSMsgType.TEXT:
            body = frame.json()
            _, ack = self._acks.get(body.get("envelope_id"), (None, None))
            if ack and not ack.done():
                ack.set_result(body.get("payload") or {})

    async def _over_socket(self, kind: str, payload: Json, retry: int) -> Json | None:
        while not self.sockets:
            await self._open.wait()
        serial = next(self._serial)
        socket = self.sockets[serial % len(self.sockets)]
        key = f"envelope-{serial}"
        envelope = {"envelope_id": key, "type": kind, "payload": payload, "accepts_response_payload": True}
        if kind == "events_api":
            reason = "timeout" if retry else ""
            envelope |= {"accepts_response_payload": False, "retry_attempt": retry, "retry_reason": reason}
        ack: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._acks[key] = socket, ack
        try:
            await socket.send_json(envelope)
            return await ack
        finally:
            del self._acks[key]

    async def _over_http(self, url: str, kind: str, payload: Json, retry: int) -> Json | None:
        if kind == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        now = str(int(time.time()))
        signature = SignatureVerifier(SIGNING_SECRET).generate_signature(timestamp=now, body=body)
        headers = {"content-type": content_type, "x-slack-request-timestamp": now, "x-slack-signature": str(signature)}
        if retry:
            headers |= {"x-slack-retry-num": str(retry), "x-slack-retry-reason": "http_timeout"}
        self._http = self._http or aiohttp.ClientSession(raise_for_status=True)
        async with self._http.post(url, data=body, headers=headers) as response:
            text = await response.text()
        if not text:
            return {}
        return dict(json.loads(text)) if response.content_type == "application/json" else {"text": text}
