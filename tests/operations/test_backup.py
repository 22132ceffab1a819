import sqlite3
import threading
from contextlib import closing

import pytest

from backsoon.policies.types import Refused
from backsoon.storage.backup import back_up


@pytest.fixture
def live(tmp_path):
    with closing(sqlite3.connect(tmp_path / "live.db", check_same_thread=False)) as connection:
        connection.executescript("pragma journal_mode=wal; create table entries (amount, padding)")
        yield connection


def test_a_backup_taken_during_writes_holds_only_whole_transactions(tmp_path, live):
    writing, done = threading.Event(), threading.Event()

    def write():
        while not done.is_set():
            with live:
                live.executemany("insert into entries values (?, zeroblob(2000))", [(1,), (-1,)])
            writing.set()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        writing.wait()
        for number in range(5):
            back_up(tmp_path / "live.db", tmp_path / f"copy{number}.db")
    finally:
        done.set()
        writer.join()
    copies = sorted(tmp_path.glob("copy*"))
    assert len(copies) == 5  # and so no -wal file beside any
    for path in copies:
        assert path.stat().st_mode & 0o777 == 0o600
        with closing(sqlite3.connect(path)) as copy:
            assert copy.execute("select count(*) > 0, sum(amount) from entries").fetchone() == (1, 0)


@pytest.mark.parametrize(
    ("source", "target", "complaint"),
    [
        ("absent.db", "copy.db", "There is no database"),
        ("live.db", "notes.txt", "never overwrites"),
        ("live.db", "absent/copy.db", "Cannot write .*No such file"),
        ("notes.txt", "copy.db", "not a database"),
    ],
)
def test_a_backup_that_cannot_be_made_says_why_and_leaves_nothing(tmp_path, live, source, target, complaint):
    (tmp_path / "notes.txt").write_text("notes " * 100)
    before = set(tmp_path.iterdir())
    with pytest.raises(Refused, match=complaint):
        back_up(tmp_path / source, tmp_path / target)
    assert set(tmp_path.iterdir()) == before and (tmp_path / "notes.txt").read_text() == "notes " * 100
