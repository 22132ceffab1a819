"""Files that the API refuses, such as a PDF with a password. A run goes on without them, and says so."""

import re
from collections.abc import Collection, Sequence

from backsoon.policies.model import text_block
from backsoon.policies.types import Json

Place = tuple[int, int]  # of a message, and of a block in it

_REFUSED = text_block("(The model's API would not take this file: it may be locked, damaged or too large. Say so.)")


def refused_files(messages: Sequence[Json], window: int, complaint: str) -> list[Place]:
    """The file that the complaint points to, or else all that the model has not yet responded to."""
    start = max([window, *(n for n, message in enumerate(messages) if message["role"] == "assistant")])
    files = [
        (n, index)
        for n in range(start, len(messages))
        for index, block in enumerate(messages[n]["content"])
        if block["type"] in ("image", "document")
    ]
    named = re.search(r"content\.(\d+)", complaint)
    return [place for place in files if named and place[1] == int(named[1])] or files


def without(messages: Sequence[Json], places: Collection[Place]) -> list[Json]:
    kept = list(messages)
    for n, index in places:
        content = kept[n]["content"]
        kept[n] = kept[n] | {"content": [*content[:index], _REFUSED, *content[index + 1 :]]}
    return kept
