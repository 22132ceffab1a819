import time

import pytest

from backsoon.policies.types import DAY
from tests.support.mid_run import FOLDER, restore
from tests.support.team import Job

VERSIONS = sorted(path.stem for path in FOLDER.glob("*.json"))


def test_the_first_release_is_recorded():
    assert "0.1.0" in VERSIONS


@pytest.mark.parametrize("version", VERSIONS)
async def test_work_that_a_release_left_in_mid_run_is_finished_once(unstarted, tmp_path, version):
    team, slack = unstarted, unstarted.slack
    left_at, requests = restore(team, version, tmp_path / "bot.db")
    jobs = {name: Job(tag, [], message=message) for name, (tag, message) in requests.items()}
    team.jobs += jobs.values()
    await team.advance(left_at + 60 - time.time())
    await team.start()

    await slack.expect("confirmed", thread=jobs["run"].message)
    [resumed] = team.model.requests
    assert resumed.tool_results

    card = await team.card(jobs["card"])
    await slack.click(card, "Approve", by=slack.approver)
    await slack.until(lambda: "2 of 3 approvals" in card)
    await slack.command("resume #deploys", by=slack.admin)
    slack.alert("The deploy failed")
    await team.idle()
    await team.advance(DAY)

    replies = {name: len(job.message.replies) for name, job in jobs.items()}
    assert replies == {"run": 1, "unconfirmed": 1} | dict.fromkeys(["card", "reminder", "schedule", "wait", "held"], 2)
    assert len(team.model.requests) == 1
