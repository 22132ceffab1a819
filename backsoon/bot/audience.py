"""The audience rule, with the lookups that it needs. Everything that reads or sends asks here.

A destination is a channel, or a person for what only they are shown. What Slack refuses to tell is a no. While Slack
is merely unavailable these raise, and the caller refuses or tries again.
"""

import asyncio
from collections.abc import Collection, Iterable

from backsoon.adapters.slack.api import Rejected
from backsoon.adapters.slack.directory import CHANNEL_AGE, FRESH, PERSON_AGE
from backsoon.bot.context import Bot
from backsoon.policies.audience import Audience, may_reach, of_channel, of_person
from backsoon.policies.types import Channel


def is_person(destination: str) -> bool:
    return destination.startswith(("U", "W"))


async def holds(bot: Bot, sources: Collection[str], destination: str, *, fresh: bool = False) -> bool:
    return await allowed(bot, sources, destination, fresh=fresh) >= set(sources)


async def allowed(bot: Bot, sources: Iterable[str], destination: str, *, fresh: bool = False) -> set[str]:
    """Those of the sources that may reach the destination. Use `fresh` when seeding a run and when sending."""
    wanted = set(sources)
    own = wanted & {destination}
    if wanted == own:
        return own
    age = FRESH if fresh else CHANNEL_AGE
    others = await bot.directory.channels(wanted - own, age)
    try:
        audience = await _audience(bot, destination, others, age)
    except Rejected:
        return own
    return own | {source.id for source in others if may_reach(source, audience)}


async def _audience(bot: Bot, destination: str, sources: list[Channel], age: float) -> Audience:
    reader = destination
    if not is_person(destination):
        channel = await bot.directory.channel(destination, age)
        if channel.dm_with is None:
            return of_channel(channel, await bot.directory.people(await bot.directory.members(destination, age)))
        reader = channel.dm_with
    person = await bot.directory.person(reader, FRESH if age == FRESH else PERSON_AGE)
    closed = [source for source in sources if source.private or not person.full_member]
    inside = await asyncio.gather(*(_is_in(bot, reader, source, age) for source in closed))
    return of_person(person, [source.id for source, is_in in zip(closed, inside, strict=True) if is_in])


async def _is_in(bot: Bot, user: str, source: Channel, age: float) -> bool:
    try:
        return user == source.dm_with if source.dm_with else user in await bot.directory.members(source.id, age)
    except Rejected:
        return False
