"""The one place where the bot is put together. `serve`, the demo and the tests all start here."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from sqlalchemy.exc import DBAPIError

from backsoon.adapters.claude import Claude
from backsoon.adapters.slack import transport
from backsoon.adapters.slack.api import Api, SlackError
from backsoon.adapters.slack.client import Slack, identify
from backsoon.adapters.slack.directory import Directory
from backsoon.adapters.slack.history import History
from backsoon.bot import orientation
from backsoon.bot.commands import install as slash
from backsoon.bot.context import Bot
from backsoon.bot.governance import install as governance
from backsoon.bot.instructions import install as instructions
from backsoon.bot.intake import catch_up
from backsoon.bot.intake.admitting import Intake
from backsoon.bot.intake.hearing import Hearing
from backsoon.bot.intake.limits import CommandRate
from backsoon.bot.intake.listening import listen
from backsoon.bot.memory import install as memory
from backsoon.bot.missions import install as missions
from backsoon.bot.operations.diagnosis import database_trouble, slack_trouble
from backsoon.bot.operations.retention import keep_forgetting
from backsoon.bot.outbox import drawing, sending
from backsoon.bot.reentry import install as reentry
from backsoon.bot.run import answer, request, turn
from backsoon.bot.run import install as depth
from backsoon.bot.settings import Settings
from backsoon.bot.tools.ledger import update_ledger
from backsoon.bot.tools.reading import read_channel
from backsoon.bot.tools.searching import search
from backsoon.policies.runs import RunKind
from backsoon.policies.signals import SPOKEN
from backsoon.policies.types import Refused
from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate


@asynccontextmanager
async def running(settings: Settings, grace: float = 0) -> AsyncIterator[Bot]:
    """A bot that is connected and at work for as long as the block lasts. Jobs then get `grace` seconds to finish."""
    async with AsyncExitStack() as stack:
        bot = await _connect(settings, stack)
        hearing, commands = Hearing(bot), CommandRate(settings.commands_per_minute)
        app = transport.bolt_app(bot.slack.api, bot.slack.me, hearing.receive, commands.refusal)
        _install_conversation(bot)
        reentry.install(bot)
        depth.install(bot)
        governance.install(bot)
        slash.install(bot, app)
        instructions.install(bot)
        await memory.install(bot)
        orientation.install(bot)
        missions.install(bot)

        bot.engine.handlers = {name: partial(job, bot) for name, job in bot.jobs.items()}
        stack.push_async_callback(bot.cancel_background)
        stack.push_async_callback(bot.engine.stop, grace)
        bot.engine.start()
        bot.spawn(keep_forgetting(bot.db, settings.retention_days))
        await listen(bot, app, hearing)
        yield bot


async def _connect(settings: Settings, stack: AsyncExitStack) -> Bot:
    try:
        db = Database(settings.database_url)
        stack.callback(db.close)
        db.claim()
        await asyncio.to_thread(migrate, db)
        engine = Engine(db, {}, settings.lease_seconds)
        await engine.prepare()
    except (DBAPIError, OSError) as error:
        raise Refused(database_trouble(error)) from None

    api = Api(settings.slack_bot_token.get_secret_value(), settings.slack_api_url)
    stack.push_async_callback(api.close)
    try:
        me = await identify(api)
    except SlackError as error:
        raise Refused(slack_trouble(error, "SLACK_BOT_TOKEN")) from None

    model = Claude(settings.anthropic_api_key.get_secret_value(), settings.anthropic_base_url)
    stack.push_async_callback(model.close)
    return Bot(settings, db, engine, Slack(api, me), History(api, me), Directory(api, me), model, stack)


def _install_conversation(bot: Bot) -> None:
    bot.listeners.append(Intake(bot).hear)
    bot.jobs |= {"turn": turn.turn, "deliver": sending.flush, "redraw": drawing.redraw, "catch_up": catch_up.catch_up}
    bot.openers |= dict.fromkeys(SPOKEN, request.open_turn)
    bot.closers[RunKind.TURN] = answer.answer
    bot.tools |= {tool.name: tool for tool in (read_channel, search, update_ledger)}
