"""The port and the socket: HTTP mode, health, metrics and the limits on what comes in."""

import io
import json
import time

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families
from slack_sdk.signature import SignatureVerifier

from backsoon.adapters.slack.transport import MOST_EVENT_BYTES
from backsoon.bot.operations import monitoring
from backsoon.policies.types import Refused
from tests.support.deployment import fetch
from tests.support.postgres import free_port


@pytest.fixture
def port():
    return free_port()


async def post(port, body, secret, age=0, **headers):
    at = str(int(time.time() - age))
    signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body.decode(errors="replace"))
    headers = {"x-slack-request-timestamp": at, "x-slack-signature": signature} | headers
    url = f"http://127.0.0.1:{port}/slack/events"
    async with aiohttp.request("POST", url, data=io.BytesIO(body), headers=headers) as response:
        return response.status, await response.text()


async def becomes(slack, port, status):
    async def reached():
        found, health = await fetch(port, "/healthz")
        return found == status and health["checks"]

    return await slack.until(reached, f"health to give {status}")


async def test_http_mode_serves_the_main_job_and_catches_up_after_downtime(unstarted, port):
    slack = unstarted.slack
    slack.use_http(port)
    team = await unstarted.start(port=port)
    job = await team.come_back(in_seconds=0)
    await slack.click(await team.card(job), "Approve")
    await slack.expect(job.result, thread=job.message)
    assert await fetch(port, "/healthz") == (200, {"ok": True, "checks": {"database": "ok", "queues": "ok"}})

    await team.stop()
    with slack.losing_events():
        missed = await team.ask(wait=False)
    await team.start()
    await slack.expect(f"confirmed-{missed.tag}", thread=missed.message)


async def test_http_mode_acts_only_on_fresh_signed_requests_of_a_sane_size(unstarted, port):
    slack = unstarted.slack
    slack.use_http(port)
    team = await unstarted.start(port=port)
    with slack.losing_events() as lost:
        slack.mention("hello")
    event, secret = json.dumps(lost[0].payload).encode(), slack.signing_secret
    refused = [
        await post(port, event, "another secret"),
        await post(port, event, secret, age=400),
        await post(port, event, secret, **{"x-slack-request-timestamp": "noon"}),
        await post(port, event, secret, **{"x-slack-signature": "é"}),
        await post(port, b"\xff{", secret),
        await post(port, b" " * (MOST_EVENT_BYTES + 1), secret),
    ]
    assert [status for status, _ in refused] == [401] * 5 + [413]
    assert not team.model.requests

    challenge = json.dumps({"type": "url_verification", "challenge": "echo-me"}).encode()
    assert "echo-me" in (await post(port, challenge, secret))[1]
    assert (await post(port, event, secret))[0] == 200
    await slack.expect("ok")


async def test_a_socket_that_stops_answering_turns_health_bad_then_reconnects_and_catches_up(unstarted, port):
    team = await unstarted.start(port=port, ping_seconds=0.2)
    slack = team.slack
    await becomes(slack, port, 200)
    outage = slack.faults.status("apps.connections.open", times=None)
    slack.freeze_sockets()
    with slack.losing_events():
        missed = await team.ask(wait=False)
    assert (await becomes(slack, port, 503))["socket"] != "ok"
    outage.clear()
    await slack.expect(f"confirmed-{missed.tag}", thread=missed.message)
    await becomes(slack, port, 200)


async def test_health_turns_bad_when_no_worker_takes_a_due_job(unstarted, port, monkeypatch):
    monkeypatch.setattr(monitoring, "SECOND_LOOK_SECONDS", 0)
    team = await unstarted.start(port=port)
    await team.come_back(in_seconds=3600, say="Time is up")
    await team.idle()
    with team.bot.db.writing() as tx:  # DBOS releases only what its own application enqueued
        tx.connection().exec_driver_sql("UPDATE workflow_status SET application_name = 'another'")
    await team.advance(3700, idle=False)
    assert "no worker has taken a job" in (await fetch(port, "/healthz"))[1]["checks"]["queues"]


async def test_metrics_count_the_work_and_socket_mode_takes_no_events_on_the_port(unstarted, port):
    team = await unstarted.start(port=port)
    await team.come_back(in_seconds=3600)
    await team.card(await team.come_back(in_seconds=0))
    await team.idle()
    families = text_string_to_metric_families((await fetch(port, "/metrics"))[1])
    shown = {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}
    assert shown["backsoon_runs_total", "finished", "turn"] == 2
    assert shown[("backsoon_reentries_waiting",)] == shown[("backsoon_proposals_asking",)] == 1
    assert shown[("backsoon_daily_spend_usd",)] > 0 and shown["backsoon_events_total", "unacked"] == 0
    assert (await post(port, b"{}", "any"))[0] == 404


async def test_a_person_who_asks_too_fast_is_told_once_and_nobody_else_is_slowed(unstarted):
    team = await unstarted.start(asks_per_minute=2, commands_per_minute=2)
    slack = team.slack
    for _ in range(2):
        await team.ask()
    skipped = [await team.ask(wait=False) for _ in range(3)]
    await team.ask(by=slack.member2)
    await team.restart()
    assert not any(job.requests for job in skipped)
    assert len(slack.posts("at most 2 requests a minute", to=slack.member)) == 1

    people = [slack.member] * 3 + [slack.member2]
    assert ["at most 2 commands" in await slack.command("help", by=by) for by in people] == [False, False, True, False]
    await team.advance(61)
    await team.ask()


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"slack_bot_token": "xoxb-wrong"}, "Slack refused SLACK_BOT_TOKEN"),
        ({"slack_app_token": "xapp-wrong"}, "Slack refused SLACK_APP_TOKEN"),
        ({"database_url": "postgresql://bot@127.0.0.1:{port}/bot"}, "Cannot use the database"),
        ({"database_url": f"sqlite:///{__file__}/bot.db"}, "Cannot use the database"),
    ],
)
async def test_a_start_that_cannot_work_is_refused_in_one_line(unstarted, port, wrong, complaint):
    with pytest.raises(Refused, match=complaint) as refusal:
        await unstarted.start(**{name: value.format(port=port) for name, value in wrong.items()})
    assert "\n" not in str(refusal.value)
