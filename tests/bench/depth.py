"""Adaptive depth against fixed settings: the real loop, database and API client, with a simulated model.

python -m tests.bench.depth [TASKS] [SEED]. Seeds under 100 are for tuning, so report on others.

The simulated model is billed only for what it sends, and it does not think. So cost is shown twice: as billed, and with
an assumed 200 tokens of thinking for each action that it proposes or rates, and for each answer.
"""

import asyncio
import json
import re
import sys
import tempfile
import time
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from statistics import fmean
from unittest.mock import patch

import structlog

from backsoon.adapters.prices import cost_of
from backsoon.adapters.sandbox import model as sim
from backsoon.adapters.sandbox.model import say
from backsoon.bot.run import seed
from backsoon.bot.run.frame import Frame
from backsoon.bot.run.loop import run_loop
from backsoon.policies import breadth
from backsoon.policies.model import Usage
from backsoon.policies.runs import RunKind, RunState
from backsoon.storage import tasks as stored_tasks
from backsoon.storage.tables import Run
from tests.bench import workload
from tests.support.looking import aside, give_look, look
from tests.support.team import assembled

AT_ONCE = 8
THINKING_TOKENS = 200
LEAD = re.compile(r"task-\d+-\d+ \d+ \d+")


def fixed(cap):
    caps = dict.fromkeys(("step_floor", "step_ceiling", "step_hard_cap"), cap)
    return caps | {"escalations": 0, "stuck_after": 1000, "finalize_threshold": 1, "features": ""}


SETTINGS = {
    "cap 6": fixed(6),
    "cap 20": fixed(20),
    "cap 60": fixed(60),
    "cap 60, breadth 3": fixed(60) | {"features": "breadth", "breadth_rounds": 0},
    "cap 60, never missing": fixed(60),  # a floor: it takes only right leads, and skips what cannot be solved
    "adaptive": {"features": ""},
    "adaptive, `breadth`": {"features": "breadth"},
}


@asynccontextmanager
async def started(**settings):
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    with tempfile.TemporaryDirectory() as folder:
        async with assembled(f"sqlite:///{folder}/bot.db") as team:
            yield await team.start(daily_budget_usd=1e6, **settings)


def respond(task, request):
    asked = aside(request)
    if "about to leave your context" in asked:
        return say(workload.evidence(task.id, 1500))
    if "rate each" in asked:
        return say(json.dumps([task.score(lead) for lead in LEAD.findall(asked)]))
    if task.solved or task.given_up or "tool_choice" in request.body:
        return say("Solved." if task.solved else "I could not find it.")
    wanted = re.search(r"propose (\d)", asked)
    return [look(lead)[0] for lead in task.leads(int(wanted[1]) if wanted else 1, LEAD.findall(asked))]


@dataclass
class Effort:
    task: workload.Task
    run: Run
    calls: int = 0
    thoughts: int = 0
    solved: bool = False


async def work_through(team, tasks):
    """Each task is one background run."""
    bot = team.bot
    owner, turns = await bot.directory.person(team.slack.member.id), asyncio.Semaphore(AT_ONCE)

    common = {"kind": RunKind.WAKE, "owner": owner.id, "state": RunState.RUNNING, "model": bot.settings.model}
    efforts = {task.id: Effort(task, Run(id=task.id, **common)) for task in tasks}

    def script(request):
        team.model.requests.clear()
        effort = efforts[request.blocks[0]["text"].split()[-1]]
        content = respond(effort.task, request)
        effort.calls += 1
        effort.thoughts += len(LEAD.findall(aside(request)) if "rate each" in aside(request) else content)
        return content

    async def work(effort):
        async with turns:
            run = effort.run
            row = await bot.db.write(stored_tasks.touch, team.slack.general.id, run.id)
            run.task_id, run.started_at = row.id, time.time()
            frame = await seed.begin(Frame(bot, row, run, owner), run.id, f"Your goal:\n  {run.id}")
            result = await run_loop(frame)
            frame.end(result)
            await frame.save()
            effort.solved = result.text.startswith("Solved.")

    team.model.script = script
    give_look(team, lambda lead: efforts[lead.split()[0]].task.look(lead))
    await asyncio.gather(*map(work, efforts.values()))
    return list(efforts.values())


async def compare(size, seed):
    solvable = ("easy", "hard", "ambiguous")
    kinds = [task.kind for task in workload.tasks(seed, size)]
    print(f"{size} tasks, seed {seed}: " + ", ".join(f"{kinds.count(kind)} {kind}" for kind in workload.MIX))
    print("setting | finished | " + " | ".join(solvable) + " | cost | with thinking | calls | on a dead end")
    for name, settings in SETTINGS.items():
        always = {"unsure": lambda _, plan: not plan.last, "is_last_resort": lambda *_: False}
        with patch.multiple(breadth, **always) if "breadth 3" in name else nullcontext():
            async with started(**settings) as team:
                tasks = workload.tasks(seed, size)
                done = await work_through(team, workload.foreseen(tasks) if "never" in name else tasks)
        solved = [each.task.kind for each in done if each.solved]
        wasted = [each.calls for each in done if each.task.kind == "dead end"] or [0]
        cost = sum(each.run.cost for each in done)
        thinking = sum(cost_of(each.run.model, Usage(output=THINKING_TOKENS * each.thoughts)) for each in done)
        cells = [name, len(solved), *map(solved.count, solvable), f"${cost:.2f}", f"${cost + thinking:.2f}"]
        cells += [sum(each.calls for each in done), f"mean {fmean(wasted):.1f}, most {max(wasted)}"]
        print(" | ".join(map(str, cells)), flush=True)


async def long_run(steps=30, chars=4096):
    async with started() as team:
        give_look(team, lambda at: workload.evidence(at, chars))
        team.model.script = sim.in_turn(*map(look, range(steps)), say("Solved."))
        await team.slack.expect("Solved.", thread=team.slack.mention("Why?"))
        billed = sum(request.billed for request in team.model.requests)
        print(f"{steps} steps of {chars:,} characters: {billed:,.0f} token equivalents billed")


async def main(size=500, seed=100):
    await long_run()
    await compare(size, seed)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
