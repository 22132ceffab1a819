"""Attached files as blocks for the model. One that cannot be read gets a line that says why."""

import asyncio
import base64
from collections.abc import Sequence

from backsoon.adapters.slack import files as slack_files
from backsoon.adapters.text import decode
from backsoon.bot.context import Bot
from backsoon.policies.model import CHARS_PER_TOKEN, pdf_tokens, text_block
from backsoon.policies.transcript import indent
from backsoon.policies.types import File, Json, Refused

MOST_FILES, MOST_BYTES = 10, 20_000_000  # for one request, which the API limits to 32 MB once encoded
MOST_TOKENS = 200_000  # more would leave a run little of its cost ceiling
IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp")
PDF = "application/pdf"
TEXT_ENDINGS = ("json", "xml", "yaml", "javascript", "sql", "x-sh", "toml")


async def blocks_for(bot: Bot, files: Sequence[File]) -> list[Json]:
    """The files come in order of importance."""
    reading, room, tokens_left = [], MOST_BYTES, MOST_TOKENS
    for number, file in enumerate(files):
        size, tokens = _weight(bot, file)
        if number >= MOST_FILES or size > room:
            obstacle = f"one request takes at most {MOST_FILES} files and {MOST_BYTES:,} bytes"
        elif tokens > tokens_left:
            obstacle = "with the other files, it is more than one request may read"
        else:
            obstacle, room, tokens_left = "", room - size, tokens_left - tokens
        reading.append(_read(bot, file, obstacle))
    return [block for blocks in await asyncio.gather(*reading) for block in blocks]


def _weight(bot: Bot, file: File) -> tuple[int, int]:
    """In bytes and likely tokens. One that is over its own limit will not be read, and weighs nothing."""
    if _is_text(file):
        return (file.size, file.size // CHARS_PER_TOKEN) if file.size <= bot.settings.text_file_bytes else (0, 0)
    tokens = pdf_tokens(file.size * 4 // 3) if file.mimetype == PDF else 0
    return (file.size, tokens) if file.size <= bot.settings.pdf_bytes else (0, 0)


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
