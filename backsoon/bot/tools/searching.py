"""Searching what may be read. A bot cannot use Slack's own search, so this reads history, within its quota."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from backsoon.adapters.slack.api import SlackError
from backsoon.adapters.slack.history import PAGE, active, may_go_further_back
from backsoon.bot import audience
from backsoon.bot.run.frame import Frame
from backsoon.bot.run.seed import rendered
from backsoon.bot.tools.base import Arguments, tool
from backsoon.bot.tools.reading import as_many_as_fit, moment, readable
from backsoon.policies.matching import fold, searchable
from backsoon.policies.schedule import local
from backsoon.policies.transcript import excerpt
from backsoon.policies.types import DAY, Channel, Message

DAYS = 7
MOST_PAGES, MOST_THREADS = 20, 15  # in one search; Slack allows 50 of each a minute
HIT_CHARS = 600

Phrases = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=200)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(max_length=MOST_PAGES),
]


class Search(Arguments):
    contains: Phrases = Field([], description="Any of these phrases, in any letter case")
    channels: Phrases = Field([], description="Default: all that may be read")
    since: str = Field("", description=f"ISO 8601. Default: {DAYS} days ago")


@tool(Search, doing="Searching")
async def search(frame: Frame, query: Search, _: str) -> str:
    """Find recent messages and replies in the channels that you may read. With no arguments, list those channels."""
    bot, zone = frame.bot, frame.owner.zone
    channels = [await readable(frame, reference) for reference in query.channels] or await _all_readable(frame)
    if not (query.contains or query.channels or query.since):
        frame.draws_on(*(channel.id for channel in channels if channel.private))
        return "\n".join(f"#{channel.name} <#{channel.id}>" for channel in channels)

    since, phrases = moment(query.since, frame) or time.time() - DAYS * DAY, [*map(fold, query.contains)] or [""]

    def matches(message: Message) -> bool:
        return any(map(searchable(message.text).__contains__, phrases))

    read, gaps = await _read(frame, channels, since, matches)
    hits = sorted((message for message in read if message.at > since and matches(message)), key=lambda hit: -hit.at)

    async def show(shown: list[Message]) -> str:
        heading = f"{len(hits) or 'No'} matches since {local(since, zone)}."
        if len(shown) < len(hits):
            heading += f" The latest {len(shown)} are shown: narrow the search for the rest."
        sections = [" ".join([heading, *gaps])]
        for channel in channels:
            if here := [hit for hit in reversed(shown) if hit.channel == channel.id]:
                frame.draws_on(channel.id)
                sections.append(f"#{channel.name} <#{channel.id}>:\n{await rendered(bot, here, zone, links=True)}")
        return "\n".join(sections)

    return await as_many_as_fit(frame, [excerpt(hit, query.contains, HIT_CHARS) for hit in hits], show)


async def _all_readable(frame: Frame) -> list[Channel]:
    """This conversation first. Other people's DMs with the bot are left out without asking Slack about each."""
    bot, here = frame.bot, frame.task.channel
    joined = [channel for channel in await bot.directory.joined() if channel.dm_with in (None, frame.owner.id)]
    allowed = await audience.allowed(bot, [channel.id for channel in joined], here)
    return sorted((channel for channel in joined if channel.id in allowed), key=lambda c: (c.id != here, c.name))


async def _read(
    frame: Frame, channels: Sequence[Channel], since: float, matches: Callable[[Message], bool]
) -> tuple[list[Message], list[str]]:
    """What could be read, and what could not. Threads whose root matches come first, then the latest."""
    history, own = frame.bot.history, (frame.task.channel, frame.task.thread)  # the run has its own thread already
    searched, left_out = channels[:MOST_PAGES], len(channels) - MOST_PAGES
    gaps = [f"{left_out} more channels were not searched: name them in `channels`."] if left_out > 0 else []

    older_threads: list[float] = []  # Slack lists a thread only under its root, which may lie beyond what is read

    async def top_level(channel: Channel) -> list[Message]:
        try:
            scan = await history.top_level(channel.id, since, MOST_PAGES // len(searched) * PAGE)
        except SlackError as error:
            gaps.append(f"<#{channel.id}> could not be read ({error.code}).")
            return []
        if not scan.complete:
            gaps.append(f"<#{channel.id}> was searched only back to {local(scan.messages[0].at, frame.owner.zone)}.")
        elif may_go_further_back(scan.messages) and scan.messages[0].at <= since:
            older_threads.append(scan.messages[0].at)
        return [message for message in scan.messages if (message.channel, message.ts) != own]

    found = [message for messages in await asyncio.gather(*map(top_level, searched)) for message in messages]
    if older_threads:
        gaps.append(f"Threads were searched only if begun after {local(max(older_threads), frame.owner.zone)}.")
    roots = sorted(active(found, since), key=lambda root: not matches(root))
    if len(roots) > MOST_THREADS:
        gaps.append(f"Replies were searched in only {MOST_THREADS} of {len(roots)} threads.")
    threads = await asyncio.gather(*(history.thread_if_there(r.channel, r.ts, since) for r in roots[:MOST_THREADS]))
    found += [reply for thread in threads for reply in thread if reply.thread]
    return list({(each.channel, each.ts): each for each in found}.values()), gaps  # a broadcast reply is in both
