"""Reads the files that an admin writes by hand."""

from pathlib import Path

from backsoon.adapters.text import decode
from backsoon.policies.types import Refused

MOST_BYTES = 1_000_000


def read_text_file(path: Path) -> str:
    """The text of a configuration file, whichever editor or shell saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MOST_BYTES:
        raise Refused(f"{path} is larger than {MOST_BYTES:,} bytes, the limit for a configuration file.")
    if (text := decode(data)) is None:
        raise Refused(f"{path} is not text. Save it as UTF-8.")
    return text
