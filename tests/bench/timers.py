"""Memory and lateness, with no other timers pending and with very many."""

import asyncio
import random
import re
import time
from datetime import UTC, datetime

from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.types import DAY
from backsoon.storage.tables import Reentry
from tests.bench.measuring import UNLIMITED, cpu_seconds, megabytes, seed, size, spread
from tests.support.deployment import deployed

FIRED = 40


def remind(request):
    if request.tool_results:
        return say("Set")
    due = float(re.findall(r"due ([\d.]+)", request.tail)[0])
    return call("come_back", goal="Remind", at=datetime.fromtimestamp(due, UTC).isoformat(), say=f"fired {due}")


async def measure(count):
    async with deployed() as deployment:
        slack, chance = deployment.slack, random.Random(count)
        deployment.settings |= UNLIMITED

        def arm(tx, number):
            due, thread = tx.now + chance.uniform(1, 300) * DAY, f"1700000000.{number:06}"
            place = {"task_id": f"{slack.general.id}:{thread}", "channel": slack.general.id, "thread": thread}
            terms = {"owner": f"U{number % 1000}", "zone": "UTC", "created_at": tx.now, "due_at": due, "goal": "Later"}
            tx.add(Reentry(id=number + 1, key=str(number), run_id="", **place, **terms))
            tx.enqueue("due", number + 1, due, at=due)

        await seed(deployment.database_url, count, arm)
        worker = await deployment.start()
        await slack.expect(thread=slack.mention("warm up"))
        cpu = cpu_seconds(worker)
        await asyncio.sleep(5)
        idle = f"{megabytes(worker):.0f} MB and {(cpu_seconds(worker) - cpu) / 5:.1%} of a core when idle"

        deployment.model.script, start = remind, time.time() + 6
        for number in range(FIRED):
            slack.mention(f"due {start + (number + chance.random() / 2) * 0.4:.3f}")
        await slack.until(lambda: len(slack.posts(f"{slack.member.mention} fired")) == FIRED, timeout=60)
        late = [float(post.ts) - float(re.findall(r"fired ([\d.]+)", post.text)[0]) for post in slack.posts("> fired")]
        print(f"{count:,} timers pending: {idle}; a reminder is in Slack late by {spread(late)}")


if __name__ == "__main__":
    for count in (0, size(100_000)):
        asyncio.run(measure(count))
