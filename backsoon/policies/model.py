"""What goes to the model and what comes back. Blocks keep their wire form, as the API rejects edited history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from backsoon.policies.types import Json

Effort = Literal["low", "medium", "high"]
Stop = Literal["end_turn", "stop_sequence", "tool_use", "pause_turn", "max_tokens", "refusal"]

BREAKPOINT = {"cache_control": {"type": "ephemeral"}}
CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1_600
PDF_CHARS_PER_TOKEN, PDF_TOKENS = 40, range(3_000, 150_000)  # a PDF is billed by the page, which its size only suggests


@dataclass(frozen=True, slots=True)
class ModelRequest:
    model: str
    system: str
    messages: Sequence[Json]
    tools: Sequence[Json] = ()
    max_tokens: int = 16_000  # thinking is spent out of this too
    no_tools: bool = False  # forbids calls, at the price of the cached messages
    aside: str = ""  # a question put after the messages, which no later request will hold
    schema: Json | None = None  # the answer is JSON of this shape
    effort: Effort | None = None  # keep it fixed within a run; `effort_change` alters it and keeps the cache


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_read: int = 0
    searches: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class ModelResponse:
    content: list[Json]
    stop: Stop
    usage: Usage
    cost: float
    refusal: str | None = None  # its category, when the model declined

    @property
    def text(self) -> str:
        """What follows any search of the API's own, with its citations as links."""
        start = max((index for index, block in enumerate(self.content) if "tool_use_id" in block), default=0)
        return "".join(_cited(block) for block in self.content[start:] if block["type"] == "text")

    @property
    def calls(self) -> list[ToolCall]:
        """Under any other stop reason a call may be incomplete, so there are none."""
        return calls_in(self.content) if self.stop == "tool_use" else []


class ModelError(Exception):
    """A call that gave no usable response. The message is fit to show to a person."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        too_long: bool = False,
        cut_off: bool = False,
        complaint: str = "",
        cost: float = 0.0,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.too_long = too_long  # only a shorter history will help
        self.cut_off = cut_off  # retry with a larger `max_tokens`
        self.complaint = complaint  # the API's own words for what is wrong with the request
        self.cost = cost  # USD known or presumed to be billed


def calls_in(content: Sequence[Json]) -> list[ToolCall]:
    return [ToolCall(block["id"], block["name"], block["input"]) for block in content if block["type"] == "tool_use"]


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def blocks_of(content: str | Sequence[Json]) -> Sequence[Json]:
    return [text_block(content)] if isinstance(content, str) else content


def text_of(result: str | Json | Sequence[Json]) -> str:
    """A tool's result as text. A page or a tool that it holds stands as its address or name."""
    blocks = [result] if isinstance(result, dict) else blocks_of(result)
    return "\n".join(block.get("text") or block.get("url") or block.get("tool_name", "") for block in blocks)


def effort_change(effort: Effort) -> Json:
    """A message that changes effort from here on. It goes straight after a user message."""
    return {"role": "system", "content": [], "output_config": {"effort": effort}}


def tokens_in(value: object) -> int:
    """A rough count for any part of a request."""
    return _chars_in(value) // CHARS_PER_TOKEN


def pdf_tokens(encoded_chars: int) -> int:
    return min(max(encoded_chars // PDF_CHARS_PER_TOKEN, PDF_TOKENS.start), PDF_TOKENS.stop)


def _cited(block: Json) -> str:
    urls = dict.fromkeys(citation["url"] for citation in block.get("citations") or () if citation.get("url"))
    return str(block["text"]) + "".join(f" ([source]({quote(url, safe=':/?&=#%+,;@')}))" for url in urls)


def _chars_in(value: object) -> int:
    if isinstance(value, str):
        return len(value) if value.isascii() else len(value.encode(errors="replace"))
    if isinstance(value, list | tuple):
        return sum(map(_chars_in, value))
    if not isinstance(value, dict):
        return CHARS_PER_TOKEN
    if value.get("type") == "base64" and isinstance(value.get("data"), str):
        if value.get("media_type") != "application/pdf":
            return IMAGE_TOKENS * CHARS_PER_TOKEN
        return pdf_tokens(len(value["data"])) * CHARS_PER_TOKEN
    return sum(len(key) + _chars_in(item) for key, item in value.items())
