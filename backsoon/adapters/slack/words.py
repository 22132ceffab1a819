"""All that a message says, gathered from its text, blocks and attachments. Alerts often have no text at all."""

import textwrap
from collections.abc import Iterator
from typing import Any

from backsoon.policies.types import Json

_ATTACHMENT_PARTS = ("pretext", "author_name", "title", "title_link", "text", "fields", "blocks", "footer")
_BLOCK_PARTS = ("title", "text", "description", "fields", "elements", "rows", "alt_text")
_INLINE = {"rich_text_section", "rich_text_preformatted", "rich_text_quote"}
_TOKENS = {"user": "<@{user_id}>", "channel": "<#{channel_id}>", "emoji": ":{name}:", "broadcast": "@{range}"}


def words_of(message: Json, *, own: bool = False) -> str:
    """The `text` of the bot's `own` posts is only a preview of their blocks."""
    text, blocks = _unescape(message.get("text") or ""), message.get("blocks") or []
    if text and not message.get("bot_id"):  # what a person types comes twice, as text and as rich text
        blocks = [block for block in blocks if block.get("type") != "rich_text"]
    shown = "\n".join(_lines(blocks))
    parts = [shown] if shown and (own or text in shown) else [text, shown]
    for attachment in message.get("attachments") or ():
        found = [line for part in _ATTACHMENT_PARTS for line in _lines(attachment.get(part))]
        found = found or list(_lines(attachment.get("fallback")))
        found += _lines([quoted.get("message", {}).get("blocks") for quoted in attachment.get("message_blocks", ())])
        # Under a person's message, a preview or a forwarded message is somebody else's words.
        borrowed = not message.get("bot_id") and not attachment.get("blocks")
        parts += [textwrap.indent(part, "> ") for part in found] if borrowed else found
    return "\n".join(dict.fromkeys(filter(None, parts)))


def _lines(node: Any) -> Iterator[str]:
    match node:
        case str() if node:
            yield _unescape(node)
        case list():
            for item in node:
                yield from _lines(item)
        case {"type": "actions" | "button"}:
            pass
        case {"type": "markdown", "text": str(text)}:
            yield text
        case {"type": "table", "rows": list(rows)}:
            yield from (" | ".join(" ".join(_lines(cell)) for cell in row) for row in rows)
        case {"type": str(kind), "elements": list(pieces)} if kind in _INLINE:
            yield "".join(map(_piece, pieces))
        case {"title": str(title), "value": value}:  # an attachment's field
            yield _unescape(f"{title}: {value}")
        case {"value": value} if "text" not in node:
            yield str(value)
        case dict():
            yield from _lines([node.get(part) for part in _BLOCK_PARTS])


def _piece(piece: Json) -> str:
    if piece.get("type") == "link":
        return f"<{piece.get('url')}|{piece['text']}>" if piece.get("text") else str(piece.get("url"))
    token = _TOKENS.get(piece.get("type", ""))
    return token.format_map(piece) if token else str(piece.get("text") or piece.get("fallback") or "")


def _unescape(text: str) -> str:
    """Slack escapes only these three, so a general HTML decoder would damage the likes of `&copy=1`."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
