"""Governance's jobs, views and buttons."""

from backsoon.bot.context import Bot
from backsoon.bot.governance import buttons, cards, deciding, judging
from backsoon.bot.tools.posting import post_message
from backsoon.policies.trust import Choice
from backsoon.policies.types import Feature


def install(bot: Bot) -> None:
    jobs = (judging.judge, judging.reconsider, judging.redraw_receipts, deciding.expire_card)
    bot.jobs |= {job.__name__: job for job in jobs}
    bot.views[cards.VIEW] = cards.view
    bot.buttons |= dict.fromkeys((Choice.APPROVE, Choice.DISMISS, Choice.DENY), buttons.decide)
    bot.buttons |= {Choice.EDIT: buttons.edit, buttons.REVIEW: buttons.review}
    bot.buttons |= {cards.EXPLAIN: buttons.explain, cards.WITHDRAW: buttons.withdraw}
    bot.forms |= {Choice.EDIT: buttons.edited, cards.EXPLAIN: buttons.explained}
    if bot.has(Feature.DELIVERY):
        bot.tools[post_message.name] = post_message
