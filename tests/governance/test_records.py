import csv
import io
import json
import re
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime

import pytest

from backsoon.bot.cli.records import export_audit, write_report
from backsoon.bot.settings import Settings
from backsoon.policies.types import Refused
from backsoon.storage.database import Database
from backsoon.storage.migrations import migrate
from backsoon.storage.tables import Audit
from tests.support.history import fill, insert

MARCH_1 = datetime(2027, 3, 1, tzinfo=UTC).timestamp()


@pytest.fixture
def settings(request, tmp_path):
    postgres = getattr(request, "param", "") == "postgres"
    return Settings(database_url=request.getfixturevalue("postgres_url") if postgres else f"sqlite:///{tmp_path}/b.db")


@pytest.fixture
def db(settings):
    with closing(Database(settings.database_url)) as db:
        migrate(db)
        yield db


def exported(settings, csv=False, since=None, until=None, **equal):
    out = io.StringIO()
    export_audit(settings, out, csv=csv, since=since, until=until, **equal)
    return out.getvalue()


@pytest.mark.parametrize("settings", ["sqlite", "postgres"], indirect=True)
def test_the_export_filters_by_time_and_column_and_the_report_adds_up(settings, db, tmp_path):
    fill(db, runs=50, audit=300)
    rows = [{"at": MARCH_1 + hour * 3600, "kind": "admin", "what": "pause", "actor": f"U{hour}"} for hour in (0, 1, 24)]
    insert(db, Audit, rows)

    def actors(**filters):
        return [json.loads(line)["actor"] for line in exported(settings, kind="admin", **filters).splitlines()]

    assert actors() == ["U0", "U1", "U24"]
    assert actors(since="2027-03-01T02:00+01:00", until="2027-03-02") == actors(actor="U1") == ["U1"]
    assert json.loads(exported(settings, actor="U0"))["at"] == "2027-03-01T00:00:00.000+00:00"

    write_report(settings, tmp_path / "report.html", days=30)
    html = (tmp_path / "report.html").read_text()
    figures = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", html))
    assert figures["Runs"] == "50"
    assert int(figures["Sends allowed"]) == exported(settings, kind="verdict", what="allow").count("\n") > 0
    assert "Nothing recorded" not in html and "reply in C_DEPLOYS" in html and "<td>C_DEPLOYS</td>" in html


def test_a_spreadsheet_gets_no_live_formula(settings, db):
    insert(db, Audit, [{"at": MARCH_1, "kind": "effect", "what": "=1+1", "action": "@cmd", "detail": {"a": ";=2"}}])
    (row,) = csv.DictReader(io.StringIO(exported(settings, csv=True)))
    assert (row["what"], row["action"], row["detail"]) == ("'=1+1", "'@cmd", '{"a": ";\'=2"}')


def test_the_export_does_not_hold_the_trail_in_memory(settings, db, tmp_path):
    insert(db, Audit, ({"at": MARCH_1, "kind": "admin", "what": "x" * 1000} for _ in range(20_000)))
    with (tmp_path / "out").open("w") as out:
        tracemalloc.start()
        export_audit(settings, out, csv=False, since=None, until=None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < (tmp_path / "out").stat().st_size / 3


def test_a_new_database_gives_an_empty_export_and_a_readable_report(settings, db, tmp_path):
    write_report(settings, tmp_path / "report.html", days=1)
    assert "Nothing recorded" in (tmp_path / "report.html").read_text()
    assert exported(settings) == ""


@pytest.mark.parametrize(
    ("filters", "complaint"),
    [
        ({"since": "last week"}, "not an ISO 8601"),
        ({"since": "2027-03-02", "until": "2027-03-01"}, "earlier than"),
        ({"channel": "#general"}, "--channel takes an id"),
        ({"actor": "@ana"}, "--actor takes an id"),
    ],
)
def test_a_filter_that_could_match_nothing_is_refused(settings, db, filters, complaint):
    with pytest.raises(Refused, match=complaint):
        exported(settings, **filters)


def test_a_missing_or_foreign_database_is_named_and_none_is_made(settings):
    with pytest.raises(Refused, match="There is no database"):
        exported(settings)
    assert not settings.sqlite_path.exists()
    settings.sqlite_path.write_text("notes " * 100)
    with pytest.raises(Refused, match="Cannot read the database"):
        exported(settings)
