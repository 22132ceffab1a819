"""The durable engine: jobs that are committed with the rows they concern, and run until they succeed.

DBOS provides the queues, delays and lanes. A job checkpoints into our own tables, not into DBOS steps, so a step costs
one commit, and a new version of the code can finish what an old one began.

A job that is due is claimed by the transaction that adds it, or by the one that ends the job ahead of it, and starts
at that commit. That spares it DBOS's dequeue, which takes several times as long. Timers, and jobs that a worker has
left behind, are dequeued by whichever worker is first.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any, TypeVar

import structlog
from dbos import DBOS, DBOSClient, DBOSConfig, EnqueueOptions, WorkflowSerializationFormat
from sqlmodel import Session

from backsoon.policies.types import MINUTE
from backsoon.storage import queues
from backsoon.storage.database import DATABASE_DOWN, Database, DeclaredDead, Job, Tx
from backsoon.storage.queues import FREE, LANES, Backlog
from backsoon.storage.workers import LEASE_SECONDS, Membership

__all__ = ["DATABASE_DOWN", "Engine", "Handler"]

log = structlog.get_logger()

T = TypeVar("T")
Handler = Callable[..., Awaitable[None]]

NAME = "backsoon"
VERSION = "1"  # fixed: by default DBOS strands waiting work whenever the code changes
PORTABLE = WorkflowSerializationFormat.PORTABLE
JOIN_LANE = "join_lane"
POLL_SECONDS = 0.5
EARLY_SECONDS = 2  # DBOS releases delayed work once a second, so a job starts early and sleeps the rest
BEATS_PER_LEASE = 6
LONGEST_RETRY = 10 * MINUTE


class Engine:
    def __init__(self, db: Database, handlers: Mapping[str, Handler], lease: float = LEASE_SECONDS) -> None:
        self.db, self.handlers = db, handlers
        self.membership = Membership(db, lease)
        self.worker = self.membership.id
        self.superseded = asyncio.Event()  # set once this worker can do nothing more, and should stop
        self._loop: asyncio.AbstractEventLoop | None = None  # while jobs may start
        self._draining = False
        self._claimed: dict[str, Job] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._busy: set[str] = set()
        self._ended: asyncio.Queue[tuple[Job, bool]] = asyncio.Queue()
        self._unsettled: list[tuple[Job, bool]] = []
        self._thread = ThreadPoolExecutor(1, "engine")
        self._url = db.sql.url.render_as_string(hide_password=False)
        self._client = DBOSClient(system_database_engine=db.sql, application_name=NAME, use_listen_notify=False)
        db.queue = self

    async def prepare(self) -> None:
        """Creates DBOS's tables and our queues. After this, jobs can be enqueued."""

        def prepare() -> None:
            DBOS.migrate(self._url)
            for name, limit in ((LANES, 1), (FREE, None)):
                self._client.register_queue(
                    name, partition_concurrency=limit, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
                )

        await self._off_loop(prepare)

    def start(self) -> None:
        """Call inside the running loop, which DBOS then uses for every job."""
        self.membership.join()
        self.db.fence = self.membership.fence
        config: DBOSConfig = {
            "name": NAME,
            "system_database_url": self._url,
            "system_database_engine": self.db.sql,
            "application_version": VERSION,
            "executor_id": self.worker,
            "max_executor_threads": 4,
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 0.1,  # it has nothing to poll, but a stop waits for it
            "run_migrations": False,
            "log_level": "WARNING",
        }
        DBOS(config=config)

        @DBOS.workflow(name="job", max_recovery_attempts=None, serialization_type=PORTABLE)
        async def job(name: str, args: list[Any], at: float, lane: str | None, attempt: int) -> None:
            assert DBOS.workflow_id
            await self._run(Job(name, tuple(args), at, lane, attempt, DBOS.workflow_id), dequeued=True)

        DBOS.launch()
        self._loop = asyncio.get_running_loop()
        self._spawn(self._settle_forever())
        if not self.membership.alone:
            self._spawn(self._beat_forever())
        self._look(LANES, FREE)

    async def stop(self, grace: float = 0) -> None:
        """Lets the jobs at work finish for `grace` seconds. The rest go on from their rows, on any worker."""
        self._draining = True
        deadline = time.monotonic() + grace
        while (self._busy or self._claimed) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        started, self._loop = self._loop, None
        if started:
            await self._cancel_tasks()
            await self._off_loop(lambda: DBOS.destroy(destroy_registry=True))
            await self._cancel_tasks()
            with suppress(*DATABASE_DOWN):  # then the next start, or another worker, tidies up
                await self._settle()
                await self._off_loop(self.membership.leave)
            self.db.fence = lambda _: None
        self._thread.shutdown(wait=False)

    async def backlog(self) -> Backlog:
        return await self.db.read(lambda tx: queues.backlog(tx.connection(), tx.now))

    def put(self, session: Session, job: Job) -> None:
        early = job.at - time.time()
        if job.lane and early > 0:  # it must not sleep in its lane, where others would wait behind it
            job = Job(JOIN_LANE, (job.name, job.args, job.lane, job.attempt), job.at, id=job.id)
        options: EnqueueOptions = {
            "workflow_name": "job",
            "workflow_id": job.id,
            "queue_name": LANES if job.lane else FREE,
            "app_version": VERSION,
            "serialization_type": PORTABLE,
        }
        if job.lane:
            options["queue_partition_key"] = job.lane
        if early > EARLY_SECONDS:
            options["delay_seconds"] = early - EARLY_SECONDS
        connection = session.connection()
        self._client.enqueue_in_transaction(connection, options, job.name, job.args, job.at, job.lane, job.attempt)
        if self._loop and early <= EARLY_SECONDS and queues.claim_new(connection, job, self.worker):
            self._claimed[job.id] = job

    def wake(self, job: Job) -> None:
        """Called after the commit, on any thread. A job that was not claimed is found when its turn comes."""
        if (claimed := self._claimed.get(job.id)) and (loop := self._loop):
            loop.call_soon_threadsafe(lambda: self._spawn(self._run(claimed, dequeued=False)))

    def abandon(self, job: Job) -> None:
        if (claimed := self._claimed.pop(job.id, None)) and (loop := self._loop):
            loop.call_soon_threadsafe(self._ended.put_nowait, (claimed, False))

    async def _run(self, job: Job, dequeued: bool) -> None:
        task, done = asyncio.current_task(), False
        assert task
        self._keep(task)
        # Only when the task ends has DBOS finished with the job's row.
        task.add_done_callback(lambda _: self._ended.put_nowait((job, done)))
        if dequeued and job.lane:
            task.add_done_callback(lambda _: self._look(LANES))  # DBOS does not look for the next in a lane
        self._claimed.pop(job.id, None)
        while (early := job.at - time.time()) > 0:
            await asyncio.sleep(early)
        if self._draining and (dequeued or not self._loop):
            await asyncio.Future()  # until it is cancelled, and handed back
        self._busy.add(job.id)
        try:
            await self._persist(lambda: self._attempt(job))
            done = True
        finally:
            self._busy.discard(job.id)

    async def _attempt(self, job: Job) -> None:
        if job.name == JOIN_LANE:
            name, args, lane, attempt = job.args
            return await self.db.write(lambda tx: tx.jobs.append(Job(name, tuple(args), 0, lane, attempt)))
        pause: float = LONGEST_RETRY  # with no handler: its feature is off, or a newer worker enqueued it
        if handler := self.handlers.get(job.name):
            try:
                return await handler(*job.args)
            except DATABASE_DOWN:
                raise
            except Exception:
                log.exception("job_failed", job=job.name, attempt=job.attempt)
                pause = min(2**job.attempt, LONGEST_RETRY)
        again = Job(job.name, job.args, time.time() + pause, job.lane, job.attempt + 1)
        return await self.db.write(lambda tx: tx.jobs.append(again))

    async def _persist(self, work: Callable[[], Awaitable[T]]) -> T:
        """Outlasts an outage of the database."""
        while True:
            try:
                return await work()
            except DeclaredDead:
                self.superseded.set()
                await asyncio.Future()
            except Exception as error:
                log.warning("database_unavailable", error=error)
                await asyncio.sleep(1)

    async def _settle_forever(self) -> None:
        while True:
            self._unsettled.append(await self._ended.get())
            await self._persist(self._settle)

    async def _settle(self) -> None:
        """In one commit: deletes the jobs that are done, claims the next in their lanes, and hands back the rest."""
        while not self._ended.empty():
            self._unsettled.append(self._ended.get_nowait())

        ended, following = self._unsettled[:], list[Job]()

        def settle(tx: Tx) -> None:
            connection = tx.connection()
            if cut_short := [job.id for job, done in ended if not done]:
                queues.release(connection, cut_short, self.worker)
            for lane in queues.delete(connection, [job.id for job, done in ended if done]):
                if not self._draining and (job := queues.claim_next(connection, lane, self.worker)):
                    self._claimed[job.id] = job
                    following.append(job)

        try:
            await self.db.write(settle)
        except Exception:
            for job in following:
                self.abandon(job)
            raise
        self._unsettled.clear()
        for job in following:
            self.wake(job)

    async def _beat_forever(self) -> None:
        while True:
            await asyncio.sleep(self.membership.lease / BEATS_PER_LEASE)
            if adopted := await self._persist(lambda: self._off_loop(self.membership.beat)):
                log.warning("jobs_adopted", jobs=adopted)
                self._look(LANES, FREE)

    def _look(self, *names: str) -> None:
        if self._loop:
            for name in names:
                DBOS.wake_queue(name)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._keep(asyncio.create_task(work, context=Context()))

    def _keep(self, task: asyncio.Task[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _off_loop(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
