"""Opening a frame: the first message of a new run, or the stored transcript of an interrupted one."""

import time
from collections.abc import Sequence
from dataclasses import replace

from backsoon.adapters.slack.api import Rejected
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.run.frame import BEARINGS, Frame
from backsoon.bot.run.prompt import prefix_for, tools_for
from backsoon.policies import depth, transcript
from backsoon.policies.evidence import attempts_in, observe
from backsoon.policies.model import text_block
from backsoon.policies.runs import RunKind, RunState
from backsoon.policies.schedule import local
from backsoon.policies.types import Json, Message, Person
from backsoon.storage import runs
from backsoon.storage.tables import Run, Signal, Task

ROOT_SHARE = 4  # a thread's first message is always kept, within this part of the room


def new_frame(bot: Bot, task: Task, signals: Sequence[Signal], owner: Person, kind: RunKind) -> Frame:
    """The run takes its signals with its first transaction."""
    first = signals[0]
    run = Run(
        id=str(first.id),
        task_id=task.id,
        kind=kind,
        owner=owner.id,
        state=RunState.RUNNING,
        started_at=time.time(),
        model=bot.settings.model,
        prefix="",
        signal_id=first.id,
        reentry_id=first.reentry_id,
        sources=[task.channel],
    )
    frame = Frame(bot, task, run, owner)
    frame.take(signals)
    return frame


async def begin(frame: Frame, about: str, *sections: str, files: Sequence[Json] = ()) -> Frame:
    """Writes the opening message. `about` is the request or the goal; the last section should say what to do."""
    await _recall_ledger(frame)
    briefs = [await brief(frame, about) for brief in frame.bot.briefers]
    return await open_with(frame, ledger_section(frame), *briefs, *sections, files=files)


async def open_with(frame: Frame, *sections: str, files: Sequence[Json] = ()) -> Frame:
    now = f"Now: {local(frame.run.started_at, frame.owner.zone)}. You are in <#{frame.task.channel}>."
    text = "\n\n".join(filter(None, [now, *sections]))
    frame.messages.append({"role": "user", "content": [*files, text_block(text)]})
    frame.bearings.course = depth.begin(frame.bot.depth_rules, len(frame.ledger.open_questions))
    frame.tools = await tools_for(frame)
    frame.prefix = prefix_for(frame)
    frame.run.prefix = frame.prefix.id
    return frame


async def resume(bot: Bot, task: Task, run: Run, parent: Frame | None = None) -> Frame:
    prefix, messages = await bot.db.read(runs.load, run)
    frame = Frame(bot, task, run, await bot.directory.person(run.owner), prefix, messages, len(messages), parent=parent)
    frame.tools = await tools_for(frame)
    bearings = frame.bearings = BEARINGS.validate_python(run.depth)
    bearings.pauses += 1
    seen = observe(attempts_in(messages, frame.purposes), frozenset(), 0).marks
    bearings.course = replace(bearings.course, seen=frozenset(seen))
    if not parent:
        await _recall_ledger(frame)
    return frame


def ledger_section(frame: Frame) -> str:
    ledger = frame.ledger.render()
    return ledger and f"Your ledger:\n  {transcript.indent(ledger)}"


async def _recall_ledger(frame: Frame) -> None:
    ledger = frame.task.ledger
    frame.ledger = ledger.within(await audience.allowed(frame.bot, ledger.all_sources, frame.task.channel, fresh=True))
    frame.draws_on(*frame.ledger.all_sources)


async def thread_of(bot: Bot, task: Task) -> list[Message]:
    try:
        return await bot.history.thread(task.channel, task.thread)
    except Rejected:
        return []


def newest(thread: Sequence[Message], chars: int) -> list[Message]:
    """The first message, and as many of the latest as fit."""
    root = [transcript.shortened(message, chars // ROOT_SHARE) for message in thread[:1]]
    return root + transcript.fitting(reversed(thread[1:]), chars - sum(len(first.text) for first in root))[::-1]


async def told(frame: Frame, title: str, messages: Sequence[Message]) -> str:
    """A section that shows messages, within the room for context."""
    if not messages:
        return ""
    kept = newest(messages, frame.bot.settings.thread_context_chars)
    left_out = f" ({len(messages) - len(kept)} after the first are left out)" if len(kept) < len(messages) else ""
    return f"{title}{left_out}:\n{await rendered(frame.bot, kept, frame.owner.zone)}"


async def rendered(bot: Bot, messages: Sequence[Message], zone: str, *, links: bool = False) -> str:
    def note(message: Message) -> str:
        link = bot.slack.link(message.channel, message.ts, message.thread)
        return f" {link}" + (f" has replies: thread={message.ts}" if message.latest_reply else "") if links else ""

    people = {person.id: person for person in await bot.directory.people(transcript.people_in(messages) - {bot.me})}
    return transcript.render(messages, people | {bot.me: Person(bot.me, "Backsoon")}, me=bot.me, zone=zone, note=note)
