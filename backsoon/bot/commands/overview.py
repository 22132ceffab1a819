"""How things stand: `help`, `trust` and `spend`."""

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.api import Rejected
from backsoon.adapters.slack.interactions import Reply
from backsoon.bot import audience
from backsoon.bot.commands.wording import people, place, setting
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot
from backsoon.bot.governance.approvers import named_in
from backsoon.policies import kernel
from backsoon.policies.commands import SUBCOMMANDS, Asked, Who
from backsoon.policies.kernel import Outcome, Rule, Snapshot
from backsoon.policies.output import dollars, escape
from backsoon.policies.trust import REPLY, TOOL_PREFIX, Trust
from backsoon.policies.types import DAY, Channel, Feature, Json, Refused
from backsoon.storage import listings, proposals, scopes
from backsoon.storage.database import Tx
from backsoon.storage.tables import Rules

MOST_ACTIONS, MOST_PAYERS = 20, 10
_GROUPS = {Who.ANYONE: "Anyone", Who.OWNER: "Its owner, or an admin", Who.ADMIN: "Admins"}


async def usage(bot: Bot, asked: Asked) -> Reply:
    opening = f"Mention <@{bot.me}> or send me a DM to ask for something. These commands answer only you."
    sections = [opening]
    for who, title in _GROUPS.items():
        subs = [sub for sub in SUBCOMMANDS.values() if sub.who is who and sub.name in bot.commands]
        if who is not Who.ADMIN or bot.is_admin(asked.by):
            sections.append("\n".join([f"*{title}*", *(f"`{sub.usage}`  {sub.about}" for sub in subs)]))
    return Reply(opening, [blocks.section(section) for section in sections])


async def known_channel(bot: Bot, channel: str) -> Channel:
    try:
        return await bot.directory.channel(channel)
    except Rejected:
        raise Refused(f"I am not in this conversation. Name a channel, or `/invite` <@{bot.me}> here.") from None


async def trust(bot: Bot, asked: Asked) -> Reply:
    channel = await known_channel(bot, asked.channel)
    rules = await bot.db.read(scopes.rules_for, channel.id)
    able = [user for user in named_in(bot, rules) if await audience.holds(bot, [channel.id], user)]
    return Reply(f"Trust in {place(channel.id)}", await bot.db.read(_standing, bot, channel, rules, able, asked.by.id))


def _standing(tx: Tx, bot: Bot, channel: Channel, rules: Rules, able: list[str], user: str) -> list[Json]:
    """`able` are those of the named approvers who can read the channel."""
    actions = list(dict.fromkeys([REPLY, *scopes.actions_in(tx, channel.id)]))
    lines = []
    for action in actions[:MOST_ACTIONS]:
        own, shared = (snapshot.trust_in(tx, bot, rules, action, owner) for owner in (user, ""))
        effect = _effect(bot, channel, rules, able, action, own, user)
        lines.append(f"`{escape(action)}`  *{effect}*: {state(own)}{'' if own == shared else ', for your requests'}")
    if more := actions[MOST_ACTIONS:]:
        lines.append(f"App Home shows admins the other {len(more)}.")
    notes = [
        "" if bot.has(Feature.DELIVERY) else "Unprompted posts are switched off: BACKSOON_FEATURES lacks `delivery`.",
        "It is shared with another organisation, so I always ask." if channel.shared else "",
        "A post from another channel, a mass mention and a destructive tool always need approval.",
    ]
    return [
        *blocks.sections([f"*Trust in {place(channel.id)}*", *lines]),
        blocks.section("\n".join(_rules(bot, rules))),
        blocks.context(" ".join(filter(None, notes))),
    ]


def state(trust: Trust) -> str:
    if trust.pin:
        return f"set to {trust.pin} by an admin"
    return f"{trust.level}, {min(trust.approvals, trust.needed)} of {trust.needed} approvals"


def _effect(bot: Bot, channel: Channel, rules: Rules, able: list[str], action: str, trust: Trust, user: str) -> str:
    """The kernel's own word on an ordinary proposal, holds aside."""
    is_tool = action.startswith(TOOL_PREFIX)
    destructive = kernel.why_destructive(shared=channel.shared)
    proposal = kernel.Proposal(action, destructive=destructive, own_dm=channel.dm_with == user)
    on, reachable = is_tool or bot.has(Feature.DELIVERY), bool(able) or not named_in(bot, rules)
    verdict = kernel.judge(proposal, Snapshot(0, trust, feature_on=on, approver_reachable=reachable))
    verb = "runs" if is_tool else "posts"
    if verdict.rule is Rule.NO_APPROVER:
        return f"never {verb}, as no approver is in this conversation"
    if verdict.outcome is Outcome.ASK:
        unnamed = "whoever requested it" if action == REPLY else "an admin"
        return f"asks {people(able[:3], ' or ') or unnamed}"
    return f"{verb} without asking" if verdict.outcome is Outcome.ALLOW else f"never {verb}"


def _rules(bot: Bot, rules: Rules) -> list[str]:
    return [
        f"Approvers: {people(named_in(bot, rules)) or 'none named'}",
        f"Limit: {setting('sends_per_hour', rules.sends_per_hour or bot.settings.sends_per_hour)}",
        f"Quiet hours: {setting('quiet', rules.quiet)}",
        *([":double_vertical_bar: *Paused*: all that is unprompted is held"] if rules.paused else []),
    ]


async def spend(bot: Bot, _: Asked) -> Reply:
    return Reply("Spend in the last 24 hours", await bot.db.read(spending, bot))


def spending(tx: Tx, bot: Bot) -> list[Json]:
    by_payer, settings = listings.spend_by_payer(tx), bot.settings
    total, budget = sum(amount for _, amount in by_payer), settings.daily_budget_usd
    sends = proposals.count(tx, tx.now - DAY, fixed=False)
    lines = [
        f"*{dollars(total)}* of the daily budget of {dollars(budget)} ({total / budget:.0%}), in the last 24 hours"
    ]
    lines += [f"{dollars(amount)}  {f'<@{payer}>' if payer else 'shared'}" for payer, amount in by_payer[:MOST_PAYERS]]
    if rest := by_payer[MOST_PAYERS:]:
        lines.append(f"{dollars(sum(amount for _, amount in rest))}  {len(rest)} more")
    note = f"{sends} of {settings.sends_per_day} daily sends are used. `backsoon report` plots longer periods."
    return [blocks.section("\n".join(lines)), blocks.context(note)]
