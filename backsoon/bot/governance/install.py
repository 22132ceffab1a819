"""Governance's jobs, views and buttons."""

from slack_bolt.async_app import AsyncApp

from backsoon.adapters.slack.interactions import Click, Interaction, Interactions, Reply
from backsoon.bot.context import Bot
from backsoon.bot.governance import cards, deciding, judging
from backsoon.bot.tools.posting import post_message
from backsoon.policies.trust import Choice
from backsoon.policies.types import Feature


def install(bot: Bot, app: AsyncApp) -> None:
    async def handle(interaction: Interaction) -> Reply | None:
        return await bot.buttons[interaction.action](bot, interaction) if isinstance(interaction, Click) else None

    async def tell(user: str, reply: Reply) -> None:
        await bot.slack.api.send("chat.postMessage", channel=user, text=reply.text, blocks=reply.shown)

    bot.stack.push_async_callback(Interactions(app, handle, tell, bot.secrets).close)
    bot.jobs |= {"judge": judging.judge, "expire_card": deciding.expire_card}
    bot.views[cards.VIEW] = cards.view
    bot.buttons |= {Choice.APPROVE: deciding.click, Choice.DENY: deciding.click}
    if bot.has(Feature.DELIVERY):
        bot.tools[post_message.name] = post_message
