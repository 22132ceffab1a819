"""Reading a channel or a thread, within the audience rule."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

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
    skip: int = Field(0, ge=0, description="Only as a result says")


@tool(Reading, doing="Reading a channel")
async def read_channel(frame: Frame, reading: Reading, _: str) -> str:
    """Read a channel's latest messages, or one thread, with links to cite. The result says how to get more."""
    since, until = moment(reading.since, frame), moment(reading.until, frame)
    channel = await readable(frame, reading.channel)
    if reading.thread:
        found = await _thread(frame, channel, reading.thread, since, until)
    else:
        found = []
        async for page in frame.bot.history.pages(channel.id, since, until):
            found += page
            if len(fitting(found, frame.result_chars)) < len(found):
                break
    if not found:
        return "No messages."
    found[0] = replace(found[0], text=found[0].text[reading.skip :])
    frame.draws_on(channel.id)

    async def show(shown: list[Message]) -> str:
        heading, last = [f"#{channel.name} <#{channel.id}>, oldest first."], shown[-1]
        if last.text != found[len(shown) - 1].text:
            where = "the same arguments" if reading.thread else f'thread="{last.ts}"'
            heading.append(
                f"The rest of this message: call again with {where} and skip={reading.skip + len(last.text) - 1}."
            )
        if len(shown) < len(found):
            way = (
                "Later replies: call again with since" if reading.thread else "Earlier messages: call again with until"
            )
            heading.append(f'{way}="{last.ts}".')
        lines = await rendered(frame.bot, shown if reading.thread else shown[::-1], frame.owner.zone, links=True)
        return f"{' '.join(heading)}\n{lines}"

    return await as_many_as_fit(frame, found, show)


async def as_many_as_fit(frame: Frame, found: list[Message], show: Callable[[list[Message]], Awaitable[str]]) -> str:
    """A result that had to be clipped would lose messages that its way to the next page passes over."""
    room = most = frame.result_chars
    while len(text := await show(fitting(found, room))) > most and room > 0:
        room = room * most // len(text) - 100
    return text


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
