"""Breadth: an unsure background run proposes several actions, scores them, and takes the best.

The weighing is done in asides. Only the chosen call enters the transcript, as if it had been the model's first thought.
"""

from collections.abc import Iterable
from dataclasses import replace

from backsoon.bot.run.frame import Frame
from backsoon.policies import breadth
from backsoon.policies.breadth import BreadthRules, Candidate
from backsoon.policies.evidence import Purpose, signature
from backsoon.policies.model import ModelResponse, ToolCall
from backsoon.policies.types import Feature

PROPOSE = (
    "If you can answer now, do. Otherwise propose {count} different next actions, as {count} tool calls in one "
    "response. Only the most promising will be run."
)
BESIDES = "\nThese looked weak, so propose others:\n{}"
SCORE = (
    "Without calling a tool, rate each of these next actions from 0 to 1 by how likely it is to advance the goal. "
    "Answer with only a JSON list of the numbers, in order.\n{}"
)


def is_due(frame: Frame) -> bool:
    if not (frame.background and frame.bot.has(Feature.BREADTH)) or frame.mid_turn or frame.mid_search:
        return False
    return breadth.unsure(frame.bearings.course, frame.bearings.plan)


async def choose(frame: Frame) -> ModelResponse:
    course, rules = frame.bearings.course, _rules(frame)
    first = await frame.ask_aside(PROPOSE.format(count=breadth.first_count(course, rules)))
    if first.stop == "pause_turn":  # a paused turn can go on only from the very request that began it
        return await frame.ask()
    actions = _actions(frame, first)
    if len(actions) < 2:
        return _keeping(first, first.calls)
    scored = await _score(frame, breadth.distinct(actions, [], rules.max_candidates), rules)
    for widenings in range(rules.rounds):
        if not (count := breadth.widening(course, scored, widenings, rules)):
            break
        more = await frame.ask_aside(PROPOSE.format(count=count) + BESIDES.format(_listed(c.call for c in scored)))
        if not (fresh := breadth.distinct(_actions(frame, more), scored, count)):
            break
        scored += await _score(frame, fresh, rules)
    frame.bearings.last_resort = breadth.is_last_resort(course)
    return _keeping(first, [*(call for call in first.calls if call not in actions), breadth.best(scored).call])


async def _score(frame: Frame, calls: list[ToolCall], rules: BreadthRules) -> list[Candidate]:
    return breadth.read_scores((await frame.ask_aside(SCORE.format(_listed(calls)))).text, calls, rules)


def _actions(frame: Frame, response: ModelResponse) -> list[ToolCall]:
    """Keeping the ledger competes with nothing."""
    return [call for call in response.calls if frame.purposes.get(call.name) is not Purpose.NOTE]


def _keeping(response: ModelResponse, calls: list[ToolCall]) -> ModelResponse:
    """Its thinking is left out, being bound to a question that the transcript does not hold."""
    uses = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in calls]
    return replace(response, content=uses or [block for block in response.content if block["type"] == "text"])


def _listed(calls: Iterable[ToolCall]) -> str:
    return "\n".join(f"{number}. {signature(call)}" for number, call in enumerate(calls, 1))


def _rules(frame: Frame) -> BreadthRules:
    settings = frame.bot.settings
    most = max(settings.breadth_candidates, settings.breadth_max_candidates)
    return BreadthRules(settings.breadth_candidates, most, settings.breadth_rounds, settings.breadth_confidence)
