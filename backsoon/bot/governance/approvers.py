"""Who may decide on a proposal. It is asked when a card is sent, and again at each click.

Approvers are those named for the channel, else in the settings. With none named, the owner approves a reply and
admins approve the rest. Each must be an active full member who can read all that the card shows.
"""

import asyncio
from collections.abc import Collection, Sequence

from backsoon.adapters.slack.directory import FRESH
from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.policies.trust import REPLY
from backsoon.storage import scopes
from backsoon.storage.tables import Proposal, Rules


def named_in(bot: Bot, rules: Rules) -> Sequence[str]:
    return rules.approvers or bot.settings.approvers


def shown_by(proposal: Proposal) -> set[str]:
    """The conversations that a proposal's card tells of."""
    return {*proposal.sources, proposal.channel}


async def approvers_of(bot: Bot, action: str, channel: str, owner: str, sources: Collection[str]) -> list[str]:
    shown = {*sources, channel}
    users = await _before_admins(bot, action, channel, owner, shown) or await bot.admins()
    eligible = await asyncio.gather(*(is_eligible(bot, user, shown) for user in users))
    return [user for user, is_so in zip(users, eligible, strict=True) if is_so]


async def may_decide(bot: Bot, proposal: Proposal, user: str) -> bool:
    """As `approvers_of`, but Slack is asked about this person alone."""
    shown = shown_by(proposal)
    users = await _before_admins(bot, proposal.action, proposal.channel, proposal.owner, shown)
    chosen = user in users if users else bot.is_admin(await bot.directory.person(user, FRESH))
    return chosen and await is_eligible(bot, user, shown)


async def is_eligible(bot: Bot, user: str, shown: Collection[str]) -> bool:
    person = await bot.directory.person(user, FRESH)
    return person.full_member and await audience.holds(bot, shown, user, fresh=True)


async def _before_admins(bot: Bot, action: str, channel: str, owner: str, shown: Collection[str]) -> Sequence[str]:
    if named := named_in(bot, await bot.db.read(scopes.rules_for, channel)):
        return named
    return [owner] if action == REPLY and await is_eligible(bot, owner, shown) else []
