"""Putting one line's messages into Slack, in order. It runs only in the line's own lane.

A row is marked as sending before each attempt. If the outcome is then unknown, because of a lost response or a crash,
the next attempt first looks for the row's key in Slack.
"""

import asyncio
import contextlib

import structlog

from backsoon.adapters.slack.api import Rejected, Unavailable
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.outbox import recalling, undelivered
from backsoon.bot.outbox.drawing import BAD_CONTENT, Drawing, draw, update
from backsoon.policies.kernel import State
from backsoon.policies.types import MINUTE, Message
from backsoon.storage import deliveries, proposals, tasks
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import LOST_STREAM, Kind, Progress
from backsoon.storage.tables import Delivery, Proposal

log = structlog.get_logger()

GRACE_SECONDS = 2.0  # for a request that may still be on its way through Slack
CLOCK_SKEW = 2 * MINUTE


async def flush(bot: Bot, line: str, claimed: Drawing | None = None) -> None:
    """`claimed` saves a transaction for a caller that has just called `claim`."""
    drawing = claimed or await bot.db.write(claim, bot, line)
    while drawing:
        try:
            sent = await _persist(bot, drawing)
        except Rejected as error:
            log.warning("undelivered", delivery=drawing.delivery.id, error=error.code)
            await undelivered.report(bot, drawing.delivery, error.code)
            drawing = await bot.db.write(claim, bot, line)
        else:
            drawing = await bot.db.write(_record, bot, drawing, sent) if sent else await bot.db.write(claim, bot, line)


def claim(tx: Tx, bot: Bot, line: str) -> Drawing | None:
    delivery = deliveries.head(tx, line)
    if delivery is None:
        return None
    delivery.state, delivery.attempts = Progress.SENDING, delivery.attempts + 1
    return draw(tx, bot, delivery)


def _record(tx: Tx, bot: Bot, drawing: Drawing, sent: Message) -> Drawing | None:
    delivery = tx.get_one(Delivery, drawing.delivery.id)
    delivery.state, delivery.open, delivery.channel, delivery.ts = Progress.SENT, False, sent.channel, sent.ts
    delivery.text = drawing.delivery.text  # less any quotation that was left out
    if delivery.view:
        delivery.drawn = drawing.digest if delivery.attempts == 1 else ""
        if draw(tx, bot, delivery).digest != delivery.drawn:
            deliveries.redraw(tx, delivery.id)
    if delivery.kind == Kind.RESULT and delivery.proposal_id:
        tasks.touch(tx, sent.channel, sent.root)  # people may answer it
        parts = deliveries.of_proposal(tx, delivery.proposal_id, Kind.RESULT)
        if all(part.state == Progress.SENT for part in parts):
            proposals.move(tx, tx.get_one(Proposal, delivery.proposal_id), State.DONE)
    return claim(tx, bot, delivery.line)


async def _persist(bot: Bot, drawing: Drawing) -> Message | None:
    """Tries until Slack takes the message or rejects it, or it goes back to the kernel."""
    delivery, failures = drawing.delivery, 0
    unknown = again = delivery.attempts > 1
    while True:
        try:
            if unknown and not delivery.stream and (found := await _look(bot, delivery)):
                return await _placed(bot, delivery, found)
            unknown = False
            if again and delivery.kind == Kind.RESULT and await recalling.recall(bot, delivery):
                return None
            return await _attempt(bot, drawing, again)
        except Unavailable as error:
            unknown, again = unknown or error.maybe_done, True
            await asyncio.sleep(error.retry_after or min(0.1 * 2**failures, MINUTE))
            failures = min(failures + 1, 10)


async def _look(bot: Bot, delivery: Delivery) -> Message | None:
    channel = await bot.directory.dm(delivery.channel) if audience.is_person(delivery.channel) else delivery.channel
    for pause in (0, GRACE_SECONDS):
        await asyncio.sleep(pause)
        posts = await bot.history.own_posts(channel, delivery.thread, delivery.created_at - CLOCK_SKEW)
        if found := next((post for post in posts if post.key == delivery.key), None):
            return found
    return None


async def _attempt(bot: Bot, drawing: Drawing, again: bool) -> Message:
    delivery = drawing.delivery
    if delivery.kind == Kind.NOTICE and (await bot.directory.person(delivery.channel)).deleted:
        raise Rejected("user_disabled")  # Slack may take a DM that nobody will ever read
    if not await audience.holds(bot, delivery.sources, delivery.channel, fresh=True):
        if delivery.kind != Kind.NOTICE or not delivery.heading:
            raise Rejected(undelivered.AUDIENCE)
        delivery.text = ""
    if delivery.stream:
        if finished := await _finish_stream(bot, drawing):
            return finished
        if again and (found := await _look(bot, delivery)):  # an earlier attempt may have given up on the stream too
            return await _placed(bot, delivery, found)
    place = delivery.channel, delivery.thread, drawing.notification
    try:
        posted = await bot.slack.post(*place, drawing.blocks(), delivery.key)
    except Rejected as error:
        if error.code not in BAD_CONTENT:
            raise
        posted = await bot.slack.post(*place, drawing.blocks(plain=True), delivery.key)
    return await _placed(bot, delivery, posted)


async def _placed(bot: Bot, delivery: Delivery, posted: Message) -> Message:
    """Under a deleted parent, Slack posts to the whole channel and reports success."""
    if delivery.thread and not posted.thread:
        with contextlib.suppress(Rejected):
            await bot.slack.delete(posted.channel, posted.ts)
        raise Rejected(undelivered.THREAD_GONE)
    return posted


async def _finish_stream(bot: Bot, drawing: Drawing) -> Message | None:
    """Replaces the live message with the whole answer, which is safe to do twice. None if that cannot be done."""
    delivery, ts = drawing.delivery, drawing.delivery.stream
    assert delivery.thread
    try:
        if ts == LOST_STREAM:
            thread = await bot.history.thread(delivery.channel, delivery.thread)
            live = [post.ts for post in thread if post.user == bot.me and post.key in ("", delivery.key)]
            if not live:
                return None
            ts = live[-1]
        with contextlib.suppress(Rejected):  # it has ended already
            await bot.slack.stop_stream(delivery.channel, ts)
        await update(bot, drawing, ts)
    except Rejected:
        if ts != LOST_STREAM:
            with contextlib.suppress(Rejected):  # or its start would stand beside the whole answer
                await bot.slack.delete(delivery.channel, ts)
        return None
    return Message(delivery.channel, ts, "", thread=delivery.thread)
