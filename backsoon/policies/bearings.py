"""Where a run has got to, beyond its transcript. It is stored with every step, and holds no text."""

from dataclasses import dataclass, field

from backsoon.policies.depth import Course, Plan, Posture
from backsoon.policies.model import Effort
from backsoon.policies.types import Json

USUAL_EFFORT: Effort = "medium"


@dataclass(slots=True)
class Bearings:
    course: Course = field(default_factory=lambda: Course(base_cap=0))
    plan: Plan = field(default_factory=lambda: Plan(Posture.DIRECT))  # as the model was last told
    opening_posture: Posture = Posture.DIRECT  # after the first step
    effort: Effort = USUAL_EFFORT
    window: int = 0  # the position of the first message that the model still sees
    pinned: list[tuple[int, int]] = field(default_factory=list)  # (message, block) of each summary and added request
    withheld: list[tuple[int, int]] = field(default_factory=list)  # and of each file that the API refused
    last_resort: bool = False  # the step under way was the best of several, and nothing better is in sight
    warned_at: float | None = None  # the share of its cost or time that was spent when it was told to wrap up
    pauses: int = 0  # times that it has been resumed

    def record(self, spent: float) -> Json:
        """What was predicted of the run, for calibration."""
        course = self.course
        return {
            "difficulty": course.opening_difficulty,
            "posture": self.opening_posture,
            "opening": course.opening,
            "peak_difficulty": course.peak_difficulty,
            "steps": course.steps,
            "wrap_up": None if self.warned_at is None else spent - self.warned_at,
        }
