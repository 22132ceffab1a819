import json
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from aiohttp.test_utils import unused_port

from backsoon.adapters.claude import Claude
from backsoon.adapters.prices import cost_of
from backsoon.adapters.sandbox import model as sim
from backsoon.adapters.sandbox.model import SimulatedModel, call, say
from backsoon.policies.model import ModelError, ModelRequest, Usage, effort_change, text_block

LOOK = {"name": "look", "description": "Looks.", "input_schema": {"type": "object"}}
ASK = ModelRequest("claude-sonnet-5-6", "Be brief. " * 300, [{"role": "user", "content": "Why?"}], [LOOK])


@pytest.fixture
def model():
    return SimulatedModel()


@pytest.fixture
async def claude(model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "not-ours")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer not-ours\nX-Other: not-ours")
    app = web.Application()
    app.add_routes(model.routes())
    async with Server(app) as server:
        client = Claude("made-up", str(server.make_url("")))
        yield client
        await client.close()


def after(request, response, *extra):
    results = [{"type": "tool_result", "tool_use_id": c.id, "content": "seen " * 400} for c in response.calls]
    turns = [{"role": "assistant", "content": response.content}, {"role": "user", "content": results}, *extra]
    return replace(request, messages=[*request.messages, *turns])


async def test_text_is_heard_as_it_arrives_and_priced(model, claude):
    model.script, heard = lambda _: sim.slowly("Be", "cause.", gap=0.001), []
    response = await claude.complete(ASK, heard.append)
    assert (heard, response.text, response.stop, response.calls) == (["Be", "cause."], "Because.", "end_turn", [])
    usage = response.usage
    assert response.cost == pytest.approx((2 * usage.input + 2.5 * usage.cache_write + 10 * usage.output) / 1e6)


async def test_only_the_given_key_is_sent(model, claude):
    await claude.complete(ASK)
    assert "made-up" in model.requests[0].headers["Authorization"]
    assert "not-ours" not in json.dumps(model.requests[0].headers)


async def test_a_plain_question_caches_only_the_prefix_and_a_loop_its_tail(model, claude):
    model.script, request, responses = lambda _: call("look", at="é" * 200), ASK, []
    for _ in range(3):
        responses.append(await claude.complete(request))
        request = after(request, responses[-1])
    first, second, third = (response.usage for response in responses)
    assert responses[0].calls[0].arguments == {"at": "é" * 200}
    assert first.input > 0 and second.cache_read == first.cache_write
    assert (third.input, third.cache_read) == (0, second.prompt)


@pytest.mark.parametrize(
    ("fault", "expected", "billed"),
    [
        (sim.rate_limited(7), {"retryable": True, "retry_after": 7}, False),
        (sim.OVERLOADED, {"retryable": True}, False),
        (sim.SPEND_CAP, {"retryable": False}, False),
        (sim.Failure(402, "billing_error"), {"retryable": False}, False),
        (sim.BAD_KEY, {"retryable": False}, False),
        (sim.TOO_LONG, {"retryable": False, "too_long": True}, False),
        (sim.CONTEXT_EXCEEDED, {"retryable": False, "too_long": True}, True),
        (sim.STREAM_ERROR, {"retryable": True}, True),
        (sim.EARLY_CLOSE, {"retryable": True}, True),
        (sim.CONNECTION_RESET, {"retryable": True}, True),
        (sim.cut_off(call("look", at="everything")), {"retryable": True, "cut_off": True}, True),
        (sim.cut_off([]), {"retryable": True, "cut_off": True}, True),
        (sim.Reply(call("look"), stop="schema_enforcement_failed"), {"retryable": True}, True),
        (sim.Reply(say("Hm"), stop="something_new"), {"retryable": True}, True),
    ],
)
async def test_a_fault_is_one_attempt_and_one_error(model, claude, fault, expected, billed):
    model.script = lambda _: fault
    with pytest.raises(ModelError) as caught:
        await claude.complete(ASK)
    assert {name: getattr(caught.value, name) for name in expected} == expected
    assert (len(model.requests), caught.value.cost > 0) == (1, billed)


