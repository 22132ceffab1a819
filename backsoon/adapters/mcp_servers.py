"""MCP servers, over stdio and streamable HTTP. Import this only when some are configured: the client is slow to load.

Whatever goes wrong with a server becomes one failed result. No call is ever sent twice.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TextIO, cast

import httpx2
import mcp
import structlog
from mcp import types
from mcp.client.streamable_http import streamable_http_client

from backsoon.policies.outside import OutsideResult, OutsideTool, Server
from backsoon.policies.redaction import redact
from backsoon.policies.types import Json, Refused

MOST_RESULT_CHARS = 1_000_000
MOST_TOOLS = 2_000
START_WAIT_SECONDS = 5  # after this, runs go ahead without a server that has not yet listed its tools
RETRY_SECONDS = 30

log = structlog.get_logger()


class McpServers:
    def __init__(self, servers: Sequence[Server], timeout: float) -> None:
        """Starts connecting, in the background."""
        self.servers = servers
        self._links = {server.name: _Link(server, timeout) for server in servers}
        self._patient_until = time.monotonic() + START_WAIT_SECONDS
        for link in self._links.values():
            link.connect()

    async def tools(self, servers: Sequence[Server], *, patient: bool = False) -> list[OutsideTool]:
        """As last listed. A server that has since gone down keeps its tools, so that the prefix stays the same."""
        links = [self._links[server.name] for server in servers]
        attempts = [link.connect() if link.due else link.attempt for link in links if not link.tools]
        patience = self._patient_until - time.monotonic()
        if attempts and (patient or patience > 0):
            await asyncio.wait(attempts, timeout=None if patient else patience)
        return [tool for link in links for tool in link.tools]

    async def call(self, server: str, name: str, arguments: Json, *, changes: bool = False) -> OutsideResult:
        """`name` is the one that the model knows the tool by."""
        if changes:
            await self._links[server].check()
        return await self._links[server].call(name, arguments)

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links.values()))


async def list_tools(server: Server, timeout: float, errors: TextIO | None = None) -> list[OutsideTool]:
    """Connects once, to check a server. Raises Refused with the cause. `errors` gets what a command prints."""
    link = _Link(server, timeout, errors)
    try:
        if isinstance(trouble := await link.connect(), str):
            raise Refused(trouble)
        return link.tools
    finally:
        await link.close()


class _Link:
    """One server's connection. A client must be entered and left by the same task, so each has a task of its own."""

    attempt: asyncio.Future[mcp.Client | str]  # the client, or why there is none

    def __init__(self, server: Server, timeout: float, errors: TextIO | None = None) -> None:
        self.server, self.timeout, self.errors = server, timeout, errors
        self.tools: list[OutsideTool] = []
        self._attempted_at = 0.0
        self._over = asyncio.Event()
        self._over.set()
        self._holders: set[asyncio.Task[None]] = set()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._attempted_at > RETRY_SECONDS

    def connect(self) -> asyncio.Future[mcp.Client | str]:
        if self._over.is_set():
            self.attempt, self._over = asyncio.get_running_loop().create_future(), asyncio.Event()
            self._attempted_at = time.monotonic()
            holder = asyncio.create_task(self._hold(self.attempt, self._over))
            self._holders.add(holder)
            holder.add_done_callback(self._holders.discard)
        return self.attempt

    async def check(self) -> None:
        """Drops a connection that died unnoticed, as a call sent into it would have no known outcome."""
        over = self._over
        if not over.is_set() and self.attempt.done() and not isinstance(client := self.attempt.result(), str):
            try:
                await asyncio.wait_for(client.list_tools(), self.timeout)
            except TimeoutError:
                pass  # it may be busy with other calls
            except Exception:
                over.set()

    async def call(self, name: str, arguments: Json) -> OutsideResult:
        attempt, over = self.connect(), self._over
        client = await asyncio.shield(attempt)
        if isinstance(client, str):
            return OutsideResult(client, failed=True)
        tool = next((tool for tool in self.tools if tool.name == name), None)
        if tool is None:
            return OutsideResult(f"The {self.server.name} server no longer has this tool.", failed=True)
        try:
            async with asyncio.timeout(self.timeout):
                result = await client.call_tool(tool.own_name, arguments)
        except Exception as error:
            code = error.code if isinstance(error, mcp.MCPError) else None
            refused = code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
            # A server that is slow, or that reports a fault, may have other calls under way.
            if not (refused or code == types.INTERNAL_ERROR or isinstance(error, TimeoutError)):
                over.set()
            return OutsideResult(self._explain(error), failed=True, unknown=not refused)
        text = _text_of(result)
        if len(text) > MOST_RESULT_CHARS:
            return OutsideResult(f"The result is too large ({len(text):,} characters).", failed=True, unknown=True)
        return OutsideResult(redact(text, self.server.secrets), failed=result.is_error)

    async def close(self) -> None:
        self._over.set()
        if not self.attempt.done():
            for holder in self._holders:
                holder.cancel()
        await asyncio.gather(*self._holders, return_exceptions=True)

    async def _hold(self, attempt: asyncio.Future[mcp.Client | str], over: asyncio.Event) -> None:
        trouble = f"The {self.server.name} server was shut down."
        try:
            async with asyncio.timeout(self.timeout) as starting, self._client() as client:
                self.tools = await self._list(client)
                starting.reschedule(None)
                attempt.set_result(client)
                await over.wait()
        except Exception as error:
            log.warning("mcp server failed", server=self.server.name, error=error)
            trouble = self._explain(error)
        finally:
            over.set()
            if not attempt.done():
                attempt.set_result(trouble)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[mcp.Client]:
        server = self.server
        async with AsyncExitStack() as stack:
            if server.url:
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=None))
                transport = streamable_http_client(server.url, http_client=http, max_sse_event_size=16 << 20)
            else:
                # What a server prints may quote the people it serves, so it stays out of our logs.
                errors = self.errors or cast(TextIO, asyncio.subprocess.DEVNULL)
                process = mcp.StdioServerParameters(
                    command=server.command, args=list(server.args), env=dict(server.env), cwd=server.cwd
                )
                transport = mcp.stdio_client(process, errors)
            yield await stack.enter_async_context(mcp.Client(transport, validate_tool_results=False, cache=None))

    async def _list(self, client: mcp.Client) -> list[OutsideTool]:
        listed: dict[str, types.Tool] = {}
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            listed |= {tool.name: tool for tool in page.tools}
            if len(listed) > MOST_TOOLS:
                raise Refused(f"it has more than {MOST_TOOLS:,} tools")
            if not (cursor := page.next_cursor):
                tools = sorted(listed.items())
                return [OutsideTool(self.server, name, t.description or "", t.input_schema) for name, t in tools]

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"The {self.server.name} server did not answer within {self.timeout:g} seconds."
        said = redact(str(error), (*self.server.secrets, *filter(None, [self.server.url])))[:300]
        return f"The {self.server.name} server failed: {said or type(error).__name__}"


def _text_of(result: types.CallToolResult) -> str:
    parts = [_part(block) for block in result.content]
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts)


def _part(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"[{block.type} content, not shown]"
