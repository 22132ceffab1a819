"""The subcommands that need no feature, App Home, and Bolt's listeners for all that people type and click."""

from functools import partial
from uuid import uuid4

from slack_bolt.async_app import AsyncApp

from backsoon.adapters.slack.interactions import Interactions, Reply
from backsoon.bot.commands import admin, dispatch, home, listings, overview, owning, why
from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import notify


def install(bot: Bot, app: AsyncApp) -> None:
    async def tell(user: str, reply: Reply) -> None:
        await bot.db.write(notify, bot, user, f"reply:{uuid4()}", reply.text, blocks=reply.blocks)

    interactions = Interactions(app, bot.slack.api, partial(dispatch.handle, bot), tell, bot.secrets)
    bot.stack.push_async_callback(interactions.close)
    bot.listeners.append(partial(home.hear, bot))
    bot.buttons |= {listings.MORE: listings.more, listings.COMMAND: dispatch.command_button, why.WHY: why.click}
    bot.commands |= {
        "help": overview.usage,
        "tasks": listings.tasks,
        "pending": listings.pending,
        "why": why.why,
        "trust": overview.trust,
        "cancel": owning.cancel,
        "handoff": owning.handoff,
        "trust set": admin.trust_set,
        "trust reset": admin.trust_reset,
        "trust after": admin.trust_after,
        "approvers": admin.approvers,
        "limit": admin.limit,
        "quiet": admin.quiet,
        "pause": admin.pause,
        "resume": admin.resume,
        "spend": overview.spend,
        "audit": listings.audit,
    }
