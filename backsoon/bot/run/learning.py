"""What runs teach: thumbs on their answers, and the calibration that their records support."""

import asyncio

import structlog

from backsoon.bot.context import Bot
from backsoon.policies.calibration import calibrate
from backsoon.policies.events import Event, Reacted
from backsoon.policies.types import HOUR
from backsoon.storage import run_records
from backsoon.storage.database import DATABASE_DOWN

log = structlog.get_logger()

THUMBS = {"+1": 1, "thumbsup": 1, "-1": -1, "thumbsdown": -1}


async def hear_thumb(bot: Bot, event: Event) -> None:
    if isinstance(event, Reacted) and event.author == bot.me and (vote := THUMBS.get(event.name.partition("::")[0])):
        await bot.db.write(run_records.vote, event.channel, event.ts, event.user, vote)


async def recalibrate(bot: Bot) -> None:
    """Always from the configured baseline, and held only in memory: switching the feature off undoes it."""
    records = await bot.db.read(run_records.latest)
    rules = (await asyncio.to_thread(calibrate, records, bot.settings.depth_rules)).rules
    if rules != bot.depth_rules:
        bot.depth_rules = rules
        log.info("calibrated", weight=rules.weight, threshold=rules.finalize_threshold, predictor=bool(rules.predictor))


async def keep_calibrating(bot: Bot) -> None:
    while True:
        try:
            await recalibrate(bot)
        except DATABASE_DOWN as error:
            log.warning("calibration_skipped", error=error)
        await asyncio.sleep(HOUR)
