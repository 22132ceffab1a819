"""Plain questions: one at a time with a model that takes no time, then all at once with one that takes a second."""

import asyncio
import statistics

from tests.bench.measuring import UNLIMITED, burst, megabytes, reply_times, size, spread
from tests.support.deployment import deployed


async def main(count):
    async with deployed() as deployment:
        slack, model = deployment.slack, deployment.model
        deployment.settings |= UNLIMITED
        worker = await deployment.start()
        await slack.expect(thread=slack.mention("warm up"))
        await asyncio.sleep(1)
        print(f"idle memory: {megabytes(worker):.0f} MB")

        calls = len(slack.calls)
        waits = await reply_times(slack, 50, 0.1)
        asked = model.requests[1:]
        tokens = [sum(count for name, count in each.usage.items() if "input" in name) for each in asked]
        each = f"{len(asked) / 50:g} model and {(len(slack.calls) - calls) / 50:g} Slack calls"
        print(f"mention to reply: {spread(waits)}; {each} each")
        print(
            f"input tokens each: {statistics.mean(tokens):.0f}, billed {statistics.mean(r.billed for r in asked):.0f}"
        )

        calls = len(slack.calls)
        took, cpu = await burst(deployment, count)
        each = f"{cpu * 1000:.1f} ms CPU and {(len(slack.calls) - calls) / count:g} Slack calls"
        print(f"{count} at once: {took:.2f} s; {each} each")


if __name__ == "__main__":
    asyncio.run(main(size(200)))
