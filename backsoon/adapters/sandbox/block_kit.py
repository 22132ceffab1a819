"""Block Kit's limits, enforced as Slack enforces them."""

import json
from typing import Any

from backsoon.adapters.sandbox.content import Json, nodes, words
from backsoon.adapters.sandbox.errors import Refusal

MESSAGE_BLOCKS = 50
VIEW_BLOCKS = 100
MARKDOWN_CHARS = 12_000
MESSAGE_CHARS = 13_200  # undocumented: where `msg_blocks_too_long` has been seen
VIEW_BYTES = 250_000

PLAIN = ("plain_text",)
ANY_TEXT = ("plain_text", "mrkdwn")
COMMON_BLOCKS = {"actions", "context", "divider", "header", "image", "input", "rich_text", "section", "video"}
MESSAGE_ONLY_BLOCKS = {"context_actions", "file", "markdown", "plan", "table", "task_card"}


class Invalid(Exception):
    pass


def message_blocks(blocks: Any) -> list[Json]:
    """The blocks of a message as Slack stores them, or a refusal."""
    if not isinstance(blocks, list):
        raise Refusal("invalid_blocks_format")
    try:
        stored = _blocks(blocks, COMMON_BLOCKS | MESSAGE_ONLY_BLOCKS, MESSAGE_BLOCKS)
    except Invalid as problem:
        raise Refusal("invalid_blocks", str(problem)) from None
    markdown = sum(len(block["text"]) for block in stored if block["type"] == "markdown")
    if markdown > MARKDOWN_CHARS or sum(map(len, words(stored))) > MESSAGE_CHARS:
        raise Refusal("msg_blocks_too_long")
    return stored


def view_content(view: Any, kind: str) -> Json:
    """A `home` or `modal` view as Slack stores it, or a refusal."""
    try:
        _need(isinstance(view, dict) and view.get("type") == kind, f"the view must be of type {kind}")
        blocks = _blocks(view.get("blocks"), COMMON_BLOCKS, VIEW_BLOCKS)
        _strings(view, private_metadata=3000, callback_id=255)
        if kind == "modal":
            _text(view.get("title"), "title", 24, PLAIN)
            _texts(view, PLAIN, submit=24, close=24)
            _need("submit" in view or all(block["type"] != "input" for block in blocks), "an input needs `submit`")
    except Invalid as problem:
        raise Refusal("invalid_arguments", str(problem)) from None
    if len(json.dumps(view, ensure_ascii=False).encode()) > VIEW_BYTES:
        raise Refusal("view_too_large")
    return {"private_metadata": "", "callback_id": "", **view, "blocks": blocks}


def _need(holds: object, problem: str) -> None:
    if not holds:
        raise Invalid(problem)


def _items(items: Any, name: str, most: int, least: int = 1) -> list[Json]:
    _need(isinstance(items, list) and least <= len(items) <= most, f"{name} must have {least} to {most} items")
    _need(all(isinstance(item, dict) for item in items), f"{name} must hold objects")
    return list(items)


def _strings(owner: Json, **limits: int) -> None:
    for name, most in limits.items():
        value = owner.get(name, "")
        _need(isinstance(value, str) and len(value) <= most, f"{name} must be a string of at most {most} characters")


def _text(text: Any, name: str, most: int, kinds: tuple[str, ...]) -> None:
    _need(isinstance(text, dict) and text.get("type") in kinds, f"{name} must be {' or '.join(kinds)}")
    _need(isinstance(text.get("text"), str) and 0 < len(text["text"]) <= most, f"{name} must be 1 to {most} characters")
    foreign = "verbatim" if text["type"] == "plain_text" else "emoji"
    _need(foreign not in text, f"{text['type']} takes no `{foreign}`")


def _texts(owner: Json, kinds: tuple[str, ...], **limits: int) -> None:
    for name, most in limits.items():
        if name in owner:
            _text(owner[name], name, most, kinds)


def _blocks(blocks: Any, kinds: set[str], most: int) -> list[Json]:
    stored = []
    for index, block in enumerate(_items(blocks, "blocks", most, least=0)):
        try:
            _need(block.get("type") in kinds, f"unsupported type: {block.get('type')}")
            _block(block)
        except Invalid as problem:
            raise Invalid(f"{problem} [json-pointer:/blocks/{index}]") from None
        stored.append({"block_id": f"auto{index}", **block})
    _need(len({block["block_id"] for block in stored}) == len(stored), "a block_id is used twice")
    return stored


def _block(block: Json) -> None:
    _strings(block, block_id=255)
    _need(all(value is not None for node in nodes(block) for value in node.values()), "a field is null")
    match block["type"]:
        case "section":
            _need("text" in block or "fields" in block, "a section needs text or fields")
            _texts(block, ANY_TEXT, text=3000)
            for field in _items(block.get("fields", []), "fields", 10, least=0):
                _text(field, "a field", 2000, ANY_TEXT)
            if "accessory" in block:
                _element(block["accessory"])
        case "header":
            _text(block.get("text"), "a header", 150, PLAIN)
        case "markdown":
            _need(isinstance(block.get("text"), str) and block["text"], "a markdown block needs text")
        case "context":
            for element in _items(block.get("elements"), "elements", 10):
                if element.get("type") != "image":
                    _text(element, "a context element", 3000, ANY_TEXT)
        case "actions":
            elements = _items(block.get("elements"), "elements", 25)
            for element in elements:
                _element(element)
            ids = [element["action_id"] for element in elements if "action_id" in element]
            _need(len(set(ids)) == len(ids), "an action_id is used twice")
        case "input":
            _text(block.get("label"), "label", 2000, PLAIN)
            _texts(block, PLAIN, hint=2000)
            _element(block.get("element"))


def _element(element: Any) -> None:
    _need(isinstance(element, dict) and "type" in element, "an element needs a type")
    _strings(element, action_id=255, value=2000, url=3000, initial_value=3000)
    _texts(element, PLAIN, placeholder=150)
    if element["type"] == "button":
        _text(element.get("text"), "a button's label", 75, PLAIN)
        _need(element.get("value") != "", "a button's value may not be empty")
        _need(element.get("style", "primary") in ("primary", "danger"), "a button's style is primary or danger")
    if element["type"] == "plain_text_input":
        _need(element.get("max_length", 0) <= 3000, "max_length may be at most 3000")
    if "confirm" in element:
        _texts(element["confirm"], PLAIN, title=100, confirm=30, deny=30)
        _texts(element["confirm"], ANY_TEXT, text=300)
