"""The engine alone: from a commit to its job's first line, and the CPU that a job costs, singly and in a burst."""

import asyncio
import statistics
import sys
import tempfile
import time

from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate
from tests.support.postgres import ScratchPostgres


async def measure(name, url, jobs):
    started = asyncio.Queue()

    async def note():
        started.put_nowait(time.perf_counter())

    db = Database(url)
    migrate(db)
    engine = Engine(db, {"note": note})
    await engine.prepare()
    engine.start()

    async def enqueue(lane):
        await db.write(lambda tx: tx.enqueue("note", lane=lane))

    async def singly():
        waits = []
        for number in range(jobs):
            began = time.perf_counter()
            await enqueue(f"single {number}")
            waits.append(await started.get() - began)
            await asyncio.sleep(0.02)
        return f"enqueue to start {statistics.median(waits) * 1000:.1f} ms"

    async def at_once(lanes):
        began = time.perf_counter()
        await asyncio.gather(*(enqueue(f"burst {number % lanes}") for number in range(jobs)))
        last = [await started.get() for _ in range(jobs)][-1]
        return f"all started in {last - began:.2f} s"

    async def idle():
        await asyncio.sleep(jobs * 0.02)
        return "as long as the single jobs paused"

    for label, work in (("singly", singly()), ("burst", at_once(jobs)), ("one lane", at_once(1)), ("idle", idle())):
        cpu = time.process_time()
        outcome = await work
        await asyncio.sleep(0.3)
        print(f"{name}, {jobs} jobs, {label}: {outcome}, {(time.process_time() - cpu) / jobs * 1000:.2f} ms CPU each")
    await engine.stop()
    db.close()


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 200
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure("SQLite", f"sqlite:///{folder}/bench.db", size))
    with ScratchPostgres() as server:
        asyncio.run(measure("Postgres", server.url, size))
