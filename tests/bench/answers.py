"""Plain questions: one at a time with a model that takes no time, then all at once with one that takes a second."""

import asyncio
import statistics
import time

from tests.bench.measuring import UNLIMITED, cpu_seconds, megabytes, next_of, size, spread
from tests.support.deployment import deployed


async def main(count):
    async with deployed() as deployment:
        slack, model = deployment.slack, deployment.model
        deployment.settings |= UNLIMITED
        worker = await deployment.start()
        await slack.expect(thread=slack.mention("warm up"))
        await asyncio.sleep(1)
        print(f"idle memory: {megabytes(worker):.0f} MB")

        waits, calls = [], len(slack.calls)
        for _ in range(50):
            seen, began = len(slack.calls), time.time()
            slack.mention("What is the capital of France?")
            waits.append((await next_of(slack.calls, seen, lambda call: call.method == "chat.postMessage")).at - began)
            await asyncio.sleep(0.1)
        asked = model.requests[1:]
        tokens = [sum(count for name, count in each.usage.items() if "input" in name) for each in asked]
        each = f"{len(asked) / 50:g} model and {(len(slack.calls) - calls) / 50:g} Slack calls"
        print(f"mention to reply: {spread(waits)}; {each} each")
        print(
            f"input tokens each: {statistics.mean(tokens):.0f}, billed {statistics.mean(r.billed for r in asked):.0f}"
        )

        model.delay, posts, calls = 1, len(slack.said), len(slack.calls)
        began, cpu = time.perf_counter(), cpu_seconds(worker)
        for number in range(count):
            slack.mention(f"Question {number}")
        await slack.until(lambda: len(slack.said) == posts + count, timeout=120)
        cpu, calls = (cpu_seconds(worker) - cpu) / count, (len(slack.calls) - calls) / count
        each = f"{cpu * 1000:.1f} ms CPU and {calls:g} Slack calls"
        print(f"{count} at once: {time.perf_counter() - began:.2f} s; {each} each")


if __name__ == "__main__":
    asyncio.run(main(size(200)))
