"""What matters now: one ranking over three layers that fade at different speeds.

An item is shown only if every one of its sources is readable at the destination. A long-term item fades to a floor and
never to nothing; the others drop out.
"""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from enum import StrEnum

from backsoon.policies.ledger import Ledger
from backsoon.policies.recall import fade
from backsoon.policies.types import DAY, HOUR, MINUTE

# What is left of a live signal or a ledger after about seven half-lives.
FADED = 0.01
RELEVANT = 0.3  # overlap with a run's goal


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


@dataclass(frozen=True, slots=True)
class Fading:
    immediate: float = 5 * MINUTE
    working: float = HOUR
    long_term: float = DAY
    floor: float = 0.2


def ledger_items(ledger: Ledger, channel: str, thread: str, at: float) -> Iterator[Item]:
    """What is still open fades with the working layer. What was found or decided stays."""
    kinds = (
        (Layer.WORKING, "next step", 0.9, [ledger.next_step]),
        (Layer.WORKING, "open question", 0.8, ledger.open_questions),
        (Layer.LONG_TERM, "decision", 0.6, ledger.decisions),
        (Layer.LONG_TERM, "finding", 0.5, ledger.findings),
    )
    for layer, kind, weight, entries in kinds:
        for text in filter(None, entries):
            yield Item(layer, kind, text, at, frozenset({channel, *ledger.sources[text]}), weight, channel, thread)


def bearing_on(goal: str, items: Iterable[Item]) -> list[Item]:
    """The items that share words with a goal, weighted by how many."""
    wanted = _long_words(goal)
    shares = ((item, _shared(wanted, _long_words(item.text))) for item in items)
    return [replace(item, weight=item.weight * share) for item, share in shares if share >= RELEVANT]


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


def overlap(one: str, other: str) -> float:
    """0-1: the share of the shorter text's longer words that the other has. It needs no model, so it costs no time."""
    return _shared(_long_words(one), _long_words(other))


def _shared(ours: Set[str], theirs: Set[str]) -> float:
    return len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 0


def _long_words(text: str) -> set[str]:
    """Mentions and links are not words."""
    return set(re.findall(r"\w{5,}", re.sub(r"<[^<>]*>|https?://\S+", " ", text[:2000]).casefold()))
