"""Turns what the Messages API sends back into a ModelResponse or a ModelError."""

import json
from collections.abc import Callable, Mapping
from typing import get_args

from backsoon.adapters.prices import cost_of
from backsoon.policies.model import ModelError, ModelRequest, ModelResponse, Stop, Usage, tokens_in
from backsoon.policies.types import Json

_PASSING_TYPES = {"overloaded_error", "api_error", "rate_limit_error", "timeout_error"}


class Reply:
    """Gathers a stream's events into wire blocks."""

    def __init__(self, request: ModelRequest, on_text: Callable[[str], None] | None) -> None:
        self.model = request.model
        self.on_text = on_text
        self.blocks: list[Json] = []
        self.pieces: list[dict[str, list[str]]] = []
        self.usage: Json = {}
        self.ending: Json = {}

    def add(self, data: str) -> None:
        try:
            event = json.loads(data)
        except ValueError as error:
            raise self._unusable("The model's answer broke off.") from error
        match event.get("type"):
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_start":
                self.blocks.append(event["content_block"])
                self.pieces.append({})
            case "message_start":
                self.usage = event["message"]["usage"]
            case "message_delta":
                self.ending = event["delta"]
                self.usage |= {name: count for name, count in event["usage"].items() if count is not None}
            case "error":
                raise translate(200, event, {}, self.cost())

    def _extend(self, index: int, delta: Json) -> None:
        if delta["type"] == "citations_delta":
            block = self.blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
            self.pieces[index].setdefault(field, []).append(delta[field])
        if self.on_text and delta["type"] == "text_delta":
            self.on_text(delta["text"])

    def tokens(self) -> Usage:
        # The count of output comes last, so a broken stream is charged for what had arrived.
        arrived = 0 if self.ending else tokens_in(self.pieces)
        return Usage(
            input=self.usage.get("input_tokens") or 0,
            output=max(self.usage.get("output_tokens") or 0, arrived),
            cache_write=self.usage.get("cache_creation_input_tokens") or 0,
            cache_read=self.usage.get("cache_read_input_tokens") or 0,
            searches=(self.usage.get("server_tool_use") or {}).get("web_search_requests") or 0,
        )

    def cost(self) -> float:
        return cost_of(self.model, self.tokens())

    def finish(self) -> ModelResponse:
        stop = self.ending.get("stop_reason")
        if stop is None:
            raise self._unusable("The model's answer broke off.")
        if stop == "model_context_window_exceeded":
            raise ModelError("This is more than the model can read at once.", too_long=True, cost=self.cost())
        if stop not in get_args(Stop):
            raise self._unusable(f"The model's answer could not be used ({stop}).")
        kinds = {block["type"] for block in self.blocks}
        if stop == "max_tokens" and ("tool_use" in kinds or "text" not in kinds):
            raise ModelError("The model ran out of room.", retryable=True, cut_off=True, cost=self.cost())
        for block, pieces in zip(self.blocks, self.pieces, strict=True):
            if arguments := "".join(pieces.pop("partial_json", ())):
                block["input"] = self._parse(arguments, lenient=stop in ("refusal", "max_tokens"))
            block |= {field: (block.get(field) or "") + "".join(parts) for field, parts in pieces.items()}
        # The API sometimes sends an empty text block, and always rejects one that is sent back.
        content = [block for block in self.blocks if block["type"] != "text" or block["text"]]
        category = (self.ending.get("stop_details") or {}).get("category") or "unspecified"
        return ModelResponse(content, stop, self.tokens(), self.cost(), category if stop == "refusal" else None)

    def _parse(self, arguments: str, lenient: bool) -> object:
        try:
            return json.loads(arguments)
        except ValueError as error:
            if lenient:  # under these stop reasons no call is run
                return {}
            raise self._unusable("The model's tool call was malformed.") from error

    def _unusable(self, message: str) -> ModelError:
        return ModelError(message, retryable=True, cost=self.cost())


def translate(status: int, body: object, headers: Mapping[str, str], cost: float) -> ModelError:
    error = body.get("error") if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    code, said = (error.get("details") or {}).get("error_code") or "", str(error.get("message") or f"HTTP {status}")
    if status == 402 or "spend_limit" in code:
        return ModelError("The Anthropic account has reached its spend limit or needs payment.", cost=cost)
    if status in (408, 409, 429) or status >= 500 or error.get("type") in _PASSING_TYPES:
        wait = headers.get("retry-after", "")
        retry_after = float(wait) if wait.replace(".", "", 1).isdecimal() else None
        trouble = "limiting our rate" if status == 429 else "overloaded or unavailable"
        return ModelError(f"The model is {trouble}.", retryable=True, retry_after=retry_after, cost=cost)
    if status == 413 or "too long" in said:
        return ModelError("This is more than the model can read at once.", too_long=True, complaint=said, cost=cost)
    if status == 401:
        return ModelError("Anthropic rejected the API key. An admin should check ANTHROPIC_API_KEY.")
    if status == 404:
        return ModelError(f"Anthropic does not know that model ({said[:200]}). An admin should check BACKSOON_MODEL.")
    return ModelError(f"Anthropic rejected the request: {said[:300]}", complaint=said, cost=cost)
