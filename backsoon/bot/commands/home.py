"""App Home: what waits for one person, and for an admin, trust and spend. It is drawn when they open it or click."""

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click
from backsoon.bot.commands import overview
from backsoon.bot.commands.listings import COMMAND, MORE, Page, drawn
from backsoon.bot.context import Bot
from backsoon.policies.events import Event, HomeOpened
from backsoon.policies.types import Json
from backsoon.storage import listings
from backsoon.storage.database import Tx
from backsoon.storage.scopes import EVERYWHERE


async def hear(bot: Bot, event: Event) -> None:
    if isinstance(event, HomeOpened) and event.tab == "home":
        bot.spawn(publish(bot, event.user))


async def after_click(bot: Bot, click: Click) -> None:
    """The view's metadata holds the page that each of its lists is on."""
    turned = click.metadata.splitlines() if click.home else []
    await publish(bot, click.user, *turned, *([click.value] if click.action.startswith(f"{MORE}:") else []))


async def publish(bot: Bot, user: str, *turned: str) -> None:
    person = await bot.directory.person(user)
    names = ["approvals", "mine", "held", *(["scopes"] if bot.is_admin(person) else [])]
    latest = {page.listing: page for page in map(Page.parse, turned)}
    pages = [latest.get(name, Page(name)) for name in names]
    shown = await drawn(bot, person, *pages)
    if bot.is_admin(person):
        shown += await bot.db.read(_for_admins, bot)
    for section in bot.home:
        shown += await section(bot, person)
    shown += [blocks.divider(), blocks.context("`/backsoon help` lists the commands.")]
    await bot.slack.api.send("views.publish", user_id=user, view=blocks.home(shown, "\n".join(map(str, pages))))


def _for_admins(tx: Tx, bot: Bot) -> list[Json]:
    paused = [rules.channel for rules in listings.paused(tx)]
    if paused:
        where = "all channels" if EVERYWHERE in paused else f"{len(paused)} of the channels"
        switch = blocks.section(f"*Paused* in {where}.", blocks.button("Resume all", COMMAND, "resume all", "primary"))
    else:
        switch = blocks.section("Hold all that is unprompted.", blocks.button("Pause all", COMMAND, "pause all"))
    return [blocks.header("Spend"), *overview.spending(tx, bot), blocks.header("Pause"), switch]
