"""MCP tools and the web, through the real loop and kernel, against a real MCP server process."""

import asyncio
import json
import sys

import pytest
from aiohttp.test_utils import unused_port

from backsoon.adapters import mcp_servers
from backsoon.adapters.sandbox.model import BAD_KEY, call, say
from backsoon.storage.tables import Audit, Proposal, Run
from tests.support import mcp_process
from tests.support.looking import give_look, look

CREATE = "tool:tickets__create"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    effects, port = tmp_path_factory.mktemp("mcp") / "effects", unused_port()
    with mcp_process.serving(port, effects, more_tools=40):
        yield f"http://127.0.0.1:{port}/mcp", effects


@pytest.fixture
def effects(server):
    server[1].write_text("")
    return lambda: server[1].read_text().splitlines()


@pytest.fixture
def start(unstarted, server, tmp_path, monkeypatch):
    monkeypatch.setattr(mcp_servers, "START_WAIT_SECONDS", 60)

    async def start(entry=None, **settings):
        tickets = {"read": ["lookup", "report_*"], "write": ["create"]} | (entry or {"url": server[0]})
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"tickets": tickets}}))
        return await unstarted.start(**{"mcp_config": tmp_path / "mcp.json", "defer_tools_over": 99} | settings)

    return start


def create(title, **more):
    return call("tickets__create", title=title, **more)


async def decide(team, words, choice):
    await team.slack.click(await team.slack.expect(words, to=team.slack.approver, button=choice), choice)


async def test_a_read_tool_runs_at_once_and_only_where_its_server_is_offered(start):
    team = await start({"command": sys.executable, "args": [mcp_process.SCRIPT]})
    huge = call("tickets__lookup", query="x", times=200_000)
    job = await team.ask(call("tickets__lookup", query="checkout") + huge)
    assert job.results[0]["content"] == "Ticket about checkout\n" and job.results[1]["is_error"]
    assert not await team.rows(Proposal)
    among_guests = await team.ask(call("tickets__lookup", query="checkout"), channel=team.slack.with_guest)
    assert "tickets__lookup" not in among_guests.requests[0].text and among_guests.results[0]["is_error"]


async def test_calls_await_approval_in_order_and_the_run_goes_on_across_a_restart(start, effects):
    team = await start()
    job = await team.ask(create("first") + create("second"), wait=False)
    await team.slack.expect("needs approval", thread=job.message)
    await team.restart()
    assert not effects() and len(await team.rows(Proposal)) == 1
    await decide(team, "first", "Approve")
    await decide(team, "second", "Deny")
    await team.slack.expect("confirmed", thread=job.message)
    assert effects() == ["create first"] and len(job.requests) == 2
    assert job.results[0]["content"] == "Opened first" and "denied it" in job.results[1]["content"]
    assert len(team.slack.posts("(P1) ran", thread=job.message)) == 1
    assert [row.what for row in await team.rows(Audit, kind="effect")] == ["started", "done"]


async def test_a_trusted_call_does_not_pause_and_leaves_a_line_even_in_a_quiet_run(start, effects):
    team = await start()
    await team.trust(action=CREATE)
    job = await team.come_back(in_seconds=0, on_wake=call("stay_quiet", reason="done") + create("quietly"))
    await team.slack.expect("(P1) ran", thread=job.message)
    await team.idle()
    assert effects() == ["create quietly"] and [run.outcome for run in await team.rows(Run, kind="wake")] == ["quiet"]


async def test_an_unlisted_tool_needs_approval_whatever_its_hints_and_the_trust(start, effects):
    team = await start()
    await team.trust(action="tool:tickets__purge")
    job = await team.come_back(in_seconds=0, on_wake=call("tickets__purge"))
    await team.slack.expect("destructive", to=team.slack.approver, button="Approve")
    await team.slack.click(await team.slack.expect("Awaiting approval", thread=job.message), "Cancel")
    await team.idle()
    assert not effects() and len(job.wakes) == 1
    assert [run.outcome for run in await team.rows(Run, kind="wake")] == ["stopped"]


