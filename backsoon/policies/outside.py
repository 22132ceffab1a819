"""Outside tools: what the admin's file allows each to do, where they are offered, and how a run finds one among many.

A server's own hints about its tools are never consulted.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase

from backsoon.policies.types import Channel, Json

MOST_NAME_CHARS = 64
MOST_DESCRIPTION_CHARS = 2_000
_WORDS = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")


class Access(StrEnum):
    READ = "read"  # runs at once
    WRITE = "write"  # passes the kernel, and can earn trust
    DESTRUCTIVE = "destructive"  # always needs approval


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    command: str = ""
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    channels: Sequence[str] | None = None  # ids or #names
    read: Sequence[str] = ()  # tool names, where * stands for anything
    write: Sequence[str] = ()
    secrets: Sequence[str] = field(default=(), repr=False)

    def access_to(self, tool: str) -> Access:
        """A tool that both lists match is `write`."""
        for access, patterns in ((Access.WRITE, self.write), (Access.READ, self.read)):
            if any(fnmatchcase(tool, pattern) for pattern in patterns):
                return access
        return Access.DESTRUCTIVE

    def offered_in(self, channel: Channel, staff_only: bool) -> bool:
        if self.channels is None:
            return staff_only
        return channel.id in self.channels or (not channel.dm_with and f"#{channel.name}" in self.channels)


@dataclass(frozen=True, slots=True, eq=False)
class OutsideTool:
    server: Server
    own_name: str
    description: str
    schema: Json

    @property
    def name(self) -> str:
        """SERVER__TOOL, fitted to what the API accepts without making two tools one."""
        whole = f"{self.server.name}__{self.own_name}"
        plain = re.sub(r"[^a-zA-Z0-9_-]", "_", whole)
        if plain == whole and len(whole) <= MOST_NAME_CHARS:
            return whole
        return f"{plain[: MOST_NAME_CHARS - 9]}_{hashlib.sha256(whole.encode(errors='replace')).hexdigest()[:8]}"

    @property
    def access(self) -> Access:
        return self.server.access_to(self.own_name)

    @property
    def definition(self) -> Json:
        # The API rejects the whole request over one schema that is not a plain object at its top.
        schema = {key: value for key, value in self.schema.items() if key not in ("oneOf", "anyOf", "allOf")}
        return {
            "name": self.name,
            "description": self.description[:MOST_DESCRIPTION_CHARS],
            "input_schema": schema | {"type": "object"},
        }


@dataclass(frozen=True, slots=True)
class OutsideResult:
    text: str
    failed: bool = False
    unknown: bool = False  # the call went out and no answer came, so it may have taken effect


def find(definitions: Sequence[Json], query: str, limit: int) -> list[str]:
    """The names of the tools that best match the query. Rare words count most, and more so in a name."""
    wanted = _words(query)
    names = {tool["name"]: _words(tool["name"]) & wanted for tool in definitions}
    matches = {tool["name"]: names[tool["name"]] | (_words(tool["description"]) & wanted) for tool in definitions}
    counts = Counter(word for words in matches.values() for word in words)

    def score(name: str) -> float:
        return math.fsum(
            (1 + (word in names[name])) * math.log1p(len(matches) / counts[word]) for word in matches[name]
        )

    return sorted((name for name in matches if matches[name]), key=lambda name: (name != query, -score(name)))[:limit]


def _words(text: str) -> set[str]:
    return {word.casefold().removesuffix("s") for word in _WORDS.findall(text)}
