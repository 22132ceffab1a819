"""Alembic migrations. A released revision never changes: add a new one."""

from pathlib import Path

import sqlalchemy as sa

from backsoon.policies.types import Refused
from backsoon.storage.database import Database

HERE = Path(__file__).parent


def is_current(connection: sa.Connection) -> bool:
    known = sorted(path.name.partition("_")[0] for path in (HERE / "versions").glob("[0-9]*.py"))
    current = None
    if sa.inspect(connection).has_table("alembic_version"):
        current = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if current and current not in known:
        raise Refused(f"The database was written by a newer Backsoon (format {current}). Upgrade this one.")
    return current == known[-1]


def migrate(db: Database) -> None:
    """Brings the schema up to date. Workers that start together take turns, and the later ones find nothing to do."""
    with db.locked() as connection:
        if is_current(connection):
            return
        from alembic import command, config  # slow to import, and rarely needed

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(HERE).replace("%", "%%"))
        command.upgrade(settings, "head")
