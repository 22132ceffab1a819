"""Trust in a scope, (channel, action).

Approvals in a row earn it. Approving one's own request earns it only for one's own requests. A denial returns the
whole scope to zero, and a streak that goes unused lapses. An admin's pin overrides all of that.
"""

from dataclasses import asdict, dataclass
from enum import StrEnum

from backsoon.policies.types import Json

REPLY, POST, MISSION, TOOL_PREFIX = "reply", "post", "mission", "tool:"


class Pin(StrEnum):
    TRUSTED = "trusted"
    ASK = "ask"
    BLOCKED = "blocked"


class Level(StrEnum):
    NEW = "new"
    LEARNING = "learning"
    TRUSTED = "trusted"


class Choice(StrEnum):
    APPROVE = "approve"
    EDIT = "edit"  # approve, with changed text
    DISMISS = "dismiss"
    DENY = "deny"


@dataclass(frozen=True, slots=True)
class Streak:
    approvals: int = 0
    used_at: float = 0

    def alive(self, now: float, lapse: float) -> int:
        return self.approvals if now - self.used_at <= lapse else 0

    def extended(self, now: float, lapse: float, by: int) -> "Streak":
        return Streak(self.alive(now, lapse) + by, now)


@dataclass(frozen=True, slots=True)
class Trust:
    """A scope as it stands for one owner's requests."""

    approvals: int = 0  # by others in the scope, plus the owner's own
    needed: int = 3
    pin: str | None = None

    @property
    def level(self) -> Level:
        if self.approvals >= self.needed:
            return Level.TRUSTED
        return Level.LEARNING if self.approvals else Level.NEW

    @property
    def trusted(self) -> bool:
        return self.pin == Pin.TRUSTED if self.pin else self.level is Level.TRUSTED

    def to_json(self) -> Json:
        return asdict(self)


def earner(choice: Choice, *, approver: str, owner: str, destructive: bool) -> str | None:
    """Whose streak a decision extends: "" for the whole scope, a user id for that person alone, or None."""
    if choice is not Choice.APPROVE or destructive:
        return None
    return owner if approver == owner else ""
