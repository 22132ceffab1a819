"""The commands and tools of the opt-in features, with all of them on. `python -m tests.bench.features [NOTES]`.

The sandbox shares the bot's process. A tool's time runs from the model request that calls it to the next one.
"""

import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from sqlmodel import update

from backsoon.adapters.sandbox.model import call, say
from backsoon.bot.operations.logs import configure_logging
from backsoon.bot.settings import Settings
from backsoon.policies.types import Feature
from backsoon.storage.memory_tables import Note
from tests.bench import recall
from tests.bench.commands import REPEATS, measure
from tests.bench.measuring import UNLIMITED, size
from tests.support import mcp_process
from tests.support.team import assembled

QUESTION = "On which day do we get our wages?"


async def populate(folder, count, channel):
    async with recall.notebook_of_the_set(folder) as (notebook, vectors, _):
        recall.fill(notebook.db, vectors, len(vectors), count)
        with notebook.db.writing() as tx:
            tx.exec(update(Note).values(channel=channel, sources=[channel]))


async def commands(team):
    slack, numbers = team.slack, itertools.count(1)

    def typed(text):
        return slack.command(text.format(n=next(numbers)), by=slack.admin)

    async def offered():
        await slack.command(f"mission stop M{max(1, len(cards))}", by=slack.admin)
        cards.append(await typed("mission start find unanswered questions"))
        return cards[-1]

    cards = []
    listed = ["orient", "memory", f"memory {QUESTION}", "forget N{n}", "instructions set Be brief {n}"]
    for text in [*listed, "instructions", "instructions history", "instructions rollback", "mission list"]:
        await measure(team, text[:28], lambda text=text: typed(text))
    await measure(team, "button Start", lambda card: slack.click(card, "Start", by=slack.admin), offered)
    await measure(team, "App Home", lambda: slack.open_home(slack.admin))


async def tools(team):
    team.fallback = lambda request: say('{"same": [], "replaced": []}' if request.schema else "Found it.")
    steps = {
        "a run's opening": None,
        "remember": lambda n: call("remember", note=f"Office {n} closes at {n + 3} on Fridays"),
        "recall": lambda _: call("recall", query=QUESTION),
        "forget": lambda n: call("forget", id=f"N{n + 100}"),
        "delegate": lambda _: call("delegate", goal="Look it up"),
        "propose_instruction": lambda n: call("propose_instruction", text=f"Cite {n} links", reason="Asked for"),
        "an MCP read": lambda _: call("tickets__lookup", query="checkout"),
    }
    for name, step in steps.items():
        seconds = []
        for number in range(3 if name == "propose_instruction" else REPEATS):
            began = time.time()
            job = await team.ask(*[step(number)] if step else (), text=QUESTION, by=team.slack.admin)
            assert not any(result.get("is_error") for result in job.results), job.results
            seconds.append(job.requests[-1].at - (job.requests[0].at if step else began))
            await team.idle()
        print(f"{name:30} {seconds[0] * 1000:7.1f} {statistics.median(seconds[1:]) * 1000:7.1f}")


async def main(largest):
    for count in (2000, largest):
        print(f"\n{f'{count:,} notes':30} {'cold ms':>7} {'warm ms':>7} {'cold':>6} {'warm':>5}  Slack calls")
        with tempfile.TemporaryDirectory() as folder:
            server = {"command": sys.executable, "args": [mcp_process.SCRIPT], "read": ["lookup"]}
            (config := Path(folder, "mcp.json")).write_text(json.dumps({"mcpServers": {"tickets": server}}))
            async with assembled(f"sqlite:///{folder}/recall.db") as team:
                await populate(Path(folder), count, team.slack.general.id)
                await team.start(**UNLIMITED, features=",".join(Feature), mcp_config=config)
                await team.ask()
                await commands(team)
                await tools(team)


if __name__ == "__main__":
    configure_logging(Settings(log_level="warning"))
    asyncio.run(main(size(100_000)))
