"""Block Kit builders that keep within Slack's limits.

mrkdwn is always verbatim, so Slack makes no mention or link out of plain words. Pass people's text through
`policies.output.escape` first.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from backsoon.policies.output import clip, inert
from backsoon.policies.types import Json

MESSAGE_BLOCKS, VIEW_BLOCKS = 50, 100
MARKDOWN_CHARS, TEXT_CHARS, VALUE_CHARS = 12_000, 3000, 2000

_CUT_TOKEN = re.compile(r"(?:<[^<>]*|&[a-z]{0,3})…$")


def markdown(text: str) -> Json:
    """Standard Markdown. The limit is shared by all such blocks in a message: `policies.output.split` keeps to it."""
    return {"type": "markdown", "text": _within(text, MARKDOWN_CHARS, "Markdown") or " "}


def section(mrkdwn: str, accessory: Json | None = None) -> Json:
    return {"type": "section", "text": _mrkdwn(mrkdwn)} | ({"accessory": accessory} if accessory else {})


def sections(lines: Iterable[str]) -> list[Json]:
    """Lines of mrkdwn, in as few sections as hold them."""
    texts: list[str] = []
    for line in lines:
        if texts and len(texts[-1]) + len(line) < TEXT_CHARS:
            texts[-1] += f"\n{line}"
        else:
            texts.append(line)
    return [section(text) for text in texts]


def as_written(text: str) -> list[Json]:
    """Markdown as its source text, for where Slack will not render it."""
    room = TEXT_CHARS // 5  # escaping can make a text five times as long
    return sections(inert(line[at : at + room]) for line in text.split("\n") for at in range(0, len(line) or 1, room))


def context(*mrkdwn: str) -> Json:
    """Small print. Empty texts are left out."""
    return {"type": "context", "elements": [_mrkdwn(text) for text in [text for text in mrkdwn if text][:10] or [""]]}


def header(text: str) -> Json:
    return {"type": "header", "text": _plain(text, 150)}


def divider() -> Json:
    return {"type": "divider"}


def button(label: str, action: str, value: str, style: Literal["primary", "danger"] | None = None) -> Json:
    """`action` must be unique among the buttons of one block."""
    element: Json = {"type": "button", "text": _plain(label, 75), "action_id": action}
    if value:
        element["value"] = _within(value, VALUE_CHARS, "A button's value")
    return element | ({"style": style} if style else {})


def actions(*buttons: Json) -> Json:
    if not 1 <= len(buttons) <= 25:
        raise ValueError(f"An actions block holds 1 to 25 buttons, not {len(buttons)}")
    return {"type": "actions", "elements": list(buttons)}


def text_input(name: str, label: str, initial: str = "", *, optional: bool = False) -> Json:
    """A box for several lines. `name` is both its block id and its action id."""
    element: Json = {"type": "plain_text_input", "action_id": name, "multiline": True, "max_length": TEXT_CHARS}
    if initial:
        element["initial_value"] = _within(initial, TEXT_CHARS, "A text box")
    return {"type": "input", "block_id": name, "label": _plain(label, 2000), "element": element, "optional": optional}


def when(at: float, zone: str = "UTC") -> str:
    """A time that each reader sees in their own zone. Where Slack cannot do that, it reads as in `zone`."""
    local = datetime.fromtimestamp(at, ZoneInfo(zone))
    return f"<!date^{int(at)}^{{date_short_pretty}} at {{time}}|{local:%a} {local.day} {local:%b %Y, %H:%M} {zone}>"


def modal(
    title: str, blocks: Sequence[Json], *, callback: str = "", submit: str | None = None, metadata: str = ""
) -> Json:
    view = {
        "type": "modal",
        "title": _plain(title, 24),
        "close": _plain("Cancel" if submit else "Close", 24),
        "callback_id": callback,
        "private_metadata": _within(metadata, TEXT_CHARS, "A view's metadata"),
        "blocks": _view_blocks(blocks),
    }
    return view | ({"submit": _plain(submit, 24)} if submit else {})


def home(blocks: Sequence[Json], metadata: str = "") -> Json:
    return {"type": "home", "private_metadata": metadata, "blocks": _view_blocks(blocks)}


def _view_blocks(blocks: Sequence[Json]) -> list[Json]:
    """Only a message can hold Markdown."""
    shown = [
        each for block in blocks for each in (as_written(block["text"]) if block["type"] == "markdown" else [block])
    ]
    if len(shown) > VIEW_BLOCKS:
        raise ValueError(f"A view holds {VIEW_BLOCKS} blocks, not {len(shown)}")
    return shown


def _mrkdwn(text: str) -> Json:
    if len(text) > TEXT_CHARS:
        text = _CUT_TOKEN.sub("…", clip(text, TEXT_CHARS))
    return {"type": "mrkdwn", "text": text or " ", "verbatim": True}


def _plain(text: str, limit: int) -> Json:
    return {"type": "plain_text", "text": clip(text, limit) or " "}


def _within(text: str, limit: int, what: str) -> str:
    """For text that would be wrong, not merely shorter, if it were clipped."""
    if len(text) > limit:
        raise ValueError(f"{what} holds {limit} characters, not {len(text)}")
    return text
