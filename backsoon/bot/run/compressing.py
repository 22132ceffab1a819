"""Summarising a full window, once, and opening the next."""

from backsoon.bot import meter
from backsoon.bot.run import seed, steering
from backsoon.bot.run.frame import Frame
from backsoon.policies import compression
from backsoon.policies.bearings import USUAL_EFFORT
from backsoon.policies.compression import SUMMARISE
from backsoon.policies.model import ModelError, ModelRequest, text_block


def is_due(frame: Frame) -> bool:
    """A run that is being brought to an end answers best from the evidence itself."""
    if frame.bearings.plan.bound or frame.mid_turn or frame.mid_search:
        return False
    return compression.is_full(frame.window, frame.bot.settings.context_tokens)


async def compress(frame: Frame) -> None:
    bearings = frame.bearings
    kept = compression.opening(frame.visible, bearings.pinned, await _summary(frame))
    tail = filter(None, [seed.ledger_section(frame), f"Go on from there. {bearings.plan.guidance}"])
    bearings.window, bearings.effort = len(frame.messages), USUAL_EFFORT
    bearings.pinned.append((bearings.window, len(kept) - 1))
    frame.messages.append({"role": "user", "content": [*kept, text_block("\n\n".join(tail))]})
    steering.set_effort(frame)


async def _summary(frame: Frame) -> str:
    """Asked for in place, the window is read from the cache."""
    try:
        response = None if frame.mid_turn else await frame.ask_aside(SUMMARISE)
        if response and response.text.strip() and not response.calls:
            return response.text
    except ModelError as error:
        if not error.too_long:
            raise
    messages = [{"role": "user", "content": f"{compression.abridged(frame.window)}\n\n{SUMMARISE}"}]
    response = await meter.complete(frame.bot, frame, ModelRequest(frame.run.model, frame.prefix.system, messages))
    if not response.text.strip():
        raise ModelError("The model would not summarise its work so far.")
    return response.text
