"""`/backsoon why`: what became of a re-entry or a proposal, and what it cost.

Anyone who may read its sources may ask. A draft that was never posted is shown only to its owner and its approvers.
"""

from collections.abc import Sequence

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot import audience
from backsoon.bot.commands.wording import audit_line, quoted, reentry_lines
from backsoon.bot.context import Bot
from backsoon.bot.governance import buttons, cards
from backsoon.bot.governance.approvers import may_decide, shown_by
from backsoon.policies.commands import Asked
from backsoon.policies.ids import proposal_number, reentry_number
from backsoon.policies.kernel import State
from backsoon.policies.output import dollars
from backsoon.policies.runs import Ending
from backsoon.policies.types import Json, Person, Refused
from backsoon.storage import listings, proposals, runs
from backsoon.storage.database import Tx
from backsoon.storage.tables import Proposal, Reentry, Run

WHY = "why"
ENTRIES = 7  # with a part of a draft, they have to fit in one message

_PUBLISHED = (State.DONE, State.BUNDLED)
_ENDINGS: dict[str, str] = {
    "": "is at work",
    Ending.QUIET: "stayed quiet",
    Ending.CUT_OFF: "was cut off",
    Ending.STUCK: "got stuck",
    Ending.STOPPED: "was stopped",
    Ending.AWAITING: "awaits a verdict on a tool call",
}
_STATES: dict[str, str] = {
    State.PROPOSED: "awaits a verdict",
    State.HELD: "is held",
    State.ASKING: "awaits approval",
    State.UNKNOWN: "has no known result",
}


async def why(bot: Bot, asked: Asked) -> Reply:
    if asked.command.id.startswith("p"):
        return await _of_proposal(bot, asked.by, asked.command.id, part=None)
    return await _of_reentry(bot, asked.by, reentry_number(asked.command.id))


async def click(bot: Bot, click: Click) -> Reply:
    name, _, part = click.value.partition(" ")
    return await _of_proposal(bot, await bot.directory.person(click.user), name, int(part) if part else None)


async def _of_reentry(bot: Bot, viewer: Person, number: int) -> Reply:
    reentry, wakes, results, cost = await bot.db.read(_past, number)
    sources = {reentry.channel, *reentry.sources, *(source for run in wakes for source in run.sources)}
    await _check_readable(bot, viewer, f"R{number}", sources)
    events = [(run.started_at, _woke(run), run.reason) for run in wakes]
    events += [(each.created_at, f"P{each.id} {_became(each)}", each.reason) for each in results]
    lines = [f"{blocks.when(at, viewer.zone)}  {_with(bot, what, reason, 160)}" for at, what, reason in sorted(events)]
    status = _with(bot, f"*{reentry.status.capitalize()}*", reentry.reason, 200)
    fired = {0: "It has not fired", 1: "It fired once"}.get(reentry.firings, f"It fired {reentry.firings} times")
    shown = [
        blocks.section(reentry_lines(bot, reentry, viewer.id, 400)),
        *blocks.sections([f"{status}. {fired}, and its thread has cost {dollars(cost)}.", *lines]),
    ]
    if unposted := [each for each in results if each.state not in _PUBLISHED and each.owner == viewer.id]:
        latest = unposted[0]
        if await audience.holds(bot, shown_by(latest), viewer.id):
            draft, _ = buttons.part_of(bot, latest, 1, WHY)
            shown += [blocks.divider(), blocks.context(f"P{latest.id} was not posted. It says:"), *draft]
    if results:
        shown.append(blocks.actions(*(blocks.button(f"P{r.id}", f"{WHY}:{r.id}", f"P{r.id}") for r in results)))
    return Reply(f"What became of R{number}", shown)


def _past(tx: Tx, number: int) -> tuple[Reentry, Sequence[Run], Sequence[Proposal], float]:
    if not (reentry := tx.get(Reentry, number)):
        raise Refused(f"There is no R{number}.")
    wakes, results = runs.of_reentry(tx, number, ENTRIES), proposals.of_reentry(tx, number, ENTRIES)
    return reentry, wakes, results, runs.cost_of(tx, reentry.task_id)


def _woke(run: Run) -> str:
    return f"woke ({dollars(run.cost)}) and {_ENDINGS.get(run.outcome) or run.outcome}"


def _became(proposal: Proposal) -> str:
    done = "was run" if proposal.call else "was posted"
    return done if proposal.state == State.DONE else _STATES.get(proposal.state, f"was {proposal.state}")


def _with(bot: Bot, what: str, reason: str, most: int) -> str:
    return f"{what}: {quoted(bot, reason, most)}" if reason else what


async def _of_proposal(bot: Bot, viewer: Person, name: str, part: int | None) -> Reply:
    proposal = await bot.db.read(proposals.numbered, proposal_number(name))
    await _check_readable(bot, viewer, f"P{proposal.id}", shown_by(proposal))
    trail = await bot.db.read(listings.trail_of, proposal.id, ENTRIES)
    title = f"*P{proposal.id}*, to {cards.deed(bot, proposal)}, *{_became(proposal)}*"
    shown = [
        blocks.section(_with(bot, title, proposal.reason, 1000)),
        blocks.context(cards.origin(bot, proposal)),
        blocks.context("\n".join(audit_line(bot, entry, viewer.zone) for entry in reversed(trail))),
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
