"""`backsoon report`: cost, depth and governance on one page. It names channels by id, and holds nobody's words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from backsoon.adapters.charts import Chart, Series, Table, page
from backsoon.adapters.charts.layout import Point
from backsoon.policies.kernel import Outcome
from backsoon.policies.output import dollars
from backsoon.policies.runs import Ending, RunKind
from backsoon.policies.trust import Choice, Pin, Trust
from backsoon.policies.types import DAY, Json
from backsoon.storage.database import Tx
from backsoon.storage.reporting import MOST_PLOTTED_RUNS, Activity, activity

MOST_SCOPES = 24
KINDS = {RunKind.TURN: "answers", RunKind.WAKE: "re-entries", RunKind.MISSION: "missions"}
ENDINGS = {Ending.FINISHED: "finished", Ending.CUT_OFF: "cut off", Ending.QUIET: "quiet", Ending.STUCK: "stuck"}
VERDICTS = {Outcome.ALLOW: "allowed", Outcome.ASK: "asked", Outcome.HOLD: "held", Outcome.DENY: "denied"}
CHOICES = {Choice.APPROVE: "approved", Choice.EDIT: "edited", Choice.DISMISS: "dismissed", Choice.DENY: "denied"}


def report(tx: Tx, days: int) -> str:
    today = tx.now // DAY * DAY
    span = (today - (days - 1) * DAY, today)
    past = activity(tx, span[0])
    first, last = (f"{datetime.fromtimestamp(day, UTC):%d %b %Y}".lstrip("0") for day in span)
    scopes = _trust(past, span[0], tx.now)
    sections: dict[str, list[Chart | Table]] = {
        "Cost": [_cost(past, span), _dearest(past)],
        "Runs": [_depth(past), _cache(past, span)],
        "Governance": [
            _counts(past, span, "verdict", VERDICTS, "Verdicts", "What the kernel said of unprompted work, by day"),
            _counts(past, span, "decision", CHOICES, "Decisions", "What approvers said, by day"),
        ],
        "Trust" + (f" (the {MOST_SCOPES} busiest of {len(scopes)} scopes)" if len(scopes) > MOST_SCOPES else ""): [
            *scopes[:MOST_SCOPES]
        ],
    }
    return page("Backsoon report", sections, subtitle=f"{first} to {last}, in UTC", figures=_figures(past))


def _figures(past: Activity) -> dict[str, str]:
    runs, prompt = sum(day.runs for day in past.runs), sum(day.prompt_tokens for day in past.runs)
    cost = sum(day.cost for day in past.runs)
    counts = _totals((what, count) for _, _, what, count in past.counts)
    return {
        "Spent": dollars(cost + sum(amount for _, amount in _outside_runs(past))),
        "Runs": f"{runs:,}",
        "Mean cost of a run": dollars(cost / runs) if runs else "none",
        "Read from cache": f"{sum(day.cached_tokens for day in past.runs) / prompt:.0%}" if prompt else "none",
        "Sends allowed": f"{counts[Outcome.ALLOW]:,.0f}",
        "Approvals asked for": f"{counts[Outcome.ASK]:,.0f}",
    }


def _totals(amounts: Iterable[tuple[object, float]]) -> dict[object, float]:
    totals: dict[object, float] = defaultdict(float)
    for key, amount in amounts:
        totals[key] += amount
    return totals


def _outside_runs(past: Activity) -> list[Point]:
    in_runs = _totals((day.day, day.cost) for day in past.runs)
    return [(day, amount - in_runs[day]) for day, amount in past.spend if amount - in_runs[day] > 1e-6]


def _cost(past: Activity, span: Point) -> Chart:
    series = [
        Series(name, [(day.day, day.cost) for day in past.runs if day.kind == kind], "bars")
        for kind, name in KINDS.items()
    ]
    series.append(Series("classifying and extracting", _outside_runs(past), "bars"))
    return Chart("Cost by day", series, "At the model's list prices", x_unit="date", y_unit="usd", x_range=span)


def _dearest(past: Activity) -> Table:
    rows = [(channel, f"{runs:,}", dollars(cost), dollars(cost / runs)) for channel, runs, cost in past.channels[:8]]
    return Table("Cost by conversation", ["Conversation", "Runs", "Cost", "Per run"], rows, "The most costly first")


def _depth(past: Activity) -> Chart:
    points: dict[str, list[Point]] = {name: [] for name in (*ENDINGS.values(), "other")}
    names: Mapping[str, str] = {str(ending): name for ending, name in ENDINGS.items()}
    for ending, difficulty, steps in past.depths:
        points[names.get(ending, "other")].append((difficulty, steps))
    which = f"the latest {MOST_PLOTTED_RUNS:,} runs" if len(past.depths) == MOST_PLOTTED_RUNS else "each run"
    return Chart(
        "Depth against difficulty",
        [Series(name, dots, "dots") for name, dots in points.items()],
        f"Steps taken by {which}, and how it ended",
        x_label="difficulty after the first step",
        y_unit="count",
        x_range=(0, 1),
    )


def _cache(past: Activity, span: Point) -> Chart:
    prompt = _totals((day.day, day.prompt_tokens) for day in past.runs)
    cached = _totals((day.day, day.cached_tokens) for day in past.runs)
    days = sorted({day.day for day in past.runs if day.prompt_tokens})
    hits = Series("read from cache", [(day, cached[day] / prompt[day]) for day in days])
    note = "The share of prompt tokens read from the cache, by day"
    return Chart("Cache hits", [hits], note, x_unit="date", y_unit="share", x_range=span)


def _counts(
    past: Activity, span: Point, kind: str, names: Mapping[Outcome, str] | Mapping[Choice, str], title: str, note: str
) -> Chart:
    series = [
        Series(name, [(day, count) for day, of, what, count in past.counts if (of, what) == (kind, key)], "bars")
        for key, name in names.items()
    ]
    return Chart(title, series, note, x_unit="date", y_unit="count", x_range=span)


def _trust(past: Activity, since: float, now: float) -> list[Chart]:
    changes: dict[tuple[str, str], list[tuple[float, Json]]] = defaultdict(list)
    for channel, action, at, stood in past.trust:
        changes[channel, action].append((at, stood))
    busiest = Counter({scope: len(history) for scope, history in changes.items()}).most_common()
    return [_scope(*scope, changes[scope], since, now) for scope, _ in busiest]


def _scope(channel: str, action: str, history: list[tuple[float, Json]], since: float, now: float) -> Chart:
    latest = history[-1][1]
    needed = latest["needed"]
    earned = [(at, stood["approvals"]) for at, stood in history]
    series = [
        Series("approvals in a row", [*earned, (now, latest["approvals"])], "steps"),
        Series("trusted from here", [(since, needed), (now, needed)], "guide"),
        *(
            Series(
                f"pinned to {pin}", [(at, stood["approvals"]) for at, stood in history if stood["pin"] == pin], "dots"
            )
            for pin in Pin
        ),
    ]
    state = f"pinned to {latest['pin']}" if latest["pin"] else Trust(latest["approvals"], needed).level
    return Chart(f"{action} in {channel}", series, f"At its last change: {state}", x_unit="date", y_unit="count")
