"""Between two steps: see what the last one brought in, ask the policies how to go on, and tell the model."""

from dataclasses import replace

from backsoon.bot.run.frame import Frame
from backsoon.bot.run.request import additions
from backsoon.policies import depth
from backsoon.policies.depth import Bound
from backsoon.policies.evidence import attempts_in, observe
from backsoon.policies.model import effort_change, text_block
from backsoon.policies.types import Json


async def take_stock(frame: Frame, results: list[Json]) -> None:
    """Answers the open calls. All that varies goes into this one message, which is never changed once it is stored."""
    added = [] if frame.mid_search else await additions(frame)
    bearings, rules, position = frame.bearings, frame.bot.depth_rules, len(frame.messages)
    content = [*results, *added]
    frame.messages.append({"role": "user", "content": content})
    bearings.pinned += [(position, index) for index in range(len(results), len(content))]

    attempts = attempts_in(frame.messages[-2:], frame.purposes)
    step = observe(attempts, bearings.course.seen, len(frame.ledger.open_questions), bearings.last_resort)
    course = depth.advance(bearings.course, step, rules)
    bearings.course = replace(course, stalls=0, dry=0) if added else course  # new directions are a fresh start
    bearings.last_resort = False

    told = bearings.plan
    cost, time = frame.spent(ahead=frame.bot.model.estimate(replace(frame.request(), no_tools=True)))
    plan = bearings.plan = depth.plan(bearings.course, rules, cost, time, warned=told.bound is not None)
    if frame.mid_search:
        bearings.plan = plan if plan.bound else told  # a bound holds even unannounced; the rest can wait a step
    else:
        content += [text_block(plan.guidance)] if plan != told else []
        set_effort(frame)
    if course.steps == 1:
        bearings.opening_posture = plan.posture
    if plan.bound in (Bound.COST, Bound.DEADLINE) and bearings.warned_at is None:
        bearings.warned_at = max(frame.spent())


def set_effort(frame: Frame) -> None:
    """By a message, as changing the request's own setting would lose the cache."""
    bearings = frame.bearings
    if bearings.effort != bearings.plan.manner.effort:
        bearings.effort = bearings.plan.manner.effort
        frame.messages.append(effort_change(bearings.effort))
