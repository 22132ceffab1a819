"""`backsoon serve`: the bot, until it is told to stop."""

import asyncio
import ctypes
import gc
import os
import signal
import sys
import threading

import structlog

from backsoon.bot.settings import Settings
from backsoon.bot.wiring import running
from backsoon.policies.types import Refused

log = structlog.get_logger()

DRAIN_SECONDS, STOP_SECONDS = 5, 9
M_ARENA_MAX = -8  # glibc's


async def serve(settings: Settings) -> None:
    """Until it is serving, a signal ends it at once. That is safe at any moment: draining only saves repeating work."""
    _share_one_heap()
    async with running(settings, grace=DRAIN_SECONDS) as bot:
        gc.freeze()  # what start-up made lasts for ever, and need not be searched for garbage again
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        log.info("serving", worker=bot.engine.worker, features=sorted(settings.features))
        reasons = [asyncio.create_task(event.wait()) for event in (stop, bot.engine.superseded)]
        await asyncio.wait(reasons, return_when=asyncio.FIRST_COMPLETED)
        log.info("stopping")
        _exit_within(STOP_SECONDS)
        if not stop.is_set():
            raise Refused("This worker was silent for so long that the others took over its work. Start it again.")
    log.info("stopped")


def _share_one_heap() -> None:
    """glibc gives each thread a heap that it never returns. Python's threads take turns, and gain nothing by that."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_ARENA_MAX, 1)


def _exit_within(seconds: float) -> None:
    """A thread that waits on a lost database cannot be interrupted, and Python would wait for it."""

    def give_up() -> None:
        log.warning("stop_forced")
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