async def test_a_model_that_cannot_be_reached_costs_nothing():
    claude = Claude("made-up", f"http://127.0.0.1:{unused_port()}")
    with pytest.raises(ModelError) as caught:
        await claude.complete(ASK)
    await claude.close()
    assert (caught.value.retryable, caught.value.cost) == (True, 0)


async def test_a_refusal_runs_no_calls(model, claude):
    model.script = lambda _: sim.Reply(call("look"), stop="refusal")
    response = await claude.complete(ASK)
    assert (response.refusal, response.calls) == ("general_harms", [])


async def test_a_paused_turn_can_be_sent_back(model, claude):
    model.script = sim.in_turn(sim.PAUSE_TURN, say("Found it."))
    paused = await claude.complete(ASK)
    resumed = replace(ASK, messages=[*ASK.messages, {"role": "assistant", "content": paused.content}])
    assert (await claude.complete(resumed)).text == "Found it."


async def test_a_change_of_effort_keeps_the_cache_and_is_dropped_for_a_model_that_rejects_it(model, claude):
    model.script = lambda _: call("look")
    second = after(ASK, await claude.complete(ASK))
    before = await claude.complete(second)
    third = after(second, before, effort_change("high"))
    assert (await claude.complete(third)).usage.cache_read == before.usage.prompt

    rejection = sim.Failure(400, "invalid_request_error", "effort cannot be changed on this model")
    model.script = lambda request: rejection if "effort" in request.text else say("Done.")
    assert [(await claude.complete(third)).text for _ in range(2)] == ["Done."] * 2
    assert len(model.requests) == 6


async def test_half_a_surrogate_pair_is_sent_as_valid_text(model, claude):
    await claude.complete(replace(ASK, messages=[{"role": "user", "content": "Why \ud83d?"}]))
    assert model.requests[0].tail == "Why ??"


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda r: replace(r, system="Other."), "signature"),
        (lambda r: replace(r, tools=[LOOK | {"description": "Other."}]), "signature"),
        (lambda r: replace(r, messages=[{"role": "user", "content": "How?"}, *r.messages[1:]]), "signature"),
        (lambda r: replace(r, messages=[*r.messages[:2], {"role": "user", "content": "And?"}]), "tool_result"),
        (lambda r: replace(r, messages=[*r.messages, {"role": "assistant", "content": "So"}]), "prefill"),
        (lambda r: replace(r, messages=[*r.messages, {"role": "user", "content": [text_block("")]}]), "non-empty"),
        (lambda r: replace(r, tools=[LOOK | {"defer_loading": True}]), "defer_loading"),
        (lambda r: replace(r, schema={"type": "object"}), "additionalProperties"),
    ],
)
async def test_the_simulated_model_rejects_what_the_api_does(model, claude, edit, complaint):
    model.script = lambda _: call("look")
    request = after(ASK, await claude.complete(ASK))
    with pytest.raises(ModelError, match=complaint):
        await claude.complete(edit(request))


async def test_an_image_is_not_estimated_by_its_length(claude):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 4_000_000}}
    with_image = claude.estimate(replace(ASK, messages=[{"role": "user", "content": [image]}]))
    assert claude.estimate(ASK) < with_image < claude.estimate(ASK) + 0.01


async def test_a_model_can_be_looked_up(claude):
    assert (await claude.describe("claude-sonnet-5-6"))["lifecycle"] == "active"
    with pytest.raises(ModelError, match="BACKSOON_MODEL"):
        await claude.describe("sonet")


def test_prices_follow_tiers_and_an_unknown_model_is_dear():
    assert cost_of("claude-haiku-5-5", Usage(input=100_000)) == pytest.approx(0.01)
    assert cost_of("claude-haiku-5-5", Usage(input=200_000)) == pytest.approx(0.1)
    assert cost_of("claude-sonnet-5-6", Usage(searches=1)) == pytest.approx(0.01)
    assert cost_of("some-gateway-alias", Usage(input=1000)) > cost_of("claude-opus-5-6", Usage(input=1000))
