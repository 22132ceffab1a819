"""How deep the real loop goes, and what it sends."""

import asyncio
import re
import threading
from dataclasses import replace

import pytest

from backsoon.adapters.sandbox import model as sim
from backsoon.adapters.sandbox.model import Reply, call, say
from backsoon.bot.run import install, weighing
from backsoon.storage.tables import Reentry, Run, Task
from tests.bench.workload import evidence
from tests.support.looking import aside, give_look, look


async def answer_to(team, script, text=""):
    team.model.script = script
    return await team.slack.expect(text, thread=team.slack.mention("Why?"))


def keeps_looking(request):
    return say("My best guess.") + look(len(request.tool_results))


async def test_thirty_productive_steps_keep_one_prefix_and_the_cache(team):
    give_look(team, lambda at: evidence(at, 4096))
    await answer_to(team, sim.in_turn(*map(look, range(30)), say("Found it.")), "Found it.")
    requests, [run] = team.model.requests, await team.rows(Run)
    assert (run.outcome, len(requests)) == ("finished", 31)
    assert len({(request.system, str(request.body["tools"])) for request in requests}) == 1
    assert sum(request.billed for request in requests) <= 105_000
    assert "This is hard" in requests[-1].text and '"effort": "high"' in requests[-1].text
    assert run.record["steps"] == 30 and run.record["peak_difficulty"] > run.record["difficulty"] > 0


async def test_a_dead_end_takes_five_calls_and_says_what_is_open(team):
    give_look(team, lambda at: f"No results for {at}.")
    first = iter([call("update_ledger", open_questions=["Who deployed?"])])
    answer = await answer_to(team, lambda request: keeps_looking(request) + next(first, []))
    assert len(team.model.requests) == 5 and team.model.requests[-1].body["tool_choice"] == {"type": "none"}
    assert all(words in answer for words in ("My best guess.", "Who deployed?", "nothing new"))


@pytest.mark.parametrize(("escalations", "calls"), [(0, 3), (2, 7)])
async def test_a_productive_run_earns_more_steps_at_its_cap(unstarted, escalations, calls):
    team = await unstarted.start(step_floor=2, step_ceiling=2, escalations=escalations)
    give_look(team, lambda at: evidence(at, 300))
    await answer_to(team, keeps_looking, "limit of steps")
    assert len(team.model.requests) == calls


async def test_the_posture_sets_the_size_of_results(team):
    give_look(team, lambda at: evidence(at, 30_000))
    await answer_to(team, sim.in_turn(*map(look, range(4)), say("Done.")), "Done.")
    results = [result["content"] for result in team.model.requests[-1].tool_results]
    assert (len(results[0]), len(results[-1])) == (12_000, 18_000) and "Cut from 30,000" in results[0]


async def test_a_run_is_warned_and_then_ended_within_its_cost_ceiling(unstarted):
    team = await unstarted.start(run_cost_usd=0.1)
    give_look(team, lambda at: evidence(at, 4000))
    answer = await answer_to(team, keeps_looking, "cost ceiling")
    [run] = await team.rows(Run)
    assert "My best guess." in answer and "near its limit" in team.model.requests[-1].text
    assert 0.05 < run.cost <= 0.1 and run.record["wrap_up"] > 0


async def test_at_its_deadline_a_run_answers_from_its_ledger(unstarted):
    team = await unstarted.start()
    give_look(team, lambda _: asyncio.Event().wait())
    team.model.script = lambda _: call("update_ledger", findings=["It began on Monday"]) + look(0)
    question = team.slack.mention("Why?")
    await team.slack.until(lambda: _noted(team), "the ledger")
    await team.stop()
    await team.start(run_deadline_seconds=1e-6)
    assert "It began on Monday" in await team.slack.expect("time limit", thread=question)


async def test_a_deadline_that_falls_in_a_commit_still_ends_in_one_answer_with_its_findings(team, deadline):
    ledger, entered, go = team.bot.tools["update_ledger"], threading.Event(), threading.Event()

    async def slow_to_store(frame, call):
        frame.defer(lambda _: (entered.set(), go.wait(20)))
        return await ledger.run(frame, call)

    team.bot.tools["update_ledger"] = replace(ledger, run=slow_to_store)
    job = await team.ask(call("update_ledger", findings=["It began on Monday"]), wait=False)
    await team.slack.until(entered.is_set)
    await deadline()
    go.set()
    await team.idle()
    [answer] = team.slack.posts(thread=job.message)
    assert "time limit" in answer and "It began on Monday" in answer


async def _noted(team):
    return any(task.ledger.findings for task in await team.rows(Task))


