"""The real bot in the sandbox, with a simulated model, a real database and a clock that a test can move."""

import asyncio
import contextlib
import shutil
import time
from dataclasses import dataclass, field

import pytest
import time_machine
from sqlmodel import select

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.sandbox.model import SimulatedModel, call, say
from backsoon.bot.settings import Settings
from backsoon.bot.wiring import running
from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate
from backsoon.storage.tables import Reentry, Scope

DEFAULTS = {"features": "reentry,delivery", "working_after_seconds": 60, "stream_after_seconds": 60}
DEFAULTS |= {"ping_seconds": 1e9}  # the SDK judges a socket by the wall clock, which tests move


@dataclass(eq=False)
class Job:
    """One request in one thread. The model makes `steps` in turn and confirms; each wake gives `result`."""

    tag: str
    steps: list
    on_wake: object = None  # an outcome or a script, in place of saying `result`
    message: object = None  # the request
    answer: object = None
    requests: list = field(default_factory=list)
    wakes: list = field(default_factory=list)
    reentry: Reentry | None = None  # as it was when set

    @property
    def result(self):
        return f"result-{self.tag}"

    @property
    def results(self):
        """What the tools gave in the turn."""
        return self.requests[-1].tool_results

    def respond(self, request):
        if "You have woken" in request.opening:
            self.wakes.append(request)
            return self.on_wake(request) if callable(self.on_wake) else self.on_wake or say(self.result)
        self.requests.append(request)
        done = sum(message["role"] == "assistant" for message in request.body["messages"])
        return self.steps[done] if done < len(self.steps) else say(f"confirmed-{self.tag}")


class Team:
    def __init__(self, slack, model, database_url):
        self.slack, self.model, self.bot = slack, model, None
        self.jobs = []
        self.fallback = lambda _: say("ok")  # for a request that belongs to no job
        self.settings = DEFAULTS | {"database_url": database_url, "approvers": slack.approver.id}
        self._running = contextlib.AsyncExitStack()
        self._clock = contextlib.ExitStack()
        model.script = self._respond

    async def start(self, **settings):
        """Settings given here also hold for later starts."""
        self.settings |= settings
        connection = {name.lower(): value for name, value in self.slack.env.items()}
        connection |= {"anthropic_api_key": "made-up-key", "anthropic_base_url": self.slack.url}
        self.bot = await self._running.enter_async_context(running(Settings(**connection | self.settings)))
        if self.bot.settings.socket_mode:
            await self.slack.connected()
        return self

    async def stop(self):
        """Work in flight is cut short, as by a crash."""
        await self._running.aclose()
        self.bot = None

    async def restart(self, **settings):
        await self.stop()
        await self.start(**settings)
        await self.idle()

    async def idle(self):
        """Waits until every event is acked and no job is due."""

        async def is_idle():
            backlog = await self.bot.engine.backlog()
            return not (backlog.running or backlog.waiting or backlog.overdue_seconds)

        await self.slack.acked()
        await self.slack.until(is_idle, "the bot to be idle")

    async def advance(self, seconds, *, idle=True):
        """Moves the wall clock on, for the bot and the sandbox alike, and lets what has come due run."""
        target = time.time() + seconds
        self._clock.close()
        self._clock.enter_context(time_machine.travel(target, tick=True))
        if self.bot and idle:
            await self.release_timers()
            await self.idle()

    async def release_timers(self):
        """DBOS would, within a second."""
        from dbos._dbos import _get_dbos_instance

        await asyncio.to_thread(_get_dbos_instance()._sys_db.transition_delayed_workflows)
        self.bot.engine._look("lanes", "free")

    async def ask(self, *steps, text="", on_wake=None, wait=True, **how):
        """Mentions the bot (see `Sandbox.say` for `how`), has the model make these calls, and waits for the answer."""
        job = Job(f"job{len(self.jobs) + 1}x", list(steps), on_wake)
        self.jobs.append(job)
        job.message = self.slack.mention(f"ask-{job.tag} {text}", **how)
        if wait:
            job.answer = await self.slack.expect(f"confirmed-{job.tag}", thread=job.message)
        return job

    async def come_back(self, *, by=None, channel=None, thread=None, on_wake=None, **arguments):
        """Asks for a re-entry with these arguments, and waits for its receipt."""
        how = {name: value for name, value in {"by": by, "channel": channel, "thread": thread}.items() if value}
        goal = f"goal-job{len(self.jobs) + 1}x"
        job = await self.ask(call("come_back", **{"goal": goal} | arguments), on_wake=on_wake, **how)
        job.reentry = next((row for row in await self.rows(Reentry) if row.goal == goal), None)
        return job

    def after(self, job):
        """What the bot has posted in a job's thread since its answer."""
        return self.slack.posts(thread=job.message, after=job.answer)

    async def until_due(self, job):
        [reentry] = await self.rows(Reentry, thread=job.message.ts, status="waiting")
        await self.advance(reentry.due_at - time.time())

    async def card(self, job, approver=None):
        return await self.slack.expect(job.result, to=approver or self.slack.approver, button="Approve")

    async def trust(self, channel=None, action="reply"):
        """Pins a scope to trusted, without going through a command."""
        scope = Scope(channel=(channel or self.slack.general).id, action=action, person="", pin="trusted")
        await self.bot.db.write(lambda tx: tx.merge(scope))

    async def rows(self, table, **equal):
        return await self.bot.db.read(lambda tx: tx.exec(select(table).filter_by(**equal)).all())

    def _respond(self, request):
        first = request.body["messages"][0]["content"]
        request.opening = first if isinstance(first, str) else first[-1].get("text", "")
        # The last section is the request or the goal; earlier ones may quote other jobs.
        about = request.opening.rpartition("\n\n")[2] if request.body.get("tools") else ""
        job = next((job for job in reversed(self.jobs) if job.tag in about), None)
        return job.respond(request) if job else self.fallback(request)

    async def close(self):
        await self.stop()
        self._clock.close()


@contextlib.asynccontextmanager
async def assembled(database_url, **sandbox):
    """A team whose bot is not started yet."""
    model = SimulatedModel()
    async with Sandbox(routes=model.routes(), clock=lambda: time.time(), **sandbox) as slack:
        team = Team(slack, model, database_url)
        try:
            yield team
        finally:
            await team.close()
        assert not model.rejected, f"the bot sent requests that the API would refuse: {model.rejected}"


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copying it is much quicker than migrating one for each test."""
    path = tmp_path_factory.mktemp("empty") / "bot.db"
    db = Database(f"sqlite:///{path}")
    migrate(db)
    asyncio.run(Engine(db, {}).prepare())
    with db.sql.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    db.close()
    return path


@pytest.fixture
async def unstarted(tmp_path, empty_database):
    """For a test that chooses settings: `team = await unstarted.start(trust_after=1)`."""
    shutil.copy(empty_database, tmp_path / "bot.db")
    async with assembled(f"sqlite:///{tmp_path}/bot.db") as team:
        yield team


@pytest.fixture
async def team(unstarted):
    return await unstarted.start()
