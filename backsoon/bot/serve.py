"""`backsoon serve`: the bot, until it is told to stop."""

import asyncio
import signal

import structlog

from backsoon.bot.settings import Settings
from backsoon.bot.wiring import running

log = structlog.get_logger()


async def serve(settings: Settings) -> None:
    settings.require_credentials()
    stop = asyncio.Event()
    async with running(settings):
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        log.info("serving", features=sorted(settings.features))
        await stop.wait()
