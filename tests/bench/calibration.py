"""Calibration on runs of the real loop with a simulated model, judged on a second batch that it never saw.

python -m tests.bench.calibration [RUNS] [SEED]
"""

import asyncio
import random
import sys

from backsoon.bot.run.learning import recalibrate
from backsoon.policies.calibration import step_error, with_forecast
from backsoon.storage import run_records
from tests.bench import workload
from tests.bench.depth import started, work_through

# Each gives a task's length and the size of its facts.
SHAPES = {
    "fits well: 10 to 12 steps": lambda chance: (chance.randint(10, 12), chance.randint(300, 3000)),
    "short: 1 to 5 steps": lambda chance: (chance.randint(1, 5), chance.randint(300, 3000)),
    "long: 20 to 35 steps": lambda chance: (chance.randint(20, 35), chance.randint(300, 3000)),
    "2 to 30 steps, longer with larger results": lambda chance: (
        (steps := chance.randint(2, 30)),
        int(100 * steps * chance.uniform(0.8, 1.25)),
    ),
    "2 to 30 steps, with no sign of which": lambda chance: (chance.randint(2, 30), chance.randint(300, 3000)),
}


def shaped(shape, seed, size):
    chance = random.Random(seed)
    drawn = [shape(chance) for _ in range(size)]
    return [workload.Task(f"task-{seed}-{n}", "", [0] * steps, 9, chars) for n, (steps, chars) in enumerate(drawn)]


async def main(size=100, seed=100):
    print("workload | error in steps: baseline | calibrated | changed | the same after 100 times")
    for name, shape in SHAPES.items():
        async with started(features="") as team:
            bot = team.bot
            await work_through(team, shaped(shape, seed, size))
            await recalibrate(bot)
            once, baseline = bot.depth_rules, bot.settings.depth_rules
            for _ in range(99):
                await recalibrate(bot)
            later = {each.run.id for each in await work_through(team, shaped(shape, seed + 1, size // 2))}
            unseen = with_forecast([run for run in await bot.db.read(run_records.latest) if run.id in later])
            errors = (f"{step_error(rules, unseen):.1f}" for rules in (baseline, once))
            print(name, *errors, once != baseline, bot.depth_rules == once, sep=" | ", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
