"""A local Messages API that answers from a script. It shows what the bot sends and pays, not how well it answers."""

import asyncio
import inspect
import json
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from aiohttp import web

from backsoon.adapters.sandbox.model_rules import Invalid, Part, PromptCache, check, parts_of, references_in
from backsoon.policies.model import blocks_of, text_block
from backsoon.policies.types import Json

CACHE_WRITE, CACHE_READ = 1.25, 0.1


@dataclass
class Request:
    raw: bytes
    body: Json
    usage: Json
    headers: dict[str, str]
    at: float = field(default_factory=time.time)

    @cached_property
    def text(self) -> str:
        """The whole request as JSON, to search."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def system(self) -> str:
        return "".join(block["text"] for block in blocks_of(self.body.get("system") or []))

    @property
    def schema(self) -> Json | None:
        schema: Json | None = self.body.get("output_config", {}).get("format", {}).get("schema")
        return schema

    @property
    def blocks(self) -> list[Json]:
        return [block for message in self.body["messages"] for block in blocks_of(message["content"])]

    @property
    def tail(self) -> str:
        """The text of the last user message, without its tool results."""
        last = next(message for message in reversed(self.body["messages"]) if message["role"] == "user")
        return "\n".join(block["text"] for block in blocks_of(last["content"]) if block["type"] == "text")

    @property
    def tools(self) -> list[str]:
        """The tools that the model can see: a deferred one only once a result has named it."""
        named = {name for block in self.blocks for name in references_in(block)}
        return [t["name"] for t in self.body.get("tools", ()) if not t.get("defer_loading") or t["name"] in named]

    @property
    def tool_results(self) -> list[Json]:
        return [block for block in self.blocks if block["type"] == "tool_result"]

    @property
    def billed(self) -> float:
        """The cost of the input, in uncached tokens."""
        return float(
            self.usage["input_tokens"]
            + CACHE_WRITE * self.usage["cache_creation_input_tokens"]
            + CACHE_READ * self.usage["cache_read_input_tokens"]
        )


@dataclass(frozen=True)
class Failure:
    """An HTTP error in place of a response."""

    status: int
    type: str
    message: str = "Simulated failure"
    code: str | None = None
    retry_after: float | None = None


@dataclass(frozen=True)
class Reply:
    """A response with more to it than its blocks."""

    content: list[Json]
    stop: str | None = None  # by default, what the content implies
    ends: Literal["error", "close", "reset"] | None = None  # how the stream breaks, before the stop reason
    gap: float = 0.0  # seconds between chunks of text
    chunks: list[str] | None = None  # how to cut the text; by default, every 64 characters


Outcome = list[Json] | Reply | Failure
Script = Callable[[Request], Outcome | Awaitable[Outcome]]


def say(text: str) -> list[Json]:
    return [text_block(text)]


def call(name: str, /, **arguments: Any) -> list[Json]:
    """Add such lists together for a remark and several calls in one response."""
    return [{"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:20]}", "name": name, "input": arguments}]


def slowly(*chunks: str, gap: float = 0.05) -> Reply:
    return Reply(say("".join(chunks)), gap=gap, chunks=list(chunks))


def in_turn(*outcomes: Outcome) -> Script:
    """A script that gives each outcome once, and then keeps to the last."""
    remaining = iter(outcomes)
    return lambda _: next(remaining, outcomes[-1])


def rate_limited(retry_after: float = 0) -> Failure:
    return Failure(429, "rate_limit_error", retry_after=retry_after)


def cut_off(content: list[Json]) -> Reply:
    """`max_tokens` is reached in the last block; if that is a call, halfway through its arguments."""
    return Reply(content, stop="max_tokens")


OVERLOADED = Failure(529, "overloaded_error")
SPEND_CAP = Failure(429, "rate_limit_error", code="enforced_spend_limit_reached")
BAD_KEY = Failure(401, "authentication_error")
TOO_LONG = Failure(400, "invalid_request_error", "prompt is too long")
STREAM_ERROR = Reply(say("Half an ans"), ends="error")
EARLY_CLOSE = Reply(say("Half an ans"), ends="close")
CONNECTION_RESET = Reply(say("Half an ans"), ends="reset")
REFUSAL = Reply([], stop="refusal")
CONTEXT_EXCEEDED = Reply(say("Half an ans"), stop="model_context_window_exceeded")
PAUSE_TURN = Reply(
    [{"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "anything"}}],
    stop="pause_turn",
)


class SimulatedModel:
    def __init__(self) -> None:
        self.script: Script = lambda _: say("ok")
        self.delay = 0.0
        self.thinks = True  # opens each response with a thinking block, which binds it to the history before it
        self.context_tokens = 1_000_000
        self.requests: list[Request] = []
        self.rejected: list[str] = []  # why each request that broke a rule got a 400
        self._cache = PromptCache()

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/messages", self._messages), web.get("/v1/models/{id}", self._model)]

    async def _model(self, http: web.Request) -> web.Response:
        name = http.match_info["id"]
        if not name.startswith("claude-"):
            return _failure(Failure(404, "not_found_error", f"model: {name}"))
        return web.json_response(
            {"type": "model", "id": name, "display_name": name, "lifecycle": "active", "retires_at": None}
            | {"created_at": "2026-01-01T00:00:00Z", "max_input_tokens": self.context_tokens, "max_tokens": 128_000}
        )

    async def _messages(self, http: web.Request) -> web.StreamResponse:
        raw = await http.content.read()
        body = json.loads(raw)
        parts = parts_of(body)
        try:
            check(body, parts, http.headers.get("anthropic-beta", ""))
        except Invalid as error:
            self.rejected.append(str(error))
            return _failure(Failure(400, "invalid_request_error", str(error)))
        if parts[-1].tokens > self.context_tokens:
            return _failure(TOO_LONG)
        request = Request(raw, body, self._cache.bill(body, parts, time.time()), dict(http.headers))
        self.requests.append(request)
        outcome = self.script(request)
        if inspect.isawaitable(outcome):
            outcome = await outcome
        if self.delay:
            await asyncio.sleep(self.delay)
        if isinstance(outcome, Failure):
            return _failure(outcome)
        reply = outcome if isinstance(outcome, Reply) else Reply(outcome)
        message = self._message(request, reply, parts[-1])
        return await _stream(http, message, reply) if body.get("stream") else web.json_response(message)

    def _message(self, request: Request, reply: Reply, prompt: Part) -> Json:
        content = reply.content
        if request.body.get("tool_choice") == {"type": "none"}:
            content = [block for block in content if block["type"] != "tool_use"]
        kinds = [block["type"] for block in content]
        request.usage["output_tokens"] = len(json.dumps(content)) // 4
        request.usage["server_tool_use"] = {"web_search_requests": kinds.count("web_search_tool_result")}
        thought = [{"type": "thinking", "thinking": "", "signature": prompt.digest}] if self.thinks else []
        return {
            "id": f"msg_{uuid.uuid4().hex[:20]}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": thought + content,
            "stop_reason": reply.stop or ("tool_use" if "tool_use" in kinds else "end_turn"),
            "stop_details": {"type": "refusal", "category": "general_harms"} if reply.stop == "refusal" else None,
            "usage": request.usage,
        }


def _error(failure: Failure) -> Json:
    details = {"details": {"error_code": failure.code}} if failure.code else {}
    return {"type": "error", "error": {"type": failure.type, "message": failure.message, **details}}


def _failure(failure: Failure) -> web.Response:
    headers = {} if failure.retry_after is None else {"retry-after": str(failure.retry_after)}
    return web.json_response(_error(failure), status=failure.status, headers=headers)


async def _stream(http: web.Request, message: Json, reply: Reply) -> web.StreamResponse:
    frames = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in _events(message, reply)]
    if not reply.gap and reply.ends != "reset":
        return web.Response(body=b"".join(frames), content_type="text/event-stream")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    try:
        await response.prepare(http)
        for frame in frames:
            await response.write(frame)
            await asyncio.sleep(reply.gap if b"text_delta" in frame else 0)
    except ConnectionError:
        return response  # the bot stopped listening
    if reply.ends == "reset" and http.transport:
        http.transport.close()
    return response


def _events(message: Json, reply: Reply) -> Iterator[Json]:
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        start, deltas = _split(block, reply, cut=reply.stop == "max_tokens" and block is message["content"][-1])
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    if reply.ends == "error":
        yield _error(OVERLOADED)
    elif not reply.ends:
        ending = {name: message[name] for name in ("stop_reason", "stop_details")}
        yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
        yield {"type": "message_stop"}


def _split(block: Json, reply: Reply, cut: bool) -> tuple[Json, list[Json]]:
    """A block as it opens, and the deltas that complete it."""
    match block["type"]:
        case "text":
            deltas = [{"type": "text_delta", "text": chunk} for chunk in reply.chunks or _chunks(block["text"])]
            cited = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations", ())]
            return text_block(""), [*cited, *deltas]
        case "thinking":
            return block | {"signature": ""}, [{"type": "signature_delta", "signature": block["signature"]}]
        case "tool_use" | "server_tool_use":
            arguments = json.dumps(block["input"])
            chunks = _chunks(arguments[: len(arguments) // 2] if cut else arguments)
            return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": chunk} for chunk in chunks]
    return block, []


def _chunks(text: str, size: int = 64) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]
