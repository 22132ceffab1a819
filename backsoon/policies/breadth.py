"""Weighing several actions before taking one. Only a background run that is unsure pays for this."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from backsoon.policies.depth import Course, Plan, Posture
from backsoon.policies.evidence import signature
from backsoon.policies.model import ToolCall

HARD_START = 0.4  # difficulty before any step: three open questions
_NUMBERS = re.compile(r"\[\s*\d[\d\s.,]*\]")


@dataclass(frozen=True, slots=True)
class BreadthRules:
    candidates: int = 3
    max_candidates: int = 6
    rounds: int = 2
    confidence: float = 0.7


@dataclass(frozen=True, slots=True)
class Candidate:
    call: ToolCall
    score: float


def unsure(course: Course, plan: Plan) -> bool:
    if plan.bound or plan.posture is Posture.FINALIZING:
        return False
    return course.stalls > 0 or (course.steps == 0 and course.difficulty >= HARD_START)


def first_count(course: Course, rules: BreadthRules) -> int:
    """A last resort gets one round, at full width: it is most likely a dead end."""
    return rules.max_candidates if is_last_resort(course) else rules.candidates


def widening(course: Course, scored: Sequence[Candidate], widenings: int, rules: BreadthRules) -> int:
    """How many more candidates to ask for."""
    if widenings >= rules.rounds or best(scored).score >= rules.confidence or is_last_resort(course):
        return 0
    room = max(0, rules.max_candidates - len(scored))
    return -(-room // (rules.rounds - widenings))


def distinct(proposed: Sequence[ToolCall], scored: Sequence[Candidate], limit: int) -> list[ToolCall]:
    known = {signature(candidate.call) for candidate in scored}
    return list({signature(call): call for call in proposed if signature(call) not in known}.values())[:limit]


def best(scored: Sequence[Candidate]) -> Candidate:
    """Of equals, the one proposed first."""
    return max(scored, key=lambda candidate: candidate.score)


def read_scores(answer: str, calls: Sequence[ToolCall], rules: BreadthRules) -> list[Candidate]:
    """If the scores cannot be read, all count as good enough, and the first is taken as it would have been anyway."""
    lists = _NUMBERS.findall(answer)
    try:
        return [Candidate(call, min(1.0, score)) for call, score in zip(calls, json.loads(lists[-1]), strict=True)]
    except (IndexError, ValueError):
        return [Candidate(call, rules.confidence) for call in calls]


def is_last_resort(course: Course) -> bool:
    """The run has looked and found nothing at all. If the best of a weighing brings nothing either, it is stuck."""
    return course.stalls > 0 and not course.sources
