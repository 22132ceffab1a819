import random
from dataclasses import replace

import pytest

from backsoon.policies.calibration import RunRecord, calibrate, step_error
from backsoon.policies.depth import DepthRules
from backsoon.policies.runs import Ending

BASELINE = DepthRules()


def records(seed, steps, count=300, **rest):
    chance = random.Random(seed)
    for number in range(count):
        difficulty = chance.uniform(0.05, 0.5)
        opening = (0, 0.1, 0.5, 0, difficulty, chance.random())
        taken = max(1, round(steps(difficulty) * chance.uniform(0.9, 1.1)))
        yield RunRecord(f"{seed}-{number}", difficulty, "direct", opening, 0.8, taken, Ending.FINISHED, **rest)


def longer(difficulty):
    return 8 + 80 * difficulty


@pytest.mark.parametrize("seed", range(3))
def test_a_bad_fit_has_its_error_halved_on_other_runs(seed):
    rules = calibrate(list(records(seed, longer)), BASELINE).rules
    others = list(records(seed + 100, longer))
    assert step_error(rules, others) < step_error(BASELINE, others) / 2
    assert BASELINE.weight < rules.weight <= 2 * BASELINE.weight


@pytest.mark.parametrize("seed", range(3))
def test_a_good_fit_changes_nothing(seed):
    assert calibrate(list(records(seed, BASELINE.cap_for, wrap_up=0.15)), BASELINE).rules == BASELINE


def test_too_few_runs_change_nothing():
    assert calibrate([], BASELINE).rules == calibrate(list(records(0, longer, count=20)), BASELINE).rules == BASELINE


def test_the_order_of_the_records_does_not_matter():
    runs = list(records(0, longer))
    assert calibrate(runs, BASELINE) == calibrate(runs[::-1], BASELINE)


@pytest.mark.parametrize(("wrap_up", "threshold"), [(0.25, 0.75), (0.9, 0.85), (0.001, 0.95)])
def test_the_threshold_leaves_what_wrapping_up_takes_within_its_clamp(wrap_up, threshold):
    fitted = calibrate(list(records(0, longer, wrap_up=wrap_up)), BASELINE).rules.finalize_threshold
    assert 0.7 <= fitted <= 0.95 and fitted == pytest.approx(threshold, abs=0.15 if wrap_up > 0.5 else 0)


def test_a_lower_weight_is_refused_if_it_would_cut_off_a_run_that_finished():
    short = list(records(0, lambda _: 2))
    assert calibrate(short, BASELINE).rules.weight < 1
    assert calibrate([*short, replace(short[0], id="long", steps=50)], BASELINE).rules.weight == 1
