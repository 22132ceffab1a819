import asyncio

import pytest

from backsoon.adapters.sandbox import model as sim
from backsoon.adapters.sandbox.model import call, say
from backsoon.storage.tables import Run, Spend, Task
from tests.bench.workload import evidence
from tests.support.holding import writer_held
from tests.support.looking import give_look, look


@pytest.fixture
async def team(unstarted):
    return await unstarted.start(features="reentry,delivery,subagents")


def delegate(*goals):
    return [call("delegate", goal=goal)[0] for goal in goals]


def goal_of(request):
    return request.opening.split()[-1]


async def test_subagents_work_side_by_side_in_isolation_and_the_parent_pays(team):
    together = asyncio.Barrier(2)

    async def subagent(request):
        if not request.tool_results:
            await together.wait()
            return call("update_ledger", findings=["its own"]) + call("read_channel", channel="#deploys")
        return say(f"found-{goal_of(request)}")

    team.fallback = subagent
    team.slack.alert("Deploy failed")
    job = await team.ask(delegate("east", "west"), text="a private aside")
    assert [result["content"] for result in job.results] == ["found-east", "found-west"]
    for request in (each for each in team.model.requests if each not in job.requests):
        assert "a private aside" not in request.text
        assert set(request.tools) == {"read_channel", "search", "update_ledger", "delegate"}
    [parent], children = await team.rows(Run, kind="turn"), await team.rows(Run, kind="subagent")
    assert parent.cost == pytest.approx(sum(row.amount for row in await team.rows(Spend)))
    assert parent.cost > sum(child.cost for child in children) > 0
    assert team.slack.deploys.id in parent.sources and not (await team.rows(Task))[0].ledger.findings


async def test_nesting_and_fanning_out_are_bounded_and_a_failure_is_one_tool_error(team):
    def subagent(request):
        if goal_of(request) == "fail":
            return sim.BAD_KEY
        return say(str(request.tool_results)) if request.tool_results else delegate("deeper")

    team.fallback = subagent
    job = await team.ask(delegate("nest", "fail", "fail", "fail", "fifth"))
    nested, failed, *_, fifth = job.results
    assert "no tool named delegate" in nested["content"] and len(await team.rows(Run, kind="subagent")) == 5
    assert failed["is_error"] and "at most 4" in fifth["content"]


async def test_subagents_wrap_up_in_time_for_the_parent_to_answer_within_its_ceiling(unstarted):
    team = await unstarted.start(features="subagents", run_cost_usd=0.2)
    give_look(team, lambda at: evidence(at, 4000))
    team.fallback = lambda request: say("So far.") + look(f"{goal_of(request)}{len(request.tool_results)}")
    job = await team.ask(delegate("a", "b", "c"))
    assert all("cost ceiling" in result["content"] for result in job.results)
    assert 0.1 < (await team.rows(Run, kind="turn"))[0].cost <= 0.2


async def test_after_a_restart_a_finished_subagent_is_not_paid_for_again(team):
    hang = [True]

    async def subagent(request):
        if goal_of(request) == "slow" and hang:
            await team.slack.until(lambda: not hang, "the restart")
        return say(f"found-{goal_of(request)}")

    team.fallback = subagent
    job = await team.ask(delegate("quick", "slow"), wait=False)
    await team.slack.until(lambda: team.rows(Run, outcome="finished"), "the quick one")
    await team.stop()
    hang.clear()
    await team.start()
    await team.slack.expect("confirmed", thread=job.message)
    assert [result["content"] for result in job.results] == ["found-quick", "found-slow"]
    assert [goal_of(request) for request in team.model.requests].count("quick") == 1
    [parent] = await team.rows(Run, kind="turn")
    assert parent.cost == pytest.approx(sum(row.amount for row in await team.rows(Spend)))


async def test_stopping_a_run_stops_its_subagents(team):
    give_look(team, lambda _: asyncio.Event().wait())
    team.fallback = lambda _: look(0)
    job = await team.ask(delegate("a", "b"), wait=False)
    await team.slack.until(lambda: len(team.model.requests) == 3, "the subagents")
    team.slack.say("stop", thread=job.message)
    await team.slack.expect("Stopped", thread=job.message)
    await team.idle()
    assert [run.outcome for run in await team.rows(Run)] == ["stopped"] * 3


async def test_a_subagent_that_starts_as_its_parent_is_stopped_is_not_left_running(team):
    opening, go = asyncio.Event(), asyncio.Event()

    async def slow_toolbox(frame):
        if frame.parent:
            opening.set()
            await go.wait()
        return []

    team.bot.toolboxes.append(slow_toolbox)
    job = await team.ask(delegate("east"), wait=False)
    await opening.wait()
    async with writer_held(team) as queued:
        team.slack.say("stop", thread=job.message)
        await queued(1)
        go.set()
        await queued(2)
    await team.slack.expect("Stopped", thread=job.message)
    await team.idle()
    assert not await team.rows(Run, state="running")
