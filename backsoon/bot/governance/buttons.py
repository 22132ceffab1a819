"""The buttons and forms of cards and footers. Each checks afresh who is using it."""

import time

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.directory import FRESH
from backsoon.adapters.slack.interactions import Click, Reply, Submission
from backsoon.bot.context import Bot
from backsoon.bot.governance import cards, deciding
from backsoon.bot.governance.approvers import may_decide
from backsoon.policies import drafts
from backsoon.policies.ids import proposal_number
from backsoon.policies.output import escape, safe, split
from backsoon.policies.redaction import redact
from backsoon.policies.trust import Choice
from backsoon.policies.types import Json, Refused
from backsoon.storage import proposals
from backsoon.storage.tables import Proposal

REVIEW = "review"
PART_CHARS = 8000  # leaves room in one message for all that is shown beside it
MOST_BOXES = 50


async def decide(bot: Bot, click: Click) -> Reply | None:
    proposal = await _for_approver(bot, click.value, click.user)
    await bot.db.write(deciding.decide, bot, proposal.id, Choice(click.action), click.user)
    if not (click.ephemeral or click.view):
        return None  # the card itself changes
    proposal = await bot.db.read(proposals.numbered, proposal.id)
    details = await bot.db.read(cards.details, bot, proposal)
    return Reply(f"P{proposal.id} is decided.", [blocks.section(cards.question(bot, proposal)), *details], replace=True)


async def review(bot: Bot, click: Click) -> Reply:
    """The card, shown privately. The buttons that decide come after the last part of a long draft."""
    name, _, part = click.value.partition(" ")
    proposal = await _for_approver(bot, name, click.user)
    shown, is_last = part_of(bot, proposal, int(part or 1), REVIEW)
    details = await bot.db.read(cards.details, bot, proposal) if is_last else []
    question = cards.question(bot, proposal)
    return Reply(question, [blocks.section(question), *shown, *details], replace=bool(part))


def part_of(bot: Bot, proposal: Proposal, part: int, action: str) -> tuple[list[Json], bool]:
    """One part of a draft, with buttons that turn to the others, and whether it is the last."""
    parts = split(safe(cards.draft(proposal), bot.secrets), PART_CHARS)
    part = min(part, len(parts))
    shown = [blocks.markdown(parts[part - 1])]
    if len(parts) > 1:
        turns = [("Previous part", part - 1), ("Next part", part + 1)]
        buttons = [
            blocks.button(label, f"{action}:{to}", f"P{proposal.id} {to}")
            for label, to in turns
            if 1 <= to <= len(parts)
        ]
        shown += [blocks.context(f"Part {part} of {len(parts)}"), blocks.actions(*buttons)]
    return shown, part == len(parts)


async def edit(bot: Bot, click: Click) -> Reply:
    proposal = await _for_approver(bot, click.value, click.user)
    deciding.check_undecided(proposal, time.time())
    _, pieces = _editable(bot, proposal)
    boxes = [
        blocks.text_input(f"text{n}", f"Part {n}" if pieces[1:] else "Message", piece, optional=bool(pieces[1:]))
        for n, piece in enumerate(pieces, 1)
    ]
    note = blocks.context(f"I will {cards.deed(bot, proposal)}. An edited approval does not count toward trust.")
    form = blocks.modal("Edit the draft", [*boxes, note], callback=Choice.EDIT, submit="Approve", metadata=click.value)
    return Reply("", form=form)


async def edited(bot: Bot, form: Submission) -> None:
    proposal = await _for_approver(bot, form.metadata, form.user)
    deciding.check_undecided(proposal, time.time())
    mention, pieces = _editable(bot, proposal)
    text = drafts.rejoined(pieces, [form.values.get(f"text{n}", "") for n, _ in enumerate(pieces, 1)])
    if not text.strip():
        raise Refused("That leaves nothing to post. To drop the draft, use Dismiss.")
    choice, changed = (Choice.APPROVE, None) if text == "".join(pieces) else (Choice.EDIT, mention + text)
    await bot.db.write(deciding.decide, bot, proposal.id, choice, form.user, changed)


def _editable(bot: Bot, proposal: Proposal) -> tuple[str, list[str]]:
    """The opening mention of its owner, which is kept out of the editor's way, and the rest."""
    text = redact(proposal.text, bot.secrets)
    rest = text.removeprefix(f"<@{proposal.owner}>").lstrip() or text
    pieces = drafts.boxes(rest)
    if len(pieces) > MOST_BOXES:
        raise Refused(f"P{proposal.id} is too long to edit in Slack. Deny it, and say what should change.")
    return text.removesuffix(rest), pieces


async def explain(bot: Bot, click: Click) -> Reply:
    await _for_denier(bot, click.value, click.user)
    body = [
        blocks.text_input("reason", "Why not?"),
        blocks.context("Whoever asked is told, and I keep it in mind in that thread, where others may hear of it."),
    ]
    return Reply(
        "", form=blocks.modal("Add a reason", body, callback=cards.EXPLAIN, submit="Save", metadata=click.value)
    )


async def explained(bot: Bot, form: Submission) -> None:
    proposal = await _for_denier(bot, form.metadata, form.user)
    if reason := " ".join(redact(form.values["reason"], bot.secrets).split()):
        await bot.db.write(deciding.explain, bot, proposal.id, reason)


async def withdraw(bot: Bot, click: Click) -> Reply:
    proposal = await bot.db.read(proposals.numbered, proposal_number(click.value))
    person = await bot.directory.person(click.user, FRESH)
    if not (person.id == proposal.owner or bot.is_admin(person) or await may_decide(bot, proposal, person.id)):
        raise Refused("Only whoever asked for this, an approver or an admin can withdraw the trust.")
    scope = f"`{escape(proposal.action)}` in <#{proposal.channel}>"
    if await bot.db.write(deciding.withdraw, bot, proposal, person.id):
        return Reply(f"Trust in {scope} is withdrawn. I will ask first from now on.")
    return Reply(f"There is no trust in {scope} left to withdraw.")


async def _for_approver(bot: Bot, name: str, user: str) -> Proposal:
    proposal = await bot.db.read(proposals.numbered, proposal_number(name))
    if not await may_decide(bot, proposal, user):
        raise Refused(
            f"Only an approver can review P{proposal.id} or decide on it. `/backsoon trust` says who they are."
        )
    return proposal


async def _for_denier(bot: Bot, name: str, user: str) -> Proposal:
    proposal = await _for_approver(bot, name, user)
    if user != proposal.decided_by:
        raise Refused(f"Only <@{proposal.decided_by}>, who denied P{proposal.id}, can give the reason.")
    return proposal
