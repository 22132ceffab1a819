"""From a slash command, a click or a form to its handler."""

from backsoon.adapters.slack.directory import FRESH, PERSON_AGE
from backsoon.adapters.slack.interactions import Click, Interaction, Reply, SlashCommand, Submission
from backsoon.bot import audience
from backsoon.bot.commands import home
from backsoon.bot.context import Bot
from backsoon.policies.commands import SUBCOMMANDS, Asked, Who, parse, permit
from backsoon.policies.output import clip
from backsoon.policies.types import Refused

_STALE = "That no longer works: its feature is switched off."


async def handle(bot: Bot, interaction: Interaction) -> Reply | None:
    match interaction:
        case SlashCommand(user, channel, text):
            return await run(bot, user, channel, text)
        case Click():
            return await _click(bot, interaction)
        case Submission(callback=callback):
            if callback not in bot.forms:
                raise Refused(_STALE)
            reply = await bot.forms[callback](bot, interaction)
            bot.spawn(home.publish(bot, interaction.user))  # the form may have been reached from there
            return reply


async def run(bot: Bot, user: str, here: str, text: str) -> Reply:
    command = parse(text)
    sub = SUBCOMMANDS[command.name]
    person = await bot.directory.person(user, PERSON_AGE if sub.who is Who.ANYONE else FRESH)
    permit(command, admin=bot.is_admin(person))
    if command.name not in bot.commands:
        raise Refused(f"`/backsoon {sub.name}` is switched off. It needs `{sub.feature}` in BACKSOON_FEATURES.")
    channel = await named_channel(bot, user, command.channel) if command.channel else here
    return await bot.commands[command.name](bot, Asked(person, channel, command))


async def command_button(bot: Bot, click: Click) -> Reply | None:
    """A button that stands for a typed command, and so needs the same rights. In App Home, the change is the answer."""
    reply = await run(bot, click.user, click.channel, click.value)
    return None if click.home else reply


async def named_channel(bot: Bot, user: str, reference: str) -> str:
    """One that the person may not read is refused as if it were not there."""
    try:
        channel = await bot.directory.find_channel(reference)
    except Refused:
        channel = None
    if channel is None or not await audience.holds(bot, [channel], user):
        raise Refused(f"There is no channel {clip(reference, 80)} that both of us can see.")
    return channel


async def _click(bot: Bot, click: Click) -> Reply | None:
    """Buttons in one row need distinct action ids, so whatever follows a colon is ignored."""
    handler = bot.buttons.get(click.action.partition(":")[0])
    if handler is None:
        raise Refused(_STALE)
    try:
        return await handler(bot, click)
    finally:
        if click.home or click.view:
            bot.spawn(home.after_click(bot, click))
