"""The commands that read the database from outside the bot: `backsoon audit` and `backsoon report`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

from sqlalchemy.exc import DBAPIError

from backsoon.adapters.export import write_csv, write_json_lines
from backsoon.bot.operations.logs import describe_error
from backsoon.bot.settings import Settings
from backsoon.policies.schedule import parse_time
from backsoon.policies.types import Refused
from backsoon.storage.database import Database, Tx
from backsoon.storage.reporting import AUDIT_COLUMNS, audit_trail


def export_audit(
    settings: Settings, out: TextIO, *, csv: bool, since: str | None, until: str | None, **equal: Any
) -> None:
    start, end = (None if given is None else parse_time(given, "UTC") for given in (since, until))
    if start is not None and end is not None and start >= end:
        raise Refused("--since must be earlier than --until.")
    for option in ("channel", "actor"):
        if equal.get(option) and not re.fullmatch(r"[A-Z][A-Z0-9_]+|all", equal[option]):
            raise Refused(f"--{option} takes an id as Slack shows it, such as C024BE91L or U0G9QF9C6, not a name.")
    with reading(settings) as tx:
        records = (row | {"at": _iso(row["at"])} for row in audit_trail(tx, start, end, **equal))
        if csv:
            write_csv(records, AUDIT_COLUMNS, out)
        else:
            write_json_lines(records, out)


def write_report(settings: Settings, target: Path, days: int) -> None:
    from backsoon.bot.cli.report import report  # loads jinja2

    with reading(settings) as tx:
        html = report(tx, days)
    write_page(target, html)


def write_page(target: Path, html: str) -> None:
    try:
        target.write_text(html, encoding="utf-8")
    except OSError as error:
        raise Refused(f"Cannot write {target}: {error.strerror}.") from None


@contextmanager
def reading(settings: Settings) -> Iterator[Tx]:
    if settings.sqlite_path and not settings.sqlite_path.is_file():
        raise Refused(f"There is no database at {settings.sqlite_path}. Check BACKSOON_DATABASE_URL.")
    try:
        with closing(Database(settings.database_url)) as db, db.reading() as tx:
            yield tx
    except DBAPIError as error:
        raise Refused(
            f"Cannot read the database: {describe_error(error)}. Check BACKSOON_DATABASE_URL, "
            "and that `backsoon serve` has run on it."
        ) from None


def _iso(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
