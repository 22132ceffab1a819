"""Applies the rules of retention a few times a day. Every worker does: a second pass finds nothing."""

import asyncio
import time

import structlog

from backsoon.policies.types import DAY, HOUR, MINUTE
from backsoon.storage import retention
from backsoon.storage.database import Database

log = structlog.get_logger()

FIRST_AFTER, EVERY = MINUTE, 6 * HOUR
BATCH = 200  # each is one short transaction, so that events never wait long behind it


async def keep_forgetting(db: Database, days: float) -> None:
    await asyncio.sleep(FIRST_AFTER)
    while True:
        try:
            log.info("retention_applied", rows=await forget_older_than(db, days))
        except Exception:
            log.exception("retention_failed")
        await asyncio.sleep(EVERY)


async def forget_older_than(db: Database, days: float) -> int:
    rows = 0
    for rule in retention.rules(time.time() - days * DAY):
        keys = await db.read(retention.expired_keys, rule)
        for start in range(0, len(keys), BATCH):
            rows += await db.write(retention.forget, rule, keys[start : start + BATCH])
    await db.write(retention.tidy)
    return rows
