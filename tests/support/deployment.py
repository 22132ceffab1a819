"""`backsoon serve` as real processes, against the sandbox and the simulated model."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.sandbox.model import SimulatedModel
from tests.support.postgres import free_port

ROOT = Path(__file__).parents[2]
PROGRAM = (sys.executable, "-m", "backsoon")


class Worker:
    def __init__(self, process, port):
        self.process, self.port = process, port
        self.started_at = time.time()
        self.output = []
        self.serving = asyncio.Event()
        self.ended = asyncio.create_task(self._read())

    async def _read(self):
        async for line in self.process.stderr:
            self.output.append(line.decode())
            if b'"event": "serving"' in line:
                self.serving.set()
        return await self.process.wait()

    @property
    def log(self):
        return [json.loads(line) for line in self.output if line.startswith("{")]

    async def ready(self):
        """Says whether it came to serve, or ended first."""
        serving = asyncio.create_task(self.serving.wait())
        await asyncio.wait([serving, self.ended], return_when=asyncio.FIRST_COMPLETED)
        serving.cancel()
        return self.serving.is_set()

    async def end(self, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            self.process.send_signal(how)
        return await self.ended


async def fetch(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await (response.json() if path == "/healthz" else response.text())


class Deployment:
    def __init__(self, slack, model, folder, database_url):
        self.slack, self.model, self.folder = slack, model, folder
        self.database_url = database_url or f"sqlite:///{folder}/bot.db"
        self.settings = {"features": "reentry,delivery", "approvers": slack.approver.id}
        self.program = PROGRAM
        self.workers = []

    @property
    def env(self):
        """Nothing of the caller's own, which may hold real tokens."""
        env = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        env |= {"HOME": str(self.folder), "ANTHROPIC_API_KEY": "made-up-key", "ANTHROPIC_BASE_URL": self.slack.url}
        env |= {"PYTHONPATH": str(ROOT)} if self.program == PROGRAM else {}
        settings = {"database_url": self.database_url} | self.settings
        return env | self.slack.env | {f"BACKSOON_{name.upper()}": str(value) for name, value in settings.items()}

    async def launch(self):
        port = self.settings.get("port") or free_port()
        process = await asyncio.create_subprocess_exec(
            *self.program,
            "serve",
            env=self.env | {"BACKSOON_PORT": str(port)},
            cwd=self.folder,
            stderr=asyncio.subprocess.PIPE,
        )
        self.workers.append(Worker(process, port))
        return self.workers[-1]

    async def start(self):
        worker = await self.launch()
        assert await worker.ready(), "".join(worker.output)
        return worker


@contextlib.asynccontextmanager
async def deployed(database_url=None, **sandbox):
    """No worker is started yet. By default the database is a new SQLite file."""
    model = SimulatedModel()
    with tempfile.TemporaryDirectory(prefix="backsoon-") as folder:
        async with Sandbox(routes=model.routes(), **sandbox) as slack:
            deployment = Deployment(slack, model, Path(folder), database_url)
            try:
                yield deployment
            finally:
                for worker in deployment.workers:
                    await worker.end()
