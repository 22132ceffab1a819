"""`/backsoon mission`: an admin starts one, confirms it on its card, lists and stops them."""

import re

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot import audience
from backsoon.bot.commands import orders
from backsoon.bot.commands.listings import COMMAND
from backsoon.bot.commands.orders import Order, admin_of
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot
from backsoon.bot.missions import cycles
from backsoon.policies.commands import Asked
from backsoon.policies.missions import Status, Terms, gate, parse_terms
from backsoon.policies.output import dollars, inert
from backsoon.policies.redaction import redact
from backsoon.policies.trust import MISSION, Pin
from backsoon.policies.types import DAY, HOUR, Feature, Json, Person, Refused
from backsoon.storage import audit, missions, scopes
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Mission

START, DISCARD = "start_mission", "discard_mission"
USAGES = {"list": "", "start": "[#channel] [7d] [$5] GOAL", "stop": "[#channel|ID]"}
MOST_LISTED = 20
CARD_SECONDS = HOUR


async def command(bot: Bot, asked: Asked) -> Reply:
    order = await orders.read(bot, asked, USAGES)
    match order.verb:
        case "start":
            return await _offer(bot, asked.by, order)
        case "list" if not order.rest:
            return await _list(bot, asked.by)
        case "stop" if number := re.fullmatch(r"(?:[Mm]?([1-9][0-9]{0,8}))?", order.rest):
            return await bot.db.write(_stop, bot, asked.by.id, int(number[1] or 0), order.channel)
    raise Refused(f"Usage: `/backsoon mission {order.verb} {USAGES[order.verb]}".rstrip() + "`")


async def _offer(bot: Bot, admin: Person, order: Order) -> Reply:
    settings = bot.settings
    default = Terms("", min(settings.mission_days, settings.mission_max_days) * DAY, settings.mission_budget_usd)
    terms = parse_terms(redact(order.rest, bot.secrets), default, settings.mission_max_days * DAY)
    await admin_of(bot, admin.id, order.channel)
    channel = await bot.directory.channel(order.channel)
    if channel.dm_with or channel.archived or not channel.joined:
        raise Refused("A mission needs a channel that I am in. A member can `/invite` me.")

    def offer(tx: Tx) -> Reply:
        _check_free(tx, channel.id)
        mission = Mission(channel=channel.id, owner=admin.id, goal=terms.goal, status=Status.OFFERED)
        mission.budget_usd, mission.started_at, mission.ends_at = terms.budget_usd, tx.now, tx.now + terms.seconds
        tx.add(mission)
        tx.flush()
        start = blocks.button("Start", START, str(mission.id), "primary")
        discard = blocks.button("Cancel", DISCARD, str(mission.id))
        terms_line = f"*Budget:* {dollars(mission.budget_usd)}\n*Ends:* {blocks.when(mission.ends_at, admin.zone)}"
        card = [
            blocks.section(f"*Start this mission in <#{channel.id}>?*\n>{_goal(mission)}"),
            blocks.section(f"{terms_line}\n{_what_happens(tx, bot, mission, channel.shared)}"),
            blocks.actions(start, discard),
        ]
        return Reply("Start this mission?", card)

    return await bot.db.write(offer)


def _what_happens(tx: Tx, bot: Bot, mission: Mission, shared: bool) -> str:
    trust = snapshot.trust_in(tx, bot, scopes.rules_for(tx, mission.channel), MISSION, mission.owner)
    if not bot.has(Feature.DELIVERY):
        fate = "The `delivery` feature is off, so my drafts are kept and never posted."
    elif trust.pin == Pin.BLOCKED:
        fate = "`mission` is blocked in this channel, so my drafts are never posted."
    elif trust.trusted and not shared:
        fate = "`mission` is trusted in this channel, so my drafts are posted without asking."
    elif trust.pin or shared:
        fate = "Each draft needs approval."
    else:
        fate = f"Each draft needs approval, until {trust.needed} in a row earn trust."
    minutes = bot.settings.mission_grace_seconds / 60
    return f"I take up threads that nobody has answered in {minutes:g} minutes, from the past day on. {fate}"


