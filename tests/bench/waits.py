"""Many waits armed: messages that match none, and the time from one that does to its model request."""

import asyncio
import random
import sqlite3
import time
from dataclasses import asdict

from backsoon.adapters.sandbox.model import call
from backsoon.policies.matching import Filter
from backsoon.storage import reentries
from backsoon.storage.tables import Reentry
from tests.bench.measuring import UNLIMITED, cpu_seconds, next_of, seed, size, spread
from tests.support.deployment import deployed

MESSAGES = 10_000
WORDS = "deploy build service cache queue latency rollback review customer release failed ok slow region".split()  # noqa: SIM905


async def measure(count, channel_count):
    async with deployed() as deployment:
        slack, model, chance = deployment.slack, deployment.model, random.Random(channel_count)
        deployment.settings |= UNLIMITED
        members = [slack.bot, slack.member, slack.deploy_bot]
        channels = [slack.add_channel(f"alerts-{number}", members) for number in range(channel_count)]
        thread = slack.say("Watch these", ago=60)

        def arm(tx, number):
            wanted = Filter(channels[number % channel_count].id, contains=[f"service-{number} failed"])
            place = {"task_id": f"{slack.general.id}:{thread.ts}", "channel": slack.general.id, "thread": thread.ts}
            wait = Reentry(key=str(number), run_id="", owner=slack.member.id, zone="UTC", created_at=tx.now, **place)
            wait.goal, wait.watched, wait.event = "Report it", wanted.channel, asdict(wanted)
            wait.sources = [slack.general.id, wanted.channel]
            tx.add(wait)
            reentries.revise(tx, wait)

        await seed(deployment.database_url, count, arm)
        worker = await deployment.start()
        model.script = lambda _: call("stay_quiet", reason="measured")
        observer = sqlite3.connect(deployment.folder / "bot.db")
        parents = [slack.say("A discussion", channel=channel) for channel in channels]
        await slack.settle(1)
        print(f"{count:,} waits on {channel_count} channels")

        for kind in ("alerts", "replies among people"):
            [version] = observer.execute("PRAGMA data_version").fetchone()
            began, cpu = time.perf_counter(), cpu_seconds(worker)
            for number in range(MESSAGES):
                text = f"{' '.join(chance.choices(WORDS, k=20))} service-{number} ok"
                if kind == "alerts":
                    slack.alert(text, channel=chance.choice(channels))
                else:
                    slack.say(text, thread=chance.choice(parents))
            await slack.acked(timeout=120)
            rate, each = MESSAGES / (time.perf_counter() - began), (cpu_seconds(worker) - cpu) / MESSAGES
            wrote = observer.execute("PRAGMA data_version").fetchone() != (version,)
            print(f"  unmatched {kind}: {rate:,.0f} a second, {each * 1000:.2f} ms CPU each,", end=" ")
            print(f"{len(model.requests)} model calls, {'a' if wrote else 'no'} write")

        waits = []
        for number in chance.sample(range(count), min(count, 50)):
            seen, began = len(model.requests), time.time()
            slack.alert(f"Alert: service-{number} failed", channel=channels[number % channel_count])
            waits.append((await next_of(model.requests, seen)).at - began)
            await asyncio.sleep(0.1)
        print(f"  match to model request: {spread(waits)}")


if __name__ == "__main__":
    for channel_count in (1, 100):
        asyncio.run(measure(size(10_000), channel_count))
