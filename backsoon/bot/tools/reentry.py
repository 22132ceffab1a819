"""Coming back, and looking after what is waiting."""

import re
import time

from pydantic import Field

from backsoon.bot import audience
from backsoon.bot.reentry import account, arming, cancelling, retrying
from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import Arguments, EndRun, tool
from backsoon.bot.tools.reading import readable
from backsoon.bot.tools.searching import Phrases
from backsoon.policies import arrangement
from backsoon.policies.evidence import Purpose
from backsoon.policies.ids import reentry_number
from backsoon.policies.matching import Filter, emoji
from backsoon.policies.runs import Ending, Result, RunKind
from backsoon.policies.schedule import WakeOn, first_due
from backsoon.policies.types import DAY, Feature, Refused

_SENDER_ID = re.compile(r"<@(\w+)(?:\|[^>]*)?>|([UWB][A-Z0-9_]{2,})")
_NO_APPROVER = " No approver can read this, so its result will not be posted until an admin names one."


class Event(Arguments):
    channel: str = Field("", description="Id or #name. Give this or this_thread")
    this_thread: bool = Field(False, description="Replies here by anyone but the asker, unless sender is given")
    sender: str = Field("", max_length=200, description="A user id, or a bot's name")
    contains: Phrases = Field([], description="Any of these phrases, in any letter case")
    reaction: str = Field("", max_length=100, description="An emoji name, to wait for a reaction in place of a message")
    means: str = Field("", max_length=500, description="A condition in words. It costs model calls: prefer the others")
    window_seconds: float | None = Field(
        None,
        gt=0,
        le=366 * DAY,
        description="For silence: how far back to look. Default: since it was set, or cron's last time",
    )


class ComeBack(Arguments):
    goal: str = Field(min_length=1, max_length=8000, description="What to do on waking, complete in itself")
    in_seconds: float | None = Field(None, description="0 carries on in the background now")
    at: str | None = Field(None, description="ISO 8601; without an offset, the asker's zone")
    cron: str | None = Field(None, max_length=200, description="Five fields, in the asker's zone")
    event: Event | None = None
    wake_on: WakeOn = Field(
        WakeOn.EVENT, description="With event, the time is a deadline. silence wakes then, only if nothing matched"
    )
    say: str = Field(
        "", max_length=1500, description="Fixed text to post, with no run. Use it for plain reminders and alerts"
    )
    repeat: bool = Field(False, description="Keep waiting for the event after it fires")
    urgent: bool = Field(False, description="May post in quiet hours")


def _not_a_subagent(frame: Frame) -> bool:
    return frame.run.kind != RunKind.SUBAGENT


@tool(ComeBack, purpose=Purpose.ACT, doing="Setting a re-entry", offered=_not_a_subagent)
async def come_back(frame: Frame, asked: ComeBack, key: str) -> str:
    """Come back to this thread later: at a time (one of in_seconds, at, cron), on an event, or on silence.

    Waiting is free. A new run then starts from the goal and the ledger, so record what it will need.
    """
    bot, zone, event = frame.bot, frame.owner.zone, asked.event
    if earlier := await arming.already_set(bot, key):
        return account.confirmation(earlier)
    await retrying.refuse_repeat(frame, frame.task.channel, asked.say)
    times = asked.model_dump(include={"in_seconds", "at", "cron"})
    due = first_due(time.time(), zone, min_gap=bot.settings.min_cron_seconds, **times)
    wanted = await _filter(frame, event) if event else None
    window = event.window_seconds if event else None
    arrangement.check(wanted, asked.wake_on, timed=due is not None, cron=asked.cron, repeat=asked.repeat, window=window)
    terms = asked.model_dump(include={"goal", "cron", "wake_on", "say", "repeat", "urgent"})
    reentry = await arming.arm(frame, key, wanted, due_at=due, window_seconds=window, **terms)
    kept = "" if bot.has(Feature.DELIVERY) else " Posting is switched off: its owner will have to look the result up."
    return account.confirmation(reentry) + (kept or _NO_APPROVER * reentry.no_approver)


async def _filter(frame: Frame, event: Event) -> Filter:
    if bool(event.channel) == event.this_thread:
        raise Refused("An `event` needs exactly one of `channel` and `this_thread`.")
    channel = (await readable(frame, event.channel)).id if event.channel else frame.task.channel
    sender = event.sender.removeprefix("@")
    if found := _SENDER_ID.fullmatch(sender):
        sender = found[1] or found[2]
    elif sender:  # a name: a member's, or else one that a bot posts under
        sender = await frame.bot.directory.find_person(sender, channel) or sender
    person = await frame.bot.directory.person(sender) if audience.is_person(sender) and sender.isupper() else None
    return Filter(
        channel=channel,
        thread=frame.task.thread if event.this_thread else None,
        sender=sender,
        alias=person.name if person and person.bot else "",
        not_from=frame.owner.id if event.this_thread and not sender else "",
        contains=event.contains,
        reaction=emoji(event.reaction),
        means=event.means,
    )


class Which(Arguments):
    id: str = Field("", description="Such as R12")


@tool(Which, doing="Checking my records", offered=_not_a_subagent)
async def status(frame: Frame, which: Which, _: str) -> str:
    """Your records: what is waiting here and for the asker, or with `id`, one re-entry's wakes, verdicts and cost."""
    bot, here = frame.bot, frame.task.channel
    if which.id:
        story = await bot.db.read(account.story, reentry_number(which.id), frame.owner.id)
        if not await audience.holds(bot, story.sources, here):
            raise Refused(f"R{story.reentry.id} cannot be discussed here. Its owner can ask in a DM.")
        frame.draws_on(*story.sources)
        return story.text
    listed, cost = await bot.db.read(account.around, frame.task.id, frame.owner.id)
    lines = await account.listing(frame, listed)
    return f"{lines or 'Nothing is waiting.'}\nThis thread has cost {cost}."


class Cancel(Arguments):
    id: str


@tool(Cancel, purpose=Purpose.ACT, doing="Cancelling", offered=_not_a_subagent)
async def cancel_reentry(frame: Frame, which: Cancel, _: str) -> str:
    """Cancel a re-entry. To change one, cancel it and set another."""
    number = reentry_number(which.id)
    # A woken run acts on what others wrote, so it may end only what waits in its own thread.
    within = frame.task.id if frame.background else None
    await cancelling.cancel(frame.bot, number, frame.owner, within=within, sparing=frame.run.id)
    return f"R{number} is cancelled."


class Quiet(Arguments):
    reason: str


@tool(Quiet, purpose=Purpose.ACT, offered=_not_a_subagent)
async def stay_quiet(frame: Frame, quiet: Quiet, _: str) -> str:
    """After waking only: end the run with no post, when there is nothing worth saying."""
    if not frame.background:
        raise Refused("Someone is waiting for your answer. Give one.")
    raise EndRun(Result(Ending.QUIET, reason=quiet.reason[:1000]))
