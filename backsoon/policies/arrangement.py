"""Which arrangements to come back make sense, how they read in words, and how long a chain of them may get."""

from backsoon.policies.matching import Filter, fold
from backsoon.policies.schedule import WakeOn
from backsoon.policies.types import MINUTE, Refused

MOST_FAILURES = 8  # in a row; the pauses between them add up to about two hours


def check(
    wanted: Filter | None, wake_on: WakeOn, *, timed: bool, cron: str | None, repeat: bool, window: float | None
) -> None:
    on_event = wake_on is WakeOn.EVENT
    problems = {
        "Say when to come back: give `in_seconds`, `at`, `cron` or `event`.": not (timed or wanted),
        "`wake_on` needs an `event`.": not wanted and not on_event,
        "To repeat on a schedule, use `cron`.": repeat and not wanted and not cron,
        f"`wake_on: {wake_on}` needs a deadline: give `in_seconds`, `at` or `cron`.": not on_event and not timed,
        "With `cron` and `event`, set `wake_on` to `silence` or `either`.": wanted and cron and on_event,
        "To check for silence more than once, use `cron`.": repeat and wake_on is WakeOn.SILENCE and not cron,
        "`window_seconds` is only for `wake_on: silence` or `either`.": window and on_event,
        "A phrase in `contains` is blank.": wanted and not all(map(fold, wanted.contains)),
    }
    if problem := next((problem for problem, met in problems.items() if met), None):
        raise Refused(problem)


def chain_refusal(wakes: int, cost: float, *, most_wakes: int, most_cost: float) -> str | None:
    if wakes >= most_wakes:
        return f"it has woken {most_wakes} times with no word from a person"
    if cost >= most_cost:
        return f"it has cost ${most_cost:g} with no word from a person"
    return None


def retry_pause(failures: int) -> float | None:
    """How long to wait after so many failures in a row. None: give up."""
    return MINUTE * 2.0 ** (failures - 1) if failures < MOST_FAILURES else None


def describe(wanted: Filter, *, in_full: bool = True) -> str:
    """Without `in_full` it holds nothing that a model wrote."""
    thing = (
        f"a :{wanted.reaction}: reaction" if wanted.reaction and in_full else "a reaction" if wanted.reaction else ""
    )
    parts = [thing or ("a reply" if wanted.thread else "a message")]
    parts.append("in this thread" if wanted.thread else f"in <#{wanted.channel}>")
    if in_full:
        is_user = wanted.sender.isupper() and wanted.sender[:1] in "UW" and wanted.sender.isalnum()
        parts.append(wanted.sender and f"from {f'<@{wanted.sender}>' if is_user else wanted.sender}")
        parts.append(
            "containing " + " or ".join(f"“{phrase}”" for phrase in wanted.contains) if wanted.contains else ""
        )
        parts.append(wanted.means and f"that means: {wanted.means}")
    return " ".join(filter(None, parts))


def past_week(count: int, *, complete: bool, unsure: bool) -> str:
    if complete and not count:
        return "Nothing would have matched in the past week."
    if not complete:
        return f"It would have matched {'up to ' * unsure}{times(count)} in the part of the past week that I read."
    return f"It would have matched {'at most ' * unsure}{times(count)} in the past week."


def times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def span(seconds: float) -> str:
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    name, size = next((unit for unit in units if seconds % unit[1] == 0), units[-1])
    return f"{seconds / size:g} {name}" + ("" if seconds == size else "s")
