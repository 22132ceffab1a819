import asyncio
import json
import signal
import sys
import time
from contextlib import asynccontextmanager

import pytest
import sqlalchemy as sa

from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate
from tests.support.postgres import ScratchPostgres, need_binaries


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/bot.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@asynccontextmanager
async def running(url, start=True, **handlers):
    db = Database(url)
    migrate(db)
    engine = Engine(db, handlers)
    await engine.prepare()
    if start:
        engine.start()
    try:
        yield engine
    finally:
        await engine.stop()
        db.close()


async def enqueue(engine, name, *args, **options):
    await engine.db.write(lambda tx: tx.enqueue(name, *args, **options))


async def drained(engine):
    while (left := await engine.backlog()).running or left.waiting or left.delayed:
        await asyncio.sleep(0.02)


async def test_a_lane_runs_in_order_and_one_at_a_time_while_other_lanes_go_on(url):
    events, gate = [], asyncio.Event()

    async def work(number):
        events.append(("start", number))
        await gate.wait()
        events.append(("end", number))

    async def open_gate():
        gate.set()

    async with running(url, work=work, open_gate=open_gate) as engine:
        for number in range(6):
            await enqueue(engine, "work", number, lane="a")
        await enqueue(engine, "open_gate", lane="b")
        await drained(engine)
        prefix = "" if engine.db.path else "dbos."
        with engine.db.reading() as tx:
            for table in ("workflow_status", "workflow_input", "workflow_output"):
                while tx.scalar(sa.text(f"SELECT count(*) FROM {prefix}{table}")):  # nothing is kept of a finished job
                    await asyncio.sleep(0.02)
    assert events == [(what, number) for number in range(6) for what in ("start", "end")]


async def test_a_job_runs_only_if_its_transaction_commits_and_not_before_its_time(url):
    ran = {}

    async def note(label):
        ran[label] = time.time()

    def fail(tx):
        tx.enqueue("note", "rolled back", lane="a")
        raise ValueError

    async with running(url, note=note) as engine:
        with pytest.raises(ValueError):
            await engine.db.write(fail)
        due = {"soon": time.time() + 0.2, "delayed": time.time() + 2.2}
        await enqueue(engine, "note", "delayed", at=due["delayed"], lane="a")
        await enqueue(engine, "note", "soon", at=due["soon"])
        await enqueue(engine, "note", "now", lane="a")
        await drained(engine)
    assert ran.keys() == {"now", "soon", "delayed"}
    assert ran["now"] < ran["delayed"] and all(ran[label] >= at for label, at in due.items())


async def test_a_job_that_fails_is_tried_again_and_does_not_block_its_lane(tmp_path):
    calls = []

    async def work(label):
        calls.append(label)
        if calls == ["flaky"]:
            raise RuntimeError

    async with running(f"sqlite:///{tmp_path}/bot.db", work=work) as engine:
        await engine.db.write(lambda tx: [tx.enqueue("work", label, lane="a") for label in ("flaky", "next")])
        await drained(engine)
    assert calls == ["flaky", "next", "flaky"]


async def test_a_commit_whose_answer_is_lost_still_runs_its_job(url):
    ran = asyncio.Event()

    async def note():
        ran.set()

    async with running(url, note=note) as engine:

        def lose_answer(connection):
            connection.connection.commit()
            raise ConnectionError

        def add(tx):
            sa.event.listen(tx.connection(), "commit", lose_answer)
            tx.enqueue("note", lane="a")

        with pytest.raises(ConnectionError):
            await engine.db.write(add)
        await ran.wait()


async def test_a_stop_finishes_what_it_can_and_the_next_start_takes_up_the_rest(url):
    started, ended, stuck = asyncio.Queue(), [], True

    async def work(label):
        started.put_nowait(label)
        await (asyncio.Future() if stuck and label == "slow" else asyncio.sleep(0.05))
        ended.append(label)

    async with running(url, work=work) as engine:
        await engine.db.write(lambda tx: [tx.enqueue("work", label, lane="a") for label in ("slow", "behind")])
        await enqueue(engine, "work", "quick", lane="b")
        assert {await started.get(), await started.get()} == {"slow", "quick"}
        await engine.stop(grace=0.5)
    assert ended == ["quick"]
    stuck = False
    async with running(url, work=work) as engine:
        await drained(engine)
    assert ended == ["quick", "slow", "behind"]


async def test_the_backlog_tells_a_job_that_nobody_takes_from_one_that_waits_its_turn(url):
    async with running(url, start=False) as engine:
        await enqueue(engine, "hang", lane="a")
        await enqueue(engine, "hang", lane="a")
        await enqueue(engine, "hang", at=time.time() + 3600)
        unserved = await engine.backlog()
    async with running(url, hang=asyncio.Event().wait) as engine:
        while not (served := await engine.backlog()).running:
            await asyncio.sleep(0.02)
    assert (unserved.running, unserved.waiting, unserved.delayed) == (0, 2, 1) and unserved.overdue_seconds > 0
    assert (served.running, served.waiting, served.delayed, served.overdue_seconds) == (1, 1, 1, 0)


class Worker:
    def __init__(self, process, heard):
        self.process, self.heard = process, heard
        self.listener = asyncio.create_task(self.listen())

    async def listen(self):
        async for line in self.process.stdout:
            self.heard.append((self, line.decode().strip()))

    def enqueue(self, label, seconds, lane):
        self.process.stdin.write(json.dumps([label, seconds, lane]).encode() + b"\n")

    async def says(self, line):
        while (self, line) not in self.heard:
            assert self.process.returncode is None
            await asyncio.sleep(0.02)


@asynccontextmanager
async def workers(url, count):
    command, heard, pipe = [sys.executable, "-m", "tests.support.worker", url], [], asyncio.subprocess.PIPE
    team = [
        Worker(await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe), heard) for _ in range(count)
    ]
    try:
        for worker in team:
            await worker.says("ready")
        yield team
    finally:
        for worker in team:
            if worker.process.returncode is None:
                worker.process.kill()
            await worker.process.wait()


async def test_workers_start_together_outlast_a_database_restart_and_take_over_from_a_frozen_one():
    need_binaries()
    with ScratchPostgres() as server:
        async with workers(server.url, 2) as (first, second):
            first.enqueue("across", 1, "a")
            await first.says("started across")
            await asyncio.to_thread(server.stop)
            await asyncio.sleep(3.5)  # longer than a lease, yet nobody has died
            await asyncio.to_thread(server.start)
            await first.says("ended across")

            first.enqueue("frozen", 1, "b")
            await first.says("started frozen")
            first.process.send_signal(signal.SIGSTOP)
            second.enqueue("behind", 0, "b")
            await second.says("ended behind")
            first.process.send_signal(signal.SIGCONT)
            await first.says("superseded")

    said = [line for worker, line in second.heard if worker is second and line.startswith(("started", "ended"))]
    assert said == ["started frozen", "ended frozen", "started behind", "ended behind"]
    assert (first, "ended frozen") not in first.heard
