"""`backsoon demo`, as a process."""

import asyncio
import os
import re
import signal
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE

import aiohttp
import pytest

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.sandbox.model import SimulatedModel

ROOT = Path(__file__).parents[2]


@pytest.fixture
async def demo(tmp_path):
    """Starts the program in an empty folder, which is also its home and holds its scratch files."""
    processes = []

    async def start(*options, **variables):
        env = {"PATH": os.defpath, "PYTHONPATH": str(ROOT), "HOME": str(tmp_path), "TMPDIR": str(tmp_path), **variables}
        pipes = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
        command = [sys.executable, "-m", "backsoon", "demo", *options]
        processes.append(await asyncio.create_subprocess_exec(*command, cwd=tmp_path, env=env, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def test_with_no_terminal_it_plays_the_tour_and_touches_nothing_that_is_configured(demo, tmp_path):
    model = SimulatedModel()
    async with Sandbox(routes=model.routes()) as configured:
        keys = {"ANTHROPIC_API_KEY": "made-up-key", "ANTHROPIC_BASE_URL": configured.url, "HTTP_PROXY": configured.url}
        process = await demo(**configured.env, **keys, BACKSOON_DATABASE_URL=f"sqlite:///{tmp_path}/real.db")
        out, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    assert out.decode().count("(clicks Approve)") == 3
    assert "every step did what it should" in out.decode()
    assert not configured.calls and not model.requests
    assert not list(tmp_path.iterdir())


async def test_it_serves_the_page_until_it_is_interrupted(demo, tmp_path):
    process = await demo("--no-tour", "--page")
    url = re.search(r"http://127\.0\.0\.1:\d+", (await process.stdout.readuntil(b"Ctrl-C")).decode())[0]
    async with aiohttp.ClientSession() as http, http.ws_connect(f"{url}/screen") as socket:
        assert "scripted" in (await socket.receive_json())["html"]
        process.send_signal(signal.SIGINT)
        _, errors = await process.communicate()
    assert (process.returncode, errors) == (0, b"")
    assert not list(tmp_path.iterdir())
