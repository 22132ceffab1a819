"""The words for a run's kind, state and ending."""

from dataclasses import dataclass
from enum import StrEnum

from backsoon.policies.ledger import Ledger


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


@dataclass(frozen=True, slots=True)
class Result:
    ending: Ending
    text: str = ""  # what there is to say
    reason: str = ""  # why it ended, unless it simply finished


def best_so_far(ending: Ending, reason: str, ledger: Ledger, text: str = "") -> Result:
    """With no answer from the model, the ledger is the best there is."""
    if not text.strip():
        return Result(ending, ledger.render(), reason)
    unsaid = Ledger(open_questions=[question for question in ledger.open_questions if question not in text])
    return Result(ending, f"{text.strip()}\n\n{unsaid.render()}".strip(), reason)


def words_for(result: Result) -> str:
    """Every run ends in words: its answer, the best so far with the bound that it met, or a plain error."""
    text = result.text.strip()
    if result.ending is Ending.FAILED:
        return f"I could not finish this. {result.reason}"
    if result.ending in (Ending.CUT_OFF, Ending.STUCK):
        return f"{text}\n\n_This run stopped early: {result.reason}._" if text else f"I had to stop: {result.reason}."
    return text or "I have nothing to add."
