"""Whatever the API does, a run ends in words, after a bounded number of tries."""

import pytest

from backsoon.adapters.sandbox import model as sim
from backsoon.adapters.sandbox.model import Failure, Reply, call, say
from backsoon.bot import meter
from backsoon.storage.tables import Proposal, Reentry, Run, Spend

REMIND = call("come_back", goal="Remind them of the release", in_seconds=3600)
PASSING = {
    "429": sim.rate_limited(0.01),
    "529": sim.OVERLOADED,
    "500": Failure(500, "api_error"),
    "error in mid-stream": Reply(REMIND, ends="error"),
    "early close": Reply(REMIND, ends="close"),
    "reset": Reply(REMIND, ends="reset"),
    "max_tokens in a call": sim.cut_off(REMIND),
    "schema enforcement": Reply(REMIND, stop="schema_enforcement_failed"),
    "unknown stop reason": Reply(REMIND, stop="something_new"),
}
FINAL = {
    "spend limit": sim.SPEND_CAP,
    "needs payment": Failure(402, "billing_error"),
    "ANTHROPIC_API_KEY": sim.BAD_KEY,
    "BACKSOON_MODEL": Failure(404, "not_found_error"),
    "limiting our rate": sim.rate_limited(3600),
    "more than the model can read": sim.TOO_LONG,
    "declined": Reply(REMIND, stop="refusal"),
    "limit on length": sim.cut_off(say("A long answer")),
    "All done.": Reply(say("All done."), stop="stop_sequence"),
    "nothing to add": Reply([]),
}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(meter, "FIRST_PAUSE", 0.001)


async def ask(team, *outcomes):
    team.model.script = sim.in_turn(*outcomes)
    team.model.requests.clear()
    return await team.slack.expect(thread=team.slack.mention("Well?"))


async def test_a_passing_fault_is_retried_a_few_times_and_its_calls_never_run(team):
    for name, fault in PASSING.items():
        assert (await ask(team, fault, say("Here."))).visible.strip().endswith("Here."), name
        assert "could not finish" in await ask(team, fault), name
        assert len(team.model.requests) == meter.ATTEMPTS, name
    assert not await team.rows(Reentry)
    charged = sum(row.amount for row in await team.rows(Spend))
    assert charged == pytest.approx(sum(run.cost for run in await team.rows(Run))) and charged > 0


async def test_a_call_that_was_cut_off_is_given_more_room(team):
    await ask(team, sim.cut_off(REMIND), say("Here."))
    first, second = (request.body["max_tokens"] for request in team.model.requests)
    assert second == 2 * first


async def test_what_waiting_will_not_cure_is_said_after_one_call(team):
    for words, outcome in FINAL.items():
        assert words in await ask(team, outcome)
        assert len(team.model.requests) == 1, words
    assert not await team.rows(Reentry)


async def test_a_paused_turn_is_sent_back_unchanged_a_bounded_number_of_times(team):
    assert "Here." in await ask(team, sim.PAUSE_TURN, say("Here."))
    assert team.model.requests[1].blocks[-1] == sim.PAUSE_TURN.content[0]
    assert "had to stop" in await ask(team, sim.PAUSE_TURN)
    assert len(team.model.requests) == 6


async def test_a_wake_on_which_the_model_keeps_failing_is_no_success(team):
    job = await team.come_back(in_seconds=0, on_wake=sim.OVERLOADED)
    await team.slack.expect("failed", to=team.slack.member)
    assert [run.outcome for run in await team.rows(Run, kind="wake")] == ["failed"]
    assert len(job.wakes) == meter.ATTEMPTS and not await team.rows(Proposal)


async def test_a_promise_without_a_call_gets_no_receipt_and_the_prompt_forbids_it(team):
    answer = await ask(team, say("I'll let you know."))
    assert not answer.buttons and not await team.rows(Reentry)
    assert "Never say that you will" in team.model.requests[0].system
