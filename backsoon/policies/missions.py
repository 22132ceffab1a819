"""When a resident mission looks at its channel, and whether a look is worth a model call.

The gate, first match wins: the end, then the budget, then backpressure, then whether there is anything new. The tempo
governor only spaces the cycles; it never lets through what the gate would stop.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from backsoon.policies.orientation import Fading, Item, Layer, salience
from backsoon.policies.types import DAY, HOUR, MINUTE, Message, Refused

ACTION = "mission"
# One thread that nobody has taken up is worth a look; threads that people have in hand, only several together.
UNANSWERED, ANSWERED, WORTH_A_LOOK = 1.0, 0.25, 1.0
# With less than this left, a run would be cut off before it could say anything.
LEAST_USD = 0.02


class Gate(StrEnum):
    ENDED = "it reached its end"
    SPENT = "it used its budget"
    BACKED_UP = "its drafts await approval"
    IDLE = "nothing new"
    OPEN = "there is something to look at"


@dataclass(frozen=True, slots=True)
class Terms:
    goal: str
    seconds: float
    budget_usd: float


@dataclass(frozen=True, slots=True)
class Standing:
    """How a mission is doing."""

    started: float
    ends: float
    budget_usd: float
    spent_usd: float = 0
    pending: int = 0  # drafts being written or awaiting approval
    denials: int = 0  # drafts turned down since one was last sent
    idle_cycles: int = 0


@dataclass(frozen=True, slots=True)
class Tempo:
    fastest: float = 5 * MINUTE
    slowest: float = 6 * HOUR
    grace: float = 15 * MINUTE
    max_pending: int = 5


def parse_terms(text: str, default: Terms, max_seconds: float) -> Terms:
    """Reads `[3d|12h] [$2.50] GOAL`, the first two in either order."""
    seconds, budget, goal = default.seconds, default.budget_usd, text.strip()
    while option := re.match(r"(?:(-?\d+(?:\.\d+)?)([mhdw])|\$(-?\d+(?:\.\d+)?))(?:\s+|$)", goal, re.IGNORECASE):
        if option[3]:
            budget = float(option[3])
        else:
            seconds = float(option[1]) * {"m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}[option[2].lower()]
        goal = goal[option.end() :]
    if not goal:
        raise Refused("Say what the mission is, such as: find questions that go unanswered, and draft answers.")
    if not 0 < seconds <= max_seconds:
        raise Refused(f"A mission must last some time, and at most {max_seconds / DAY:g} days.")
    if budget < LEAST_USD:
        raise Refused(f"A mission needs a budget of at least ${LEAST_USD:.2f}.")
    return Terms(goal, seconds, budget)


def thread_item(thread: Sequence[Message]) -> Item:
    """A thread of people's messages, oldest first, as a live signal. It is unanswered if its opener spoke last."""
    first, last = thread[0], thread[-1]
    waiting = last.user == first.user
    return Item(
        Layer.IMMEDIATE,
        "unanswered" if waiting else "answered",
        first.text if first is last else f"{first.text} [...] {last.text}",
        last.at,
        frozenset({first.channel}),
        UNANSWERED if waiting else ANSWERED,
        first.channel,
        first.root,
    )


def ripe(unseen: Sequence[Item], now: float, tempo: Tempo) -> list[Item]:
    """What people have had their chance to answer: the unanswered first, then the oldest."""
    return sorted((item for item in unseen if now - item.at >= tempo.grace), key=lambda item: (-item.weight, item.at))


def gate(standing: Standing, unseen: Sequence[Item], now: float, tempo: Tempo) -> Gate:
    """Weights count unfaded here: a question is no less unanswered for having waited."""
    if now >= standing.ends:
        return Gate.ENDED
    if standing.budget_usd - standing.spent_usd < LEAST_USD:
        return Gate.SPENT
    if standing.pending >= tempo.max_pending:
        return Gate.BACKED_UP
    return Gate.OPEN if sum(item.weight for item in ripe(unseen, now, tempo)) >= WORTH_A_LOOK else Gate.IDLE


def room(standing: Standing, tempo: Tempo) -> int:
    """How many threads a cycle may take up. After a denial it takes one at a time."""
    free = max(tempo.max_pending - standing.pending, 0)
    return min(free, 1) if standing.denials else free


def gap(standing: Standing, signals: Sequence[Item], now: float, tempo: Tempo, fading: Fading) -> float:
    """Seconds until the next cycle. Each idle cycle, waiting draft and denial lengthens it; activity shortens it."""
    activity = sum(salience(item, now, fading) for item in signals)
    elapsed = (now - standing.started) / (standing.ends - standing.started)
    overspent = max(standing.spent_usd / standing.budget_usd - elapsed, 0)
    easy = max(tempo.fastest, 2 * tempo.fastest * 2.0 ** min(standing.idle_cycles, 20) / (1 + activity))
    doublings = standing.pending / 2 + standing.denials + 8 * overspent
    return float(min(easy * 2 ** min(doublings, 20), max(tempo.slowest, tempo.fastest)))
