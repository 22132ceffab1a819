"""What the benchmarks of a running bot share."""

import asyncio
import statistics
import sys
import time

import psutil

from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate

UNLIMITED = {"daily_budget_usd": 10_000, "asks_per_minute": 100_000, "reentries_per_user": 1_000_000}
UNLIMITED |= dict.fromkeys(["sends_per_hour", "sends_per_day", "fixed_sends_per_hour"], 100_000)


def size(default):
    return int(sys.argv[1]) if sys.argv[1:] else default


def spread(seconds):
    ordered = sorted(seconds)
    return f"median {statistics.median(ordered) * 1000:.1f} ms, p95 {ordered[len(ordered) * 95 // 100] * 1000:.1f} ms"


def megabytes(worker):
    return psutil.Process(worker.process.pid).memory_info().rss / 2**20


def cpu_seconds(worker):
    return sum(psutil.Process(worker.process.pid).cpu_times()[:2])


async def next_of(items, seen, holds=lambda _: True):
    """The first item after the `seen` ones that passes. Items carry their own time, so polling adds nothing."""
    deadline = time.monotonic() + 60
    while not (found := next(filter(holds, items[seen:]), None)):
        assert time.monotonic() < deadline, "the bot did not answer"
        await asyncio.sleep(0.005)
    return found


async def reply_times(slack, count, pause):
    """From each mention to its post, one at a time."""
    waits = []
    for _ in range(count):
        seen, began = len(slack.calls), time.time()
        slack.mention("What is the capital of France?")
        waits.append((await next_of(slack.calls, seen, lambda call: call.method == "chat.postMessage")).at - began)
        await asyncio.sleep(pause)
    return waits


async def burst(deployment, count):
    """Questions all at once, to a model that takes a second. Gives the seconds for all, and the bot's CPU for each."""
    slack, workers = deployment.slack, deployment.workers
    deployment.model.delay, posts = 1, len(slack.said)
    began, cpu = time.perf_counter(), sum(map(cpu_seconds, workers))
    for number in range(count):
        slack.mention(f"Question {number}")
    await slack.until(lambda: len(slack.said) == posts + count, timeout=120)
    return time.perf_counter() - began, (sum(map(cpu_seconds, workers)) - cpu) / count


async def seed(url, count, add):
    """Calls `add(tx, number)` that many times, on a database that no bot is serving yet."""
    db = Database(url)
    migrate(db)
    engine = Engine(db, {})
    await engine.prepare()
    for start in range(0, count, 200):
        await db.write(lambda tx, start=start: [add(tx, n) for n in range(start, min(start + 200, count))])
    await engine.stop()
    db.close()
