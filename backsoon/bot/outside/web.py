"""The API's own search and fetch. What a run holds could leave in a query, so it must hold nothing private."""

from collections.abc import Sequence
from functools import cache

from backsoon.adapters.slack.api import SlackError
from backsoon.adapters.slack.directory import FRESH
from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import Tool
from backsoon.policies.model import ToolCall
from backsoon.policies.types import Refused

PAGE_TOKENS = 10_000


async def toolbox(frame: Frame) -> Sequence[Tool]:
    """Asking once is enough: the audience rule lets a run in a public channel go on to read only public ones."""
    try:
        sources = [await frame.bot.directory.channel(source, FRESH) for source in frame.run.sources]
    except SlackError:
        return ()
    return () if any(source.private for source in sources) else _tools(frame.bot.settings.web_uses)


@cache
def _tools(uses: int) -> Sequence[Tool]:
    search = {"type": "web_search_20250305", "name": "web_search", "max_uses": uses}
    fetch = {"type": "web_fetch_20250910", "name": "web_fetch", "max_uses": uses, "max_content_tokens": PAGE_TOKENS}
    return Tool(search, _not_ours), Tool(fetch, _not_ours)


async def _not_ours(frame: Frame, call: ToolCall) -> str:
    raise Refused(f"Only the API runs {call.name}.")
