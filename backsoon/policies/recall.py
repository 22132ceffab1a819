"""Which notes to recall: a blend of similarity, recency and importance.

Raw cosines lie close together (a right answer may score 0.45 and a wrong one 0.3), so recency would swamp them.
Similarity is therefore measured against the best match: 1 for that, falling to 0 a set way below it.
A crowd of look-alike notes would bury the one that differs, so what a note shares with the shortlist counts against it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from backsoon.policies.output import clip
from backsoon.policies.types import DAY, Refused

# A note that falls this far short of the best match is about something else.
SPREAD = 0.15
CROWD_PENALTY = 0.6


@dataclass(frozen=True, slots=True)
class Note:
    id: int  # 0 until it is stored
    text: str
    importance: int  # 1-10
    at: float  # when it was last stated
    channel: str  # where it was learned
    sources: frozenset[str]  # that channel, and every other that it may draw on
    owner: str = ""
    thread: str = ""


@dataclass(frozen=True, slots=True)
class Blend:
    similarity: float = 0.7
    recency: float = 0.2
    importance: float = 0.1
    half_life: float = 30 * DAY


@dataclass(frozen=True, slots=True)
class Candidate:
    note: Note
    cosine: float
    crowding: float = 0

    @property
    def nearness(self) -> float:
        return self.cosine - CROWD_PENALTY * self.crowding


def note_number(text: str) -> int:
    if found := re.fullmatch(r"[`#]*[Nn]?([0-9]{1,9})[`.]*", text.strip()):
        return int(found[1])
    raise Refused(f"{clip(text, 40)!r} is not the id of a note. One looks like N12.")


def fade(age: float, half_life: float) -> float:
    """1 for what is new, or dated ahead by another machine's clock; half for each half-life since."""
    return float(0.5 ** (max(age, 0) / half_life))


def rank(shortlist: Sequence[Candidate], now: float, blend: Blend) -> list[Candidate]:
    """Best first."""
    best = max((each.nearness for each in shortlist), default=0)

    def score(each: Candidate) -> float:
        # Not clipped at 0, or recency alone would order the weaker matches.
        return (
            blend.similarity * (1 - (best - each.nearness) / SPREAD)
            + blend.recency * fade(now - each.note.at, blend.half_life)
            + blend.importance * each.note.importance / 10
        )

    return sorted(shortlist, key=lambda each: (-score(each), each.note.id))
