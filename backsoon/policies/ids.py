"""The ids that people see: R12 for a re-entry, P7 for a proposal."""

import re

from backsoon.policies.output import clip
from backsoon.policies.types import Refused


def reentry_number(text: str | int) -> int:
    return _number(str(text), "R", "re-entry")


def proposal_number(text: str) -> int:
    return _number(text, "P", "proposal")


def _number(text: str, letter: str, kind: str) -> int:
    if found := re.fullmatch(rf"#?{letter}?([0-9]{{1,9}})", text.strip(), re.IGNORECASE):
        return int(found[1])
    raise Refused(f"{clip(text, 40)!r} is not the id of a {kind}. One looks like {letter}12.")
