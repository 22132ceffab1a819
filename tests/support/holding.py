"""Ways to make two things happen in a chosen order, with no reliance on timing."""

import asyncio
import contextlib
import threading
from types import SimpleNamespace

import pytest

from backsoon.adapters.slack import files
from backsoon.bot.run import loop


@contextlib.asynccontextmanager
async def writer_held(team):
    """As behind a slow commit. Gives a function that waits until so many writes are queued."""
    entered, go, db = threading.Event(), threading.Event(), team.bot.db
    holding = asyncio.create_task(db.write(lambda _: (entered.set(), go.wait(20))))
    await team.slack.until(entered.is_set)
    try:
        yield lambda count: team.slack.until(lambda: db._writer._work_queue.qsize() >= count, f"{count} writes")
    finally:
        go.set()
        await holding


@pytest.fixture
def deadline(monkeypatch):
    """`await deadline()` brings the first run to its deadline."""
    timeouts = []

    def timeout(seconds):
        timeouts.append(asyncio.timeout(seconds))
        return timeouts[-1]

    async def fall():
        timeouts[0].reschedule(0)
        for _ in range(20):  # for the cancellation to travel as far as it can
            await asyncio.sleep(0)

    monkeypatch.setattr(loop, "asyncio", SimpleNamespace(timeout=timeout))
    return fall


@pytest.fixture
def slow_download(monkeypatch):
    """The first download of a file sets `begun`, and waits for `go`."""
    held, real = SimpleNamespace(begun=asyncio.Event(), go=asyncio.Event()), files.download

    async def download(*args):
        if not held.begun.is_set():
            held.begun.set()
            await held.go.wait()
        return await real(*args)

    monkeypatch.setattr(files, "download", download)
    return held
