"""The kernel: may something unprompted reach outward now? One function; its first matching rule wins.

Invariants, each held by a property test:
- nothing destructive, and nothing in an untrusted scope, is allowed unless a person approved exactly that payload
  (or it is a reply that its owner has in effect approved);
- no verdict that takes quota goes over a limit;
- a limit, a pause or quiet hours hold work. They never deny it.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from backsoon.policies.trust import REPLY, Pin, Trust
from backsoon.policies.types import DAY, HOUR, Json


class Outcome(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    HOLD = "hold"
    DENY = "deny"


class State(StrEnum):
    """The life of a stored proposal."""

    PROPOSED = "proposed"  # awaits a verdict: new, or just approved
    HELD = "held"
    ASKING = "asking"
    ALLOWED = "allowed"  # in the outbox, or a tool call about to start
    STARTED = "started"  # a tool call with no result yet
    DONE = "done"
    BUNDLED = "bundled"  # goes out as part of another proposal
    DENIED = "denied"
    DISMISSED = "dismissed"
    EXPIRED = "expired"
    UNDELIVERED = "undelivered"
    UNKNOWN = "unknown"  # a tool call that a crash left without a result


OPEN = (State.PROPOSED, State.HELD, State.ASKING)
UNSENT = (*OPEN, State.ALLOWED)


@dataclass(frozen=True, slots=True)
class Proposal:
    action: str
    digest: str = ""
    carried_out: bool = False  # or in flight
    counted: bool = False  # its card took quota already
    urgent: bool = False
    destructive: str = ""  # why, in words
    fixed: bool = False  # fixed text, which has an allowance of its own
    vouched: bool = False  # fixed text from the owner's own turn, shown on its receipt
    own_dm: bool = False


@dataclass(frozen=True, slots=True)
class QuietHours:
    start: int  # minutes after local midnight
    end: int
    zone: str

    def ends(self, now: float) -> float | None:
        """When the current quiet period ends, or None outside one."""
        local = datetime.fromtimestamp(now, ZoneInfo(self.zone))
        minute = local.hour * 60 + local.minute
        if (minute - self.start) % 1440 >= (self.end - self.start) % 1440:
            return None
        day = local.date() + timedelta(days=minute >= self.end)
        end = datetime.combine(day, time(*divmod(self.end, 60), fold=local.fold), local.tzinfo)
        return end.timestamp()


@dataclass(frozen=True, slots=True)
class Allowance:
    name: str
    limit: int
    window: float
    used: Sequence[float] = ()  # when quota was taken, oldest first

    def frees(self, now: float) -> float | None:
        """When there is room again, or None if there is room now."""
        recent = [at for at in self.used if at + self.window > now]
        return recent[-self.limit] + self.window if len(recent) >= self.limit else None


def hourly(limit: int, used: Sequence[float]) -> Allowance:
    return Allowance(f"this channel's limit of {limit} an hour", limit, HOUR, used)


def daily(limit: int, used: Sequence[float]) -> Allowance:
    return Allowance(f"the workspace's limit of {limit} a day", limit, DAY, used)


def personal(limit: int, used: Sequence[float]) -> Allowance:
    return Allowance(f"the limit of {limit} fixed messages an hour for one person", limit, HOUR, used)


@dataclass(frozen=True, slots=True)
class Snapshot:
    now: float
    trust: Trust = field(default_factory=Trust)
    feature_on: bool = True
    cancelled: bool = False
    audience_holds: bool = True
    paused: bool = False
    quiet: QuietHours | None = None
    allowances: Sequence[Allowance] = ()
    approved_digest: str | None = None
    approver_reachable: bool = True


class Rule(StrEnum):
    DUPLICATE = "duplicate"
    FEATURE_OFF = "feature_off"
    CANCELLED = "cancelled"
    BLOCKED = "blocked"
    AUDIENCE = "audience"
    PAUSED = "paused"
    QUIET = "quiet"
    LIMIT = "limit"
    APPROVED = "approved"
    DESTRUCTIVE = "destructive"
    VOUCHED = "vouched"
    TRUSTED = "trusted"
    UNTRUSTED = "untrusted"
    NO_APPROVER = "no_approver"


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    rule: Rule
    reason: str
    until: float | None = None  # of a hold; None when only an admin can end it

    @property
    def takes_quota(self) -> bool:
        return self.outcome in (Outcome.ALLOW, Outcome.ASK)


def judge(proposal: Proposal, snapshot: Snapshot) -> Verdict:
    return _denial(proposal, snapshot) or _hold(proposal, snapshot) or _permission(proposal, snapshot)


def _denial(proposal: Proposal, snapshot: Snapshot) -> Verdict | None:
    rules = (
        (proposal.carried_out, Rule.DUPLICATE, "it was carried out already"),
        (not snapshot.feature_on, Rule.FEATURE_OFF, "unprompted posts are switched off"),
        (snapshot.cancelled, Rule.CANCELLED, "it was cancelled"),
        (snapshot.trust.pin == Pin.BLOCKED, Rule.BLOCKED, "an admin has blocked this in the channel"),
        (not snapshot.audience_holds, Rule.AUDIENCE, "it draws on a conversation that some readers there cannot read"),
    )
    return next((Verdict(Outcome.DENY, rule, reason) for met, rule, reason in rules if met), None)


def _hold(proposal: Proposal, snapshot: Snapshot) -> Verdict | None:
    if snapshot.paused:
        return Verdict(Outcome.HOLD, Rule.PAUSED, "an admin has paused unprompted posts")
    if snapshot.quiet and not proposal.urgent and (until := snapshot.quiet.ends(snapshot.now)):
        return Verdict(Outcome.HOLD, Rule.QUIET, "it is quiet hours in the channel", until)
    for allowance in () if proposal.counted else snapshot.allowances:
        if until := allowance.frees(snapshot.now):
            return Verdict(Outcome.HOLD, Rule.LIMIT, f"it is over {allowance.name}", until)
    return None


def _permission(proposal: Proposal, snapshot: Snapshot) -> Verdict:
    if snapshot.approved_digest == proposal.digest:
        return Verdict(Outcome.ALLOW, Rule.APPROVED, "a person approved it")
    if proposal.destructive:
        ask = Verdict(Outcome.ASK, Rule.DESTRUCTIVE, proposal.destructive)
    elif proposal.action == REPLY and (proposal.vouched or proposal.own_dm):
        return Verdict(Outcome.ALLOW, Rule.VOUCHED, "its owner asked for exactly this")
    elif snapshot.trust.trusted:
        how = "an admin trusts it" if snapshot.trust.pin else f"{snapshot.trust.approvals} approvals in a row"
        return Verdict(Outcome.ALLOW, Rule.TRUSTED, f"{proposal.action} is trusted in this channel ({how})")
    else:
        how = "an admin set it to ask" if snapshot.trust.pin else "it is not trusted yet"
        ask = Verdict(Outcome.ASK, Rule.UNTRUSTED, f"{proposal.action} needs approval in this channel: {how}")
    if snapshot.approver_reachable:
        return ask
    return Verdict(Outcome.DENY, Rule.NO_APPROVER, "it needs approval, and no approver can read all of it")


def why_destructive(*, elsewhere: bool = False, mass: bool = False, shared: bool = False, tool: bool = False) -> str:
    reasons = {
        "it posts in another channel": elsewhere,
        "it notifies a whole channel or group": mass,
        "the channel is shared with another organisation": shared,
        "the tool is destructive": tool,
    }
    return "; ".join(reason for reason, met in reasons.items() if met)


def digest(channel: str, thread: str | None, text: str, call: Json | None) -> str:
    """Names exactly one payload, so that an approval cannot carry over to another."""
    return hashlib.sha256(json.dumps([channel, thread, text, call], sort_keys=True).encode()).hexdigest()[:32]
