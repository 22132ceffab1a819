"""From a chart's data to the coordinates that the template draws."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from backsoon.policies.output import dollars
from backsoon.policies.types import DAY

WIDTH, HEIGHT = 520, 250
LEFT, RIGHT, TOP, BOTTOM = 52, 502, 22, 208

Point = tuple[float, float]
Unit = Literal["number", "count", "usd", "share", "date"]


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    points: Sequence[Point]
    mark: Literal["line", "steps", "dots", "bars", "guide"] = "line"  # bars stack; a guide is a dashed grey line


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    series: Sequence[Series]
    note: str = ""
    x_label: str = ""
    y_label: str = ""
    x_unit: Unit = "number"
    y_unit: Unit = "number"
    x_range: Point | None = None  # by default, that of the data


@dataclass(frozen=True, slots=True)
class Axis:
    low: float
    high: float
    start: float
    end: float
    ticks: Sequence[float]
    unit: Unit

    def place(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)

    def label(self, value: float) -> str:
        match self.unit:
            case "date":
                day = datetime.fromtimestamp(value, UTC)
                return f"{day.day} {day:%b}"
            case "usd":
                return dollars(value)
            case "share":
                return f"{value:.0%}"
        return f"{value:,.6g}"


@dataclass(frozen=True, slots=True)
class Bar:
    x: float
    y: float
    width: float
    height: float
    label: str


@dataclass(frozen=True, slots=True)
class Drawn:
    series: Series
    points: Sequence[Point] = ()
    bars: Sequence[Bar] = ()


@dataclass(frozen=True, slots=True)
class Layout:
    x: Axis
    y: Axis
    drawn: Sequence[Drawn]


def lay_out(chart: Chart) -> Layout | None:
    """None for a chart with no data."""
    if not any(series.points for series in chart.series if series.mark != "guide"):
        return None
    stacks: dict[float, float] = defaultdict(float)
    for at, value in (point for series in chart.series if series.mark == "bars" for point in series.points):
        stacks[at] += value
    points = [point for series in chart.series for point in series.points] + list(stacks.items())
    xs, ys = [at for at, _ in points], [value for _, value in points]
    slot = DAY if chart.x_unit == "date" else 1
    low, high = chart.x_range or (min(xs), max(xs))
    margin = slot / 2 if stacks or low == high else 0
    x = _axis(low - margin, high + margin, LEFT, RIGHT, chart.x_unit, widen=not (chart.x_range or stacks))
    y = _axis(min(0, *ys), 1 if chart.y_unit == "share" else max(0, *ys) or 1, BOTTOM, TOP, chart.y_unit, widen=True)
    floors: dict[float, float] = defaultdict(float)
    width = min(36, (x.place(low + slot) - x.place(low)) * 0.75)
    drawn = []
    for series in chart.series:
        if series.mark == "bars":
            drawn.append(Drawn(series, bars=_bars(series, x, y, width, floors)))
        else:
            placed = [(x.place(at), y.place(value)) for at, value in series.points]
            # Dots on one spot are drawn once, which bounds the page however many runs there are.
            drawn.append(Drawn(series, list(dict.fromkeys(placed)) if series.mark == "dots" else placed))
    return Layout(x, y, drawn)


def _bars(series: Series, x: Axis, y: Axis, width: float, floors: dict[float, float]) -> list[Bar]:
    bars = []
    for at, value in series.points:
        bottom, top = y.place(floors[at]), y.place(floors[at] + value)
        floors[at] += value
        label = f"{x.label(at)}, {series.name}: {y.label(value)}"
        bars.append(Bar(round(x.place(at) - width / 2, 1), top, round(width, 1), round(bottom - top, 1), label))
    return bars


def _axis(low: float, high: float, start: float, end: float, unit: Unit, *, widen: bool) -> Axis:
    """About five ticks, at round values."""
    rough = (high - low) / 5
    if unit == "date":
        step = float(DAY * math.ceil(rough / DAY))
    else:
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        step = max(step, 1) if unit == "count" else step
    if widen and unit != "date":
        low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    ticks = [n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    return Axis(low, high, start, end, ticks, unit)
