"""When a re-entry is due. Local times keep their place on the clock across daylight saving."""

from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from backsoon.policies.types import DAY, MINUTE, Refused

HORIZON = 10 * 366 * DAY
LATE_AFTER = MINUTE


class WakeOn(StrEnum):
    EVENT = "event"
    SILENCE = "silence"
    EITHER = "either"


class Status(StrEnum):
    """The life of a stored re-entry."""

    WAITING = "waiting"
    DONE = "done"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    BROKEN = "broken"  # it can no longer work


class Cause(StrEnum):
    """What woke a re-entry."""

    TIME = "time"
    MATCH = "match"
    SILENCE = "silence"
    UNCHECKED = "unchecked"  # the deadline came, and history could not be read


def first_due(
    now: float, zone: str, *, in_seconds: float | None, at: str | None, cron: str | None, min_gap: float
) -> float | None:
    """The first time that the arguments name, or None if they name none."""
    if sum(given is not None for given in (in_seconds, at, cron)) > 1:
        raise Refused("Give only one of `in_seconds`, `at` and `cron`.")
    if cron is not None:
        return _first_occurrence(cron, now, zone, min_gap)
    if at is not None:
        due = parse_time(at, zone)
    elif in_seconds is not None:
        due = now + in_seconds
    else:
        return None
    if due < now:
        raise Refused(f"That time is in the past. It is now {local(now, zone)}.")
    if not due <= now + HORIZON:
        raise Refused("That time is more than ten years away.")
    return due


def parse_time(text: str, zone: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).timestamp()
    except (ValueError, OverflowError) as error:
        raise Refused(f"{text!r} is not an ISO 8601 time such as 2027-03-05T09:00: {error}.") from None


def _first_occurrence(cron: str, now: float, zone: str, min_gap: float) -> float:
    try:
        # Gaps are measured in UTC, where no clock change can shorten one.
        times = [at.timestamp() for at in islice(CronSim(cron, datetime.fromtimestamp(now, UTC)), 300)]
    except CronSimError as error:
        raise Refused(f"{cron!r} is not a valid cron expression: {error}.") from None
    if any(later - earlier < min_gap for earlier, later in pairwise(times)):
        raise Refused(f"{cron!r} fires more often than every {min_gap / MINUTE:g} minutes.")
    due = occurrence_after(cron, now, zone)
    if due is None:
        raise Refused(f"{cron!r} never fires.")
    return due


def occurrence_after(cron: str, moment: float, zone: str) -> float | None:
    later = (at.timestamp() for at in CronSim(cron, datetime.fromtimestamp(moment, ZoneInfo(zone))))
    return next((at for at in later if at > moment), None)


def latest_occurrence(cron: str, due: float, now: float, zone: str) -> tuple[float, float]:
    """The last occurrence up to `now`, and the one before it. After downtime, it alone fires."""
    times = CronSim(cron, datetime.fromtimestamp(max(now, due) + 1, ZoneInfo(zone)), reverse=True)
    past = (at.timestamp() for at in times)
    last = next((at for at in past if at <= max(now, due)), due)
    return last, next(past, last - DAY)


def silence_window(due: float, *, set_at: float, previous: float | None, window: float | None) -> float:
    """The start of the period in which a match would have broken the silence."""
    if window is not None:
        return due - window
    return set_at if previous is None else previous


def describe_cron(cron: str) -> str:
    return CronSim(cron, datetime.fromtimestamp(0, UTC)).explain()


def local(moment: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(moment, ZoneInfo(zone)):%a %Y-%m-%d %H:%M} {zone}"


def for_people(moment: float, zone: str) -> str:
    at = datetime.fromtimestamp(moment, ZoneInfo(zone))
    return f"{at:%a} {at.day} {at:%b %Y, %H:%M} {zone}"
