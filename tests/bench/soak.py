"""Many runs through one process: does memory stay flat, and are the last as quick as the first?

`python -m tests.bench.soak [RUNS [postgres]]`. One request in five sets a re-entry that wakes, which is a second run.
"""

import asyncio
import re
import statistics
import sys
import time

import psutil

from backsoon.adapters.sandbox.model import call, say
from backsoon.storage.database import Database
from backsoon.storage.migrations import migrate
from backsoon.storage.tables import Scope
from tests.support.deployment import deployed
from tests.support.postgres import ScratchPostgres

AT_ONCE = 4


def respond(request):
    if "You have woken" in request.text:
        return say("Back again.")
    number = int(re.findall(r"ask-(\d+)", request.text)[-1])
    if number % 5 or request.tool_results:
        return say("An answer.")
    return call("come_back", goal="Look again.", in_seconds=0)


async def soak(runs, url=None):
    async with deployed(url) as deployment:
        slack, numbers = deployment.slack, iter(range(runs))
        deployment.model.script = respond
        roomy = ("sends_per_hour", "sends_per_day", "asks_per_minute", "daily_budget_usd")
        deployment.settings |= dict.fromkeys(roomy, 10**6)
        db = Database(deployment.database_url)
        migrate(db)
        await db.write(lambda tx: tx.add(Scope(channel=slack.general.id, action="reply", person="", pin="trusted")))
        db.close()
        worker = await deployment.start()
        process = psutil.Process(worker.process.pid)

        async def converse(waits, until):
            nonlocal done
            while done < until:
                number = next(numbers)
                posts = 1 if number % 5 else 2
                done += posts
                asked = slack.mention(f"ask-{number}")
                await slack.until(lambda: len(asked.replies) >= posts, timeout=60)  # noqa: B023
                waits.append(float(asked.replies[0].ts) - float(asked.ts))

        done, block = 0, max(runs // 20, 10)
        print(f"{'runs':>6} {'reply ms':>9} {'CPU ms a run':>13} {'memory MB':>10} {'files':>6}")
        while done < runs:
            waits, first, cpu = [], done, sum(process.cpu_times()[:2])
            await asyncio.gather(*(converse(waits, first + block) for _ in range(AT_ONCE)))
            each = (sum(process.cpu_times()[:2]) - cpu) / (done - first) * 1000
            memory, reply = process.memory_info().rss / 2**20, statistics.median(waits) * 1000
            print(f"{done:>6} {reply:>9.1f} {each:>13.1f} {memory:>10.1f} {process.num_fds():>6}", flush=True)
            for record in (deployment.model.requests, slack.calls, slack.link.events, worker.output):
                record.clear()  # or the sandbox's own growth would show as the bot's


if __name__ == "__main__":
    size, began = int(sys.argv[1]) if sys.argv[1:] else 20_000, time.monotonic()
    if "postgres" in sys.argv:
        with ScratchPostgres() as server:
            asyncio.run(soak(size, server.url))
    else:
        asyncio.run(soak(size))
    print(f"{size} runs in {time.monotonic() - began:.0f} s")
