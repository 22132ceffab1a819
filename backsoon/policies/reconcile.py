"""What a new note does to those already kept.

- Embeddings cannot tell "ships on Tuesday" from "ships on Thursday", so nearness only nominates a pair. Equal text, or
  the fast model's judgement, decides. Without either, both notes are kept.
- Two notes meet only if each may reach the other's audience. A word in private never edits what a channel knows, and
  a public note is never merged into a private one.
- A statement changes nothing that was stated after it, and is dropped if something later contradicts it.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from backsoon.policies.recall import Note
from backsoon.policies.types import Refused

# Under this cosine, two notes are not worth a judgement.
RELATED = 0.5


class Relation(StrEnum):
    SAME = "same"  # the new note adds nothing
    REPLACES = "replaces"  # it contradicts the old one, or says all of it and more
    SEPARATE = "separate"


@dataclass(frozen=True, slots=True)
class Change:
    keep: Note  # the note that now holds the fact: the new one, or an old one
    drop: tuple[Note, ...] = ()


def checked_text(text: str, limit: int) -> str:
    """One line, so that a note cannot pass for two in a listing or a prompt."""
    line = " ".join(text.split())
    if not line:
        raise Refused("The note is empty.")
    if len(line) > limit:
        raise Refused(f"The note has {len(line):,} characters and the limit is {limit:,}. Keep one fact to a note.")
    return line


def same_words(one: str, other: str) -> bool:
    def plain(text: str) -> str:
        return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", text).casefold()).strip(" .!")

    return plain(one) == plain(other)


def in_doubt(new: Note, neighbours: Sequence[Note]) -> list[Note]:
    """The neighbours that need a judgement."""
    return [old for old in neighbours if not same_words(new.text, old.text)]


def reconcile(new: Note, neighbours: Sequence[Note], judged: Mapping[int, Relation]) -> Change:
    """`neighbours` are the related notes that `new` may meet; `judged` is keyed by their ids."""

    def related(relation: Relation) -> list[Note]:
        return [
            old
            for old in neighbours
            if relation is (Relation.SAME if same_words(new.text, old.text) else judged.get(old.id))
        ]

    contradicted = related(Relation.REPLACES)
    if later := [old for old in contradicted if old.at > new.at]:
        return Change(max(later, key=lambda old: old.at))
    if same := related(Relation.SAME):
        merged = replace(same[0], at=max(same[0].at, new.at), importance=max(same[0].importance, new.importance))
        return Change(merged, tuple(contradicted))
    return Change(new, tuple(contradicted))
