"""The program as a process: signals, a full disk, and what it logs."""

import asyncio
import re
import signal
import sys

import psutil
import pytest

from backsoon.adapters.sandbox.model import call, say
from tests.bench.faults import fault_run
from tests.support.deployment import deployed, fetch
from tests.support.postgres import ScratchPostgres, need_binaries


async def test_sigterm_finishes_a_short_run_and_no_signal_makes_a_long_one_repeat_a_finished_call():
    async with deployed() as deployment:
        slack, asked, released = deployment.slack, [], asyncio.Event()

        async def script(request):
            step = re.findall(r"secret-(\w+)", request.text)[-1], len(request.tool_results)
            asked.append(step)
            if step == ("long", 0):
                return call("update_ledger", next_step="Go on.")
            if step == ("short", 0):
                await slack.until(lambda: any(line["event"] == "stopping" for line in first.log))
            elif asked.count(step) < 3:
                await released.wait()
            return say(f"private-answer-{step[0]}")

        deployment.model.script = script
        first = await deployment.start()
        short, long = slack.mention("secret-short"), slack.mention("secret-long")
        await slack.until(lambda: len(asked) == 3)
        assert await first.end(signal.SIGTERM) == 0
        assert slack.posts("private-answer-short", thread=short)

        second = await deployment.start()
        await slack.until(lambda: asked.count(("long", 1)) == 2)
        await second.end(signal.SIGKILL)
        third = await deployment.start()
        await slack.expect("private-answer-long", thread=long)
        await third.end(signal.SIGINT)
        released.set()

    assert sorted(asked) == [("long", 0), *[("long", 1)] * 3, ("short", 0)]
    assert len(slack.posts(thread=long)) == 1
    [ended] = [line for line in third.log if line["event"] == "run_ended"]
    assert ended["task"] == f"{slack.general.id}:{long.ts}" and ended["run"]
    for worker in deployment.workers:
        assert [line for line in worker.log if line["level"] == "error"] == [] and len(worker.log) == len(worker.output)
        assert not re.search("secret-|private-|xoxb|xapp|made-up", "".join(worker.output))


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size, as only Linux can")
async def test_with_the_database_unwritable_events_go_unacked_and_health_is_bad_and_then_nothing_is_lost():
    async with deployed(retry_delay=0.01) as deployment:
        slack, working = deployment.slack, asyncio.Event()
        slack.link.ack_timeout = 0.2

        async def script(_):
            await working.wait()
            return say("An answer")

        deployment.model.script = script
        worker = await deployment.start()
        questions = [slack.mention("asked before")]
        await slack.until(lambda: deployment.model.requests)

        process = psutil.Process(worker.process.pid)
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
        working.set()
        questions += [slack.mention("asked meanwhile") for _ in range(3)]
        await slack.acked()  # Slack has now given up on them
        assert not any(event.acked for question in questions[1:] for event in question.events)
        status, health = await fetch(worker.port, "/healthz")
        assert status == 503 and "a write failed" in health["checks"]["database"]
        assert not slack.posts("An answer")

        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        for question in questions:
            await slack.expect("An answer", thread=question)
        await slack.settle()
        assert len(slack.posts("An answer")) == len(questions)
        assert (await fetch(worker.port, "/healthz"))[0] == 200


async def test_a_small_fault_run_on_sqlite_loses_and_doubles_nothing():
    run, verdict = await fault_run(44, kills=2, seed=1, patience=60)
    assert not any(verdict.values()), verdict
    assert run.struck["lost responses"] and run.struck["model failures"]


@pytest.mark.timeout(240)
async def test_a_small_fault_run_on_three_postgres_workers_loses_and_doubles_nothing():
    need_binaries()
    with ScratchPostgres() as server:
        run, verdict = await fault_run(44, kills=3, seed=1, server=server, lease_seconds=4)
    assert not any(verdict.values()), verdict
    assert run.struck["database restarts"] == run.struck["workers that never return"] == 1
