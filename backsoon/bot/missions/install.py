"""While `resident` is off, a mission's timers wait. If its end has passed when the feature returns, it just ends."""

from dataclasses import replace

from backsoon.bot.context import Bot
from backsoon.bot.missions import commands, cycles, drafting, following
from backsoon.bot.tools.reentry import stay_quiet
from backsoon.policies.runs import RunKind
from backsoon.policies.types import Feature


def install(bot: Bot) -> None:
    bot.closers[RunKind.MISSION] = drafting.close_run
    if not bot.has(Feature.RESIDENT):
        return
    bot.tools.setdefault(stay_quiet.name, replace(stay_quiet, offered=lambda frame: frame.run.kind == RunKind.MISSION))
    bot.listeners.append(following.Follower(bot).hear)
    bot.openers[cycles.SIGNAL] = drafting.open_run
    bot.jobs |= {job.__name__: job for job in (following.survey_channel, cycles.mission_cycle)}
    bot.commands["mission"] = commands.command
    bot.buttons |= {commands.START: commands.confirm, commands.DISCARD: commands.confirm}
