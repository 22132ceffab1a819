"""A channel's standing instructions and named playbooks, as versions that are only ever added.

A rollback is a new version with an old text, and an empty text removes. An amendment lapses if its text is
changed first, so the diff that an admin approves is the change that is made.
"""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from backsoon.policies.orientation import overlap
from backsoon.policies.types import Refused

STANDING = ""  # the name under which standing instructions are kept
PLAYBOOK_CHARS = 6000  # for all the playbooks in one run

# Tags, direction overrides and control characters: a model would read what an approver cannot see.
_UNSEEN = re.compile("[\0-\x08\x0e-\x1f\u200b\u202a-\u202e\u2066-\u2069\ufeff\U000e0000-\U000e01ef]")


class Fate(StrEnum):
    """Of an amendment that the model proposed."""

    OPEN = "open"
    APPROVED = "approved"
    DENIED = "denied"
    EXPIRED = "expired"
    OUTDATED = "outdated"  # the text that it would change has been changed since


@dataclass(frozen=True, slots=True)
class Version:
    channel: str
    name: str
    text: str = ""
    author: str = ""
    reason: str = ""
    sources: frozenset[str] = frozenset()
    number: int = 0
    at: float = 0


def title(name: str) -> str:
    return f"playbook `{name}`" if name else "standing instructions"


def checked_name(name: str) -> str:
    name = name.strip().lower()
    if not re.fullmatch(r"[\w-]{0,40}", name):
        raise Refused("A playbook's name is one word of up to 40 letters, digits, `-` or `_`.")
    return name


def checked_text(text: str, limit: int) -> str:
    text = "\n".join(line.rstrip() for line in _UNSEEN.sub("", text).strip().splitlines())
    if len(text) > limit:
        raise Refused(f"The text has {len(text):,} characters and the limit is {limit:,}.")
    return text


def for_request(in_force: Sequence[Version], request: str) -> list[Version]:
    """The standing instructions, and as many playbooks as fit: first those that it names, then the closest."""

    def closeness(version: Version) -> tuple[bool, float]:
        return version.name in request.casefold(), overlap(request, version.text)

    chosen, room = [each for each in in_force if not each.name], PLAYBOOK_CHARS
    for playbook in sorted((each for each in in_force if each.name), key=closeness, reverse=True):
        if room > 0:
            chosen.append(playbook)
            room -= len(playbook.text)
    return chosen


def latest(versions: Sequence[Version], name: str) -> Version:
    """The newest version under a name, or else version 0, which is empty."""
    return max(
        (each for each in versions if each.name == name), key=lambda each: each.number, default=Version("", name)
    )


def next_number(versions: Sequence[Version], name: str, text: str, playbooks: int) -> int:
    """The number that `text` would take, or a refusal. `versions` are all of one channel's."""
    current = latest(versions, name)
    if text == current.text:
        raise Refused(f"That would leave the {title(name)} unchanged.")
    others = {each.name for each in versions} - {STANDING, name}
    if name and not current.text and sum(bool(latest(versions, other).text) for other in others) >= playbooks:
        raise Refused(f"A channel may have {playbooks} playbooks. Remove one first.")
    return current.number + 1


def earlier(versions: Sequence[Version], name: str, number: int | None) -> Version:
    """What to roll back to: version `number`, by default the one before the newest. Version 0 is empty."""
    newest = latest(versions, name).number
    if not newest:
        raise Refused(f"This channel has no {title(name)} to roll back.")
    known = {0: Version("", name)} | {each.number: each for each in versions if each.name == name}
    wanted = newest - 1 if number is None else number
    if wanted not in known:
        raise Refused(f"There is no version {wanted} of the {title(name)}. The newest is {newest}.")
    return known[wanted]


def fenced(text: str, language: str) -> str:
    """As a Markdown code block that nothing in it can close."""
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))
    return f"{fence}{language}\n{text}\n{fence}"


def diff(old: str, new: str) -> str:
    """Every line of both texts, marked `+`, `-` or blank: an approver sees the whole of what will be in force."""
    return "\n".join(line for line in difflib.ndiff(old.splitlines(), new.splitlines()) if not line.startswith("?"))
