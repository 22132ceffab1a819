"""`backsoon calibrate`: what was predicted of runs beside what happened, and the changes that this supports."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from backsoon.adapters.charts import Chart, Series, Table, page
from backsoon.bot.cli.records import reading, write_page
from backsoon.bot.settings import Settings
from backsoon.policies.calibration import MIN_HELD_OUT, Calibration, RunRecord, Trial, calibrate, with_forecast
from backsoon.policies.depth import Posture
from backsoon.policies.runs import Ending
from backsoon.policies.types import Feature
from backsoon.storage import run_records

MOST_DOTS = 500


def write_calibration(settings: Settings, target: Path) -> str:
    """Writes a page with plots, and gives its tables as text."""
    with reading(settings) as tx:
        records, baseline = run_records.latest(tx), settings.depth_rules
    calibration = calibrate(records, baseline)
    if calibration.rules == baseline:
        verdict = "No change is proposed."
    elif Feature.CALIBRATION in settings.features:
        verdict = "`calibration` is on, so the bot applies the accepted changes within the hour."
    else:
        verdict = "To apply the accepted changes, add `calibration` to BACKSOON_FEATURES."
    summary = f"{len(records):,} runs. {verdict}"
    outcomes, proposal = _outcomes(records), _proposal(calibration)
    sections: dict[str, list[Chart | Table]] = {
        "Proposal": [proposal],
        "Runs": [outcomes, *_plots(records, calibration)],
    }
    write_page(target, page("Calibration", sections, subtitle=summary))
    return "\n\n".join([_as_text(outcomes), _as_text(proposal), summary])


def _outcomes(records: Sequence[RunRecord]) -> Table:
    rows = []
    for posture in Posture:
        if runs := [run for run in records if run.posture == posture]:
            endings = Counter(run.outcome for run in runs)
            effort = f"{median(run.difficulty for run in runs):.2f}", f"{median(run.steps for run in runs):g}"
            thumbs = sum(run.thumbs > 0 for run in runs), sum(run.thumbs < 0 for run in runs)
            rows.append([posture, len(runs), *effort, endings[Ending.CUT_OFF], endings[Ending.STUCK], *thumbs])
    columns = ["Posture", "Runs", "Difficulty", "Steps", "Cut off", "Stuck", "Thumbs up", "Thumbs down"]
    return Table("Runs by their posture after one step (medians)", columns, rows)


def _proposal(calibration: Calibration) -> Table:
    baseline, weight, threshold = calibration.baseline, calibration.weight, calibration.threshold
    predictor = calibration.predictor
    changes = [
        ("Difficulty weight", baseline.weight, weight.rules.weight, weight),
        ("Finalize threshold", baseline.finalize_threshold, threshold.rules.finalize_threshold, threshold),
        ("Step predictor", "none", "learned" if predictor.rules.predictor else "none", predictor),
    ]
    rows = [
        [name, now, fitted, trial.held_out, f"{trial.before:.2f}", f"{trial.after:.2f}", _verdict(trial)]
        for name, now, fitted, trial in changes
    ]
    columns = ["Change", "Baseline", "Fitted", "Held out", "Error before", "Error after", "Verdict"]
    return Table("Each change, judged on runs that it was not fitted to", columns, rows)


def _verdict(trial: Trial) -> str:
    if trial.accepted:
        return "accepted"
    if trial.held_out < MIN_HELD_OUT:
        return f"needs {MIN_HELD_OUT} held-out runs"
    return "would cut runs off" if trial.harmful else "no clear gain"


def _plots(records: Sequence[RunRecord], calibration: Calibration) -> list[Chart]:
    runs = with_forecast(records)[:MOST_DOTS]
    if not runs:
        return []
    choices = {"Baseline": calibration.baseline}
    if calibration.rules != calibration.baseline:
        choices["Proposed"] = calibration.rules
    forecasts = [
        Series(name, [(run.needed, rules.forecast(run.difficulty, run.opening)) for run in runs], "dots")
        for name, rules in choices.items()
    ]
    most = max(run.needed for run in runs)
    exact = Series("Exact", [(0, 0), (most, most)], "guide")
    taken = Series("Runs", [(run.difficulty, run.steps) for run in runs], "dots")
    return [
        Chart("Steps predicted and needed", [*forecasts, exact], x_label="needed", y_label="predicted"),
        Chart("Steps by difficulty after one step", [taken], x_label="difficulty", y_label="steps"),
    ]


def _as_text(table: Table) -> str:
    rows = [[str(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([table.title, *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)])
