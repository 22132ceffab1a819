"""Attached files as blocks for the model. One that cannot be read gets a line that says why."""

import asyncio
import base64
from collections.abc import Sequence

from backsoon.adapters.slack import files as slack_files
from backsoon.adapters.text import decode
from backsoon.bot.context import Bot
from backsoon.policies.model import text_block
from backsoon.policies.transcript import indent
from backsoon.policies.types import File, Json, Refused

MOST_FILES, MOST_BYTES = 10, 20_000_000  # for one request, which the API limits to 32 MB once encoded
TEXT_FILES = 2  # of the largest size; more would use up a run's cost ceiling in its first call
IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
PDF = "application/pdf"
TEXT_ENDINGS = ("json", "xml", "yaml", "javascript", "sql", "x-sh", "toml")


async def blocks_for(bot: Bot, files: Sequence[File]) -> list[Json]:
    """The files come in order of importance."""
    reading, room, most_text = [], MOST_BYTES, TEXT_FILES * bot.settings.text_file_bytes
    text_room = most_text
    for number, file in enumerate(files):
        text = file.size if _is_text(file) and file.size <= bot.settings.text_file_bytes else 0
        fits = number < MOST_FILES and min(file.size, bot.settings.pdf_bytes) <= room and text <= text_room
        if fits and file.size <= bot.settings.pdf_bytes:
            room, text_room = room - file.size, text_room - text
        limits = f"one request takes at most {MOST_FILES} files and {MOST_BYTES:,} bytes, {most_text:,} of them text"
        reading.append(_read(bot, file, "" if fits else limits))
    return [block for blocks in await asyncio.gather(*reading) for block in blocks]


def _is_text(file: File) -> bool:
    return file.mimetype.startswith("text/") or file.mimetype.endswith(TEXT_ENDINGS)


async def _read(bot: Bot, file: File, obstacle: str) -> list[Json]:
    try:
        if obstacle:
            raise Refused(obstacle)
        file = await slack_files.describe(bot.slack.api, file)
        return await _content(bot, file)
    except Refused as why:
        return [text_block(f"The attached file {file.name!r} could not be read: {why}. Tell the person if it matters.")]


async def _content(bot: Bot, file: File) -> list[Json]:
    settings, label = bot.settings, f"Attached file {file.name!r}:"
    if file.mimetype in (*IMAGES, PDF):
        kind, limit = ("document", settings.pdf_bytes) if file.mimetype == PDF else ("image", settings.image_bytes)
        data = base64.b64encode(await slack_files.download(bot.slack.api, file, limit)).decode()
        return [
            text_block(label),
            {"type": kind, "source": {"type": "base64", "media_type": file.mimetype, "data": data}},
        ]
    if not _is_text(file):
        raise Refused(
            f"I read text, images (JPEG, PNG, GIF, WebP) and PDFs, and this is {file.mimetype or 'none of them'}"
        )
    text = await asyncio.to_thread(decode, await slack_files.download(bot.slack.api, file, settings.text_file_bytes))
    if text is None:
        raise Refused("it is not text")
    return [text_block(f"{label}\n  {indent(text)}")]
