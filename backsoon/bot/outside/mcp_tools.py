"""Offering MCP servers' tools to a run. Imported only when servers are configured."""

from collections.abc import Sequence
from functools import partial

from cachetools import LRUCache

from backsoon.adapters.mcp_servers import McpServers
from backsoon.adapters.slack.api import SlackError, Unavailable
from backsoon.bot.context import Bot
from backsoon.bot.outside import effects
from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import Arguments, Output, Tool, tool
from backsoon.policies import audience, outside
from backsoon.policies.evidence import Purpose
from backsoon.policies.model import ToolCall
from backsoon.policies.outside import Access, OutsideTool, Server
from backsoon.policies.types import Refused

DEFERRED = {"defer_loading": True}


class Wanted(Arguments):
    query: str


@tool(Wanted, doing="Finding a tool")
async def find_tools(frame: Frame, wanted: Wanted, _: str) -> Output:
    """Load more tools, by keywords for what you need to do. They come from these servers:"""
    deferred = [each for each in frame.prefix.tools if each.get("defer_loading")]
    names = outside.find(deferred, wanted.query, frame.bearings.plan.manner.disclosed)
    return [{"type": "tool_reference", "tool_name": name} for name in names] or "No tool matches those words."


class Toolbox:
    def __init__(self, bot: Bot, servers: McpServers) -> None:
        self._bot, self._servers = bot, servers
        self._made: LRUCache[tuple[OutsideTool, ...], list[Tool]] = LRUCache(64)  # the same tools make the same prefix

    async def __call__(self, frame: Frame) -> Sequence[Tool]:
        # A resumed run may hold an approved call, which must not be lost to a server that is still starting.
        listed = await self._servers.tools(await self._offered(frame), patient=frame.stored is not None)
        usable = tuple(each for each in listed if each.access is Access.READ or frame.may_act)
        if usable not in self._made:
            self._made[usable] = self._make(usable)
        return self._made[usable]

    async def _offered(self, frame: Frame) -> list[Server]:
        directory, servers = self._bot.directory, self._servers.servers
        try:
            channel, staff_only = await directory.channel(frame.task.channel), False
            if any(server.channels is None for server in servers):
                readers = [channel.dm_with] if channel.dm_with else await directory.members(channel.id)
                staff_only = audience.of_channel(channel, await directory.people(readers)).staff_only
        except SlackError as error:
            if isinstance(error, Unavailable) and frame.stored is not None:
                raise  # its job is tried again
            return []
        return [server for server in servers if server.offered_in(channel, staff_only)]

    def _make(self, listed: Sequence[OutsideTool]) -> list[Tool]:
        if len(listed) <= self._bot.settings.defer_tools_over:
            return [self._tool(each, deferred=False) for each in listed]
        servers = ", ".join(dict.fromkeys(each.server.name for each in listed))
        definition = find_tools.definition | {"description": f"{find_tools.definition['description']} {servers}."}
        finder = Tool(definition, find_tools.run, doing=find_tools.doing)
        return [finder, *(self._tool(each, deferred=True) for each in listed)]

    def _tool(self, listed: OutsideTool, *, deferred: bool) -> Tool:
        send = partial(self._servers.call, listed.server.name, listed.name, changes=listed.access is not Access.READ)

        async def run(frame: Frame, call: ToolCall) -> str:
            if listed.access is not Access.READ:
                return await effects.carry_out(frame, call, send, destructive=listed.access is Access.DESTRUCTIVE)
            result = await send(call.arguments)
            if result.failed:
                raise Refused(result.text)
            return result.text

        purpose = Purpose.LOOK if listed.access is Access.READ else Purpose.ACT
        return Tool(listed.definition | (DEFERRED if deferred else {}), run, purpose, f"Using {listed.server.name}")
