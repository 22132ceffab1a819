"""Reads the admin's file of MCP servers."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from backsoon.bot.settings.textfiles import read_text_file
from backsoon.policies.outside import Server
from backsoon.policies.types import Json, Refused

# Other MCP clients keep these in the same file. Any other stray key may be a misspelt limit, and is refused.
FOREIGN_KEYS = {"alwaysAllow", "autoApprove", "description", "timeout", "transportType", "trust"}
SERVER_NAME = re.compile(r"[a-zA-Z0-9-]+(_[a-zA-Z0-9-]+)*")
CHANNEL = re.compile(r"[CGD][A-Z0-9]{2,}|#\S+")
VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(r"token|secret|passw|cookie|credential|authorization", re.IGNORECASE)
MAYBE_SECRET = re.compile(r"key|auth", re.IGNORECASE)
SHORTEST_SECRET = 8


class Entry(BaseModel, coerce_numbers_to_str=True):
    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    channels: list[str] | None = None
    read: list[str] = []
    write: list[str] = []


def read_servers(path: Path, variables: Mapping[str, str]) -> list[Server]:
    """`${NAME}` in the file stands for one of the variables."""
    text = read_text_file(path.expanduser())
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
        entries = document.get("mcpServers") if isinstance(document, dict) else None
        if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
            raise Refused('it should hold {"mcpServers": {"NAME": {...}}}')
        return [_server(name, entry, variables) for name, entry in entries.items() if not entry.pop("disabled", False)]
    except json.JSONDecodeError as error:
        raise Refused(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise Refused(f"{path}: it is nested too deeply.") from None
    except Refused as error:
        raise Refused(f"{path}: {error}.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise Refused(f'"{key}" appears twice in one object')
    return dict(pairs)


def _server(name: str, raw: Json, variables: Mapping[str, str]) -> Server:
    entry = _entry(name, raw)
    named = entry.env | entry.headers

    def value_of(match: re.Match[str]) -> str:
        value: str | None = variables.get(match[1]) or match[2]
        if value is None:
            raise Refused(f'server "{name}" uses ${{{match[1]}}}, which is not set')
        named[f"${match[1]}"] = value
        return value

    def filled(text: str) -> str:
        return VARIABLE.sub(value_of, text)

    url, command, args = filled(entry.url), filled(entry.command), [filled(arg) for arg in entry.args]
    env, headers = ({key: filled(value) for key, value in pairs.items()} for pairs in (entry.env, entry.headers))
    if bool(command) == bool(url):
        raise Refused(f'server "{name}" needs either "command" or "url"')
    if url and not url.startswith(("http://", "https://")):
        raise Refused(f'the "url" of server "{name}" should start with https:// or http://')
    values = {key: value.rpartition(" ")[2] for key, value in (named | env | headers).items()}
    secrets = sorted({value for key, value in values.items() if _is_secret(key, value)})
    return Server(name, command, args, env, entry.cwd, url, headers, entry.channels, entry.read, entry.write, secrets)


def _is_secret(name: str, value: str) -> bool:
    """A project's key or an author's name is a word, which must stay readable in results."""
    is_word = value.isalpha() and len(value) < 16
    return len(value) >= SHORTEST_SECRET and bool(
        SECRET_NAME.search(name) or (MAYBE_SECRET.search(name) and not is_word)
    )


def _entry(name: str, raw: Json) -> Entry:
    if not SERVER_NAME.fullmatch(name):
        raise Refused(f'the server name "{name}" should be letters, digits, dashes and single underscores')
    for key in sorted(raw.keys() - Entry.model_fields.keys() - FOREIGN_KEYS):
        nearest = get_close_matches(key, Entry.model_fields, n=1, cutoff=0)[0]
        raise Refused(f'server "{name}" has an unknown key, "{key}". The nearest is "{nearest}"')
    try:
        entry = Entry(**raw)
    except ValidationError as error:
        problem = error.errors()[0]
        said = problem["msg"].removeprefix("Input ")
        raise Refused(f'the "{problem["loc"][0]}" of server "{name}" {said}') from None
    for channel in entry.channels or ():
        if not CHANNEL.fullmatch(channel):
            raise Refused(f'server "{name}" lists the channel "{channel}". Write an id, or a name with its #')
    return entry
