"""What a step brought in. Depth is judged from this, never from the wording of the request."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from enum import StrEnum

from backsoon.policies.model import ToolCall, text_of
from backsoon.policies.types import Json

# "No results for X" differs with every X, and would otherwise pass for new evidence each time.
_NOTHING_FOUND = re.compile(
    r"""\W*( (no|nothing|none|null|0\ results)\b.{0,150}
          | .{0,100}(\bnot\ found\b|"(results|items|matches|hits|rows|data)":\s*\[\s*\]).{0,50} )?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PIECES = re.compile(r'\n|,(?= ?["{])')  # lines, and the fields of JSON that has none
# Less than both of these is a heading, a clock or a request id. A repeated call has to bring the characters.
NEWS_CHARS, NEWS_SHARE = 200, 0.1


class Purpose(StrEnum):
    LOOK = "look"  # progress if it returns something new
    ACT = "act"  # progress if it succeeds, and has not been done before
    NOTE = "note"  # bookkeeping: no progress, and no stall unless it is repeated


@dataclass(frozen=True, slots=True)
class Attempt:
    call: ToolCall
    result: str
    failed: bool = False
    purpose: Purpose = Purpose.LOOK


@dataclass(frozen=True, slots=True)
class Observation:
    """One step, in figures."""

    tools: tuple[str, ...] = ()  # that it looked with
    sources: int = 0  # calls that returned something new
    new_chars: int = 0
    novelty: float = 0.0  # the share of what came back that was new
    friction: float = 0.0  # the share of calls that failed or were repeats
    acted: bool = False
    only_noted: bool = False
    open_questions: int = 0
    last_resort: bool = False  # it was the best of several actions, and nothing better is in sight
    marks: tuple[int, ...] = ()  # fingerprints of its calls and of the pieces that were new

    @property
    def progress(self) -> bool:
        return self.acted or self.sources > 0


def attempts_in(messages: Sequence[Json], purposes: Mapping[str, Purpose]) -> list[Attempt]:
    """Each call that has its result in these messages, the API's own searches and fetches included."""
    blocks = [block for message in messages for block in message["content"]]
    results = {block["tool_use_id"]: block for block in blocks if "tool_use_id" in block}
    return [
        Attempt(
            ToolCall(block["id"], block["name"], block["input"]),
            text_of(result["content"]),
            failed=result.get("is_error", False),
            purpose=purposes.get(block["name"], Purpose.LOOK),
        )
        for block in blocks
        if (result := results.get(block.get("id")))
    ]


def has_acted(messages: Sequence[Json], purposes: Mapping[str, Purpose]) -> bool:
    return any(each.purpose is Purpose.ACT and not each.failed for each in attempts_in(messages, purposes))


def said_already(messages: Sequence[Json], purposes: Mapping[str, Purpose], beside: Set[Purpose]) -> str:
    """A model may write its answer beside last calls of these kinds, and when they succeed have nothing to add."""
    for position in reversed(range(len(messages))):
        if messages[position]["role"] == "assistant":
            attempts = attempts_in(messages[position : position + 2], purposes)
            if any(each.failed or each.purpose not in beside for each in attempts):
                break
            blocks = messages[position]["content"]
            if text := "".join(block["text"] for block in blocks if block["type"] == "text").strip():
                return text
    return ""


def observe(attempts: Sequence[Attempt], seen: Set[int], open_questions: int, last_resort: bool = False) -> Observation:
    marks: dict[int, None] = {}

    def is_new(text: str) -> bool:
        mark = zlib.crc32(text.encode(errors="replace"))
        new = mark not in seen and mark not in marks
        if new:
            marks[mark] = None
        return new

    sources = new_chars = all_chars = rough = 0
    acted = False
    for attempt in attempts:
        smooth = is_new(signature(attempt.call)) and not attempt.failed
        rough += not smooth
        acted |= smooth and attempt.purpose is Purpose.ACT
        if attempt.purpose is Purpose.LOOK and not attempt.failed and not _is_empty(attempt.result):
            pieces = [piece for piece in map(str.strip, _PIECES.split(attempt.result)) if piece]
            fresh = sum(len(piece) for piece in pieces if is_new(piece))
            size = sum(map(len, pieces))
            all_chars += size
            if fresh >= NEWS_CHARS or (smooth and fresh > NEWS_SHARE * size):
                sources += 1
                new_chars += fresh
    return Observation(
        tools=tuple(sorted({attempt.call.name for attempt in attempts if attempt.purpose is Purpose.LOOK})),
        sources=sources,
        new_chars=new_chars,
        novelty=new_chars / all_chars if all_chars else 0.0,
        friction=rough / len(attempts) if attempts else 0.0,
        acted=acted,
        only_noted=not rough and all(attempt.purpose is Purpose.NOTE for attempt in attempts),
        open_questions=open_questions,
        last_resort=last_resort,
        marks=tuple(marks),
    )


def signature(call: ToolCall) -> str:
    """Equal for two calls that do the same thing."""
    return f"{call.name} {json.dumps(call.arguments, sort_keys=True)}"


def _is_empty(result: str) -> bool:
    return len(result) < 200 and _NOTHING_FOUND.fullmatch(result) is not None
