"""Copies a SQLite database that may be in use."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from backsoon.policies.types import Refused


def back_up(source: Path, target: Path) -> None:
    """Writes one consistent, checked, self-contained file of mode 0600. It appears whole or not at all."""
    if not source.is_file():
        raise Refused(f"There is no database at {source}. Check BACKSOON_DATABASE_URL.")
    if target.exists():
        raise Refused(f"{target} exists, and a backup never overwrites. Choose another name.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backsoon-") as folder:
            draft = Path(folder, "copy.db")
            draft.touch(mode=0o600)
            with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(draft)) as copy:
                live.backup(copy)  # in one step, which reads one snapshot and holds up no writer
                copy.execute("pragma journal_mode=delete")
                (verdict,) = copy.execute("pragma quick_check(1)").fetchone()
            if verdict != "ok":
                raise Refused(f"{source} is damaged, so no backup was kept: {' '.join(verdict.split())}")
            draft.rename(target)
    except OSError as error:
        raise Refused(f"Cannot write {target}: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise Refused(f"Cannot copy {source}: {error}.") from None
