"""How deep a run goes: its difficulty, step cap and posture, and when it must wrap up.

Invariants:
- A course is a fold over the run's observations.
- The cap never shrinks, and never passes the hard cap.
- Evidence drying up only advises the model to answer, and not while a question is open. The run is made to end by
  being stuck, by its cap or by a bound, in that order.
"""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from backsoon.policies.evidence import Observation
from backsoon.policies.model import Effort

SMOOTHING = 0.5  # the weight of the latest step
RESEARCH_FROM, EXPANDING_FROM = 0.3, 0.7  # difficulty
DRY_UNDER, DRY_STEPS = 0.1, 2  # novelty, and for how long
PRODUCTIVE_FROM = 0.2  # smoothed novelty
FORECAST_MARGIN = 1.25


class Signals(NamedTuple):
    """The grounds for difficulty, each from 0 to 1."""

    tools: float = 0.0
    sources: float = 0.0
    novelty: float = 0.0
    friction: float = 0.0
    questions: float = 0.0


# How hard each would make a run look by itself. They combine as independent chances, so no single one is needed.
WEIGHTS = Signals(tools=0.3, sources=0.8, novelty=0.5, friction=0.2, questions=0.7)


@dataclass(frozen=True, slots=True)
class DepthRules:
    floor: int = 6
    ceiling: int = 40
    hard_cap: int = 60
    escalations: int = 3
    stuck_after: int = 3
    weight: float = 1.0
    finalize_threshold: float = 0.85
    predictor: tuple[float, ...] = ()  # learned: log steps as a linear function of `Course.opening`

    def cap_for(self, difficulty: float) -> int:
        widened = self.floor + max(0, self.ceiling - self.floor) * min(1.0, self.weight * difficulty)
        return min(round(widened), self.hard_cap)

    def forecast(self, difficulty: float, opening: tuple[float, ...]) -> float:
        """The steps that a run is expected to need, judged after its first."""
        if not self.predictor:
            return self.cap_for(difficulty)
        log_steps = sum(weight * value for weight, value in zip(self.predictor, (1.0, *opening), strict=True))
        return math.exp(min(max(log_steps, 0.0), math.log(self.hard_cap)))


class Posture(StrEnum):
    DIRECT = "direct"
    RESEARCH = "research"
    EXPANDING = "expanding"
    FINALIZING = "finalizing"


class Bound(StrEnum):
    STUCK = "stuck"
    STEPS = "steps"
    COST = "cost"
    DEADLINE = "deadline"


@dataclass(frozen=True, slots=True)
class Manner:
    """What a posture sets."""

    guidance: str
    result_share: float  # of the largest tool result
    disclosed: int  # deferred tools that one search loads
    effort: Effort


MANNERS = {
    Posture.DIRECT: Manner("This looks simple now. Answer as soon as you can.", 0.5, 3, "medium"),
    Posture.RESEARCH: Manner(
        "Record findings and open questions with update_ledger alongside your other calls.", 0.75, 5, "medium"
    ),
    Posture.EXPANDING: Manner(
        "This is hard. Try other sources and tools, make independent calls together, and check what conflicts.",
        1.0,
        10,
        "high",
    ),
    Posture.FINALIZING: Manner(
        "Little new is turning up. Unless something remains to be done, answer from what you have.", 0.25, 1, "medium"
    ),
}

REASONS = {
    Bound.STUCK: "several steps in a row turned up nothing new",
    Bound.STEPS: "it reached its limit of steps",
    Bound.COST: "it reached its cost ceiling",
    Bound.DEADLINE: "it reached its time limit",
}


@dataclass(frozen=True, slots=True)
class Course:
    """How a run has gone so far."""

    base_cap: int
    steps: int = 0
    difficulty: float = 0.0
    escalations: int = 0
    stalls: int = 0  # steps in a row without progress
    dry: int = 0  # steps in a row with little that was new
    novelty: float = 0.0
    friction: float = 0.0
    sources: int = 0
    open_questions: int = 0
    missed: bool = False  # some step has come back with nothing
    tools: frozenset[str] = frozenset()
    seen: frozenset[int] = field(default=frozenset(), repr=False)
    opening: tuple[float, ...] = ()  # what was known after the first step
    opening_difficulty: float = 0.0
    peak_difficulty: float = 0.0

    @property
    def signals(self) -> Signals:
        return Signals(
            tools=_saturate(max(0, len(self.tools) - 1), half=2),
            sources=_saturate(self.sources, half=8),
            novelty=self.novelty,
            friction=self.friction,
            questions=_saturate(self.open_questions, half=2),
        )

    def cap(self, rules: DepthRules) -> int:
        return min(self.base_cap + self.escalations * rules.floor, rules.hard_cap)


