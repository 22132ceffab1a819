"""A channel's standing instructions and named playbooks, as versions that are only ever added.

A rollback is a new version with an old text, and an empty text removes. A proposal names the version that it was
written against and applies to no other, so the diff that an admin approves is the change that is made.
"""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from backsoon.policies.types import Refused

STANDING = ""  # the name under which standing instructions are kept


@dataclass(frozen=True, slots=True)
class Version:
    channel: str
    name: str
    number: int
    text: str
    author: str
    at: float
    reason: str = ""
    sources: frozenset[str] = frozenset()


def title(name: str) -> str:
    return f"playbook `{name}`" if name else "standing instructions"


def checked_name(name: str) -> str:
    name = name.strip().lower()
    if not re.fullmatch(r"[\w-]{0,40}", name):
        raise Refused("A playbook's name is one word of up to 40 letters, digits, `-` or `_`.")
    return name


def checked_text(text: str, limit: int) -> str:
    text = "\n".join(line.rstrip() for line in text.strip().splitlines())
    if len(text) > limit:
        raise Refused(f"The text has {len(text):,} characters and the limit is {limit:,}.")
    return text


def in_force(versions: Sequence[Version]) -> list[Version]:
    """The newest version under each name, unless it is empty; standing instructions first."""
    newest = {version.name: version for version in sorted(versions, key=lambda version: version.number)}
    return [newest[name] for name in sorted(newest) if newest[name].text]


def latest(versions: Sequence[Version], name: str) -> tuple[int, str]:
    """The number and text of the newest version under a name; (0, "") if there is none."""
    return max(((each.number, each.text) for each in versions if each.name == name), default=(0, ""))


def next_number(versions: Sequence[Version], name: str, text: str, playbooks: int, base: int | None = None) -> int:
    """The number that `text` would take, or a refusal. `versions` are all of one channel's."""
    number, current = latest(versions, name)
    if base is not None and base != number:
        raise Refused(f"The {title(name)} changed after this was proposed, from version {base} to {number}.")
    if text == current:
        raise Refused(f"That would leave the {title(name)} unchanged.")
    if name and not current and sum(bool(each.name) for each in in_force(versions)) >= playbooks:
        raise Refused(f"A channel may have {playbooks} playbooks. Remove one first.")
    return number + 1


def earlier(versions: Sequence[Version], name: str, number: int | None) -> str:
    """The text to roll back to: that of version `number`, by default the one before the newest. Version 0 is empty."""
    newest, _ = latest(versions, name)
    if not newest:
        raise Refused(f"This channel has no {title(name)} to roll back.")
    texts = {0: ""} | {each.number: each.text for each in versions if each.name == name}
    wanted = newest - 1 if number is None else number
    if wanted not in texts:
        raise Refused(f"There is no version {wanted} of the {title(name)}. The newest is {newest}.")
    return texts[wanted]


def diff(old: str, new: str) -> str:
    """Every line of both texts, marked `+`, `-` or blank: an approver sees the whole of what will be in force."""
    return "\n".join(line for line in difflib.ndiff(old.splitlines(), new.splitlines()) if not line.startswith("?"))
