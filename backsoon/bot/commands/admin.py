"""What admins change. Each change is audited, and whatever waits in the channel is then judged again."""

from dataclasses import asdict
from typing import Any

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Reply
from backsoon.bot.commands import overview
from backsoon.bot.commands.wording import place, setting
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot
from backsoon.bot.governance.approvers import is_eligible
from backsoon.policies.commands import Asked
from backsoon.policies.kernel import QuietHours
from backsoon.policies.trust import TOOL_PREFIX
from backsoon.policies.types import Refused
from backsoon.storage import audit, listings, reentries, scopes
from backsoon.storage.database import Tx
from backsoon.storage.scopes import EVERYWHERE

MOST_APPROVERS = 20


async def trust_set(bot: Bot, asked: Asked) -> Reply:
    action, pin = asked.command.action or "", asked.command.pin
    await overview.known_channel(bot, asked.channel)

    def change(tx: Tx) -> bool:
        known = action in scopes.actions_in(tx, asked.channel)
        scopes.pin(tx, asked.channel, action, pin)
        _trust_changed(tx, bot, asked, action)
        return known

    known = await bot.db.write(change)
    tool = action.removeprefix(TOOL_PREFIX)
    unknown = "" if known or tool == action or tool in bot.tools else " I have no tool of that name at present."
    return await _done(bot, asked, f"`{action}` is now set to *{pin}* in {place(asked.channel)}.{unknown}")


async def trust_reset(bot: Bot, asked: Asked) -> Reply:
    await overview.known_channel(bot, asked.channel)

    def change(tx: Tx) -> None:
        for action in [asked.command.action] if asked.command.action else scopes.actions_in(tx, asked.channel):
            scopes.zero(tx, asked.channel, action)
            scopes.pin(tx, asked.channel, action, None)
            _trust_changed(tx, bot, asked, action)

    await bot.db.write(change)
    what = f"`{asked.command.action}`" if asked.command.action else "Everything"
    return await _done(bot, asked, f"{what} in {place(asked.channel)} has to earn its trust afresh.")


def _trust_changed(tx: Tx, bot: Bot, asked: Asked, action: str) -> None:
    stands = snapshot.trust_in(tx, bot, scopes.rules_for(tx, asked.channel), action)
    _record(tx, asked, asked.channel, action=action, **stands.to_json())


async def trust_after(bot: Bot, asked: Asked) -> Reply:
    return await _set(bot, asked, "trust_after", asked.command.number, None)


async def limit(bot: Bot, asked: Asked) -> Reply:
    return await _set(bot, asked, "sends_per_hour", asked.command.number, None)


async def approvers(bot: Bot, asked: Asked) -> Reply:
    people = asked.command.people
    if len(people) > MOST_APPROVERS:
        raise Refused(f"Each approver gets every card, so a channel can have at most {MOST_APPROVERS}.")
    await overview.known_channel(bot, asked.channel)
    if unfit := [f"<@{user}>" for user in people if not await is_eligible(bot, user, [asked.channel])]:
        raise Refused(
            f"{', '.join(unfit)} cannot approve. An approver is an active full member who can read the channel."
        )
    if people:
        await bot.db.write(reentries.gain_approver, asked.channel)
    return await _set(bot, asked, "approvers", list(people), [])


async def quiet(bot: Bot, asked: Asked) -> Reply:
    hours = asked.command.hours
    return await _set(bot, asked, "quiet", hours and asdict(QuietHours(*hours, asked.by.zone)), {})


async def pause(bot: Bot, asked: Asked) -> Reply:
    channel = await _target(bot, asked)
    await bot.db.write(_store, asked, channel, "paused", True)
    ending = "resume all" if channel == EVERYWHERE else "resume"
    return Reply(
        f"Paused in {place(channel)}. I still answer, and hold all that is unprompted until `/backsoon {ending}`."
    )


async def resume(bot: Bot, asked: Asked) -> Reply:
    """With no argument it ends this channel's pause, or failing that the pause of all channels."""
    command = asked.command

    def change(tx: Tx) -> tuple[set[str], set[str]]:
        paused = {rules.channel for rules in listings.paused(tx)}
        ended = paused if command.everything else paused & {asked.channel}
        ended = ended if ended or command.channel else paused & {EVERYWHERE}
        for channel in ended:
            _store(tx, asked, channel, "paused", False)
        return ended, paused - ended

    ended, left = await bot.db.write(change)
    where = place(EVERYWHERE if command.everything or EVERYWHERE in ended else asked.channel)
    if EVERYWHERE in left:
        return Reply("All channels are still paused. `/backsoon resume all` ends that.")
    said = f"Resumed in {where}: what was held is on its way." if ended else f"There is no pause in {where}."
    return Reply(said + (" Other channels have pauses of their own: `/backsoon resume all` ends them." if left else ""))


async def _set(bot: Bot, asked: Asked, rule: str, value: object, cleared: object) -> Reply:
    """Given no value, it shows how things stand."""
    if not (value or asked.command.reset):
        return await overview.trust(bot, asked)
    channel = await _target(bot, asked)
    await bot.db.write(_store, asked, channel, rule, value or cleared)
    inherited = None if value else getattr(await bot.db.read(scopes.rules_for, channel), rule)
    stands = f"as in all channels: {setting(rule, inherited)}" if inherited else setting(rule, value)
    return await _done(bot, asked, f"`{asked.command.name}` in {place(channel)} is now {stands}.")


async def _target(bot: Bot, asked: Asked) -> str:
    return EVERYWHERE if asked.command.everything else (await overview.known_channel(bot, asked.channel)).id


def _store(tx: Tx, asked: Asked, channel: str, rule: str, value: object) -> None:
    scopes.set_rule(tx, channel, rule, value)
    _record(tx, asked, channel, **{rule: value})


def _record(tx: Tx, asked: Asked, channel: str, **detail: Any) -> None:
    audit.record(tx, "admin", asked.command.name, actor=asked.by.id, channel=channel, **detail)
    tx.enqueue("reconsider", channel)
    if asked.command.name.startswith("trust"):
        tx.enqueue("redraw_receipts", channel)


async def _done(bot: Bot, asked: Asked, said: str) -> Reply:
    if asked.command.everything:
        return Reply(said)
    return Reply(said, [blocks.section(f":white_check_mark: {said}"), *(await overview.trust(bot, asked)).blocks])
