"""Databases that a release left in mid-run, each with the workspace as it then stood.

`python -m tests.support.mid_run VERSION` records one, for a release that changes what is stored. A recording is never
made again or changed: every later version must open it, and finish its work.
"""

import asyncio
import gzip
import json
import sys
import tempfile
import time
from pathlib import Path

from backsoon.adapters.sandbox import Message
from backsoon.adapters.sandbox.model import call
from backsoon.storage.backup import back_up
from tests.support.team import assembled

FOLDER = Path(__file__).with_name("mid_runs")
KEPT = ("text", "blocks", "metadata")


def restore(team, version, path):
    """Puts the database at `path` and the messages in the sandbox. Gives the time, and each job's request by name."""
    slack, recorded, by_ts = team.slack, json.loads((FOLDER / f"{version}.json").read_text()), {}
    path.write_bytes(gzip.decompress((FOLDER / f"{version}.db.gz").read_bytes()))
    for person in (slack.member, slack.approver):
        slack.dm_of(person)
    for each in recorded["messages"]:
        message = Message(slack.channels[each["channel"]], slack.people[each["by"]], parent=by_ts.get(each["thread"]))
        vars(message).update({name: each[name] for name in KEPT})
        by_ts[each["ts"]] = slack.store(message, float(each["ts"]) + 5e-7)  # or rounding could change the ts
    return recorded["at"], {name: (tag, by_ts[ts]) for name, (tag, ts) in recorded["jobs"].items()}


async def leave_work(team):
    slack, jobs = team.slack, {}
    approved = await team.come_back(in_seconds=0)
    await slack.click(await team.card(approved), "Approve", by=slack.approver)
    jobs["card"] = await team.come_back(in_seconds=0)
    await team.card(jobs["card"])
    jobs["reminder"] = await team.come_back(in_seconds=3600, say="Cut the release")
    jobs["schedule"] = await team.come_back(cron="0 9 * * *", say="Stand-up")
    jobs["wait"] = await team.come_back(event={"channel": slack.deploys.id, "contains": ["failed"]}, say="It failed")
    await slack.command("pause #deploys", by=slack.admin)
    jobs["held"] = await team.come_back(in_seconds=0, say="Held back", channel=slack.deploys)
    await team.idle()

    slack.faults.hang("chat.postMessage", applied=True)
    jobs["unconfirmed"] = await team.ask()

    unanswered = asyncio.Future()
    jobs["run"] = await team.ask(call("update_ledger", findings=["It began at noon."]), unanswered, wait=False)
    await slack.until(lambda: len(jobs["run"].requests) == 2)
    return jobs


async def record(version):
    with tempfile.TemporaryDirectory() as folder:
        live, copy = Path(folder, "bot.db"), Path(folder, "copy.db")
        async with assembled(f"sqlite:///{live}") as team:
            jobs = await leave_work(await team.start())
            back_up(live, copy)  # while it runs, which is what a crash leaves
            everything = (message for channel in team.slack.channels.values() for message in channel.by_ts.values())
            messages = [
                {"channel": each.channel.id, "by": each.sender.id, "ts": each.ts, "thread": each.thread_ts}
                | {name: getattr(each, name) for name in KEPT}
                for each in sorted(everything, key=lambda message: message.ts)
            ]
            requests = {name: (job.tag, job.message.ts) for name, job in jobs.items()}
            with (FOLDER / f"{version}.json").open("x") as file:
                json.dump({"at": time.time(), "jobs": requests, "messages": messages}, file)
            (FOLDER / f"{version}.db.gz").write_bytes(gzip.compress(copy.read_bytes()))
            team.slack.faults.clear()


if __name__ == "__main__":
    asyncio.run(record(sys.argv[1]))
