"""The audience rule: content may reach a destination only if all who can read it can read the source.

What could not be learned is passed as absent, and then the answer is no.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from backsoon.policies.types import Channel, Person


@dataclass(frozen=True, slots=True)
class Audience:
    """Who reads a destination."""

    channel: str | None = None  # None for what one person is shown privately
    staff_only: bool = False  # it has no guests and no outsiders
    member_of: frozenset[str] = frozenset()  # for one person: those of the sources that they are in


def of_channel(channel: Channel, members: Iterable[Person]) -> Audience:
    return Audience(channel.id, not channel.shared and not any(one.guest or one.outsider for one in members))


def of_person(person: Person, member_of: Iterable[str], dm: str | None = None) -> Audience:
    if person.deleted:
        return Audience(dm)
    return Audience(dm, person.full_member, frozenset(member_of))


def may_reach(source: Channel, audience: Audience) -> bool:
    if source.id == audience.channel or source.id in audience.member_of:
        return True
    return not source.private and audience.staff_only
