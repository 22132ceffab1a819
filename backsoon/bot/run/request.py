"""A turn's opening: what a person said, and the conversation around it."""

import time
from collections.abc import Sequence
from itertools import takewhile

import structlog

from backsoon.bot import audience, meter
from backsoon.bot.context import Bot
from backsoon.bot.run import attachments, progress, seed
from backsoon.bot.run.frame import Frame
from backsoon.policies import transcript
from backsoon.policies.model import ModelError, text_block
from backsoon.policies.runs import RunKind
from backsoon.policies.signals import MENTION, SPOKEN, Kind, alone_with_bot, is_dm, mentions
from backsoon.policies.types import DAY, File, Json, Message, Person
from backsoon.storage import tasks
from backsoon.storage.tables import Signal, Task

log = structlog.get_logger()

DM_EXCHANGES, DM_CHARS = 3, 1500
DECIDING_CHARS = 4000
IS_IT_FOR_ME = (
    "You are Backsoon, an assistant that takes part in this Slack thread with several people. Is the last message "
    "meant for you: a question or an instruction to you, or an answer to something that you asked? Talk among the "
    "others, and mere thanks, are not."
)


async def open_turn(bot: Bot, task: Task, pending: Sequence[Signal]) -> Frame | None:
    """One run takes all that the same person has said in a row."""
    signals = list(takewhile(lambda signal: signal.kind in SPOKEN and signal.user == pending[0].user, pending))
    last = signals[-1]
    owner = await bot.directory.person(last.user)
    is_reply = any(signal.ts != task.thread or signal.kind == Kind.EDIT for signal in signals)
    thread = await seed.thread_of(bot, task) if is_reply else []
    thread = [message for message in thread if message.at <= last.created_at or message.user == bot.me]
    unmentioned = all(signal.kind == Kind.CONTINUATION for signal in signals)
    if owner.outsider or owner.bot or (unmentioned and not await _is_for_me(bot, owner, thread, last.created_at)):
        await bot.db.write(tasks.pass_over, signals)
        return None
    if unmentioned:
        progress.show_sign(bot, task.channel, last.ts, task.thread)

    frame = seed.new_frame(bot, task, signals, owner, RunKind.TURN)
    frame.is_first = not is_reply
    earlier = [message for message in thread if message.ts not in {signal.ts for signal in signals}]
    context = await seed.told(frame, "This thread so far", earlier) or await _earlier_in_dm(frame)
    files = [*_files_of(signals), *(file for message in reversed(earlier) for file in message.files)]
    request = await _said(frame, signals, "Request from")
    about = "\n".join(signal.text for signal in signals)
    return await seed.begin(frame, about, context, request, files=await attachments.blocks_for(bot, files))


async def additions(frame: Frame) -> list[Json]:
    """What the run's owner has said since it began."""
    signals = [] if frame.background else await frame.bot.db.read(tasks.added_to, frame.run)
    if not signals:
        return []
    files = await attachments.blocks_for(frame.bot, _files_of(signals))
    said = await _said(frame, signals, "Added to the request by")
    frame.take(signals)  # last, so that a deadline before this leaves them to the next run
    return [*files, text_block(said)]


async def _said(frame: Frame, signals: Sequence[Signal], title: str) -> str:
    bot, lines = frame.bot, []
    for signal in signals:
        others = set(MENTION.findall(signal.text)[:50]) - {bot.me}
        names = {person.id: f"{person.name} <@{person.id}>" for person in await bot.directory.people(others)}
        names[bot.me] = "@Backsoon"
        text = MENTION.sub(lambda found, names=names: names.get(found[1], found[0]), signal.text)  # type: ignore[misc]
        lines.append(f"(edited to) {text}" if signal.kind == Kind.EDIT else text)
    return f"{title} {transcript.name_of(frame.owner)} <@{frame.owner.id}>:\n  {transcript.indent(chr(10).join(lines))}"


def _files_of(signals: Sequence[Signal]) -> list[File]:
    return [File(**file) for signal in signals if signal.kind != Kind.EDIT for file in signal.data.get("files", ())]


async def _is_for_me(bot: Bot, sender: Person, thread: Sequence[Message], at: float) -> bool:
    if not any(each.at < at and (each.user == bot.me or mentions(each.own_words, bot.me)) for each in thread):
        return False  # the bot was not part of the conversation yet
    if alone_with_bot(thread, sender.id, bot.me):
        return True
    recent = await seed.rendered(
        bot, seed.newest([each for each in thread if each.at <= at], DECIDING_CHARS), sender.zone
    )
    try:
        return (await meter.classify(bot, sender.id, IS_IT_FOR_ME, recent, for_me={"type": "boolean"}))[
            "for_me"
        ] is True
    except (ModelError, meter.OverBudget):
        log.warning("continuation_undecided")
        return False  # nobody called on the bot, so it has no business interrupting with an error


async def _earlier_in_dm(frame: Frame) -> str:
    """In a DM people go on at the top level, though each message there starts a thread."""
    bot, task = frame.bot, frame.task
    if not is_dm(task.channel):
        return ""
    messages: dict[str, Message] = {}
    for asked, answer in await bot.db.read(tasks.recent_exchanges, task, time.time() - DAY, DM_EXCHANGES):
        if asked and asked.text:
            messages[asked.ts] = Message(task.channel, asked.ts, asked.text, asked.user)
        if (not asked or asked.text) and await audience.holds(bot, answer.sources, task.channel, fresh=True):
            frame.draws_on(*answer.sources)
            messages[answer.ts] = Message(task.channel, answer.ts, answer.text, bot.me, bot_id=bot.slack.me.bot)
    recent = [transcript.shortened(message, DM_CHARS) for message in messages.values()]
    return await seed.told(frame, "Earlier in this conversation", recent)
