"""Every slash command, button, App Home and record export, on small and large data.

python -m tests.bench.commands [RE-ENTRIES]. The large case has that many re-entries and past proposals, ten times as
many audit rows, and a twentieth as many members in each channel. The sandbox shares the bot's process, so a figure
includes its work too. Slack calls are counted with nothing remembered, and then as in the timed repeats.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from backsoon.adapters.sandbox.model import call
from backsoon.bot.operations.logs import configure_logging
from backsoon.bot.settings import Settings
from backsoon.policies.types import DAY
from backsoon.storage.database import Database
from backsoon.storage.migrations import migrate
from backsoon.storage.tables import Proposal, Reentry, Scope
from tests.bench.measuring import UNLIMITED, size
from tests.support.history import fill, insert, waiting
from tests.support.team import assembled

REPEATS = 6
COMMANDS = [
    *("help", "tasks", "tasks #general", "tasks all", "pending", "why R1", "why P1", "trust", "trust {private}"),
    *("trust set reply ask", "trust reset", "trust after 4", "approvers {admin}", "approvers {private} {admin}"),
    *("limit 100000", "quiet off", "pause", "resume all", "spend", "audit", "audit all"),
]


def populate(url, slack, count):
    crowd = [slack.add_person(f"person{n}") for n in range(max(count // 20, 5))]
    for channel in (slack.general, slack.private):
        channel.members.update({person.id: person for person in crowd})
    places, now = [slack.general.id, slack.private.id, slack.deploys.id], time.time()

    def reentry(n):
        owner = slack.admin if n < 50 else crowd[n % len(crowd)]
        return waiting(n, places[n % 3] if n >= 50 else places[0], owner.id)

    def proposal(n):
        row = {name: reentry(n)[name] for name in ("key", "task_id", "channel", "thread", "owner", "sources")}
        at = now - 2 * DAY - n
        return row | {"action": "reply", "text": "Fine.", "state": "done", "created_at": at, "counted_at": at}

    with closing(Database(url)) as db:
        migrate(db)
        insert(db, Reentry, map(reentry, range(count)))
        insert(db, Proposal, map(proposal, range(count)))
        scopes = ({"channel": places[n % 3], "action": "reply", "person": each.id} for n, each in enumerate(crowd))
        insert(db, Scope, (scope | {"approvals": 1, "used_at": now} for scope in scopes))
        fill(db, runs=count // 5, audit=count * 10, channels=places)


async def measure(team, name, act, prepare=None):
    slack, seconds, calls = team.slack, [], []
    for repeat in range(REPEATS):
        subject = await prepare() if prepare else None
        await team.idle()
        if repeat == 0:
            team.bot.directory._known.clear()
        before, start = len(slack.calls), time.perf_counter()
        await (act(subject) if prepare else act())
        seconds.append(time.perf_counter() - start)
        await team.idle()
        calls.append(Counter(call.method for call in slack.calls[before:]))
    usual = ", ".join(f"{count} {method}" for method, count in calls[-1].items())
    figures = f"{seconds[0] * 1000:7.1f} {statistics.median(seconds[1:]) * 1000:7.1f}"
    print(f"{name:30} {figures} {calls[0].total():6} {calls[-1].total():5}  {usual}", flush=True)


async def in_slack(team):
    slack, admin = team.slack, team.slack.admin

    def take_back():
        return slack.command(f"handoff all {admin.mention}")

    print(f"{'':30} {'cold ms':>7} {'warm ms':>7} {'cold':>6} {'warm':>5}  Slack calls")
    for text in COMMANDS:
        typed = text.format(private=slack.private.mention, admin=admin.mention)
        await measure(team, text.replace("{", "").replace("}", ""), lambda t=typed: slack.command(t, by=admin))
    numbers = iter(range(2, 50))
    await measure(team, "cancel", lambda: slack.command(f"cancel {next(numbers)}", by=admin))
    await measure(team, "handoff", lambda: slack.command(f"handoff {next(numbers)} {slack.member.mention}", by=admin))
    await measure(
        team, "handoff all", lambda _: slack.command(f"handoff all {slack.member.mention}", by=admin), take_back
    )
    await take_back()
    await measure(team, "App Home", lambda: slack.open_home(admin))

    async def wake(channel=None):
        step = call("come_back", goal=f"goal-job{len(team.jobs) + 1}x", in_seconds=0)
        return await team.ask(step, channel=channel or slack.general)

    async def card(channel=None):
        slack.close_modal(admin)
        return await team.card(await wake(channel), admin)

    async def receipt():
        await card()
        return team.jobs[-1].answer

    async def automatic_post():
        await team.trust()
        job = await wake()
        return await slack.expect(job.result, thread=job.message)

    def click(label):
        return lambda on: slack.click(on, label, by=admin)

    await slack.command("trust after 1000", by=admin)
    await slack.command(f"trust after {slack.private.mention} 1000", by=admin)
    for label in ("Approve", "Dismiss", "Deny", "Edit"):
        await measure(team, f"button {label}", click(label), card)
    await measure(team, "button Approve, private", click("Approve"), lambda: card(slack.private))
    await measure(team, "button Review", click("Review"), receipt)
    await measure(team, "button Cancel", click("Cancel"), receipt)
    await measure(team, "button Withdraw trust", click("Withdraw trust"), automatic_post)
    await measure(team, "button Next page", click("Next page"), lambda: slack.command("tasks", by=admin))
    await measure(team, "button Block, App Home", click("Block"), lambda: reset_home(slack))


async def reset_home(slack):
    await slack.command("trust reset #deploys", by=slack.admin)
    return await slack.open_home(slack.admin)


def at_the_terminal(folder, url):
    for arguments in ("audit", "audit --csv", "audit --reentry 5", "audit --kind admin", f"report {folder}/page.html"):
        command = [sys.executable, "-m", "backsoon", *arguments.split()]
        environment = {"BACKSOON_DATABASE_URL": url, "PYTHONPATH": str(Path(__file__).parents[2])}
        start = time.perf_counter()
        subprocess.run(command, env=environment, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        print(f"backsoon {arguments.partition(' /')[0]:21} {time.perf_counter() - start:7.2f} s")


async def main(largest):
    for count in dict.fromkeys((100, max(largest, 100))):
        print(f"\n{count:,} re-entries, {count * 10:,} audit rows, {max(count // 20, 5):,} members")
        with tempfile.TemporaryDirectory() as folder:
            url = f"sqlite:///{folder}/bot.db"
            async with assembled(url) as team:
                populate(url, team.slack, count)
                await in_slack(await team.start(**UNLIMITED, commands_per_minute=100_000))
            at_the_terminal(folder, url)


if __name__ == "__main__":
    configure_logging(Settings(log_level="warning"))
    asyncio.run(main(size(100_000)))
