"""The sandbox in a browser. The server draws each screen, so the script only sends gestures and shows the result."""

import asyncio
import contextlib
from pathlib import Path

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.page.gestures import perform
from backsoon.adapters.sandbox.page.markup import Reader, emoji
from backsoon.adapters.sandbox.page.screen import Guide, Screen, Seen
from backsoon.adapters.sandbox.server import Sandbox

__all__ = ["Guide", "Page"]

HERE = Path(__file__).parent
FRAME_SECONDS = 0.03  # a burst of changes, such as a stream, is drawn at most this often
HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "referrer-policy": "no-referrer",
}


class Page:
    """Make one before the sandbox starts, and it is served at the sandbox's `url`."""

    def __init__(self, slack: Sandbox, guide: Guide) -> None:
        self._slack, self._guide = slack, guide
        self._seen: Seen = {}
        templates = Environment(
            loader=FileSystemLoader(HERE / "templates"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["emoji"] = emoji
        self._template = templates.get_template("screen.html")
        shell = [web.get(path, self._serve_shell) for path in ("/", "/archives/{channel}/{message}")]
        slack.mount([*shell, web.get("/screen", self._serve_screen), web.static("/static", HERE / "static")])

    async def _serve_shell(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(HERE / "templates/shell.html", headers=HEADERS)

    async def _serve_screen(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(timeout=0.2)
        await socket.prepare(request)
        screen = Screen(self._slack, self._guide, self._seen)
        screen.keep_time_in(request.query.get("zone", ""))
        with contextlib.suppress(Impossible):  # the address is from an earlier demo
            screen.look(**{name: request.query.get(name, "") for name in ("person", "place", "thread")})
        # A gesture may wait on the bot, so each has its own task and the screen stays live.
        tasks = {asyncio.create_task(self._draw(socket, screen))}
        try:
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    task = asyncio.create_task(self._perform(socket, screen, frame.json()))
                    tasks.add(task)
                    task.add_done_callback(tasks.discard)
        finally:
            for task in tasks:
                task.cancel()
        return socket

    async def _draw(self, socket: web.WebSocketResponse, screen: Screen) -> None:
        drawn = None
        with contextlib.suppress(ConnectionError):
            while True:
                change = self._slack.next_change
                screen.mark_seen()
                html = self._template.render(screen=screen, slack=self._slack, read=Reader(self._slack, screen.person))
                if html != drawn:
                    await socket.send_json({"html": html, "address": screen.address})
                    drawn = html
                await change.wait()
                await asyncio.sleep(FRAME_SECONDS)

    async def _perform(self, socket: web.WebSocketResponse, screen: Screen, gesture: Json) -> None:
        try:
            remark = await perform(screen, gesture)
        except Impossible as error:
            remark = str(error).partition("\n")[0]
        self._slack.changed()
        if remark:
            with contextlib.suppress(ConnectionError):
                await socket.send_json({"remark": remark})
