"""Small pieces of mrkdwn that several commands share."""

from collections.abc import Sequence
from typing import Any

from backsoon.adapters.slack.blocks import when
from backsoon.bot.context import Bot
from backsoon.bot.reentry import account
from backsoon.policies.commands import clock
from backsoon.policies.output import clip, escape, inert
from backsoon.policies.redaction import redact
from backsoon.policies.schedule import for_people
from backsoon.policies.signals import is_dm
from backsoon.storage.scopes import EVERYWHERE
from backsoon.storage.tables import Audit, Reentry

_PAST = {
    **{"allow": "allowed", "ask": "asked for approval", "hold": "held", "deny": "denied"},
    **{"approve": "approved", "edit": "edited and approved", "dismiss": "dismissed", "withdraw": "trust withdrawn"},
    **{"pause": "paused", "resume": "resumed", "explained": "reason given"},
}


def place(channel: str) -> str:
    return "all channels" if channel == EVERYWHERE else "our DM" if is_dm(channel) else f"<#{channel}>"


def people(users: Sequence[str], between: str = ", ") -> str:
    return between.join(f"<@{user}>" for user in users)


def quoted(bot: Bot, text: str, most: int) -> str:
    """The start of a person's or a model's text, on one line of at most `most` characters once it is escaped."""
    line, kept = " ".join(redact(text, bot.secrets).split()), most
    while len(shown := inert(clip(line, kept))) > most:
        kept = kept * 3 // 4
    return shown


def reentry_lines(bot: Bot, reentry: Reentry, viewer: str, most: int) -> str:
    """What it waits for, then up to `most` characters of what it will do."""
    title = f"*<{bot.slack.link(reentry.channel, reentry.thread)}|R{reentry.id}>* in {place(reentry.channel)}"
    whose = "" if reentry.owner == viewer else f" for <@{reentry.owner}>"
    in_full = reentry.open_to(viewer)
    condition = quoted(bot, account.condition(reentry, for_people, in_full=in_full), max(most, 280))
    return f"{title}{whose} · {condition}\n{quoted(bot, reentry.say or reentry.goal, most) if in_full else ''}".strip()


def setting(rule: str, value: Any) -> str:
    """The value of one of a channel's rules."""
    if not value:
        return "off" if rule == "quiet" else "the default"
    match rule:
        case "approvers":
            return people(value)
        case "quiet":
            return f"{clock(value['start'])}-{clock(value['end'])} ({value['zone']})"
    return f"{value} approvals in a row" if rule == "trust_after" else f"{value} unprompted posts an hour"


def audit_line(bot: Bot, entry: Audit, zone: str) -> str:
    line = f"{when(entry.at, zone)}  *{escape(_PAST.get(entry.what, entry.what))}*"
    line += f" by <@{entry.actor}>" if entry.actor else ""
    detail = ", ".join(filter(None, (_detail(entry, name, value) for name, value in entry.detail.items())))
    return f"{line}: {quoted(bot, detail, 200)}" if detail else line


def _detail(entry: Audit, name: str, value: Any) -> str:
    match name:
        case "rule" | "needed" | "paused":
            return ""
        case "reason":
            return str(value)
        case "pin":
            return value if entry.what == "trust set" else ""
        case "approvals":
            return f"{value} in a row" if entry.what == "approve" and value else ""
        case "approvers" | "quiet" | "trust_after" | "sends_per_hour":
            return setting(name, value)
        case "to" | "asked_by":
            value = f"<@{value}>"
    return f"{name.replace('_', ' ')} {value}"
