"""The rules that the Messages API holds a request to, and how its prompt cache bills one. A token is 4 bytes here."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from backsoon.policies.model import blocks_of, tokens_in
from backsoon.policies.types import Json

MAX_BREAKPOINTS, LOOK_BACK, MIN_CACHED_TOKENS, CACHE_SECONDS = 4, 20, 512, 300
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Invalid(Exception):
    """A request that the API answers with 400."""


@dataclass(frozen=True, slots=True)
class Part:
    """A tool or a block, standing for the whole prompt up to its end."""

    role: str
    block: Json
    digest: str
    tokens: int


def parts_of(body: Json) -> list[Part]:
    """The prompt in the order that the model reads it. A deferred tool enters only where a result names it."""
    deferred = {tool["name"]: tool for tool in body.get("tools", ()) if tool.get("defer_loading")}
    blocks = [("tool", tool) for tool in body.get("tools", ()) if tool["name"] not in deferred]
    blocks += [("system", block) for block in blocks_of(body.get("system") or [])]
    blocks += [(message["role"], block) for message in body["messages"] for block in blocks_of(message["content"])]
    digest, size, parts = hashlib.sha256(), 0, []
    for role, block in blocks:
        bare = {key: value for key, value in block.items() if key != "cache_control"}
        data = json.dumps([bare, *map(deferred.get, references_in(block))], sort_keys=True)[1:-1].encode()
        digest.update(role.encode() + data)
        size += 4 * tokens_in(bare) if block.get("type") in ("image", "document") else len(data)
        parts.append(Part(role, block, digest.hexdigest(), size // 4))
    return parts


def references_in(block: Json) -> list[str]:
    inner = blocks_of(block.get("content") or []) if block.get("type") == "tool_result" else ()
    return [item["tool_name"] for item in inner if item["type"] == "tool_reference"]


def check(body: Json, parts: list[Part], betas: str) -> None:
    if problem := next(_problems(body, parts, betas), None):
        raise Invalid(problem)


def _problems(body: Json, parts: list[Part], betas: str) -> Iterator[str]:
    for name in body.keys() & {"temperature", "top_p", "top_k"}:
        yield f"{name}: Extra inputs are not permitted"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: this model does not support forced tool use"
    if sum("cache_control" in holder for holder in (body, *(part.block for part in parts))) > MAX_BREAKPOINTS:
        yield f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided"
    yield from _tool_problems(body.get("tools", []), parts)
    yield from _message_problems(body["messages"], betas)
    yield from _schema_problems(body.get("output_config", {}).get("format", {}).get("schema"))
    for before, part in pairwise(parts):
        if part.block.get("type") == "thinking" and part.block.get("signature") != before.digest:
            yield "Invalid signature in thinking block: the system prompt, tools or earlier messages have changed"
    if any(part.block.get("type") == "text" and not part.block["text"] for part in parts):
        yield "messages: text content blocks must be non-empty"


def _tool_problems(tools: list[Json], parts: list[Part]) -> Iterator[str]:
    names = [tool["name"] for tool in tools]
    if len(set(names)) < len(names):
        yield "tools: Tool names must be unique"
    if tools and all(tool.get("defer_loading") for tool in tools):
        yield "tools: At least one tool must have defer_loading=false"
    for tool in tools:
        if not TOOL_NAME.fullmatch(tool["name"]):
            yield f"tools: name should match pattern {TOOL_NAME.pattern}"
        if "type" not in tool and tool.get("input_schema", {}).get("type") != "object":
            yield f"tools: input_schema of {tool['name']} must have type object"
    for name in {name for part in parts for name in references_in(part.block)} - set(names):
        yield f"Tool reference '{name}' not found in available tools"


def _message_problems(messages: list[Json], betas: str) -> Iterator[str]:
    if not messages or messages[0]["role"] != "user":
        yield "messages: the first message must use the user role"
    asked: list[str] = []
    searching = False
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        if message["role"] == "system":
            after = messages[index + 1]["role"] if index + 1 < len(messages) else "assistant"
            if messages[index - 1]["role"] != "user" or after != "assistant":
                yield f"messages.{index}: a system message must follow a user turn, and be last or precede the model's"
            if "output_config" in message and "mid-conversation-output-config" not in betas:
                yield f"messages.{index}.output_config: Extra inputs are not permitted"
            continue
        if not blocks:
            yield f"messages.{index}: all messages must have non-empty content"
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(asked):
            yield f"messages.{index}: each tool_use needs one tool_result in the next message ({asked}, {answered})"
        if any(block["type"] != "tool_result" for block in blocks[: len(answered)]):
            yield f"messages.{index}: tool_result blocks must come first"
        if searching and answered and len(blocks) > len(answered):
            yield f"messages.{index}: only tool_result blocks may follow an unfinished server_tool_use"
        asked = [block["id"] for block in blocks if block["type"] == "tool_use"]
        finished = {block.get("tool_use_id") for block in blocks}
        searching = any(block["type"] == "server_tool_use" and block["id"] not in finished for block in blocks)
    paused = any(block["type"] == "server_tool_use" for block in blocks)
    if asked or (messages[-1]["role"] == "assistant" and not paused):
        yield "This model does not support prefill. The conversation must end with a user message"


def _schema_problems(schema: object) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "output_config.format: additionalProperties must be false for every object"
    for keyword in schema.keys() & {"oneOf", "not", "minimum", "maximum", "minLength", "maxLength", "maxItems"}:
        yield f"output_config.format: {keyword} is not supported"
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
        yield from _schema_problems(inner)


class PromptCache:
    """A prefix is written at a breakpoint, and read by a later request whose breakpoint is within the look-back."""

    def __init__(self) -> None:
        self._expires: dict[str, float] = {}

    def bill(self, body: Json, parts: list[Part], now: float) -> Json:
        # Changing either of these loses the cached messages, and keeps the tools and system prompt.
        options = json.dumps([body.get("tool_choice"), body.get("output_config")])
        keys = [body["model"] + part.digest + ("" if part.role in ("tool", "system") else options) for part in parts]
        marks = [index for index, part in enumerate(parts) if "cache_control" in part.block]
        marks += [len(parts) - 1] if "cache_control" in body else []
        hits = [i for mark in marks for i in _look_back(parts, mark) if self._expires.get(keys[i], 0) > now]
        written = [mark for mark in marks if parts[mark].tokens >= MIN_CACHED_TOKENS]
        read = max((parts[index].tokens for index in hits), default=0)
        covered = max([read, *(parts[mark].tokens for mark in written)])
        self._expires |= {keys[index]: now + CACHE_SECONDS for index in hits + written}
        return {
            "input_tokens": parts[-1].tokens - covered,
            "cache_creation_input_tokens": covered - read,
            "cache_read_input_tokens": read,
        }


def _look_back(parts: list[Part], mark: int) -> Iterator[int]:
    """A run of calls, or of results, is one position."""
    positions = 0
    for index in range(mark, -1, -1):
        yield index
        kind = parts[index].block.get("type")
        positions += not (kind in ("tool_use", "tool_result") and parts[index - 1].block.get("type") == kind)
        if positions > LOOK_BACK:
            return
