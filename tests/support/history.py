"""A made-up past of runs, spend and audit rows, written straight into a database."""

import random
import time
from itertools import islice

import sqlalchemy as sa

from backsoon.policies.bearings import Bearings
from backsoon.policies.budget import period_of
from backsoon.policies.depth import Course
from backsoon.policies.types import DAY
from backsoon.storage.tables import Audit, Run, Spend

CHANNELS = ("C_GENERAL", "C_DEPLOYS", "C_SUPPORT", "C_RELEASE")


def insert(db, table, rows):
    """Quickly: columns that a row leaves out get their defaults once, not through the model."""
    defaults = {
        name: field.get_default(call_default_factory=True)
        for name, field in table.model_fields.items()
        if not field.is_required() and name != "id"
    }
    rows = iter(rows)
    with db.locked() as connection:
        while batch := [defaults | row for row in islice(rows, 20_000)]:
            connection.execute(sa.insert(table), batch)


def fill(db, *, runs, audit, days=28, channels=CHANNELS):
    chance, now = random.Random(1), time.time()

    def times(count):
        return (now - days * DAY * (1 - number / count) ** 1.3 for number in range(count))

    made = [_run(chance, number, at, chance.choice(channels)) for number, at in enumerate(times(runs))]
    spend = {}
    for run in made:
        spend[period_of(run["started_at"])] = spend.get(period_of(run["started_at"]), 0) + run["cost"] * 1.05
    insert(db, Run, made)
    insert(db, Spend, ({"period": period, "payer": "U_MEMBER", "amount": amount} for period, amount in spend.items()))
    streaks = dict.fromkeys(channels, 0)
    insert(db, Audit, (_audit(chance, at, streaks) for at in times(audit)))


def _run(chance, number, at, channel):
    difficulty = chance.betavariate(1.3, 3)
    steps = max(1, round(chance.gauss(difficulty * 30, 2)))
    opening = (0, difficulty, chance.random(), 0, 0, chance.random())
    return {
        "id": f"run{number}",
        "task_id": f"{channel}:{at:.6f}",
        "kind": chance.choice(["turn", "turn", "wake"]),
        "owner": "U_MEMBER",
        "state": "ended",
        "model": "model",
        "prefix": "prefix",
        "started_at": at,
        "ended_at": at + steps,
        "steps": steps,
        "cost": steps * 0.006,
        "input_tokens": 300 * steps,
        "cache_read_tokens": chance.randrange(500, 4000) * steps,
        "record": Bearings(Course(0, steps, opening=opening, opening_difficulty=difficulty)).record(0),
        "outcome": chance.choices(["finished", "quiet", "cut_off", "stuck"], [20, 3, 1, 1])[0],
    }


def _audit(chance, at, streaks):
    channel = chance.choice(list(streaks))
    row = {"at": at, "channel": channel, "action": "reply"}
    if chance.random() < 0.9:
        outcome = chance.choices(["allow", "ask", "hold", "deny"], [12, 4, 2, 1])[0]
        return row | {"kind": "verdict", "what": outcome, "detail": {"rule": "trusted"}}
    choice = chance.choices(["approve", "edit", "dismiss", "deny"], [8, 1, 1, 2])[0]
    streaks[channel] = 0 if choice == "deny" else min(3, streaks[channel] + (choice == "approve"))
    stood = {"approvals": streaks[channel], "needed": 3, "pin": None}
    return row | {"kind": "decision", "what": choice, "actor": "U_BEN", "detail": stood}


def waiting(number, channel, owner, **columns):
    """The row of a re-entry that is due in a day."""
    thread, now = f"1700000000.{number:06}", time.time()
    place = {"task_id": f"{channel}:{thread}", "channel": channel, "thread": thread, "sources": [channel]}
    return {"key": f"made-up:{number}", "run_id": "", "owner": owner, "zone": "UTC", "created_at": now} | (
        place | {"due_at": now + DAY, "goal": "Check the release"} | columns
    )
