"""What `/backsoon` understands, and who may say it. Parsing looks nothing up: a `#name` stays a name."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum
from typing import Any

from backsoon.policies.output import clip
from backsoon.policies.types import Feature, Person, Refused


class Who(StrEnum):
    ANYONE = "anyone"
    OWNER = "owner"  # or an admin; checked against each thing that is named
    ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Subcommand:
    name: str
    arguments: str
    about: str
    who: Who
    # The fields of Command that it takes, in the order in which they claim words; "?" marks an optional one.
    fields: str = ""
    feature: Feature | None = None

    @property
    def usage(self) -> str:
        return f"/backsoon {self.name} {self.arguments}".rstrip()


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    channel: str | None = None  # an id, or "#name"
    everything: bool = False
    reset: bool = False  # back to the default
    id: str = ""
    people: tuple[str, ...] = ()
    action: str | None = None
    pin: str = ""
    number: int | None = None
    hours: tuple[int, int] | None = None  # from and until, in minutes after midnight
    rest: str = ""  # as typed, for a subcommand that reads its own words


@dataclass(frozen=True, slots=True)
class Asked:
    """A command that its sender may use."""

    by: Person
    channel: str  # the one that it names, or else the one where it was typed
    command: Command


_ANYONE, _OWNER, _ADMIN = Who
# fmt: off
SUBCOMMANDS = {sub.name: sub for sub in (
    Subcommand("help", "", "this list", _ANYONE, "rest?"),
    Subcommand("tasks", "[#channel|all]", "what I am waiting on", _ANYONE, "channel? everything?"),
    Subcommand("pending", "", "what waits for your approval, and what of yours is held up", _ANYONE),
    Subcommand("why", "ID", "why I posted or stayed quiet, and what it cost", _ANYONE, "id"),
    Subcommand("trust", "[#channel]", "where I post, ask first or never post", _ANYONE, "channel?"),
    Subcommand("orient", "", "what is on my mind here", _ANYONE, "rest?"),
    Subcommand("memory", "[WORDS]", "what I remember", _ANYONE, "rest?", Feature.MEMORY),
    Subcommand("cancel", "ID", "stop waiting", _OWNER, "id"),
    Subcommand("handoff", "ID|all @person", "give re-entries to someone else", _OWNER, "people everything? id?"),
    Subcommand("forget", "ID", "delete a note", _OWNER, "rest?", Feature.MEMORY),
    Subcommand("trust set", "[#channel] ACTION trusted|ask|blocked", "pin a scope", _ADMIN, "pin channel? action"),
    Subcommand("trust reset", "[#channel] [ACTION]", "clear pins and earned trust", _ADMIN, "channel? action?"),
    Subcommand("trust after", "[#channel] N|default", "approvals that earn trust", _ADMIN, "reset? channel? number?"),
    Subcommand("approvers", "[#channel] @people|default", "who approves", _ADMIN, "reset? channel? people?"),
    Subcommand("limit", "[#channel] N|default", "unprompted posts an hour", _ADMIN, "reset? channel? number?"),
    Subcommand("quiet", "[#channel|all] 22:00-07:00|off", "hold posts", _ADMIN, "reset? everything? channel? hours?"),
    Subcommand("pause", "[#channel|all]", "hold all that is unprompted", _ADMIN, "everything? channel?"),
    Subcommand("resume", "[#channel|all]", "end a pause", _ADMIN, "everything? channel?"),
    Subcommand("spend", "", "what the model has cost", _ADMIN),
    Subcommand("audit", "[#channel|all]", "the latest verdicts and changes", _ADMIN, "channel? everything?"),
    Subcommand("instructions", "[show|set|clear|history|rollback]", "standing instructions",
               _ADMIN, "rest?", Feature.INSTRUCTIONS),
    Subcommand("mission", "[list|start|stop]", "standing missions", _ADMIN, "rest?", Feature.RESIDENT),
)}
# fmt: on

LONGEST_COMMAND = 10_000
LARGEST_NUMBER = 100_000

_WORD = re.compile(r"<[^<>]*>|[^\s,<]+|<")
_WRAPPING = "`*\"'\u2018\u2019\u201c\u201d."  # what pasting and phone keyboards add
_CLOCK = r"(\d{1,2})(?:[:.]?([0-5]\d))? ?(?:([ap])\.?m\.?)?"
_HOURS = re.compile(rf"(?:from )?{_CLOCK} ?(?:[-\u2010-\u2015\u2212]|to|until) ?{_CLOCK}", re.IGNORECASE | re.ASCII)
# The group that matches is the value.
_SHAPES = {
    "channel": re.compile(r"<#(\w+)(?:\|.*)?>|(#[^\s#]+|[CGD][A-Z0-9_]{2,})"),
    "people": re.compile(r"<@(\w+)(?:\|.*)?>|@?([UW][A-Z0-9_]{2,})"),
    "everything": re.compile(r"(all)", re.IGNORECASE),
    "reset": re.compile(r"(default|off|none|reset|clear)", re.IGNORECASE),
    "id": re.compile(r"#?([\w-]{1,64})", re.ASCII),
    "action": re.compile(r"(reply|post|mission|tool:[\w-]{1,128})", re.IGNORECASE | re.ASCII),
    "pin": re.compile(r"(trusted|ask|blocked)", re.IGNORECASE | re.ASCII),
    "number": re.compile(r"(-?\d{1,20})", re.ASCII),
}
_WANTED = {
    "id": "an ID, as `/backsoon tasks` shows it",
    "people": "a person, picked from the list that Slack offers after @",
    "action": "an action: `reply`, `post`, `mission` or `tool:NAME`",
    "pin": "one of `trusted`, `ask` and `blocked`",
}


def parse(text: str) -> Command:
    """Read what was typed after `/backsoon`. A refusal says what is wrong and gives the nearest usage line."""
    if len(text) > LONGEST_COMMAND:
        raise Refused(f"That command has {len(text):,} characters, and the most I take is {LONGEST_COMMAND:,}.")
    sub, rest = _subcommand(text)
    if sub.fields == "rest?":
        return Command(sub.name, rest=rest)
    try:
        return _checked(Command(sub.name, **_fields(sub, rest)))
    except Refused as problem:
        raise Refused(f"{problem}\nUsage: `{_nearest(text, sub).usage}`") from None


def permit(command: Command, *, admin: bool) -> None:
    if SUBCOMMANDS[command.name].who is Who.ADMIN and not admin:
        raise Refused(f"Only an admin can use `/backsoon {command.name}`.")


def clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _subcommand(text: str) -> tuple[Subcommand, str]:
    for length in (2, 1):
        words = text.split(maxsplit=length)
        if sub := SUBCOMMANDS.get(_name(words[:length]) or "help"):
            return sub, "".join(words[length:]).strip()
    typed = _quoted(text.split()[0])
    raise Refused(f"I don't know {typed}. Did you mean `{_nearest(text, SUBCOMMANDS['help']).usage}`?")


def _name(words: list[str]) -> str:
    return " ".join(word.strip(_WRAPPING).lower() for word in words)


def _nearest(text: str, otherwise: Subcommand) -> Subcommand:
    first, second = (_name([word[:20]]) for word in [*text.split(maxsplit=2), "", ""][:2])
    for head in get_close_matches(first, SUBCOMMANDS, n=1, cutoff=0.55):
        tails = [name.removeprefix(f"{head} ") for name in SUBCOMMANDS if name.startswith(f"{head} ")]
        return SUBCOMMANDS[" ".join([head, *get_close_matches(second, tails, n=1)])]
    return otherwise


def _fields(sub: Subcommand, text: str) -> dict[str, Any]:
    """Each field takes the words of its shape, wherever they stand."""
    words = [word for found in _WORD.findall(text) if (word := found.strip(_WRAPPING)) and word.lower() != "and"]
    fields: dict[str, Any] = {}
    for wanted in sub.fields.split():
        name = wanted.removesuffix("?")
        if name == "hours":
            fields[name], words = _hours(" ".join(words)) if words else None, []
        elif values := _take(name, words):
            fields[name] = _value(name, values)
        elif name == wanted:
            raise Refused(f"That needs {_WANTED[name]}.")
    if words and words[0].startswith("@"):
        raise Refused(f"I can't tell who {_quoted(words[0])} is. I need {_WANTED['people']}.")
    if words:
        raise Refused(f"I didn't expect {_quoted(words[0])}.")
    return fields


def _take(name: str, words: list[str]) -> list[str]:
    values = []
    for word in list(words):
        if match := _SHAPES[name].fullmatch(word):
            values.append(match[match.lastindex or 0])
            words.remove(word)
            if name != "people":
                break
    return values


def _value(name: str, values: list[str]) -> object:
    first = values[0]
    match name:
        case "people":
            return tuple(dict.fromkeys(values))
        case "everything" | "reset":
            return True
        case "number":
            return int(first)
        case "action":
            kind, colon, tool = first.partition(":")
            return kind.lower() + colon + tool
        case "channel" if not first.startswith("#"):
            return first
    return first.lower()


def _hours(text: str) -> tuple[int, int]:
    if not (match := _HOURS.fullmatch(text)):
        raise Refused(f"I can't read {_quoted(text)} as hours. Try `22:00-07:00` or `10pm-7am`.")
    start, end = match.groups()[:3], match.groups()[3:]
    # "10-7" or "9-5pm" could mean either half of the day, and a wrong guess would hold posts all day.
    unsure = not start[1] and not start[2] and not start[0].startswith("0") and int(end[0]) < int(start[0]) <= 12
    if unsure or any(a[2] and not b[2] and 0 < int(b[0]) <= 12 and not b[1] for a, b in ((start, end), (end, start))):
        raise Refused("Say am or pm for both times, or use a 24-hour clock.")
    hours = _minutes(*start), _minutes(*end)
    if hours[0] == hours[1]:
        raise Refused("Those hours start and end together. To hold everything, use `/backsoon pause`.")
    return hours


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    hours, minutes = int(hour), int(minute or 0)
    if not (1 <= hours <= 12 if half else hours * 60 + minutes <= 24 * 60):
        raise Refused(f"There is no hour {hours}{f'{half}m' if half else ''} in a day.")
    return (hours % 12 + 12 * (half.lower() == "p") if half else hours % 24) * 60 + minutes


def _checked(command: Command) -> Command:
    if command.number is not None and not 1 <= command.number <= LARGEST_NUMBER:
        raise Refused(f"N must be from 1 to {LARGEST_NUMBER:,}.")
    if command.reset and (command.people or command.number or command.hours):
        raise Refused("Give a new value or clear the old one, not both.")
    if command.everything and (command.channel or command.id):
        raise Refused("Name one or say `all`, not both.")
    if command.name == "handoff" and (len(command.people) > 1 or not (command.id or command.everything)):
        raise Refused("That needs one ID, or `all`, and one person.")
    return command


def _quoted(typed: str) -> str:
    return f"`{clip(typed.replace('`', ''), 40)}`"
