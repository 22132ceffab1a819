"""The words for a run's kind, state and ending."""

from enum import StrEnum


class RunKind(StrEnum):
    TURN = "turn"
    WAKE = "wake"
    MISSION = "mission"
    SUBAGENT = "subagent"


class RunState(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"  # ended for now; a verdict on one of its tool calls continues it
    ENDED = "ended"


class Ending(StrEnum):
    FINISHED = "finished"
    QUIET = "quiet"
    CUT_OFF = "cut_off"  # by a bound
    STUCK = "stuck"
    STOPPED = "stopped"  # by a person
    FAILED = "failed"
    AWAITING = "awaiting"  # a verdict on a tool call