@dataclass(frozen=True, slots=True)
class Plan:
    """How to take the next step."""

    posture: Posture
    bound: Bound | None = None  # why the run is being brought to an end
    last: bool = False  # no tool may be called

    @property
    def manner(self) -> Manner:
        return MANNERS[self.posture]

    @property
    def guidance(self) -> str:
        if not self.bound:
            return self.manner.guidance
        answer = "give your best answer so far, and say what is still open."
        if self.last:
            return f"This run must end because {REASONS[self.bound]}. Without calling a tool, {answer}"
        return f"This run is near its limit ({self.bound}). You have one more step to save your work; then {answer}"


def begin(rules: DepthRules, open_questions: int = 0) -> Course:
    """Before any step, the only evidence is what the ledger leaves open."""
    course = Course(base_cap=0, open_questions=open_questions)
    difficulty = _difficulty(course.signals)
    return replace(course, base_cap=rules.cap_for(difficulty), difficulty=difficulty, peak_difficulty=difficulty)


def advance(course: Course, step: Observation, rules: DepthRules) -> Course:
    course = replace(
        course,
        steps=course.steps + 1,
        sources=course.sources + step.sources,
        open_questions=step.open_questions,
        tools=course.tools.union(step.tools),
        seen=course.seen.union(step.marks),
    )
    if not step.only_noted:
        course = _weigh_progress(course, step, rules)
    difficulty = _smooth(course.difficulty, _difficulty(course.signals))
    cap = max(course.base_cap, rules.cap_for(difficulty))
    if course.steps == 1:
        size = min(1.0, math.log1p(step.new_chars) / 12)
        course = replace(course, opening=(*course.signals, size), opening_difficulty=difficulty)
        if rules.predictor:
            cap = max(cap, min(rules.ceiling, round(FORECAST_MARGIN * rules.forecast(difficulty, course.opening))))
    peak = max(course.peak_difficulty, difficulty)
    course = replace(course, difficulty=difficulty, base_cap=cap, peak_difficulty=peak)
    productive = course.novelty >= PRODUCTIVE_FROM or step.acted
    if productive and course.escalations < rules.escalations and course.steps >= course.cap(rules) < rules.hard_cap:
        return replace(course, escalations=course.escalations + 1)
    return course


def plan(course: Course, rules: DepthRules, cost: float, time: float, warned: bool = False) -> Plan:
    """`cost` and `time` are the shares spent of those bounds; `warned` is whether the last plan named a bound."""
    if course.stalls >= rules.stuck_after:
        return Plan(Posture.FINALIZING, Bound.STUCK, last=True)
    if course.steps >= course.cap(rules):
        return Plan(Posture.FINALIZING, Bound.STEPS, last=True)
    share, bound = max((course.steps / rules.hard_cap, Bound.STEPS), (cost, Bound.COST), (time, Bound.DEADLINE))
    if share > rules.finalize_threshold or share >= 1:
        # Forbidding tools loses the cached history, so while there is room the model is first asked in words.
        return Plan(Posture.FINALIZING, bound, last=warned or share >= (1 + rules.finalize_threshold) / 2)
    if course.dry >= DRY_STEPS and course.sources and not course.open_questions:
        return Plan(Posture.FINALIZING)
    if course.difficulty >= EXPANDING_FROM or (course.stalls and course.open_questions):
        return Plan(Posture.EXPANDING)
    return Plan(Posture.RESEARCH if course.difficulty >= RESEARCH_FROM else Posture.DIRECT)


def _weigh_progress(course: Course, step: Observation, rules: DepthRules) -> Course:
    if step.progress:
        stalls = 0
    elif step.last_resort:
        stalls = rules.stuck_after
    else:  # that there is nothing to find is news, once
        stalls = course.stalls + (course.missed or course.sources > 0)
    return replace(
        course,
        stalls=stalls,
        missed=course.missed or not step.progress,
        dry=0 if step.acted or step.novelty >= DRY_UNDER else course.dry + 1,
        novelty=_smooth(course.novelty, step.novelty),
        friction=_smooth(course.friction, step.friction),
    )


def _difficulty(signals: Signals) -> float:
    return 1 - math.prod(1 - weight * signal for weight, signal in zip(WEIGHTS, signals, strict=True))


def _smooth(before: float, now: float) -> float:
    return before + SMOOTHING * (now - before)


def _saturate(count: int, half: int) -> float:
    return count / (count + half)
