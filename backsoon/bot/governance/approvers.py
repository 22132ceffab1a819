"""Who may decide on a proposal. It is asked when a card is sent, and again at each click."""

import asyncio
from collections.abc import Collection, Iterable

from backsoon.adapters.slack.directory import FRESH
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.policies.trust import REPLY
from backsoon.storage import scopes
from backsoon.storage.tables import Proposal


async def approvers_for(bot: Bot, proposal: Proposal, sources: Collection[str]) -> list[str]:
    """Those named for the channel, else in the settings. With none named: the owner for a reply, else admins."""
    shown = {*sources, proposal.channel}
    if named := (await bot.db.read(scopes.rules_for, proposal.channel)).approvers or bot.settings.approvers:
        return await _eligible(bot, named, shown)
    owner = await _eligible(bot, [proposal.owner], shown) if proposal.action == REPLY else []
    return owner or await _eligible(bot, await bot.admins(), shown)


async def _eligible(bot: Bot, users: Iterable[str], shown: Collection[str]) -> list[str]:
    async def is_eligible(user: str) -> bool:
        person = await bot.directory.person(user, FRESH)
        return person.full_member and await audience.holds(bot, shown, user, fresh=True)

    users = list(users)
    return [
        user for user, eligible in zip(users, await asyncio.gather(*map(is_eligible, users)), strict=True) if eligible
    ]
