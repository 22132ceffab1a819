"""Fits the depth rules to the runs that a workspace has really had.

A proposal depends only on the configured baseline and on figures that no rule affects, so applying it cannot drift.
Each part is fitted on most of the runs, clamped, and accepted only if it clearly beats the baseline on the rest.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from backsoon.policies.depth import DepthRules
from backsoon.policies.runs import Ending

MIN_HELD_OUT = 15
HELD_OUT_ONE_IN = 3
MIN_GAIN = 0.2  # share of the baseline's error
WEIGHT_FACTORS = [factor / 20 for factor in range(10, 41)]  # of the baseline: from half to double
THRESHOLD_SHIFTS = [shift / 100 for shift in range(-15, 11)]
MAX_THRESHOLD = 0.95
UNFINISHED_FACTOR = 1.5  # a run that was cut off or marked down needed more steps than it took; this is the guess
OVERRUN_PENALTY = 10  # passing a bound is this much worse than leaving as much of it unused
RIDGE = 0.01


@dataclass(frozen=True, slots=True)
class RunRecord:
    """What was predicted of a run, beside what happened."""

    id: str
    difficulty: float  # after the first step
    posture: str  # likewise
    opening: tuple[float, ...]  # empty if it answered at once
    peak_difficulty: float
    steps: int  # in which it called tools
    outcome: Ending
    wrap_up: float | None = None  # the share of its cost or time that it spent after being told to wrap up
    thumbs: int = 0  # up less down

    @property
    def needed(self) -> float:
        return self.steps * (UNFINISHED_FACTOR if self.outcome is Ending.CUT_OFF or self.thumbs < 0 else 1)


@dataclass(frozen=True, slots=True)
class Trial:
    """One proposed change, and its error on the held-out runs beside the baseline's."""

    rules: DepthRules
    held_out: int
    before: float = 0.0
    after: float = 0.0
    harmful: bool = False  # it would have cut off a run that the baseline lets finish

    @property
    def accepted(self) -> bool:
        return self.held_out >= MIN_HELD_OUT and self.after < self.before * (1 - MIN_GAIN) and not self.harmful


@dataclass(frozen=True, slots=True)
class Calibration:
    baseline: DepthRules
    weight: Trial
    threshold: Trial
    predictor: Trial

    @property
    def rules(self) -> DepthRules:
        weight, threshold, predictor = (
            trial.rules if trial.accepted else self.baseline for trial in (self.weight, self.threshold, self.predictor)
        )
        return replace(weight, finalize_threshold=threshold.finalize_threshold, predictor=predictor.predictor)


Error = Callable[[DepthRules, Sequence[RunRecord]], float]
Fit = Callable[[DepthRules, Sequence[RunRecord]], DepthRules]


def calibrate(records: Sequence[RunRecord], baseline: DepthRules) -> Calibration:
    forecast = with_forecast(records)
    weight = _trial(_fit_weight, step_error, forecast, baseline)
    harmful = any(_reach(weight.rules, run) < run.steps <= _reach(baseline, run) for run in forecast)
    return Calibration(
        baseline,
        weight=replace(weight, harmful=harmful),
        threshold=_trial(_fit_threshold, _reserve_error, [run for run in records if run.wrap_up is not None], baseline),
        predictor=_trial(_fit_predictor, step_error, forecast, baseline),
    )


def with_forecast(records: Sequence[RunRecord]) -> list[RunRecord]:
    """A run that answered at once had none, and a stuck one says nothing of the steps that it needed."""
    return [run for run in records if run.opening and run.outcome is not Ending.STUCK]


def is_held_out(run: RunRecord) -> bool:
    return zlib.crc32(run.id.encode()) % HELD_OUT_ONE_IN == 0


def step_error(rules: DepthRules, runs: Sequence[RunRecord]) -> float:
    """Mean absolute error, in steps."""
    return fmean(abs(rules.forecast(run.difficulty, run.opening) - run.needed) for run in runs)


def _trial(fit: Fit, error: Error, runs: Sequence[RunRecord], baseline: DepthRules) -> Trial:
    runs = sorted(runs, key=lambda run: run.id)
    held_out, training = [run for run in runs if is_held_out(run)], [run for run in runs if not is_held_out(run)]
    if not held_out or not training:
        return Trial(baseline, held_out=0)
    fitted = fit(baseline, training)
    return Trial(fitted, len(held_out), before=error(baseline, held_out), after=error(fitted, held_out))


def _fit_weight(baseline: DepthRules, runs: Sequence[RunRecord]) -> DepthRules:
    options = [replace(baseline, weight=round(baseline.weight * factor, 4)) for factor in WEIGHT_FACTORS]
    return min([baseline, *options], key=lambda rules: step_error(rules, runs))


def _fit_threshold(baseline: DepthRules, runs: Sequence[RunRecord]) -> DepthRules:
    thresholds = (round(baseline.finalize_threshold + shift, 4) for shift in THRESHOLD_SHIFTS)
    options = [replace(baseline, finalize_threshold=value) for value in thresholds if 0 < value <= MAX_THRESHOLD]
    return min([baseline, *options], key=lambda rules: _reserve_error(rules, runs))


def _fit_predictor(baseline: DepthRules, runs: Sequence[RunRecord]) -> DepthRules:
    import numpy as np  # slow to load, and needed by nothing else in a run

    inputs = np.array([(1.0, *run.opening) for run in runs])
    targets = np.array([math.log(run.needed) for run in runs])
    weights = np.linalg.solve(inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1]), inputs.T @ targets)
    return replace(baseline, predictor=tuple(round(float(weight), 4) for weight in weights))


def _reserve_error(rules: DepthRules, runs: Sequence[RunRecord]) -> float:
    gaps = (1 - rules.finalize_threshold - (run.wrap_up or 0) for run in runs)
    return fmean(gap if gap >= 0 else -gap * OVERRUN_PENALTY for gap in gaps)


def _reach(rules: DepthRules, run: RunRecord) -> int:
    return min(rules.cap_for(run.peak_difficulty) + rules.escalations * rules.floor, rules.hard_cap)
