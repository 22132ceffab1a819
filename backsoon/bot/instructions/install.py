"""While `instructions` is off, versions keep and no run is told of them."""

from backsoon.bot.context import Bot
from backsoon.bot.instructions import amendments, commands, versions
from backsoon.policies.types import Feature


def install(bot: Bot) -> None:
    bot.views[amendments.VIEW] = amendments.view
    bot.jobs["expire_amendment"] = amendments.expire_amendment
    if not bot.has(Feature.INSTRUCTIONS):
        return
    bot.tools[amendments.propose_instruction.name] = amendments.propose_instruction
    bot.briefers.append(versions.brief)
    bot.commands["instructions"] = commands.command
    bot.buttons |= {amendments.APPROVE: amendments.click, amendments.DENY: amendments.click}
    bot.buttons[commands.EDIT] = commands.open_form
    bot.forms[commands.EDIT] = commands.save_form
