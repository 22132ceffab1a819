"""Write records as JSON Lines or CSV, one at a time, so that a trail of any length takes little memory."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TextIO

from backsoon.policies.types import Json

# A spreadsheet runs a cell that starts with one of these. Where the list separator is ";", a cell can also start there.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]*+[=+\-@\uff1d\uff0b\uff0d\uff20])")
_JSON = json.JSONEncoder(ensure_ascii=False)


def write_json_lines(records: Iterable[Json], out: TextIO) -> None:
    out.writelines(json.dumps(record) + "\n" for record in records)


def write_csv(records: Iterable[Json], columns: Sequence[str], out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(columns)
    writer.writerows([_cell(record[column]) for column in columns] for record in records)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _as_text(value)
    if isinstance(value, (dict, list)):
        return _as_text(_JSON.encode(value)) if value else ""
    return value


@lru_cache(maxsize=256)  # most columns repeat a few words
def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", cell)
