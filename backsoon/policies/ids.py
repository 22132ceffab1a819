"""The ids that people see: R12 for a re-entry, P7 for a proposal."""

import re

from backsoon.policies.output import clip
from backsoon.policies.types import Refused


def reentry_number(text: str | int) -> int:
    if found := re.fullmatch(r"#?[Rr]?([0-9]{1,9})", str(text).strip()):
        return int(found[1])
    raise Refused(f"{clip(str(text), 40)!r} is not the id of a re-entry. One looks like R12.")
