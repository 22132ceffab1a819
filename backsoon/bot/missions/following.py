"""Keeping track of who is waiting in a mission's channel. Events do it, so nothing polls Slack or the model."""

import time
from collections.abc import Iterable

from backsoon.adapters.slack.api import Rejected
from backsoon.bot.batch import Batch
from backsoon.bot.context import Bot
from backsoon.bot.governance import verdicts
from backsoon.bot.missions import cycles
from backsoon.policies.events import ChannelLost, Event, Posted
from backsoon.policies.kernel import State
from backsoon.policies.missions import Need, heard
from backsoon.policies.trust import MISSION
from backsoon.policies.types import DAY, Message
from backsoon.storage import missions, proposals
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Mission
from backsoon.storage.tables import Run, task_id

LOOK_BACK = DAY
MOST_MESSAGES, MOST_THREADS = 1000, 200


class Follower:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._active = Batch[str, dict[str, Mission]](lambda channels: bot.db.read(missions.active_in, channels))

    async def hear(self, event: Event) -> None:
        bot = self._bot
        match event:
            case Posted(message) if not message.bot_id or message.user == bot.me:
                if mission := (await self._active(message.channel)).get(message.channel):
                    await bot.db.write(_note, bot, mission.id, [message])
            case ChannelLost(channel, why):
                if mission := (await self._active(channel)).get(channel):
                    await bot.db.write(cycles.finish, bot, mission.id, why)


async def survey_channel(bot: Bot, number: int) -> None:
    """A new mission's first job: the questions that were waiting already."""
    if not (mission := await bot.db.read(missions.active, number)):
        return
    since = time.time() - LOOK_BACK
    try:
        scan = await bot.history.scan(mission.channel, since, most=MOST_MESSAGES, most_threads=MOST_THREADS)
    except Rejected as error:
        await bot.db.write(cycles.finish, bot, number, f"I cannot read the channel ({error.code})")
    else:
        await bot.db.write(_note, bot, number, [message for message in scan.messages if message.at >= since])
        await cycles.mission_cycle(bot, number)


def _note(tx: Tx, bot: Bot, number: int, messages: Iterable[Message]) -> None:
    if not (mission := missions.active(tx, number)):
        return
    for message in messages:
        before = missions.thread(tx, number, message.root)
        if (after := heard(before, message, bot.me)) and after != before:
            missions.follow(tx, number, after)
        if before and before.need is Need.CLOSED and not message.bot_id and message.user != before.asker:
            _withdraw_draft(tx, bot, message)
    cycles.quicken(tx, bot, mission)


def _withdraw_draft(tx: Tx, bot: Bot, answer: Message) -> None:
    for draft in proposals.open_in(tx, task_id(answer.channel, answer.root)):
        if draft.action == MISSION and not draft.decided_by and tx.get_one(Run, draft.run_id).started_at < answer.at:
            verdicts.refuse(tx, bot, draft, State.DISMISSED, "a person answered first", tell=False)
