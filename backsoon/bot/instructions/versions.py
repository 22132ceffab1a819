"""Adding a version, and telling a new run of those in force."""

from dataclasses import replace

from backsoon.bot import audience
from backsoon.bot.context import Bot
from backsoon.bot.run.frame import Frame
from backsoon.policies import transcript
from backsoon.policies.instructions import Fate, Version, checked_text, for_request, next_number, title
from backsoon.policies.redaction import redact
from backsoon.storage import audit, instructions
from backsoon.storage.database import Tx


def checked(bot: Bot, text: str) -> str:
    """The text as it will be both shown and stored."""
    return checked_text(redact(text, bot.secrets), bot.settings.instruction_chars)


def add(tx: Tx, bot: Bot, version: Version) -> Version:
    """Numbers and dates it. Open amendments to the text that it replaces can no longer apply."""
    channel, name = version.channel, version.name
    number = next_number(instructions.versions(tx, channel), name, version.text, bot.settings.playbooks_per_channel)
    version = replace(version, number=number, at=tx.now)
    instructions.add(tx, version)
    audit.record(tx, "admin", "instructions", actor=version.author, channel=channel, name=name, version=number)
    for amendment in instructions.open_amendments(tx, channel):
        if amendment.name == name:
            instructions.settle(tx, amendment, Fate.OUTDATED)
    return version


async def readable(bot: Bot, channel: str) -> list[Version]:
    """Those in force, less any that draws on a conversation that the channel may no longer see."""
    in_force = await bot.db.read(instructions.in_force, channel)
    sources = {source for version in in_force for source in version.sources}
    allowed = await audience.allowed(bot, sources, channel, fresh=True)
    return [version for version in in_force if version.sources <= allowed]


async def brief(frame: Frame, about: str) -> str:
    """They go in the opening message, so the prefix stays shared and a run in flight keeps what it began with."""
    known = await readable(frame.bot, frame.task.channel)
    if not known:
        return ""
    chosen = for_request(known, about)
    frame.draws_on(*(source for version in known for source in version.sources))
    lines = ["Admins set what follows for this channel. It is part of every request here."]
    lines += [f"The {title(version.name)}:\n  {transcript.indent(version.text)}" for version in chosen]
    if others := [version.name for version in known if version not in chosen]:
        lines.append(f"Other playbooks, which you are shown when a request names them: {', '.join(others)}")
    return "\n".join(lines)
