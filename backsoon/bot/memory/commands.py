"""`/backsoon memory` and `/backsoon forget`."""

from collections.abc import Sequence

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot.commands.listings import COMMAND
from backsoon.bot.context import Bot
from backsoon.bot.memory import forgetting
from backsoon.bot.memory.keeping import readable_at, still_readable
from backsoon.bot.memory.notebook import Notebook
from backsoon.policies.commands import Asked
from backsoon.policies.output import inert
from backsoon.policies.recall import Note, note_number
from backsoon.policies.types import Json, Person, Refused
from backsoon.storage import notes

MORE = "more_notes"
PAGE = 15


async def memory(notebook: Notebook, bot: Bot, asked: Asked) -> Reply:
    reader, query = asked.by, asked.command.rest
    if not query:
        return await _page(bot, reader, asked.channel)
    found = await notebook.recall(query, readable_at(bot, reader.id), bot.settings.recall_min_similarity)
    rows = await _rows(bot, reader, found)
    return Reply("The closest notes", rows) if rows else Reply("I have no note about that.")


async def more(bot: Bot, click: Click) -> Reply:
    channel, before = click.value.split()
    return await _page(bot, await bot.directory.person(click.user), channel, int(before))


async def forget(bot: Bot, asked: Asked) -> Reply:
    if not asked.command.rest:
        raise Refused("That needs an ID, as `/backsoon memory` shows it.\nUsage: `/backsoon forget ID`")
    number = note_number(asked.command.rest)
    await bot.db.write(forgetting.forget, bot, number, asked.by)
    return Reply(f"Deleted N{number}.")


async def _page(bot: Bot, reader: Person, channel: str, before: int | None = None) -> Reply:
    found = await bot.db.read(notes.newest, [channel], reader.id, PAGE + 1, before)
    rows = await _rows(bot, reader, found[:PAGE])
    if len(found) > PAGE:
        rows.append(blocks.actions(blocks.button("Older", MORE, f"{channel} {found[PAGE - 1].id}")))
    if not rows:
        return Reply("I have no notes from this conversation, or from you.")
    title = "*Notes from this conversation, and from you.* `/backsoon memory WORDS` searches all that you may read."
    return Reply("What I remember", [blocks.section(title), *rows], replace=before is not None)


async def _rows(bot: Bot, reader: Person, found: Sequence[Note]) -> list[Json]:
    rows = []
    for note in await still_readable(bot, found, reader.id):
        mine = forgetting.may_forget(bot, reader, note)
        button = blocks.button("Forget", COMMAND, f"forget N{note.id}") if mine else None
        source = f"From <@{note.owner}> in <{bot.slack.link(note.channel, note.thread)}|this thread>"
        rows.append(blocks.section(f"`N{note.id}` {inert(note.text)}", button))
        rows.append(blocks.context(f"{source}, {blocks.when(note.at, reader.zone)}. Importance {note.importance}."))
    return rows
