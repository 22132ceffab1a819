"""The durable engine: jobs that are committed with the rows they concern, and run until they succeed.

DBOS provides the queues, delays, lanes and recovery. A job checkpoints into our own tables, not into DBOS steps, so
a step costs one commit, and a new version of the code can finish what an old one began.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

import structlog
from dbos import DBOS, DBOSClient, DBOSConfig, EnqueueOptions, WorkflowSerializationFormat, run_dbos_database_migrations
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlmodel import Session

from backsoon.policies.types import MINUTE
from backsoon.storage.database import Database, Job

log = structlog.get_logger()

Handler = Callable[..., Awaitable[None]]
DATABASE_DOWN = (OperationalError, InterfaceError)

NAME = "backsoon"
VERSION = "1"  # fixed: by default DBOS strands waiting work whenever the code changes
LANES, FREE = "lanes", "free"
POLL_SECONDS = 0.25
EARLY_SECONDS = 2  # DBOS releases delayed work once a second, so a job starts early and sleeps the rest
LONGEST_RETRY = 10 * MINUTE


class Engine:
    def __init__(self, db: Database, handlers: Mapping[str, Handler]) -> None:
        self.db, self.handlers = db, handlers
        self.worker = "local" if db.path else secrets.token_hex(8)
        self._running: set[asyncio.Task[Any]] = set()
        self._launched = False
        self._client = DBOSClient(system_database_engine=db.sql, application_name=NAME, use_listen_notify=False)
        db.queue = self

    def start(self) -> None:
        """Call inside the running loop, which DBOS then uses for every job."""
        url = self.db.sql.url.render_as_string(hide_password=False)
        config: DBOSConfig = {
            "name": NAME,
            "system_database_url": url,
            "system_database_engine": self.db.sql,
            "application_version": VERSION,
            "executor_id": self.worker,
            "max_executor_threads": 4,
            "use_listen_notify": False,
            "run_migrations": False,
            "log_level": "WARNING",
        }
        DBOS(config=config)

        @DBOS.workflow(name="job", max_recovery_attempts=None, serialization_type=WorkflowSerializationFormat.PORTABLE)
        async def job(name: str, args: list[Any], at: float, lane: str | None, attempt: int) -> None:
            await self._run(Job(name, tuple(args), at, lane, attempt))

        DBOS.launch()
        self._launched = True

    async def prepare(self) -> None:
        """Queues registered before the launch are served from its first moment."""
        await asyncio.to_thread(run_dbos_database_migrations, self.db.sql.url.render_as_string(hide_password=False))
        for name, limit in ((LANES, 1), (FREE, None)):
            await self._client.register_queue_async(
                name, partition_concurrency=limit, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
            )

    async def stop(self) -> None:
        """Jobs that are cut short stay pending, and go on from their rows at the next start."""
        self._launched = False
        await asyncio.to_thread(DBOS.destroy, destroy_registry=True)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def put(self, session: Session, job: Job) -> None:
        options: EnqueueOptions = {
            "workflow_name": "job",
            "workflow_id": f"{time.time_ns()}-{secrets.token_hex(4)}",  # a lane runs in order of id
            "queue_name": LANES if job.lane else FREE,
            "app_version": VERSION,
            "serialization_type": WorkflowSerializationFormat.PORTABLE,
        }
        if job.lane:
            options["queue_partition_key"] = job.lane
        # A job must not sleep in a lane, where others wait behind it.
        if (delay := job.at - time.time() - (0 if job.lane else EARLY_SECONDS)) > 0:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(session, options, job.name, job.args, job.at, job.lane, job.attempt)

    def wake(self, job: Job) -> None:
        if self._launched and job.at - time.time() <= EARLY_SECONDS:
            DBOS.wake_queue(LANES if job.lane else FREE)

    async def _run(self, job: Job) -> None:
        task = asyncio.current_task()
        assert task
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        if job.lane:
            task.add_done_callback(lambda _: self.wake(job))  # DBOS does not look for the next in the lane
        while (early := job.at - time.time()) > 0:
            await asyncio.sleep(early)
        while True:
            try:
                return await self._attempt(job)
            except DATABASE_DOWN as error:
                log.warning("database_unavailable", job=job.name, error=type(error).__name__)
                await asyncio.sleep(1)

    async def _attempt(self, job: Job) -> None:
        pause: float = LONGEST_RETRY  # with no handler: its feature is off, or a newer worker enqueued it
        if handler := self.handlers.get(job.name):
            try:
                return await handler(*job.args)
            except DATABASE_DOWN:
                raise
            except Exception:
                log.exception("job_failed", job=job.name, attempt=job.attempt)
                pause = min(2**job.attempt, LONGEST_RETRY)
        again = replace(job, at=time.time() + pause, attempt=job.attempt + 1)
        await self.db.write(lambda tx: tx.jobs.append(again))
        return None
