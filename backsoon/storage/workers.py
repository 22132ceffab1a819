"""Which workers are alive. Each renews a lease on Postgres, by the database's clock, and watches the others' leases.

A worker that is declared dead has lost its jobs to the rest, so it may never write again, even if it was only frozen.
"""

import secrets
import time

import sqlalchemy as sa
from sqlmodel import col

from backsoon.storage import queues
from backsoon.storage.database import Database, DeclaredDead
from backsoon.storage.tables import Worker

LEASE_SECONDS = 12
CLOCK = sa.extract("epoch", sa.func.clock_timestamp())


class Membership:
    def __init__(self, db: Database, lease: float) -> None:
        self.db, self.lease = db, lease
        self.alone = db.path is not None  # on SQLite, by the file lock
        self.id = "local" if self.alone else secrets.token_hex(8)
        self._renewed_at = self._in_touch_since = time.time()

    def join(self) -> None:
        if self.alone:
            self.leave()  # whatever is marked as running was cut short
        with self.db.locked() as connection:
            self._renewed_at = self._in_touch_since = time.time()
            connection.execute(sa.insert(Worker).values(id=self.id, seen_at=self._now))

    def leave(self) -> None:
        with self.db.locked() as connection:
            connection.execute(sa.delete(Worker).where(col(Worker.id) == self.id))
            queues.release_orphans(connection)

    def renew(self, connection: sa.Connection) -> None:
        renewal = sa.update(Worker).where(col(Worker.id) == self.id).values(seen_at=self._now)
        if not connection.execute(renewal).rowcount:
            raise DeclaredDead

    def fence(self, connection: sa.Connection) -> None:
        """Runs under the write lock, which declaring a death needs too. A fresh lease makes it free."""
        if not self.alone and self._out_of_touch:
            self.renew(connection)

    def beat(self) -> int:
        """Renews the lease, and returns how many jobs it took back from dead workers."""
        began = time.time()
        dead = col(Worker.seen_at) < CLOCK - self.lease
        with self.db.sql.begin() as connection:  # not under the write lock, for which a busy worker could wait long
            self.renew(connection)
            any_dead = connection.scalar(sa.select(sa.exists().where(dead))) or queues.any_orphans(connection)
        if self._out_of_touch:
            self._in_touch_since = time.time()
        self._renewed_at = began
        # After an outage of the database every lease is stale, so the others get time to renew theirs.
        if not any_dead or began - self._in_touch_since < self.lease / 2:
            return 0
        with self.db.locked() as connection:
            connection.execute(sa.delete(Worker).where(dead, col(Worker.id) != self.id))
            return queues.release_orphans(connection)

    @property
    def _out_of_touch(self) -> bool:
        return time.time() - self._renewed_at > self.lease / 2

    @property
    def _now(self) -> object:
        return time.time() if self.alone else CLOCK
