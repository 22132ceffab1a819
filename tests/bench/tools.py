"""Each of the core tools, and a run's opening, on a small workspace and a large one. Times include one model call."""

import asyncio
import statistics
import time

from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.types import DAY
from tests.bench.measuring import UNLIMITED, next_of, size
from tests.support.deployment import deployed

TIMES = 7


async def measure(messages, people):
    async with deployed() as deployment:
        slack, model = deployment.slack, deployment.model
        deployment.settings |= UNLIMITED
        crowd = [slack.add_person(f"person{number}") for number in range(people)]
        here, there = (slack.add_channel(name, [slack.bot, slack.member, *crowd]) for name in ("here", "there"))
        root = slack.say("A long thread", channel=here, ago=6 * DAY)
        for number in range(messages):
            text, by = f"Remark {number} on the state of the checkout service and its queue", crowd[number % people]
            slack.say(text, thread=root, by=by, ago=5 * DAY * (1 - number / messages))
            slack.say(text, channel=there, by=by, ago=5 * DAY * (1 - number / messages))
        await deployment.start()
        await slack.expect(thread=slack.mention("warm up"))
        print(f"{messages:,} messages in a thread and a channel, {people:,} members: first time; then (Slack calls)")

        async def timed(name, tool_call, **how):
            seconds, calls = [], []
            for number in range(TIMES):
                step = tool_call and tool_call(number)
                model.script = lambda request, step=step: step if step and not request.tool_results else say("done")
                seen, before, began = len(model.requests), len(slack.calls), time.time()
                question = slack.mention("go", **how or {"channel": here})
                last = await next_of(model.requests, seen + bool(step))
                assert not any(result.get("is_error") for result in last.tool_results), last.tool_results
                seconds.append(last.at - (model.requests[seen].at if step else began))
                calls.append(sum(each.at < last.at for each in slack.calls[before:]))
                await slack.expect("done", thread=question, after=question)
                await slack.settle(0.1)
            then = f"{statistics.median(seconds[1:]) * 1000:.0f} ms ({statistics.median(calls[1:]):g})"
            print(f"  {name}: {seconds[0] * 1000:.0f} ms ({calls[0]}); {then}")

        await timed("opening in the thread", None, thread=root)
        await timed("read_channel", lambda _: call("read_channel", channel="#there"))
        await timed("read_channel, a thread", lambda _: call("read_channel", channel="#here", thread=root.ts))
        await timed("search", lambda _: call("search", contains=["remark 7"]))
        await timed("update_ledger", lambda _: call("update_ledger", findings=["A finding"]))
        await timed("come_back, a time", lambda _: call("come_back", goal="Later", in_seconds=DAY))
        wait = {"channel": "#there", "contains": ["remark 7"]}
        await timed("come_back, an event", lambda _: call("come_back", goal="Later", event=wait))
        await timed("status", lambda _: call("status"))
        await timed("cancel_reentry", lambda number: call("cancel_reentry", id=f"R{number + 1}"))
        await timed("post_message", lambda _: call("post_message", channel="#there", text="News"))


if __name__ == "__main__":
    asyncio.run(measure(20, 5))
    asyncio.run(measure(size(2000), size(2000) * 5 // 2))