def researcher(steps):
    """Knows only what its request holds, as a real model does."""

    def script(request):
        known = sorted(set(re.findall(r"fact-\d\d", request.text)))
        if "about to leave your context" in aside(request):
            return say(" ".join(re.findall(r"fact-\d\d", str(request.tool_results))))
        return say("Found: " + " ".join(known)) if len(known) == steps else look(len(known))

    return script


async def test_evidence_ten_times_the_context_budget_leaves_early_findings_intact(unstarted):
    team = await unstarted.start(context_tokens=3000)
    question = None

    async def results(at):
        if at == 1:
            team.slack.say("Only in Europe, please", thread=question)
            await team.slack.acked()
        return f"fact-{at:02}\n{evidence(at, 5000)}"

    give_look(team, results)
    team.model.script = researcher(25)
    question = team.slack.mention("Why?")
    answer = await team.slack.expect("Found:", thread=question)
    assert all(f"fact-{number:02}" in answer for number in range(25))
    requests = team.model.requests
    assert max(len(str(request.body["messages"])) for request in requests) < 2 * 4 * 3000
    assert "Only in Europe" in requests[-1].text

    frozen = [[block["text"] for block in request.body["messages"][0]["content"]] for request in requests]
    assert len(frozen[-1]) > 8 and all(texts[:-1] == frozen[-1][: len(texts) - 1] for texts in frozen)
    summarising = [request for request in requests if "about to leave" in aside(request)]
    assert all(request.usage["cache_read_input_tokens"] > 0 for request in summarising)


@pytest.mark.parametrize("how", ["refused", "overrun"])
async def test_a_history_that_the_model_cannot_read_is_compressed_and_tried_again(team, how):
    give_look(team, lambda at: f"fact-{at:02}\n{evidence(at, 6000)}")
    script, limit = researcher(5), 26_000

    def respond(request):
        if len(request.raw) > limit:
            return sim.TOO_LONG if how == "refused" else sim.CONTEXT_EXCEEDED
        return script(request) if request.tools else say(" ".join(re.findall(r"fact-\d\d", request.text)))

    await answer_to(team, respond, "Found: fact-00 fact-01 fact-02 fact-03 fact-04")
    assert any(not request.tools for request in team.model.requests)


async def test_a_restart_keeps_the_course_of_a_run(team):
    reached = asyncio.Event()

    async def hang_on_the_third(at):
        if at == 2:
            reached.set()
            await asyncio.Event().wait()
        return "the same as ever"

    give_look(team, hang_on_the_third)
    team.model.script = lambda request: look(len(request.tool_results))
    team.bot.tools["read_channel"] = team.bot.tools.pop("read_channel")  # a prefix that no new run would have
    question = team.slack.mention("Why?")
    await reached.wait()
    await team.restart()
    await team.slack.expect("nothing new", thread=question)
    assert len(team.model.requests) == 5


async def test_features_that_are_off_add_not_one_byte(unstarted, monkeypatch):
    """The measure is a bot with their code taken out. Only ids and times are set aside."""

    async def requests_with(features):
        team = await unstarted.start(features=f"reentry{features}")
        give_look(team, lambda _: "the same as ever")
        job = await team.come_back(in_seconds=0, on_wake=sim.in_turn(look(0), look(1), say("Nothing.")))
        await team.idle()
        await team.stop()
        varying = r'toolu_\w+|"signature":"\w+"|job\d+x|R\d+|\d\d:\d\d(:\d\d)?'
        return [re.sub(varying, "", request.raw.decode()) for request in job.requests + job.wakes]

    with monkeypatch.context() as without:
        without.setattr(install, "install", lambda _: None)
        without.setattr(weighing, "is_due", lambda _: False)
        bare = await requests_with("")
    assert len(bare) == 5 and await requests_with("") == bare
    added = ("delegate", "web_search", "propose 3")
    on = str(await requests_with(",subagents,web,breadth"))
    assert all(words in on and words not in str(bare) for words in added)


async def test_an_answer_given_beside_update_ledger_is_posted(team):
    job = await team.ask(
        say("The cause was a bad deploy.") + call("update_ledger", findings=["x"]), Reply([]), wait=False
    )
    await team.idle()
    assert team.slack.posts("bad deploy", thread=job.message), [p.text for p in team.slack.posts(thread=job.message)]


async def test_words_beside_a_refused_call_are_not_the_answer(team):
    job = await team.ask(
        say("Done, I will remind you.") + call("come_back", goal="x", at="2001-01-01T09:00"), Reply([]), wait=False
    )
    answer = await team.slack.expect(thread=job.message)
    assert job.results[0].get("is_error") and not await team.rows(Reentry)
    assert "I will remind you" not in answer