def _goal(mission: Mission) -> str:
    return inert(" ".join(mission.goal.split()))


def _check_free(tx: Tx, channel: str) -> None:
    if other := missions.active_in(tx, [channel]).get(channel):
        raise Refused(f"That channel has a mission already. `/backsoon mission stop M{other.id}` ends it.")


async def confirm(bot: Bot, click: Click) -> Reply:
    """The card is private, so whoever clicks is the admin who asked. They may have lost the right since."""
    number = int(click.value)
    admin = await admin_of(bot, click.user, (await bot.db.read(_offered, number)).channel)

    def decide(tx: Tx) -> Reply:
        mission = _offered(tx, number)
        if click.action == DISCARD:
            tx.delete(mission)
            return Reply("No mission was started.", replace=True)
        _check_free(tx, mission.channel)
        mission.status, mission.started_at = Status.ACTIVE, tx.now
        terms = {"mission": number, "budget_usd": mission.budget_usd, "ends_at": mission.ends_at}
        audit.record(tx, "admin", "mission started", actor=click.user, channel=mission.channel, action=MISSION, **terms)
        tx.enqueue("survey_channel", number)
        ends = blocks.when(mission.ends_at, admin.zone)
        return Reply(f"Mission M{number} has started in <#{mission.channel}>. It ends {ends}.", replace=True)

    return await bot.db.write(decide)


def _offered(tx: Tx, number: int) -> Mission:
    mission = tx.get(Mission, number)
    if mission and mission.status != Status.OFFERED:
        raise Refused(f"Mission M{number} was started already.")
    if mission is None or tx.now > min(mission.started_at + CARD_SECONDS, mission.ends_at):
        raise Refused("That card is no longer live. Use `/backsoon mission start` again.")
    return mission


def _stop(tx: Tx, bot: Bot, admin: str, number: int, channel: str) -> Reply:
    """Any admin may stop any mission, as they may pause any channel."""
    mission = missions.active(tx, number) if number else missions.active_in(tx, [channel]).get(channel)
    if mission is None:
        raise Refused(f"M{number} is not running." if number else "That channel has no mission.")
    cycles.finish(tx, bot, mission.id, "an admin stopped it", admin)
    return Reply(f"Stopped mission M{mission.id}. {cycles.tally(tx, mission)}")


async def _list(bot: Bot, admin: Person) -> Reply:
    found = await bot.db.read(missions.listed, MOST_LISTED)
    if not found:
        return Reply(f"There are no missions. Start one with `/backsoon mission start {USAGES['start']}`.")
    readable = await audience.allowed(bot, {mission.channel for mission in found}, admin.id, fresh=True)
    rows = await bot.db.read(lambda tx: [_row(tx, bot, each, each.channel in readable, admin.zone) for each in found])
    return Reply("Missions", rows)


def _row(tx: Tx, bot: Bot, mission: Mission, readable: bool, zone: str) -> Json:
    what = f"in <#{mission.channel}>: {_goal(mission)}" if readable else "in a private channel"
    head = f"`M{mission.id}` {what}\n{cycles.tally(tx, mission)}"
    if mission.status == Status.OVER:
        return blocks.section(f"{head}\nOver since {blocks.when(mission.ends_at, zone)}: {mission.reason}.")
    verdict = gate(missions.standing(tx, mission), missions.threads(tx, mission.id), tx.now, bot.settings.tempo)
    times = f"Next look {blocks.when(mission.next_at or tx.now, zone)}; ends {blocks.when(mission.ends_at, zone)}."
    return blocks.section(
        f"{head}\nNow {verdict}. {times}", blocks.button("Stop", COMMAND, f"mission stop M{mission.id}")
    )
