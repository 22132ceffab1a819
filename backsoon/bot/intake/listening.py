"""Opens the ways in: the socket, the port, or both. They close first when the bot stops."""

from slack_bolt.async_app import AsyncApp

from backsoon.adapters.slack import transport
from backsoon.adapters.slack.api import SlackError
from backsoon.adapters.slack.manifest import EVENTS_PATH
from backsoon.adapters.web import listening
from backsoon.bot.context import Bot
from backsoon.bot.intake import catch_up
from backsoon.bot.intake.hearing import Hearing
from backsoon.bot.operations.diagnosis import slack_trouble
from backsoon.policies.types import Refused


async def listen(bot: Bot, app: AsyncApp, hearing: Hearing) -> None:
    bot.spawn(hearing.store_gaps())
    bot.spawn(catch_up.keep_noting(bot, hearing.heard_at))
    if bot.settings.socket_mode:
        await _open_socket(bot, app, hearing)
    else:
        hearing.missed()
    if bot.settings.port:
        await _open_port(bot, app, hearing, bot.settings.port)


async def _open_socket(bot: Bot, app: AsyncApp, hearing: Hearing) -> None:
    socket = transport.Socket(
        app, bot.settings.slack_app_token.get_secret_value(), bot.settings.ping_seconds, hearing.missed
    )
    try:
        await bot.stack.enter_async_context(socket)
    except SlackError as error:
        raise Refused(slack_trouble(error, "SLACK_APP_TOKEN")) from None
    hearing.link_heard_at = socket.heard_at


async def _open_port(bot: Bot, app: AsyncApp, hearing: Hearing, port: int) -> None:
    from backsoon.bot.operations.monitoring import Monitor

    settings, monitor = bot.settings, Monitor(bot, hearing)
    secret = settings.slack_signing_secret.get_secret_value()
    server = listening(
        settings.host,
        port,
        health=monitor.health,
        metrics=monitor.metrics,
        posts={} if settings.socket_mode else {EVENTS_PATH: transport.signed_requests(app, secret)},
        most_bytes=transport.MOST_EVENT_BYTES,
    )
    await bot.stack.enter_async_context(server)
