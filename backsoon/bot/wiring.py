"""The one place where the bot is put together. `serve`, the demo and the tests all start here."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from backsoon.adapters.claude import Claude
from backsoon.adapters.slack import transport
from backsoon.adapters.slack.api import Api, SlackError
from backsoon.adapters.slack.client import Slack, identify
from backsoon.adapters.slack.directory import Directory
from backsoon.adapters.slack.history import History
from backsoon.bot import catch_up
from backsoon.bot.context import Bot
from backsoon.bot.governance import install as governance
from backsoon.bot.intake import Intake
from backsoon.bot.outbox import drawing, sending
from backsoon.bot.reentry import install as reentry
from backsoon.bot.run import answer, request, turn
from backsoon.bot.settings import Settings
from backsoon.bot.tools.ledger import update_ledger
from backsoon.bot.tools.reading import read_channel, search
from backsoon.policies.runs import RunKind
from backsoon.policies.signals import SPOKEN
from backsoon.policies.types import Refused
from backsoon.storage.database import Database
from backsoon.storage.engine import Engine
from backsoon.storage.migrations import migrate


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Bot]:
    """A bot that is connected and at work for as long as the block lasts."""
    async with AsyncExitStack() as stack:
        bot = await _connect(settings, stack)
        app = transport.bolt_app(
            bot.slack.api, bot.slack.me, settings.slack_signing_secret.get_secret_value(), bot.hear
        )
        _install_conversation(bot)
        reentry.install(bot)
        governance.install(bot, app)

        bot.engine.handlers = {name: partial(job, bot) for name, job in bot.jobs.items()}
        stack.push_async_callback(bot.engine.stop)
        stack.push_async_callback(bot.cancel_background)
        bot.engine.start()

        def connected() -> None:
            bot.spawn(bot.db.write(catch_up.open_gap))

        socket = transport.socket_mode(app, settings.slack_app_token.get_secret_value(), connected)
        bot.spawn(catch_up.keep_noting(bot, await stack.enter_async_context(socket)))
        yield bot


async def _connect(settings: Settings, stack: AsyncExitStack) -> Bot:
    db = Database(settings.database_url)
    stack.callback(db.close)
    db.claim()
    await asyncio.to_thread(migrate, db)
    engine = Engine(db, {})
    await engine.prepare()

    api = Api(settings.slack_bot_token.get_secret_value(), settings.slack_api_url)
    stack.push_async_callback(api.close)
    try:
        me = await identify(api)
    except SlackError as error:
        raise Refused(f"Slack did not accept SLACK_BOT_TOKEN ({error.code}). `backsoon doctor` says more.") from None

    models = [settings.model, settings.fast_model]
    model = Claude(settings.anthropic_api_key.get_secret_value(), settings.anthropic_base_url, models)
    stack.push_async_callback(model.close)
    return Bot(settings, db, engine, Slack(api, me), History(api, me), Directory(api, me), model, stack)


def _install_conversation(bot: Bot) -> None:
    bot.listeners.append(Intake(bot).hear)
    bot.jobs |= {"turn": turn.turn, "deliver": sending.flush, "redraw": drawing.redraw, "catch_up": catch_up.catch_up}
    bot.openers |= dict.fromkeys(SPOKEN, request.open_turn)
    bot.closers[RunKind.TURN] = answer.answer
    bot.tools |= {tool.name: tool for tool in (read_channel, search, update_ledger)}
