"""Reading Slack, within the audience rule."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from backsoon.adapters.slack.api import Rejected, SlackError
from backsoon.bot import audience
from backsoon.bot.run.frame import Frame
from backsoon.bot.run.seed import rendered
from backsoon.bot.tools.base import Arguments, tool
from backsoon.policies.matching import fold
from backsoon.policies.output import clip
from backsoon.policies.schedule import local, parse_time
from backsoon.policies.transcript import fitting, shortened
from backsoon.policies.types import DAY, Channel, Message, Refused

FRAMING_CHARS = 1000  # of a result: its heading, its legend and the way to the next page
SEARCH_DAYS, SEARCH_CHANNELS, SEARCH_MESSAGES, SEARCH_THREADS = 7, 20, 1000, 20
HIT_CHARS = 600

_TS = re.compile(r"\d{9,10}\.\d{6}")
_LINK = re.compile(r"thread_ts=(\d+)\.(\d{6})|/p(\d+)(\d{6})(?![^ ]*thread_ts)")

Phrases = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=200)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(max_length=20),
]


async def readable(frame: Frame, reference: str) -> Channel:
    """A channel that this run may read. One that it may not is refused as if it were not there."""
    bot = frame.bot
    try:
        channel = await bot.directory.channel(await bot.directory.find_channel(reference))
    except (Rejected, Refused):
        channel = None
    if channel is None or not await audience.holds(bot, [channel.id], frame.task.channel):
        raise Refused(
            f"I cannot read {clip(reference, 100)} from here: there is no such channel, or not everyone here may read "
            "it. For a private one, a member can `/invite` me to it, then ask me there or in a DM."
        )
    if not channel.joined:
        raise Refused(f"I am not in <#{channel.id}>. Someone there can add me with `/invite @Backsoon`.")
    return channel


class Reading(Arguments):
    channel: str = Field(description="Id or #name")
    thread: str = Field("", description="A thread's ts or link, to read its replies")
    since: str = Field("", description="ISO 8601")
    until: str = ""


@tool(Reading, doing="Reading a channel")
async def read_channel(frame: Frame, reading: Reading, _: str) -> str:
    """Read a channel's latest messages, or one thread, with links to cite. The result says how to get more."""
    bot, room = frame.bot, frame.result_chars - FRAMING_CHARS
    since, until = _moment(reading.since, frame), _moment(reading.until, frame)
    channel = await readable(frame, reading.channel)
    if reading.thread:
        found = await _thread(frame, channel, reading.thread, since, until)
        shown = fitting(found, room)
        more = f'Later replies: call again with since="{shown[-1].ts}".' if shown else ""
    else:
        found = []
        async for page in bot.history.pages(channel.id, since, until):
            found += page
            if len(fitting(found, room)) < len(found):
                break
        shown = fitting(found, room)[::-1]
        more = f'Earlier messages: call again with until="{shown[0].ts}".' if shown else ""
    if not shown:
        return "No messages."
    frame.draws_on(channel.id)
    heading = f"#{channel.name} <#{channel.id}>, oldest first. {more if len(shown) < len(found) else ''}".strip()
    return f"{heading}\n{await rendered(bot, shown, frame.owner.zone, links=True)}"


async def _thread(frame: Frame, channel: Channel, reference: str, since: float, until: float) -> list[Message]:
    link = _LINK.search(reference)
    root = ".".join(filter(None, link.groups())) if link else reference
    try:
        thread = await frame.bot.history.thread(channel.id, root, since, until)
    except Rejected:
        raise Refused(f"There is no thread {reference} in <#{channel.id}>.") from None
    return [message for message in thread if message.at > since]


class Search(Arguments):
    contains: Phrases = Field([], description="Any of these phrases, in any letter case")
    channels: Phrases = Field([], description="Default: all that may be read")
    since: str = Field("", description=f"ISO 8601. Default: {SEARCH_DAYS} days ago")


@tool(Search, doing="Searching")
async def search(frame: Frame, query: Search, _: str) -> str:
    """Find recent messages and replies in the channels that you may read. With no arguments, list those channels."""
    bot, zone = frame.bot, frame.owner.zone
    channels = [await readable(frame, reference) for reference in query.channels] or await _all_readable(frame)
    if not (query.contains or query.channels or query.since):
        frame.draws_on(*(channel.id for channel in channels if channel.private))
        return "\n".join(f"#{channel.name} <#{channel.id}>" for channel in channels)

    since = _moment(query.since, frame) or time.time() - SEARCH_DAYS * DAY
    searched = await asyncio.gather(
        *(_search(frame, each, since, query.contains) for each in channels[:SEARCH_CHANNELS])
    )
    hits = sorted((hit for found, _ in searched for hit in found), key=lambda hit: -hit.at)
    gaps = [gap for _, gap in searched if gap]
    if left_out := channels[SEARCH_CHANNELS:]:
        gaps.append(f"{len(left_out)} more channels were not searched: name them in `channels`.")
    shown = fitting([shortened(hit, HIT_CHARS) for hit in hits], frame.result_chars - FRAMING_CHARS)
    heading = f"{len(hits) or 'No'} matches since {local(since, zone)}."
    if len(shown) < len(hits):
        heading += f" The latest {len(shown)} are shown: narrow the search for the rest."
    sections = [" ".join([heading, *gaps])]
    for channel in channels:
        if here := [hit for hit in reversed(shown) if hit.channel == channel.id]:
            frame.draws_on(channel.id)
            sections.append(f"#{channel.name} <#{channel.id}>:\n{await rendered(bot, here, zone, links=True)}")
    return "\n".join(sections)


async def _all_readable(frame: Frame) -> list[Channel]:
    """This conversation first. Other people's DMs with the bot are left out without asking Slack about each."""
    bot, here = frame.bot, frame.task.channel
    joined = [channel for channel in await bot.directory.joined() if channel.dm_with in (None, frame.owner.id)]
    allowed = await audience.allowed(bot, [channel.id for channel in joined], here)
    return sorted((channel for channel in joined if channel.id in allowed), key=lambda c: (c.id != here, c.name))


async def _search(frame: Frame, channel: Channel, since: float, phrases: Sequence[str]) -> tuple[list[Message], str]:
    """The matches in one channel, and what could not be searched."""
    try:
        scan = await frame.bot.history.scan(channel.id, since, most=SEARCH_MESSAGES, most_threads=SEARCH_THREADS)
    except SlackError as error:
        return [], f"<#{channel.id}> could not be read ({error.code})."
    wanted = [fold(phrase) for phrase in phrases] or [""]
    hits = [
        message
        for message in scan.messages
        if message.at > since
        and (message.channel, message.root) != (frame.task.channel, frame.task.thread)  # the run has that already
        and any(map(fold(message.text).__contains__, wanted))
    ]
    return hits, "" if scan.complete else f"Only the latest part of <#{channel.id}> was searched."


def _moment(text: str, frame: Frame) -> float:
    if not text:
        return 0
    return float(text) if _TS.fullmatch(text) else parse_time(text, frame.owner.zone)
