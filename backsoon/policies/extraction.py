"""Whether what people said is worth drawing notes from, and which messages a note came from."""

import re
from collections.abc import Iterable, Mapping

from backsoon.policies.orientation import overlap
from backsoon.policies.signals import MENTION

STATEMENT_CHARS = 16
LONG_QUESTION_CHARS = 120  # a question this long usually states something on the way
RESEMBLES = 0.5

_ARTICLES = {"a", "an", "the"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff1f\n])")


def has_substance(said: Iterable[str]) -> bool:
    """Short questions, greetings and thanks state nothing."""
    sentences = (part.strip() for text in said for part in _SENTENCE_END.split(MENTION.sub("", text)))
    return any(
        len(each) >= (LONG_QUESTION_CHARS if each.endswith(("?", "\uff1f")) else STATEMENT_CHARS) for each in sentences
    )


def resembling(note: str, messages: Mapping[str, str]) -> set[str]:
    """The keys of the messages that share most of their words with a note, whatever the model says that it used."""
    return {key for key, text in messages.items() if overlap(note, text) >= RESEMBLES}


def undoes(before: str, after: str, note: str) -> bool:
    """Whether an edit took out a word or a figure that the note has."""
    was, now, noted = (set(re.findall(r"\w{4,}|\d+|[^\W\d]+", text.casefold())) for text in (before, after, note))
    return bool((was - now) & noted - _ARTICLES)
