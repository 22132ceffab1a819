"""When a resident mission looks at its channel, and whether a look is worth a model call.

The gate, first match wins: the end, runs under way, the budget, backpressure, then whether anyone is waiting. The
tempo governor only spaces the cycles; it never lets through what the gate would stop.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from backsoon.policies.orientation import Fading, Item, Layer, salience
from backsoon.policies.signals import mentions
from backsoon.policies.types import DAY, HOUR, MINUTE, Message, Refused

# With less than the first, a run would be cut off before it could say anything. The second lets it look around.
LEAST_USD, AMPLE_USD = 0.05, 0.25
MOST_USD = 10_000
GOAL_CHARS = 1000


class Status(StrEnum):
    OFFERED = "offered"  # its card awaits confirmation
    ACTIVE = "active"
    OVER = "over"


class Gate(StrEnum):
    ENDED = "it reached its end"
    BUSY = "it is writing"
    SPENT = "it used its budget"
    BACKED_UP = "it rests until its drafts are decided"
    IDLE = "nothing needs it"
    OPEN = "there is a question to take up"


class Need(StrEnum):
    WAITING = "waiting"
    MET = "met"  # by a person, or by a look that found nothing to say. Its asker may ask again
    CLOSED = "closed"  # for good


@dataclass(frozen=True, slots=True)
class Thread:
    root: str
    asker: str
    at: float  # its latest message
    need: Need
    helped: bool = False  # someone other than its asker has spoken
    failures: int = 0

    def as_item(self, channel: str) -> Item:
        """As a live signal. One that people have in hand still counts as activity."""
        weight = 1 if self.need is Need.WAITING else 0.25
        text = f"<@{self.asker}> has had no answer"
        return Item(Layer.IMMEDIATE, "mission", text, self.at, frozenset({channel}), weight, channel, self.root)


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
    writing: int = 0  # runs under way
    pending: int = 0  # drafts that are held or await approval
    denials: int = 0  # drafts turned down since one was last sent
    idle_cycles: int = 0

    @property
    def left_usd(self) -> float:
        return self.budget_usd - self.spent_usd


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
    if len(goal) > GOAL_CHARS:
        raise Refused(f"The goal has {len(goal):,} characters and the limit is {GOAL_CHARS:,}.")
    if not 0 < seconds <= max_seconds:
        raise Refused(f"A mission must last some time, and at most {max_seconds / DAY:g} days.")
    if not LEAST_USD <= budget <= MOST_USD:
        raise Refused(f"A mission needs a budget from ${LEAST_USD:.2f} to ${MOST_USD:,}.")
    return Terms(goal, seconds, budget)


def heard(thread: Thread | None, message: Message, me: str) -> Thread | None:
    """A thread after one more message; None if it is not followed. Hearing a message twice is the same as once."""
    if message.user == me or mentions(message.text, me):
        return Thread(message.root, message.user, message.at, Need.CLOSED)  # the bot takes part in it anyway
    if message.bot_id:
        return thread  # an auto-reply is no answer
    if thread is None:
        return Thread(message.root, message.user, message.at, Need.WAITING) if message.ts == message.root else None
    if thread.need is Need.CLOSED or message.at <= thread.at:
        return thread
    if message.user != thread.asker:
        return replace(thread, at=message.at, need=Need.MET, helped=True)
    waiting = not thread.helped or "?" in message.text  # after an answer, most of what an asker says is thanks
    return replace(thread, at=message.at, need=Need.WAITING if waiting else Need.MET)


def ripe(threads: Iterable[Thread], now: float, tempo: Tempo) -> list[Thread]:
    """The unanswered ones that people have had their chance to answer, oldest first."""
    return sorted((t for t in threads if t.need is Need.WAITING and now - t.at >= tempo.grace), key=lambda t: t.at)


def gate(standing: Standing, threads: Iterable[Thread], now: float, tempo: Tempo) -> Gate:
    """Nothing fades here: a question is no less unanswered for having waited."""
    if now >= standing.ends:
        return Gate.ENDED
    if standing.writing:
        return Gate.BUSY
    if standing.left_usd < LEAST_USD:
        return Gate.SPENT
    if standing.pending >= tempo.max_pending:
        return Gate.BACKED_UP
    return Gate.OPEN if ripe(threads, now, tempo) else Gate.IDLE


def room(standing: Standing, tempo: Tempo) -> int:
    """How many threads a cycle may take up. After a denial, or with little money left, it takes one at a time."""
    affordable = 1 if standing.denials else max(int(standing.left_usd / AMPLE_USD), 1)
    return min(max(tempo.max_pending - standing.pending, 0), affordable)


def gap(standing: Standing, signals: Sequence[Item], now: float, tempo: Tempo, fading: Fading) -> float:
    """Seconds until the next cycle. Each idle cycle, waiting draft and denial lengthens it; activity shortens it."""
    activity = sum(salience(item, now, fading) for item in signals)
    elapsed = (now - standing.started) / (standing.ends - standing.started)
    overspent = max(standing.spent_usd / standing.budget_usd - elapsed, 0)
    easy = max(tempo.fastest, 2 * tempo.fastest * 2.0 ** min(standing.idle_cycles, 20) / (1 + activity))
    doublings = standing.pending / 2 + standing.denials + 8 * overspent
    return float(min(easy * 2 ** min(doublings, 20), max(tempo.slowest, tempo.fastest)))
