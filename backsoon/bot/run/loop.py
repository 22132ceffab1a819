"""The agent loop: ask the model, run its tools, and go round again, until it answers or meets a bound."""

import asyncio

from backsoon.bot import meter
from backsoon.bot.run.frame import Frame
from backsoon.bot.run.request import additions
from backsoon.bot.tools.base import EndRun, call_tools
from backsoon.policies.model import ModelError, ModelRequest, ModelResponse, calls_in, text_block
from backsoon.policies.runs import Ending, Result

STEP_CAP = 30
WRAP_UP = "This run must end because {}. Without calling a tool, give your best answer so far and say what is open."


async def run_loop(frame: Frame) -> Result:
    try:
        async with asyncio.timeout(frame.bot.settings.run_deadline_seconds - frame.elapsed):
            return await _steps(frame)
    except EndRun as end:
        return end.result
    except TimeoutError:
        return _best_so_far(frame, "it reached its time limit")
    except meter.OverBudget as budget:
        if frame.background and frame.stored is None:
            raise  # it has not begun, so it can wait
        return _best_so_far(frame, f"it reached {budget}")
    except ModelError as error:
        return Result(Ending.FAILED, reason=str(error))


async def _steps(frame: Frame) -> Result:
    while True:
        bound = _bound_met(frame)
        if frame.messages[-1]["role"] == "assistant" and (calls := calls_in(frame.messages[-1]["content"])):
            await frame.save()  # so that a crash in a tool does not repeat the model call
            results = [*await call_tools(frame, calls), *await additions(frame)]
            guidance = [text_block(WRAP_UP.format(bound))] if bound else []
            frame.messages.append({"role": "user", "content": [*results, *guidance]})
        response = await _ask(frame, last=bool(bound))
        if response.stop == "refusal":
            return Result(Ending.FAILED, reason="The model declined to do this.")
        if bound:
            return _best_so_far(frame, bound, response.text)
        if response.stop not in ("tool_use", "pause_turn"):
            return Result(Ending.FINISHED, response.text)


async def _ask(frame: Frame, *, last: bool) -> ModelResponse:
    run, prefix = frame.run, frame.prefix
    request = ModelRequest(run.model, prefix.system, frame.messages[:], prefix.tools, no_tools=last)
    response = await meter.complete(frame.bot, frame, request, frame.hear)
    run.steps += 1
    if response.content:
        frame.messages.append({"role": "assistant", "content": response.content})
    return response


def _bound_met(frame: Frame) -> str:
    settings = frame.bot.settings
    bounds = {
        "it reached its limit of steps": frame.run.steps >= STEP_CAP,
        "it reached its cost ceiling": frame.run.cost > settings.finalize_threshold * settings.run_cost_usd,
        "it reached its time limit": frame.elapsed > settings.finalize_threshold * settings.run_deadline_seconds,
    }
    return next((reason for reason, met in bounds.items() if met), "")


def _best_so_far(frame: Frame, reason: str, text: str = "") -> Result:
    """With no answer from the model, the ledger is the best there is."""
    return Result(Ending.CUT_OFF, text.strip() or frame.ledger.render(), reason)
