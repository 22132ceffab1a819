"""What matters now: one ranking over three layers that fade at different speeds.

An item is shown only if every one of its sources is readable at the destination. A long-term item fades to a floor and
never to nothing; the others drop out.
"""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from enum import StrEnum

from backsoon.policies.recall import fade
from backsoon.policies.types import DAY, HOUR, MINUTE

# What is left of a live signal or a ledger after about seven half-lives.
FADED = 0.01


class Layer(StrEnum):
    IMMEDIATE = "immediate"  # live signals
    WORKING = "working"  # ledgers
    LONG_TERM = "long-term"  # notes and past findings


@dataclass(frozen=True, slots=True)
class Item:
    layer: Layer
    kind: str  # what a reader would call it: "open question", "note"
    text: str
    at: float
    sources: frozenset[str]
    weight: float = 1  # 0-1: how much it matters before it fades
    channel: str = ""
    thread: str = ""
    id: str = ""


@dataclass(frozen=True, slots=True)
class Fading:
    immediate: float = 5 * MINUTE
    working: float = HOUR
    long_term: float = DAY
    floor: float = 0.2


def salience(item: Item, now: float, fading: Fading) -> float:
    age = now - item.at
    if item.layer is Layer.LONG_TERM:
        return item.weight * (fading.floor + (1 - fading.floor) * fade(age, fading.long_term))
    left = fade(age, fading.immediate if item.layer is Layer.IMMEDIATE else fading.working)
    return item.weight * left if left >= FADED else 0


def orient(items: Iterable[Item], readable: Set[str], now: float, fading: Fading, limit: int) -> list[Item]:
    """The most salient items that may be shown, each text once."""
    scored = [(salience(item, now, fading), item) for item in items if item.sources and item.sources <= readable]
    chosen: dict[str, Item] = {}
    for score, item in sorted(scored, key=lambda pair: (-pair[0], -pair[1].at, pair[1].text)):
        if score > 0:
            chosen.setdefault(item.text.casefold(), item)
    return list(chosen.values())[:limit]


def overlap(goal: str, text: str) -> float:
    """0-1: the share of the shorter text's longer words that the other has. It needs no model, so it costs no time."""
    ours, theirs = (set(re.findall(r"\w{5,}", each.casefold())) for each in (goal, text))
    return len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 0
