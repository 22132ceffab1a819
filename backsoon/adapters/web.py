"""The bot's one port: health, metrics and, in HTTP mode, Slack's requests."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from backsoon.policies.types import Refused

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@asynccontextmanager
async def listening(
    host: str,
    port: int,
    *,
    health: Callable[[], Awaitable[Mapping[str, str | None]]],
    metrics: Callable[[], Awaitable[bytes]],
    posts: Mapping[str, Handler],
    most_bytes: int,
) -> AsyncIterator[None]:
    """`health` gives each part's problem, or None for a part that is well."""

    async def show_health(_: web.Request) -> web.Response:
        problems = await health()
        well = not any(problems.values())
        checks = {part: problem or "ok" for part, problem in problems.items()}
        return web.json_response({"ok": well, "checks": checks}, status=200 if well else 503)

    async def show_metrics(_: web.Request) -> web.Response:
        return web.Response(body=await metrics(), headers={"Content-Type": METRICS_TYPE})

    app = web.Application(client_max_size=most_bytes)
    app.add_routes([web.get("/healthz", show_health), web.get("/metrics", show_metrics)])
    app.add_routes([web.post(path, handler) for path, handler in posts.items()])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
            raise Refused(f"Cannot listen on {host}:{port}: {cause}. Check BACKSOON_HOST and BACKSOON_PORT.") from None
        yield
    finally:
        await runner.cleanup()
