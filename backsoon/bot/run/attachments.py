"""Attached files as blocks for the model. One that cannot be read gets a line that says why."""

import asyncio
import base64
from collections.abc import Sequence

from backsoon.adapters.slack import files as slack_files
from backsoon.bot.context import Bot
from backsoon.policies.model import text_block
from backsoon.policies.transcript import indent
from backsoon.policies.types import File, Json, Refused

MOST_FILES, MOST_BYTES = 10, 20_000_000  # for one request, which the API limits to 32 MB once encoded
IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
PDF = "application/pdf"
TEXT_ENDINGS = ("json", "xml", "yaml", "javascript", "sql", "x-sh", "toml")


async def blocks_for(bot: Bot, files: Sequence[File]) -> list[Json]:
    """The files come in order of importance."""
    reading, room = [], MOST_BYTES
    for number, file in enumerate(files):
        fits = number < MOST_FILES and min(file.size, bot.settings.pdf_bytes) <= room
        room -= file.size if fits and file.size <= bot.settings.pdf_bytes else 0
        reading.append(_read(bot, file, fits))
    return [block for blocks in await asyncio.gather(*reading) for block in blocks]


async def _read(bot: Bot, file: File, fits: bool) -> list[Json]:
    try:
        if not fits:
            raise Refused(f"one request takes at most {MOST_FILES} files and {MOST_BYTES:,} bytes")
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
    if not file.mimetype.startswith("text/") and not file.mimetype.endswith(TEXT_ENDINGS):
        raise Refused(
            f"I read text, images (JPEG, PNG, GIF, WebP) and PDFs, and this is {file.mimetype or 'none of them'}"
        )
    text = await asyncio.to_thread(_decode, await slack_files.download(bot.slack.api, file, settings.text_file_bytes))
    return [text_block(f"{label}\n  {indent(text)}")]


def _decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if (text := from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()) is None:
        raise Refused("it is not text")
    return str(text)
