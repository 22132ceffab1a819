"""A draft as an approver reads and edits it."""

import json
import re
from collections.abc import Sequence

from backsoon.policies.types import Json

BOX_CHARS = 2400  # a text box holds 3,000, and an editor needs room

# What Slack would not show as it is, even in code: its own <...> tokens, and characters that hide or reorder text.
_UNSEEN = re.compile(r"<(?=[@#!]|\w+:)|[^ -~\n]")


def shown_call(call: Json) -> str:
    """A tool call as a block of JSON that hides nothing."""

    def spelled(found: re.Match[str]) -> str:
        char = found[0]
        return r"\u003c" if char == "<" else char if char.isprintable() else json.dumps(char)[1:-1]

    text = json.dumps({name: value for name, value in call.items() if name != "id"}, indent=2, ensure_ascii=False)
    return f"```\n{_UNSEEN.sub(spelled, text)}\n```"  # no line of JSON can start with a fence


def boxes(text: str) -> list[str]:
    """The text in pieces that each fit a text box, cut after a paragraph, a line or a word where one can be."""
    pieces, start = [], 0
    while len(text) - start > BOX_CHARS:
        cuts = (text.rfind(gap, start + BOX_CHARS // 2, start + BOX_CHARS) + 1 for gap in ("\n\n", "\n", " "))
        end = next(filter(None, cuts), start + BOX_CHARS)
        pieces.append(text[start:end])
        start = end
    return [*pieces, text[start:]]


def rejoined(pieces: Sequence[str], typed: Sequence[str]) -> str:
    """The text after editing. Slack may trim a box, so each keeps the white space that it had at its ends."""

    def edited(piece: str, text: str) -> str:
        return piece.replace(piece.strip(), text.strip(), 1) if piece.strip() else piece + text.strip()

    return "".join(edited(piece, text) for piece, text in zip(pieces, typed, strict=True))
