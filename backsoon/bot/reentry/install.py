"""The `reentry` feature. While it is off, stored re-entries keep: their jobs wait, and their receipts still work."""

from functools import partial

from backsoon.bot.context import Bot
from backsoon.bot.reentry import account, deadlines, firing, receipts, sifting, upkeep, waking, watch
from backsoon.bot.tools.reentry import cancel_reentry, come_back, status, stay_quiet
from backsoon.policies.runs import RunKind
from backsoon.policies.signals import Kind
from backsoon.policies.types import Feature


def install(bot: Bot) -> None:
    bot.views[receipts.VIEW] = receipts.view
    bot.buttons |= {receipts.CANCEL: receipts.cancel, upkeep.RENEW: upkeep.renew}
    bot.closers[RunKind.WAKE] = waking.close_wake
    if not bot.has(Feature.REENTRY):
        return
    bot.tools |= {tool.name: tool for tool in (come_back, status, cancel_reentry, stay_quiet)}
    bot.briefers.append(account.brief)
    bot.listeners += [watch.Watch(bot).hear, partial(upkeep.hear, bot)]
    bot.openers[Kind.WAKE] = waking.open_wake
    jobs = (deadlines.due, watch.rescan, sifting.sift, firing.gather, upkeep.offer_renewal, upkeep.expire)
    bot.jobs |= {job.__name__: job for job in jobs}
