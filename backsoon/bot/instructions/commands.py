"""`/backsoon instructions`: an admin reads, edits and rolls back."""

import re
from dataclasses import replace

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply, Submission
from backsoon.bot import audience
from backsoon.bot.commands import orders
from backsoon.bot.commands.orders import admin_of
from backsoon.bot.context import Bot
from backsoon.bot.instructions import versions
from backsoon.policies.commands import Asked
from backsoon.policies.instructions import STANDING, Version, checked_name, earlier, latest, title
from backsoon.policies.output import clip, inert
from backsoon.policies.types import Json, Refused
from backsoon.storage import instructions
from backsoon.storage.database import Tx

EDIT = "edit_instructions"
HISTORY = 15
USAGES = {
    "show": "[#channel]",
    "set": "[#channel] [playbook NAME] TEXT",
    "clear": "[#channel] [playbook NAME]",
    "history": "[#channel] [playbook NAME]",
    "rollback": "[#channel] [playbook NAME] [VERSION]",
}
_NAMED = re.compile(r"(?:playbook\s+(\S+)\s*)?(.*)", re.DOTALL | re.IGNORECASE)


async def command(bot: Bot, asked: Asked) -> Reply:
    order = await orders.read(bot, asked, USAGES)
    await admin_of(bot, asked.by.id, order.channel)
    playbook, rest = _NAMED.findall(order.rest)[0]
    blank = Version(order.channel, checked_name(playbook), "", asked.by.id, sources=frozenset({order.channel}))
    match order.verb:
        case "show" if not rest:
            return await _show(bot, order.channel, asked.by.id)
        case "history" if not rest:
            return await _history(bot, blank)
        case "set" if rest:
            return _changed(await bot.db.write(versions.add, bot, replace(blank, text=versions.checked(bot, rest))))
        case "clear" if not rest:
            return _changed(await bot.db.write(versions.add, bot, blank))
        case "rollback" if number := re.fullmatch(r"(?:v?([0-9]{1,9}))?", rest):
            return _changed(await bot.db.write(_roll_back, bot, blank, int(number[1]) if number[1] else None))
    raise Refused(f"Usage: `/backsoon instructions {order.verb} {USAGES[order.verb]}`")


def _roll_back(tx: Tx, bot: Bot, blank: Version, number: int | None) -> Version:
    old = earlier(instructions.versions(tx, blank.channel), blank.name, number)
    return versions.add(
        tx, bot, replace(blank, text=old.text, sources=old.sources, reason=f"back to version {old.number}")
    )


def _changed(version: Version) -> Reply:
    done = "applies to new runs" if version.text else "is empty"
    why = f" ({version.reason})" if version.reason else ""
    return Reply(f"Version {version.number} of the {title(version.name)} in <#{version.channel}>{why} {done}.")


async def _show(bot: Bot, channel: str, admin: str) -> Reply:
    in_force, applied = await bot.db.read(instructions.in_force, channel), await versions.readable(bot, channel)
    shown: list[Json] = []
    if not any(version.name == STANDING for version in in_force):
        shown.append(blocks.section(f"<#{channel}> has no standing instructions.", _edit_button(channel, STANDING)))
    for version in in_force:
        label = f"The {title(version.name)} in <#{channel}>, version {version.number}, by <@{version.author}>"
        if version not in applied:
            label += "\n*Not applied:* it draws on a conversation that some readers there cannot read. Set it afresh."
        shown.append(blocks.section(label, _edit_button(channel, version.name)))
        if await _may_read(bot, version, admin):
            shown.append(blocks.section(inert(version.text)))
    verbs = ", ".join(f"`{verb}`" for verb in USAGES)
    return Reply("Instructions", [*shown, blocks.context(f"`/backsoon instructions` takes {verbs}.")])


async def _history(bot: Bot, blank: Version) -> Reply:
    known = [each for each in await bot.db.read(instructions.versions, blank.channel) if each.name == blank.name]
    shown = []
    for version in known[::-1][:HISTORY]:
        label = f"*Version {version.number}*, by <@{version.author}>, {blocks.when(version.at)}"
        if await _may_read(bot, version, blank.author):
            label += f" {inert(version.reason)}\n{inert(clip(version.text, 300)) or '(empty)'}"
        shown.append(blocks.section(label))
    return Reply("Versions", shown) if shown else Reply(f"<#{blank.channel}> has had no {title(blank.name)}.")


async def _may_read(bot: Bot, version: Version, admin: str) -> bool:
    return await audience.holds(bot, version.sources, admin, fresh=True)


def _edit_button(channel: str, name: str) -> Json:
    return blocks.button("Edit", EDIT, f"{channel}:{name}")


async def open_form(bot: Bot, click: Click) -> Reply:
    channel, name = click.value.split(":")
    newest = latest(await bot.db.read(instructions.versions, channel), name)
    await admin_of(bot, click.user, channel, *newest.sources)
    box = blocks.text_input("text", f"The {title(name)}".replace("`", ""), newest.text, optional=True)
    about = f"{click.value}:{newest.number}"
    return Reply("", form=blocks.modal("Instructions", [box], callback=EDIT, submit="Save", metadata=about))


async def save_form(bot: Bot, form: Submission) -> Reply:
    channel, name, base = form.metadata.split(":")
    await admin_of(bot, form.user, channel)
    version = Version(
        channel, name, versions.checked(bot, form.values["text"]), form.user, sources=frozenset({channel})
    )

    def save(tx: Tx) -> Version:
        if latest(instructions.versions(tx, channel), name).number != int(base):
            raise Refused("Someone changed this while you were editing. Copy your text, and open it again.")
        return versions.add(tx, bot, version)

    return _changed(await bot.db.write(save))
