"""What a message shows: its words, its buttons and whom it notifies."""

import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

PING = re.compile(r"<(@[UW]\w+|!here|!channel|!everyone|!subteam\^\w+)(?:\|[^>]*)?>")
BARE_PING = re.compile(r"(?<![\w`])@(here|channel|everyone)\b")
CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
TOKEN = re.compile(r"(<[@#][A-Z0-9]+(?:\|[^>]*)?>)")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def nodes(tree: Any) -> Iterator[Json]:
    """Every object in a Block Kit tree, in document order."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for child in tree:
            yield from nodes(child)


def words(tree: Any) -> list[str]:
    """The texts of blocks or attachments, with Slack's three entities decoded. Markdown is left as it was sent."""
    found = []
    for node in nodes(tree):
        kind = node.get("type")
        if kind in ("markdown", "text", "raw_text"):
            found.append(node["text"])
        elif kind in ("mrkdwn", "plain_text"):
            found.append(unescape(node["text"]))
        elif kind == "plain_text_input":
            found.append(node.get("initial_value", ""))
        elif kind is None:  # an attachment, or one of its fields
            parts = (node.get(key) for key in ("pretext", "title", "text", "value", "footer"))
            found += [unescape(part) for part in parts if isinstance(part, str)]
    return [text for text in found if text]


def buttons(blocks: list[Json]) -> list[Json]:
    """Each button as a click reports it: with the id of its block."""
    return [
        node | {"block_id": block["block_id"]}
        for block in blocks
        for node in nodes(block)
        if node.get("type") == "button"
    ]


def pings(text: str, blocks: list[Json]) -> set[str]:
    """Whom a message notifies: `@U…`, `!here`, `!channel`, `!everyone` or `!subteam^…`."""
    found = set(PING.findall(text))
    for node in nodes(blocks):
        if node.get("type") == "markdown":
            found.update(PING.findall(CODE.sub("", node["text"])))
        elif node.get("type") == "mrkdwn":
            found.update(PING.findall(node["text"]))
            if not node.get("verbatim"):
                found.update(f"!{name}" for name in BARE_PING.findall(node["text"]))
    return found


def rich_text(text: str) -> list[Json]:
    """The block in which Slack's composer repeats what a person typed."""
    elements: list[Json] = []
    for part in filter(None, TOKEN.split(text)):
        if TOKEN.fullmatch(part):
            kind = "user" if part[1] == "@" else "channel"
            elements.append({"type": kind, f"{kind}_id": part[2:-1].partition("|")[0]})
        else:
            elements.append({"type": "text", "text": unescape(part)})
    section = {"type": "rich_text_section", "elements": elements}
    return [{"type": "rich_text", "block_id": "typed", "elements": [section]}] if elements else []
