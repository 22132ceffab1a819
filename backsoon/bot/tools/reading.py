"""Reading a channel or a thread, within the audience rule."""

import re

from pydantic import Field

from backsoon.adapters.slack.api import Rejected
from backsoon.bot import audience
from backsoon.bot.run.frame import Frame
from backsoon.bot.run.seed import rendered
from backsoon.bot.tools.base import Arguments, tool
from backsoon.policies.output import clip
from backsoon.policies.schedule import parse_time
from backsoon.policies.transcript import fitting
from backsoon.policies.types import Channel, Message, Refused

FRAMING_CHARS = 1000  # of a result: its heading, its legend and the way to the next page

_TS = re.compile(r"\d{9,10}\.\d{6}")
_LINK = re.compile(r"thread_ts=(\d+)\.(\d{6})|/p(\d+)(\d{6})(?![^ ]*thread_ts)")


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
    since, until = moment(reading.since, frame), moment(reading.until, frame)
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


def moment(text: str, frame: Frame) -> float:
    if not text:
        return 0
    return float(text) if _TS.fullmatch(text) else parse_time(text, frame.owner.zone)
