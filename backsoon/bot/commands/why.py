"""`/backsoon why`: what became of a re-entry or a proposal, and what it cost.

Anyone who may read its sources may ask. A draft that was never posted is shown only to its owner and its approvers.
"""

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot import audience
from backsoon.bot.commands.wording import either, quoted
from backsoon.bot.context import Bot
from backsoon.bot.governance import buttons, cards
from backsoon.bot.governance.approvers import may_decide, shown_by
from backsoon.bot.reentry import account
from backsoon.policies.commands import Asked, clock
from backsoon.policies.ids import proposal_number, reentry_number
from backsoon.policies.kernel import State
from backsoon.policies.output import escape
from backsoon.policies.types import Json, Person, Refused
from backsoon.storage import listings, proposals
from backsoon.storage.tables import Audit, Proposal

WHY = "why"
ENTRIES, RESULTS = 8, 10

_PUBLISHED = (State.DONE, State.BUNDLED)


async def why(bot: Bot, asked: Asked) -> Reply:
    if asked.command.id.startswith("p"):
        return await _of_proposal(bot, asked.by, asked.command.id, part=None)
    return await _of_reentry(bot, asked.by, reentry_number(asked.command.id))


async def click(bot: Bot, click: Click) -> Reply:
    name, _, part = click.value.partition(" ")
    return await _of_proposal(bot, await bot.directory.person(click.user), name, int(part) if part else None)


async def _of_reentry(bot: Bot, viewer: Person, number: int) -> Reply:
    story = await bot.db.read(account.story, number)
    await _check_readable(bot, viewer, f"R{number}", {story.reentry.channel, *story.sources})
    link = bot.slack.link(story.reentry.channel, story.reentry.thread)
    summary, *events = story.text.replace("\n ", " ").splitlines()
    lines = [f"*<{link}|R{number}>*{quoted(bot, summary.removeprefix(f'R{number}'), 500)}"]
    shown = blocks.sections([*lines, *(quoted(bot, event, 160) for event in events)])
    results = await bot.db.read(proposals.of_reentry, number, RESULTS)
    if unposted := [each for each in results if each.state not in _PUBLISHED and each.owner == viewer.id]:
        latest = unposted[0]
        if await audience.holds(bot, shown_by(latest), viewer.id):
            draft, _ = buttons.part_of(bot, latest, 1, WHY)
            shown += [blocks.divider(), blocks.context(f"P{latest.id} was not posted. It says:"), *draft]
    if results:
        shown.append(blocks.actions(*(blocks.button(f"P{r.id}", f"{WHY}:{r.id}", f"P{r.id}") for r in results)))
    return Reply(f"What became of R{number}", shown)


async def _of_proposal(bot: Bot, viewer: Person, name: str, part: int | None) -> Reply:
    proposal = await bot.db.read(proposals.numbered, proposal_number(name))
    await _check_readable(bot, viewer, f"P{proposal.id}", shown_by(proposal))
    trail = await bot.db.read(listings.trail_of, proposal.id, ENTRIES)
    title = f"*P{proposal.id}*, to {cards.deed(bot, proposal)}, is *{proposal.state}*"
    shown = [
        blocks.section(f"{title}: {quoted(bot, proposal.reason or 'it awaits a verdict', 500)}"),
        blocks.context(cards.origin(bot, proposal)),
        blocks.context("\n".join(entry_line(bot, entry, viewer.zone) for entry in reversed(trail))),
        *await _draft(bot, viewer, proposal, part or 1),
    ]
    return Reply(title, shown, replace=part is not None)


async def _draft(bot: Bot, viewer: Person, proposal: Proposal, part: int) -> list[Json]:
    decides = await may_decide(bot, proposal, viewer.id)
    if not (decides or viewer.id == proposal.owner):
        return []
    shown = [blocks.divider(), *buttons.part_of(bot, proposal, part, WHY)[0]]
    if decides and proposal.state == State.ASKING:
        shown.append(blocks.actions(blocks.button("Review", buttons.REVIEW, f"P{proposal.id}", "primary")))
    return shown


async def _check_readable(bot: Bot, viewer: Person, name: str, sources: set[str]) -> None:
    if not await audience.holds(bot, sources, viewer.id, fresh=True):
        raise Refused(f"{name} draws on a conversation that you cannot read.")


def entry_line(bot: Bot, entry: Audit, zone: str) -> str:
    """One row of the audit trail."""
    line = f"{blocks.when(entry.at, zone)}  *{escape(entry.what)}*" + (f" by <@{entry.actor}>" if entry.actor else "")
    detail = ", ".join(filter(None, (_detail(name, value) for name, value in entry.detail.items())))
    return f"{line}: {quoted(bot, detail, 120)}" if detail else line


def _detail(name: str, value: object) -> str:
    match name, value:
        case ("rule" | "needed", _) | ("pin" | "reason", None | ""):
            return ""
        case "reason", str(reason):
            return reason
        case "approvers", list(users) if users:
            return either(users)
        case "quiet", {"start": int(start), "end": int(end), "zone": zone}:
            return f"{clock(start)}-{clock(end)} ({zone})"
        case "to", str(user):
            return f"to <@{user}>"
    return f"{name.replace('_', ' ')} {'default' if value in (None, [], {}) else value}"
