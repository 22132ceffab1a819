"""The Anthropic Messages API, one attempt a call.

The SDK supplies the transport, headers, event decoding and errors. Its typed layer is passed over: history must be
replayed exactly as it arrived, and rebuilding it as models on every step costs several times the rest of the call.
"""

import json
from collections.abc import Callable
from dataclasses import replace

import aiohttp
import anthropic
import httpx2

from backsoon.adapters.claude_reply import Reply, translate
from backsoon.adapters.prices import cost_of
from backsoon.policies.model import (
    BREAKPOINT,
    ModelError,
    ModelRequest,
    ModelResponse,
    Usage,
    blocks_of,
    text_block,
    tokens_in,
)
from backsoon.policies.types import Json

API_URL = "https://api.anthropic.com"
EFFORT_BETA = "mid-conversation-output-config-2026-07-01"
LIKELY_OUTPUT_TOKENS = 1_000
LARGE_OPENING_TOKENS = 4_000
_TIMEOUT = httpx2.Timeout(300, connect=5)


class Claude:
    def __init__(self, api_key: str, base_url: str | None = None) -> None:
        self._client = anthropic.AsyncAnthropic(
            api_key=api_key,
            base_url=base_url or API_URL,
            max_retries=0,
            timeout=_TIMEOUT,
            open_telemetry=False,
            http_client=anthropic.DefaultAioHttpClient(),
        )
        self._client._custom_headers = {}  # the SDK fills these from the environment, where they could replace the key
        self._fixed_effort: set[str] = set()
        self._no_effort: set[str] = set()

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        """Raises ModelError. `on_text` hears the text as it arrives, which may be before such an error."""
        request = self._supported(request)
        reply = Reply(request, on_text)
        try:
            await self._stream(request, reply)
        except anthropic.APIStatusError as error:
            if error.status_code == 400 and self._learn_effort(request, error.api_message or ""):
                return await self.complete(request, on_text)
            raise translate(error.status_code, error.body, error.response.headers, reply.cost()) from error
        except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
            cost = 0.0 if _never_connected(error) else reply.cost() or self.estimate(request)
            raise ModelError("The connection to the model failed.", retryable=True, cost=cost) from error
        return reply.finish()

    def estimate(self, request: ModelRequest) -> float:
        """The likely cost in USD, taking all before the model's last turn to be cached."""
        messages = request.messages
        last = max((index for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        prefix = tokens_in(request.system) + tokens_in([t for t in request.tools if not t.get("defer_loading")])
        total = prefix + tokens_in(messages)
        fresh = tokens_in(messages[last:]) if last and not request.no_tools else total
        output = min(request.max_tokens, LIKELY_OUTPUT_TOKENS)
        return cost_of(request.model, Usage(output=output, cache_write=fresh, cache_read=total - fresh))

    async def describe(self, model: str) -> Json:
        """The API's record of a model. It costs nothing, and proves the key."""
        try:
            return (await self._client.models.retrieve(model, timeout=10)).to_dict(mode="json")
        except anthropic.APIStatusError as error:
            raise translate(error.status_code, error.body, error.response.headers, 0) from error
        except anthropic.APIConnectionError as error:
            raise ModelError("The connection to the model failed.", retryable=True) from error

    async def close(self) -> None:
        await self._client.close()

    async def _stream(self, request: ModelRequest, reply: Reply) -> None:
        stream = await self._client.post(
            "/v1/messages",
            cast_to=object,
            # Half a surrogate pair, which Slack text can hold, would get the whole request rejected.
            content=json.dumps(_body(request), ensure_ascii=False, separators=(",", ":")).encode(errors="replace"),
            options={"headers": {"anthropic-beta": EFFORT_BETA}} if _changes_effort(request) else {},
            stream=True,
            stream_cls=anthropic.AsyncStream[object],
        )
        async with stream:
            async for event in stream.raw_events(stream.response):
                if event.data:
                    reply.add(event.data)

    def _supported(self, request: ModelRequest) -> ModelRequest:
        if request.model in self._no_effort:
            request = replace(request, effort=None)
        if request.model in self._fixed_effort:
            request = replace(request, messages=[m for m in request.messages if "output_config" not in m])
        return request

    def _learn_effort(self, request: ModelRequest, complaint: str) -> bool:
        """Models differ in whether effort can be set or changed, and only a rejection (which is free) tells."""
        if _changes_effort(request) and any(
            word in complaint for word in ("effort", "output_config", "system", "beta")
        ):
            self._fixed_effort.add(request.model)
        elif request.effort and "effort" in complaint:
            self._no_effort.add(request.model)
        else:
            return False
        return True


def _never_connected(error: BaseException) -> bool:
    while not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        if error.__cause__ is None:
            return False
        error = error.__cause__
    return True


def _changes_effort(request: ModelRequest) -> bool:
    return any("output_config" in message for message in request.messages)


def _body(request: ModelRequest) -> Json:
    body: Json = {"model": request.model, "max_tokens": request.max_tokens, "stream": True}
    if request.tools:
        body["tools"] = request.tools
        if request.no_tools:
            body["tool_choice"] = {"type": "none"}
    if request.system:
        body["system"] = [text_block(request.system) | BREAKPOINT]
    body["messages"] = _with_aside(request) if request.aside else request.messages
    if _will_be_reread(request):
        body |= BREAKPOINT
    config: Json = {"effort": request.effort} if request.effort else {}
    if request.schema:
        config["format"] = {"type": "json_schema", "schema": request.schema}
    return body | {"output_config": config} if config else body


def _with_aside(request: ModelRequest) -> list[Json]:
    """The cached part ends just before it, where the run will go on from."""
    messages = list(request.messages)
    last = max(index for index, message in enumerate(messages) if message["role"] == "user")
    *blocks, end = blocks_of(messages[last]["content"])
    messages[last] = {"role": "user", "content": [*blocks, end | BREAKPOINT, text_block(request.aside)]}
    return messages


def _will_be_reread(request: ModelRequest) -> bool:
    """Caching the tail costs a quarter more, which is wasted on a question that takes one call."""
    if not request.tools or request.no_tools or request.aside:
        return False
    blocks = (block for message in request.messages for block in blocks_of(message["content"]))
    under_way = any(block["type"] in ("tool_use", "server_tool_use") for block in blocks)
    return under_way or tokens_in(request.messages) > LARGE_OPENING_TOKENS
