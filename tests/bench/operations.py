"""What an operator waits for: each command, start and stop, recovery, and each way of running the bot.

`python -m tests.bench.operations [RUNS [commands|recovery|modes]]`. The large database has that many past runs, and ten
times as many audit rows.
"""

import asyncio
import contextlib
import signal
import statistics
import subprocess
import sys
import time

from backsoon.adapters.sandbox.model import call, say
from backsoon.bot.operations.retention import forget_older_than
from backsoon.storage.database import Database
from backsoon.storage.tables import Signal, Step
from tests.bench.measuring import UNLIMITED, burst, next_of, reply_times, seed, size, spread
from tests.support import history
from tests.support.deployment import deployed, fetch
from tests.support.postgres import ScratchPostgres, free_port, scratch_database

SETUP_ANSWERS = b"xoxb-made-up\nxapp-made-up\nmade-up\n\n\n"
COMMANDS = [
    "--help",
    "--env-file new.env setup",
    "doctor",
    "backup {n}.db",
    "audit",
    "audit --csv",
    "report",
    "calibrate",
]


async def timed(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def command(deployment, line):
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(
        *deployment.program, *line.split(), env=deployment.env, cwd=deployment.folder, **quiet
    )
    _, errors = await process.communicate(SETUP_ANSWERS)
    assert process.returncode == 0, errors.decode()


async def commands(runs):
    async with deployed() as deployment:
        await seed(deployment.database_url, 0, None)
        with contextlib.closing(Database(deployment.database_url)) as db:
            history.fill(db, runs=runs, audit=10 * runs, days=60)
            message, now = {"role": "user", "content": "word " * 200}, time.time()
            history.insert(db, Step, ({"run_id": f"run{n}", "position": 0, "message": message} for n in range(runs)))
            said = {"task_id": "C:1", "kind": "ask", "user": "U", "text": "word " * 20, "pending": False}
            ages = (60 * 86400 * n / runs for n in range(runs))
            history.insert(db, Signal, (said | {"key": str(age), "created_at": now - age} for age in ages))

            print(f"With {runs:,} runs and {10 * runs:,} audit rows (median of 3):")
            for line in COMMANDS:
                seconds = [await timed(command(deployment, line.format(n=n))) for n in range(3)]
                print(f"  backsoon {line.format(n='copy')}: {statistics.median(seconds):.2f} s")
            print(f"  start to serving: {await timed(deployment.start()):.2f} s")
            worker = deployment.workers[-1]
            for path in ("/healthz", "/metrics"):
                print(f"  {path}: {spread([await timed(fetch(worker.port, path)) for _ in range(20)])}")
            print(f"  SIGTERM when idle: {await timed(worker.end(signal.SIGTERM)):.2f} s")
            for which in ("a month's backlog", "nothing to do"):
                print(f"  retention, {which}: {await timed(forget_older_than(db, 30)):.2f} s")


async def interrupt(deployment):
    """Leaves a run in its second model call, and says how to wait for that call to be made again."""
    requests = deployment.model.requests

    async def script(request):
        if len(requests) == seen + 2:
            await asyncio.sleep(600)
        return say("An answer.") if request.tool_results else call("update_ledger", next_step="Go on.")

    seen, deployment.model.script = len(requests), script
    deployment.slack.mention("A question")
    await next_of(requests, seen + 1)

    async def resumed_at():
        again = await next_of(requests, seen + 2)
        assert again.tool_results, "a finished model call was repeated"
        await deployment.slack.settle()
        return again.at

    return resumed_at


async def recovery(server):
    async with deployed() as deployment:
        worker, waits = await deployment.start(), []
        for _ in range(5):
            resumed_at = await interrupt(deployment)
            await worker.end()
            worker = await deployment.start()
            waits.append(await resumed_at() - worker.started_at)
        print(f"SQLite, from the start after a SIGKILL to the run going on: at most {max(waits):.2f} s in 5")
        await interrupt(deployment)
        print(f"SIGTERM in a run that does not finish: {await timed(worker.end(signal.SIGTERM)):.2f} s")

    for how in (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM):
        with scratch_database(server.url) as url:
            async with deployed(url) as deployment:
                first = await deployment.start()
                resumed_at = await interrupt(deployment)
                await deployment.start()
                began = time.time()
                first.process.send_signal(how)
                print(f"Postgres, from {how.name} to another worker going on: {await resumed_at() - began:.1f} s")

    with ScratchPostgres() as doomed:
        async with deployed(doomed.url) as deployment:
            worker = await deployment.start()
            await interrupt(deployment)
            await asyncio.to_thread(doomed.stop)
            await asyncio.sleep(2)
            print(f"SIGTERM with the database down: {await timed(worker.end(signal.SIGTERM)):.2f} s")


async def answers(name, url=None, workers=1, http=False, count=200):
    async with deployed(url) as deployment:
        slack = deployment.slack
        deployment.settings |= UNLIMITED
        if http:
            deployment.settings["port"] = free_port()
            slack.use_http(deployment.settings["port"])
        first_start = await timed(deployment.start())
        for _ in range(1, workers):
            await deployment.start()
        waits = await reply_times(slack, 55, 0.05)
        took, cpu = await burst(deployment, count)
        print(f"{name}: first start {first_start:.2f} s; mention to reply {spread(waits[5:])}; ", end="")
        print(f"{count} at once in {took:.2f} s, {cpu * 1000:.1f} ms of the bot's CPU each")


async def modes(server):
    await answers("SQLite, Socket Mode")
    await answers("SQLite, HTTP mode", http=True)
    for workers in (1, 2):
        with scratch_database(server.url) as url:
            await answers(f"Postgres, {workers} worker(s)", url, workers)


async def main(runs, parts):
    if "commands" in parts:
        await commands(100)
        await commands(runs)
    with ScratchPostgres() as server:
        for part in (recovery, modes):
            if part.__name__ in parts:
                await part(server)


if __name__ == "__main__":
    asyncio.run(main(size(100_000), sys.argv[2:] or ["commands", "recovery", "modes"]))
