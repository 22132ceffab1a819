import json
import re
from itertools import count

import pytest

from backsoon.adapters.sandbox.model import call, say
from tests.support.looking import aside, give_look, look


@pytest.fixture
async def team(unstarted):
    return await unstarted.start(features="reentry,delivery,breadth")


async def wake(team, results, scores, steps=9):
    """The model tries leads 0, 1, 2... and answers once it has seen gold. Gives the leads run, and each call's kind."""
    leads, taken, kinds = count(), [], []

    def respond(request):
        if wanted := re.search(r"propose (\d)", aside(request)):
            kinds.append(f"propose {wanted[1]}")
            return call("update_ledger", findings=["noted"]) + [look(next(leads))[0] for _ in range(int(wanted[1]))]
        if "rate each" in aside(request):
            kinds.append("score")
            return say(json.dumps([scores.get(int(at), 0.3) for at in re.findall(r'"at": (\d+)', aside(request))]))
        kinds.append("step")
        return say("Over.") + ([] if "gold" in request.text or len(taken) == steps else look(next(leads)))

    give_look(team, lambda at: taken.append(at) or results.get(at, "No results."))
    job = await team.come_back(in_seconds=0, on_wake=respond)
    await team.slack.expect("Over.", to=team.slack.approver)
    return taken, kinds, job.wakes


async def test_a_run_that_is_making_progress_pays_nothing(team):
    _, kinds, _ = await wake(team, {at: f"clue {at}" for at in range(4)}, {}, steps=4)
    assert kinds == ["step"] * 5


async def test_after_a_miss_only_the_best_of_three_is_run(team):
    taken, kinds, requests = await wake(team, {0: "a clue", 3: "gold"}, {3: 0.9})
    assert (taken, kinds) == ([0, 1, 3], ["step", "step", "propose 3", "score", "step"])
    assert "noted" in requests[-1].text and "propose 3" not in requests[-1].text
    assert requests[-1].usage["cache_read_input_tokens"] >= requests[-2].usage["cache_read_input_tokens"] > 0


async def test_it_widens_to_six_in_two_rounds_scoring_only_the_new(team):
    taken, kinds, requests = await wake(team, {0: "a clue", 7: "gold"}, {7: 0.6})
    assert (taken, kinds[2:-1]) == ([0, 1, 7], ["propose 3", "score", "propose 2", "score", "propose 1", "score"])
    assert re.findall(r'"at": (\d+)', aside(requests[5])) == ["5", "6"]


@pytest.mark.parametrize("score", [0.1, 0.5, 0.9])
async def test_a_dead_end_takes_five_calls_whatever_the_scores(team, score):
    _, kinds, _ = await wake(team, {}, dict.fromkeys(range(9), score))
    assert kinds == ["step", "step", "propose 6", "score", "step"]


async def test_a_hard_start_is_weighed_in_the_background_but_never_in_a_turn(team):
    give_look(team, lambda _: "No results.")
    opened = call("update_ledger", open_questions=["Who?", "When?", "Why?"])
    job = await team.ask(opened, look(0), look(1), call("come_back", goal="job1x", in_seconds=0))
    await team.idle()
    assert "propose 3" not in job.requests[-1].text + job.requests[-2].text
    assert "propose 3" in aside(team.model.requests[-1])
