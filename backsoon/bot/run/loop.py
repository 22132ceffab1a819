"""The agent loop: ask the model, run its tools, take stock, and go round again, until it answers or meets a bound.

Turns, woken runs and subagents all run here. It can be entered at any stored point of a run.
"""

import asyncio

from backsoon.bot import meter
from backsoon.bot.run import compressing, steering, weighing
from backsoon.bot.run.frame import AtCeiling, Frame
from backsoon.bot.tools.base import EndRun, call_tools
from backsoon.policies.depth import REASONS, Bound
from backsoon.policies.evidence import Purpose, has_acted, said_already
from backsoon.policies.files import refused_files
from backsoon.policies.model import ModelError, ModelResponse
from backsoon.policies.runs import Ending, Result, best_so_far

MOST_CONTINUATIONS = 5  # of one turn that the API pauses while its own tools work


async def run_loop(frame: Frame) -> Result:
    try:
        async with asyncio.timeout(frame.bot.settings.run_deadline_seconds - frame.elapsed):
            return await _steps(frame)
    except EndRun as end:
        return end.result
    except TimeoutError:
        return _bounded(frame, Bound.DEADLINE)
    except AtCeiling:
        return _bounded(frame, Bound.COST)
    except meter.OverBudget as budget:
        if frame.background and not frame.parent and frame.stored is None:
            raise  # it has not begun, so it can wait
        return best_so_far(Ending.CUT_OFF, f"it reached {budget}", frame.ledger)
    except ModelError as error:
        return Result(Ending.FAILED, reason=str(error))


async def _steps(frame: Frame) -> Result:
    while True:
        if calls := frame.open_calls:
            await frame.save()  # so that a crash in a tool does not repeat the model call
            await steering.take_stock(frame, await call_tools(frame, calls))
        if compressing.is_due(frame):
            await compressing.compress(frame)
        response = await _next_move(frame)
        frame.run.steps += 1
        if result := _ending(frame, response):
            return result


async def _next_move(frame: Frame) -> ModelResponse:
    """Adds the model's next turn to the transcript."""
    for _ in range(MOST_CONTINUATIONS + 1):
        response = await _respond(frame)
        if response.content:
            frame.messages.append({"role": "assistant", "content": response.content})
        if response.stop != "pause_turn":
            break
    return response


async def _respond(frame: Frame) -> ModelResponse:
    """A request that is refused for its size, or for a file, is made again without the cause."""
    try:
        return await weighing.choose(frame) if weighing.is_due(frame) else await frame.ask()
    except ModelError as error:
        if error.too_long and any(message["role"] == "assistant" for message in frame.window):
            await compressing.compress(frame)
            return await _respond(frame)
        if not (error.complaint and (files := refused_files(frame.visible, frame.bearings.window, error.complaint))):
            raise
        frame.bearings.withheld += files
        return await _respond(frame)


def _ending(frame: Frame, response: ModelResponse) -> Result | None:
    plan = frame.bearings.plan
    if response.stop == "refusal":
        return Result(Ending.FAILED, reason=f"The model declined to do this ({response.refusal}).")
    if response.calls and not plan.last:
        return None
    if plan.bound or response.stop == "pause_turn":
        return _bounded(frame, plan.bound or Bound.STEPS, response.text)
    if response.stop == "max_tokens":
        return Result(Ending.CUT_OFF, response.text, "its answer reached the limit on length")
    beside = {Purpose.NOTE} if frame.background else {Purpose.NOTE, Purpose.ACT}  # a remark is no unprompted post
    text = response.text.strip() or said_already(frame.messages, frame.purposes, beside)
    if frame.background and not text and not has_acted(frame.messages, frame.purposes):
        return Result(Ending.FAILED, reason="The model gave no answer.")  # silence has to be chosen
    return Result(Ending.FINISHED, text)


def _bounded(frame: Frame, bound: Bound, text: str = "") -> Result:
    return best_so_far(Ending.STUCK if bound is Bound.STUCK else Ending.CUT_OFF, REASONS[bound], frame.ledger, text)
