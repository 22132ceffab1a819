"""Append-only compression. The API rejects edited history, so a full window is never trimmed: it is left behind.

A new window opens with the run's first message, then all that was pinned since, in order and unchanged. Each window's
opening therefore begins with the last one's, and no summary is ever summarised again.
"""

import json
from collections.abc import Sequence

from backsoon.policies.model import BREAKPOINT, blocks_of, text_block, text_of, tokens_in
from backsoon.policies.output import clip
from backsoon.policies.transcript import indent
from backsoon.policies.types import Json

SUMMARY_CHARS = 8_000
SUMMARISE = (
    "The steps since the first message are about to leave your context. Without calling a tool, write down what you "
    f"will need of them, in at most {SUMMARY_CHARS:,} characters: what you have done that must not be done again, what "
    "comes next, each finding with its figures and link, and what you tried in vain. Leave out what an earlier "
    "summary says."
)


def is_full(window: Sequence[Json], budget: int) -> bool:
    """The opening does not count, as no summary can shrink it."""
    return tokens_in(window[1:]) > budget


def opening(messages: Sequence[Json], pinned: Sequence[tuple[int, int]], summary: str) -> list[Json]:
    """The blocks that start the next window. The summary is last, and marked so that the one after can reuse them."""
    kept = [*messages[0]["content"], *(messages[position]["content"][index] for position, index in pinned)]
    newest = text_block(f"Your summary of earlier steps:\n  {indent(clip(summary, SUMMARY_CHARS))}")
    return [*({key: block[key] for key in block if key not in BREAKPOINT} for block in kept), newest | BREAKPOINT]


def abridged(window: Sequence[Json]) -> str:
    """A window as plain text of at most half its size, for when the model will not summarise it in place."""
    lines = [line for message in window for block in blocks_of(message["content"]) if (line := _line(block))]
    room, most = sum(map(len, lines)) // 2, 0
    for left, size in zip(range(len(lines), 0, -1), sorted(map(len, lines)), strict=True):
        most = min(size, room // left)  # short lines stay whole, and the long ones share the rest
        room -= most
    return "\n".join(clip(line, most) for line in lines)


def _line(block: Json) -> str:
    if block["type"] == "tool_use":
        return f"Call: {block['name']} {json.dumps(block['input'], ensure_ascii=False)}"
    if block["type"] == "tool_result":
        return f"Result: {indent(text_of(block['content']))}"
    return str(block.get("text", ""))
