from backsoon.bot.cli.calibrating import write_calibration
from backsoon.bot.run.learning import recalibrate
from backsoon.storage.tables import Run
from tests.bench.calibration import shaped
from tests.bench.depth import work_through


async def test_each_person_has_one_thumb_on_an_answer(team):
    job, slack = await team.ask(), team.slack
    await team.idle()
    slack.react(job.answer, "-1", slack.member)
    slack.react(job.answer, "-1::skin-tone-3", slack.member)
    slack.react(job.answer, "-1", slack.admin)
    slack.react(job.answer, "+1", slack.member2)
    slack.react(job.answer, "tada", slack.approver)
    slack.react(job.message, "+1", slack.approver)
    await team.idle()
    assert [run.feedback for run in await team.rows(Run)] == [-1]


async def test_calibration_is_proposed_applied_without_drift_and_undone(team, tmp_path):
    baseline, target = team.bot.depth_rules, tmp_path / "calibration.html"
    assert "0 runs. No change" in write_calibration(team.bot.settings, target)
    await work_through(team, shaped(lambda _: (1, 100), 0, 60))
    said = write_calibration(team.bot.settings, target)
    assert "accepted" in said and "add `calibration`" in said and "<svg" in target.read_text()

    await team.restart(features="calibration")
    await team.slack.until(lambda: team.bot.depth_rules != baseline, "calibration")
    once = team.bot.depth_rules
    for _ in range(100):
        await recalibrate(team.bot)
    assert team.bot.depth_rules == once and once.predictor
    await team.restart(features="")
    assert team.bot.depth_rules == baseline
