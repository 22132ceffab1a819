"""Paged lists, for commands and App Home. A row is shown only to someone who may read all that it draws on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot import audience
from backsoon.bot.commands import overview, why
from backsoon.bot.commands.wording import audit_line, people, place, quoted, reentry_lines
from backsoon.bot.context import Bot
from backsoon.bot.governance import buttons, cards, snapshot
from backsoon.bot.governance.approvers import shown_by
from backsoon.bot.reentry import receipts
from backsoon.policies.commands import Asked
from backsoon.policies.kernel import State
from backsoon.policies.output import escape, opening
from backsoon.policies.trust import Pin
from backsoon.policies.types import Json, Person, Refused
from backsoon.storage import listings, scopes
from backsoon.storage.database import Tx
from backsoon.storage.scopes import EVERYWHERE
from backsoon.storage.tables import Proposal, Reentry

MORE, COMMAND = "more", "command"
ROWS = 10


@dataclass(frozen=True, slots=True)
class Page:
    """Which list, and where in it. A button carries it as text."""

    listing: str
    channel: str = ""
    cursor: str = ""

    def __str__(self) -> str:
        return f"{self.listing} {self.channel} {self.cursor}"

    @classmethod
    def parse(cls, text: str) -> "Page":
        return cls(*text.split(" ", 2))

    @property
    def before(self) -> int | None:
        return int(self.cursor) if self.cursor else None


@dataclass(frozen=True, slots=True)
class Row:
    cursor: object
    sources: Collection[str]
    blocks: list[Json]


@dataclass(frozen=True, slots=True)
class Listing:
    title: str
    empty: str  # with none, an empty list is left out
    rows: Callable[[Tx, Bot, Person, Page], Sequence[Row]]  # one more than fit, if there are more
    for_admins: bool = False


async def tasks(bot: Bot, asked: Asked) -> Reply:
    if asked.command.channel:
        return await _reply(bot, asked, Page("channel", asked.channel))
    return await _reply(bot, asked, Page("mine"), Page("others", _target(asked)))


async def pending(bot: Bot, asked: Asked) -> Reply:
    return await _reply(bot, asked, Page("approvals"), Page("held"))


async def audit(bot: Bot, asked: Asked) -> Reply:
    return await _reply(bot, asked, Page("audit", _target(asked)))


async def more(bot: Bot, click: Click) -> Reply | None:
    if click.home:
        return None  # it is published again after every click
    page = Page.parse(click.value)
    return Reply(_title(page), await drawn(bot, await bot.directory.person(click.user), page), replace=True)


async def drawn(bot: Bot, viewer: Person, *pages: Page) -> list[Json]:
    if any(LISTINGS[page.listing].for_admins for page in pages) and not bot.is_admin(viewer):
        raise Refused("Only an admin can see that.")
    found = await bot.db.read(lambda tx: [LISTINGS[page.listing].rows(tx, bot, viewer, page) for page in pages])
    sources = {source for rows in found for row in rows[:ROWS] for source in row.sources}
    allowed = await audience.allowed(bot, sources, viewer.id)
    return [block for page, rows in zip(pages, found, strict=True) for block in _page(page, rows, allowed)]


def _page(page: Page, rows: Sequence[Row], allowed: set[str]) -> list[Json]:
    if not (rows or page.cursor or LISTINGS[page.listing].empty):
        return []
    shown = [row for row in rows[:ROWS] if allowed.issuperset(row.sources)]
    drawing = [blocks.header(LISTINGS[page.listing].title), *(block for row in shown for block in row.blocks)]
    if hidden := len(rows[:ROWS]) - len(shown):
        drawing.append(blocks.context(f"{hidden} not shown: from conversations that you cannot read."))
    elif not rows:
        drawing.append(blocks.context(LISTINGS[page.listing].empty.format(place=place(page.channel)) or "No more."))
    turns = {"First page": ""} if page.cursor else {}
    turns |= {"Next page": str(rows[ROWS - 1].cursor)} if len(rows) > ROWS else {}
    turning = [
        blocks.button(label, f"{MORE}:{label}", str(Page(page.listing, page.channel, cursor)))
        for label, cursor in turns.items()
    ]
    return [*drawing, *([blocks.actions(*turning)] if turning else [])]


async def _reply(bot: Bot, asked: Asked, *pages: Page) -> Reply:
    return Reply(_title(pages[0]), await drawn(bot, asked.by, *pages))


def _title(page: Page) -> str:
    return LISTINGS[page.listing].title


def _target(asked: Asked) -> str:
    return EVERYWHERE if asked.command.everything else asked.channel


def _reentries(bot: Bot, viewer: Person, found: Sequence[Reentry]) -> list[Row]:
    rows = []
    for reentry in found:
        manages = reentry.owner == viewer.id or bot.is_admin(viewer)
        cancel = blocks.button("Cancel", receipts.CANCEL, f"R{reentry.id}") if manages else None
        text = reentry_lines(bot, reentry, viewer.id, 120)
        rows.append(Row(reentry.id, {reentry.channel, *reentry.sources}, [blocks.section(text, cancel)]))
    return rows


def _mine(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    return _reentries(bot, viewer, listings.waiting_for(tx, viewer.id, page.before, ROWS + 1))


def _others(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    return _reentries(bot, viewer, listings.waiting_for_others(tx, viewer.id, page.channel, page.before, ROWS + 1))


def _channel(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    return _reentries(bot, viewer, listings.waiting_in(tx, page.channel, page.before, ROWS + 1))


def _proposal(bot: Bot, proposal: Proposal, status: str, button: Json) -> Row:
    text = f"*P{proposal.id}* · `{escape(proposal.action)}` in {place(proposal.channel)} · {status}"
    section = blocks.section(f"{text}\n{quoted(bot, opening(cards.draft(proposal), bot.secrets), 100)}", button)
    return Row(proposal.id, shown_by(proposal), [section])


def _approvals(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    return [
        _proposal(
            bot,
            each,
            f"for <@{each.owner}> · expires {blocks.when(each.expires_at or 0, viewer.zone)}",
            blocks.button("Review", buttons.REVIEW, f"P{each.id}", "primary"),
        )
        for each in listings.to_approve(tx, viewer.id, page.before, ROWS + 1)
    ]


def _held(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    def status(proposal: Proposal) -> str:
        if proposal.state == State.ASKING:
            return f"awaits {people(proposal.approvers[:3], ' or ')}"
        until = f" until {blocks.when(proposal.held_until, viewer.zone)}" if proposal.held_until else ""
        return f"held{until}: {proposal.reason}"

    return [
        _proposal(bot, each, status(each), blocks.button("Read", why.WHY, f"P{each.id}"))
        for each in listings.held_up(tx, viewer.id, page.before, ROWS + 1)
    ]


def _scopes(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    rows = []
    for channel, action in listings.scopes_after(tx, page.cursor.partition(" ")[::2], ROWS + 1):
        trust, scope = snapshot.trust_in(tx, bot, scopes.rules_for(tx, channel), action), f"<#{channel}> {action}"
        text = f"`{escape(action)}` in <#{channel}>: {overview.state(trust)}"
        if earners := scopes.earners(tx, channel, action, snapshot.lapse(bot), most=5):
            text += f". Self-approved: {people(earners)}"
        pins = {"Trust": Pin.TRUSTED, "Always ask": Pin.ASK, "Block": Pin.BLOCKED}
        commands = {label: f"trust set {scope} {pin}" for label, pin in pins.items() if pin != trust.pin}
        commands["Reset"] = f"trust reset {scope}"
        row = [blocks.button(label, f"{COMMAND}:{label}", command) for label, command in commands.items()]
        rows.append(Row(f"{channel} {action}", [channel], [blocks.section(text), blocks.actions(*row)]))
    return rows


def _audit(tx: Tx, bot: Bot, viewer: Person, page: Page) -> list[Row]:
    rows = []
    for entry in listings.trail(tx, page.channel, page.before, ROWS + 1):
        about = [
            place(entry.channel) if entry.channel else "",
            f"`{escape(entry.action)}`" if entry.action else "",
            f"P{entry.proposal_id}" if entry.proposal_id else "",
            f"R{entry.reentry_id}" if entry.reentry_id else "",
        ]
        line = " · ".join(filter(None, [audit_line(bot, entry, viewer.zone), *about]))
        rows.append(Row(entry.id, {entry.channel} - {"", EVERYWHERE}, [blocks.context(line)]))
    return rows


LISTINGS = {
    "mine": Listing("Your re-entries", "I am not waiting on anything for you.", _mine),
    "others": Listing("Other people's re-entries", "", _others),
    "channel": Listing("Re-entries", "I am not waiting on anything in {place}.", _channel),
    "approvals": Listing("Waiting for your approval", "Nothing needs your approval.", _approvals),
    "held": Listing("Your results that are held up", "", _held),
    "scopes": Listing("Trust", "No trust has been earned or set yet.", _scopes, for_admins=True),
    "audit": Listing("Audit trail", "Nothing is recorded for {place}.", _audit, for_admins=True),
}