async def test_a_crash_in_mid_call_is_repeated_only_on_a_fresh_approval(start, effects):
    team = await start()
    await team.trust(action=CREATE)
    job = await team.ask(create("once", seconds=60), create("once"), wait=False)
    await team.slack.until(effects, "the call")
    await team.restart()
    await team.slack.expect("may or may not", to=team.slack.member)
    assert effects() == ["create once"] and "may or may not" in job.results[0]["content"]
    assert team.slack.posts("may or may not", thread=job.message)
    await decide(team, "once", "Approve")
    await team.slack.expect("confirmed", thread=job.message)
    assert effects() == ["create once"] * 2


async def test_a_call_that_is_stopped_midway_is_reported_as_unknown(start, effects):
    team = await start()
    await team.trust(action=CREATE)
    job = await team.ask(create("slow", seconds=60), wait=False)
    await team.slack.until(effects, "the call")
    team.slack.say("stop", thread=job.message)
    await team.slack.expect("may or may not", thread=job.message)
    assert [proposal.state for proposal in await team.rows(Proposal)] == ["unknown"]


async def test_stopping_a_paused_run_withdraws_its_card(start, effects):
    team = await start()
    job = await team.ask(create("unwanted"), wait=False)
    await team.slack.expect("needs approval", thread=job.message)
    team.slack.say("stop", thread=job.message)
    await team.idle()
    assert not team.slack.posts(to=team.slack.approver, button="Approve") and not effects()
    assert [run.outcome for run in await team.rows(Run)] == ["stopped"] and len(job.requests) == 1


async def test_the_retry_of_a_failed_wake_does_not_repeat_a_call_on_trust(start, effects):
    team = await start()
    await team.trust(action=CREATE)
    await team.come_back(in_seconds=0, on_wake=lambda request: BAD_KEY if request.tool_results else create("once"))
    await team.slack.expect("try again", to=team.slack.member)
    await team.advance(3600)
    await team.slack.expect("may have done the same", to=team.slack.approver, button="Approve")
    assert effects() == ["create once"]


async def test_a_paused_run_does_not_go_on_once_its_sources_are_out_of_reach(start, server, effects):
    team = await start({"url": server[0], "channels": ["#general"]})
    team.slack.alert("A secret")
    job = await team.ask(call("read_channel", channel="#deploys"), create("leak"), wait=False)
    card = await team.slack.expect("leak", to=team.slack.approver, button="Approve")
    await team.idle()
    team.slack.join(team.slack.guest, team.slack.general)
    await team.slack.acked()
    await team.slack.click(card, "Approve")
    await team.slack.expect("not everyone here may read", thread=job.message)
    assert not effects() and len(job.requests) == 2


async def test_a_large_tool_set_is_deferred_and_subagents_only_read(start):
    team = await start(defer_tools_over=12, features="subagents")
    job = await team.ask(call("find_tools", query="metric17"), call("tickets__report_17") + call("delegate", goal="x"))
    first, second, subagent, _ = team.model.requests
    assert not any(name.startswith("tickets") for name in first.tools) and first.billed < 2500
    assert set(second.tools) - set(first.tools) == {"tickets__report_17"} and job.results[1]["content"] == "42"
    assert "tickets__lookup" in subagent.text and "tickets__create" not in subagent.text


async def test_a_server_that_is_down_does_not_hold_up_an_answer(start):
    team = await start({"url": f"http://127.0.0.1:{unused_port()}/mcp"})
    job = await team.ask(call("tickets__lookup", query="x"))
    assert job.results[0]["is_error"]


