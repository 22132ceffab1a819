"""Connections and transactions, the same on SQLite and Postgres.

A transaction is a short synchronous function, run off the event loop. Those that write run one at a time across
all workers, so whatever one reads and then decides cannot race with another.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import sqlalchemy as sa
from filelock import FileLock, Timeout
from sqlalchemy import exc
from sqlmodel import Session

from backsoon.policies.types import Refused

P = ParamSpec("P")
T = TypeVar("T")

WRITE_LOCK = 0x6261636B  # any number that all workers share


class DeclaredDead(Exception):
    """The other workers gave this one up for dead, so it may no longer write."""


DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError, DeclaredDead)


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    args: tuple[Any, ...]
    at: float = 0
    lane: str | None = None
    attempt: int = 0
    # A lane runs in order of id.
    id: str = field(default_factory=lambda: f"{time.time_ns()}-{secrets.token_hex(4)}", compare=False)


class Queue(Protocol):
    def put(self, session: Session, job: Job) -> None: ...
    def wake(self, job: Job) -> None: ...
    def abandon(self, job: Job) -> None: ...


class Tx(Session):
    """One transaction, with one `now`. Rows that it returns stay readable afterwards."""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection, expire_on_commit=False)
        self.now = time.time()
        self.jobs: list[Job] = []

    def enqueue(self, name: str, *args: Any, at: float = 0, lane: str | None = None) -> None:
        """Adds a job if this transaction commits. Jobs in one lane never overlap. Arguments are JSON."""
        job = Job(name, args, at, lane)
        if job not in self.jobs:
            self.jobs.append(job)


class Database:
    def __init__(self, url: str) -> None:
        parsed = sa.make_url(url)
        self.path = Path(parsed.database or "") if parsed.get_backend_name() == "sqlite" else None
        self.sql = _sqlite(self.path) if self.path else _postgres(parsed)
        self.queue: Queue | None = None
        self.fence: Callable[[sa.Connection], None] = lambda _: None  # raises if this worker may no longer write
        self._writer = ThreadPoolExecutor(1, "db-write")
        self._readers = ThreadPoolExecutor(3, "db-read")
        self._claim: FileLock | None = None

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(self._run, self.writing, work, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._writer, call)

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = partial(self._run, self.reading, work, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, call)

    @staticmethod
    def _run(begin: Callable[[], Any], work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        with begin() as tx:
            return work(tx, *args, **kwargs)

    @contextmanager
    def writing(self) -> Iterator[Tx]:
        jobs: list[Job] = []
        try:
            with self.locked() as connection, Tx(connection) as tx:
                self.fence(connection)
                yield tx
                tx.flush()
                jobs = tx.jobs
                for job in jobs:
                    self._queue.put(tx, job)
        except BaseException:
            for job in jobs:  # a commit that fails may have happened all the same
                self._queue.abandon(job)
            raise
        for job in jobs:
            self._queue.wake(job)

    @contextmanager
    def reading(self) -> Iterator[Tx]:
        with self.sql.connect() as connection, Tx(connection) as tx:
            yield tx

    @contextmanager
    def locked(self) -> Iterator[sa.Connection]:
        with self.sql.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.path else f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"
            )
            yield connection

    def try_writing(self) -> None:
        """Raises if this user could not migrate the database. Leaves no trace."""
        with self.locked() as connection:
            connection.exec_driver_sql("CREATE TABLE backsoon_trial (id INTEGER)")
            connection.rollback()

    @property
    def _queue(self) -> Queue:
        assert self.queue, "jobs can be enqueued only once the engine is set up"
        return self.queue

    def claim(self) -> None:
        """Call first, to serve. SQLite serves one bot. Commands that only read need no claim."""
        if not self.path:
            sa.event.listen(self.sql, "connect", _bound_transactions)
            return
        self._claim = FileLock(f"{self.path.resolve()}.lock", thread_local=False)
        try:
            self._claim.acquire(blocking=False)
        except Timeout:
            raise Refused(
                f"Another Backsoon is already serving from {self.path}. "
                "Stop it, or set BACKSOON_DATABASE_URL to a Postgres database to run several."
            ) from None

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self.sql.dispose()
        if self._claim:
            self._claim.release()


def _sqlite(path: Path) -> sa.Engine:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not path.exists():
        path.touch(mode=0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": "IMMEDIATE", "timeout": 30},
        pool_size=20,
        pool_use_lifo=True,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: sa.URL) -> sa.Engine:
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2},
        pool_size=20,
        pool_use_lifo=True,
        pool_pre_ping=True,
        hide_parameters=True,
    )


def _bound_transactions(connection: Any, _: object) -> None:
    """A worker that freezes or vanishes in mid-transaction must not keep the write lock."""
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()
