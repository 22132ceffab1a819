"""Many runs through one process: does memory stay flat, and are the last as quick as the first?

`python -m tests.bench.soak [RUNS [postgres]]`. One request in five sets a re-entry that wakes, which is a second run.
"""

import asyncio
import itertools
import re
import statistics
import sys

import psutil

from backsoon.adapters.sandbox.model import call, say
from backsoon.storage.tables import Scope
from tests.bench.measuring import UNLIMITED, cpu_seconds, megabytes, seed, size
from tests.support.deployment import deployed
from tests.support.postgres import ScratchPostgres, scratch_database

AT_ONCE, PEOPLE = 4, 101


def respond(request):
    if "You have woken" in request.text:
        return say("Back again.")
    number = int(re.findall(r"ask-(\d+)", request.text)[-1])
    if number % 5 or request.tool_results:
        return say("An answer.")
    return call("come_back", goal="Look again.", in_seconds=0)


class Soaked:
    """One bot, and the people who keep it busy."""

    def __init__(self, deployment):
        self.deployment, self.slack, self.runs, self.numbers = deployment, deployment.slack, 0, itertools.count()
        self.people = [self.slack.add_person(f"person{number}") for number in range(PEOPLE)]
        self.slack.general.members |= {person.id: person for person in self.people}

    async def start(self):
        self.deployment.model.script = respond
        self.deployment.settings |= UNLIMITED
        scope = Scope(channel=self.slack.general.id, action="reply", person="", pin="trusted")
        await seed(self.deployment.database_url, 1, lambda tx, _: tx.add(scope))
        self.worker = await self.deployment.start()
        return self

    async def converse(self, waits, until):
        while self.runs < until:
            number = next(self.numbers)
            posts = 1 if number % 5 else 2
            self.runs += posts
            asked = self.slack.mention(f"ask-{number}", by=self.people[number % PEOPLE])
            await self.slack.until(lambda: len(asked.replies) >= posts, timeout=60)  # noqa: B023
            waits.append(float(asked.replies[0].ts) - float(asked.ts))

    async def work(self, runs):
        """Gives the median time to a reply, and the CPU for a run, in ms."""
        waits, first, cpu = [], self.runs, cpu_seconds(self.worker)
        await asyncio.gather(*(self.converse(waits, first + runs) for _ in range(AT_ONCE)))
        for record in (self.deployment.model.requests, self.slack.calls, self.slack.link.events, self.worker.output):
            record.clear()  # or the sandbox's own growth would show as the bot's
        return statistics.median(waits) * 1000, (cpu_seconds(self.worker) - cpu) / (self.runs - first) * 1000


async def soak(runs, urls=(None, None)):
    block = max(runs // 20, 10)
    async with deployed(urls[0]) as first, deployed(urls[1]) as second:
        old = await Soaked(first).start()
        print(f"{'runs':>6} {'reply ms':>9} {'CPU ms a run':>13} {'memory MB':>10} {'files':>6}")
        while old.runs < runs - block:
            reply, cpu = await old.work(block)
            files = psutil.Process(old.worker.process.pid).num_fds()
            print(f"{old.runs:>6} {reply:>9.1f} {cpu:>13.1f} {megabytes(old.worker):>10.1f} {files:>6}", flush=True)

        # A machine's speed drifts over minutes, so the last runs take turns with a new bot's first.
        new = await Soaked(second).start()
        turns = [(await new.work(block // 10), await old.work(block // 10)) for _ in range(10)]
        for name, figures in zip(("first", "last"), zip(*turns, strict=True), strict=True):
            reply, cpu = map(statistics.mean, zip(*figures, strict=True))
            print(f"the {name} {block:,}: reply {reply:.1f} ms, CPU {cpu:.1f} ms a run")
        print(f"memory after {old.runs:,} runs: {megabytes(old.worker):.1f} MB")


if __name__ == "__main__":
    if "postgres" in sys.argv:
        with ScratchPostgres() as server, scratch_database(server.url) as url:
            asyncio.run(soak(size(20_000), (server.url, url)))
    else:
        asyncio.run(soak(size(20_000)))