async def test_the_web_is_offered_only_to_runs_that_hold_nothing_private(unstarted):
    team = await unstarted.start(features="web")
    page = {"type": "web_search_result", "url": "https://example.com/a b", "title": "A"}
    searched = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page]},
        {"type": "text", "text": "It is so.", "citations": [page]},
    ]
    team.fallback = lambda _: say("Let me search.") + searched
    answer = await team.slack.expect("It is so.", thread=team.slack.mention("Is it so?"))
    assert "https://example.com/a%20b" in str(answer.blocks) and "Let me search" not in answer
    assert {"web_search", "web_fetch"} < set(team.model.requests[0].tools)
    assert (await team.rows(Run))[0].cost > 0.01
    for place in (team.slack.private, team.slack.dm_of(team.slack.member)):
        assert "web_" not in (await team.ask(channel=place)).requests[0].text


async def test_only_tool_results_follow_a_pending_web_search(unstarted):
    team = await unstarted.start(features="web")
    team.slack.alert("Deploy 12 failed with E4711", ago=60)
    search = [{"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "E4711"}}]
    team.slack.say("What does E4711 mean?", ago=50)
    job = await team.ask(call("read_channel", channel="#deploys"), search + call("read_channel", channel="#general"))
    assert [block["type"] for block in job.requests[2].body["messages"][4]["content"]] == ["tool_result"]


async def test_a_later_run_is_told_of_a_call_that_awaits_approval(start, effects):
    team = await start()
    job = await team.ask(create("Export broken"), wait=False)
    await team.slack.expect("unless you say `stop`", thread=job.message)
    later = await team.ask(text="do not open it after all", thread=job.message)
    assert "waits to call tickets__create (P1)" in later.requests[0].tail


async def test_an_approved_call_to_a_server_that_has_gone_is_known_not_to_have_been_made(start, tmp_path):
    port = unused_port()
    with mcp_process.serving(port, tmp_path / "effects"):
        team = await start({"url": f"http://127.0.0.1:{port}/mcp"})
        job = await team.ask(create("Export broken"), wait=False)
        await team.slack.expect("needs approval", thread=job.message)
    await decide(team, "Export broken", "Approve")
    await team.slack.expect("confirmed", thread=job.message)
    assert [each.state for each in await team.rows(Proposal)] == ["undelivered"]


async def test_a_run_cut_off_beside_a_call_that_needs_approval_leaves_no_live_card(start, deadline):
    team = await start()
    give_look(team, lambda _: asyncio.Event().wait())
    job = await team.ask(create("wanted") + look(0), wait=False)
    card = await team.slack.expect("wanted", to=team.slack.approver, button="Approve")
    await deadline()
    await team.slack.expect("time limit", thread=job.message)
    await team.idle()
    assert "its run ended" in card and not team.slack.posts(button="Approve")


async def test_stopping_a_run_that_awaits_approval_leaves_its_streamed_answer_standing(start):
    team = await start(stream_after_seconds=0)

    async def once_streaming(_):
        await team.slack.until(lambda: any(post.stream for post in team.slack.said), "a stream")
        return "something"

    give_look(team, once_streaming)
    job = await team.ask(look(0), create("wanted"), wait=False)
    answer = await team.slack.expect("needs approval", thread=job.message)
    team.slack.say("stop", thread=job.message)
    await team.slack.expect("Stopped", thread=job.message)
    assert "needs approval" in answer


@pytest.mark.parametrize(("order", "then"), [("pause", ["create late"]), (f"trust set {CREATE} blocked", [])])
async def test_an_approved_call_that_waits_for_its_thread_is_judged_again(start, effects, order, then):
    team, step = await start(), asyncio.Future()
    slack = team.slack
    job = await team.ask(create("late"), wait=False)
    await slack.expect("needs approval", thread=job.message)
    other = await team.ask(step, thread=job.message, by=slack.member2, wait=False)
    await slack.until(lambda: other.requests)
    await decide(team, "late", "Approve")
    await slack.until(lambda: team.rows(Proposal, state="allowed"))
    await slack.command(order, by=slack.admin)
    step.set_result(say("done"))
    await team.idle()
    assert not effects()
    await slack.command("resume", by=slack.admin)
    await slack.expect(f"confirmed-{job.tag}", thread=job.message)
    assert effects() == then
