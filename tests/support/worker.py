"""A worker with only the engine: `python -m tests.support.worker URL`. It prints a line as each job starts and ends.

Each line of its input is the JSON of [label, seconds, lane], and enqueues a job that takes so long.
"""

import asyncio
import json
import sys

from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate


async def main(url):
    async def work(label, seconds):
        print("started", label, flush=True)
        await asyncio.sleep(seconds)
        await db.write(lambda tx: None)
        print("ended", label, flush=True)

    async def obey():
        lines = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
        async for line in lines:
            await db.write(
                lambda tx, label, seconds, lane: tx.enqueue("work", label, seconds, lane=lane), *json.loads(line)
            )

    db = Database(url)
    db.claim()
    migrate(db)
    engine = Engine(db, {"work": work}, lease=3)
    await engine.prepare()
    engine.start()
    print("ready", flush=True)
    orders = asyncio.create_task(obey())
    await engine.superseded.wait()
    print("superseded", flush=True)
    await orders


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
