"""Seeded tasks, and a simulated model that works on them through one tool, `look`.

A task is a chain of facts. At each link the model has some leads, of which one is right, and tries them in an order
that it cannot improve by itself. Asked to score leads, it rates the right one higher, with noise; it cannot tell a
task that has no right lead from one where it has yet to think of it. It gives up by itself after a run of misses.
Every setting meets the same tasks, leads and scores. None of this says how well a real model does.
"""

import random
from dataclasses import dataclass, field, replace
from itertools import count, islice

MIX = {"easy": 40, "hard": 20, "ambiguous": 25, "dead end": 10, "cold trail": 5}
NEVER = 1_000  # misses before a lead that does not exist
MOST_STEPS = 50  # misses and the answer included
SLIP = 0.04  # chance of one miss on a plain link
RIGHT_SCORE, WRONG_SCORE, SCORE_NOISE = 0.8, 0.3, 0.12
PATIENCE = (6, 20)
FACT_CHARS = (300, 3_000)


@dataclass
class Task:
    id: str
    kind: str
    misses: list[int]  # for each link, how many wrong leads come before the right one
    patience: int
    fact_chars: int
    found: int = 0
    tried: set[int] = field(default_factory=set)  # leads of the current link

    @property
    def solved(self):
        return self.found == len(self.misses)

    @property
    def given_up(self):
        return len(self.tried) >= self.patience

    def leads(self, wanted, besides=()):
        untried = (f"{self.id} {self.found} {lead}" for lead in count() if lead not in self.tried)
        return list(islice((lead for lead in untried if lead not in besides), wanted))

    def score(self, lead):
        mean = RIGHT_SCORE if self._is_right(lead) else WRONG_SCORE
        return round(min(1, max(0, random.Random(lead).gauss(mean, SCORE_NOISE))), 2)

    def look(self, lead):
        if not self._is_right(lead):
            self.tried.add(int(lead.split()[2]))
            return f"No results for {lead}."
        self.found, self.tried = self.found + 1, set()
        return evidence(lead, self.fact_chars)

    def _is_right(self, lead):
        return not self.solved and lead == f"{self.id} {self.found} {self.misses[self.found]}"


def foreseen(tasks):
    return [replace(task, misses=[0] * len(task.misses)) for task in tasks if NEVER not in task.misses]


def evidence(seed, chars):
    chance = random.Random(seed)
    return "\n".join(chance.randbytes(40).hex() for _ in range(chars // 80 + 1))[:chars]


def tasks(seed, size):
    chance = random.Random(seed)

    def plain(fewest, most):
        return [int(chance.random() < SLIP) for _ in range(chance.randint(fewest, most))]

    def long():
        misses = plain(8, MOST_STEPS - 1)
        while len(misses) + sum(misses) >= MOST_STEPS:
            misses.pop()
        return misses

    def forked():
        return [chance.randrange(chance.randint(2, 6)) if chance.random() < 0.4 else 0 for _ in plain(2, 12)]

    chains = {
        "easy": lambda: plain(0, 4),
        "hard": long,
        "ambiguous": forked,
        "dead end": lambda: [NEVER],
        "cold trail": lambda: [*plain(1, 4), NEVER],
    }
    return [
        Task(f"task-{seed}-{number}", kind, chains[kind](), chance.randint(*PATIENCE), chance.randint(*FACT_CHARS))
        for number, kind in enumerate(chance.choices(list(MIX), list(MIX.values()), k=size))
    ]
