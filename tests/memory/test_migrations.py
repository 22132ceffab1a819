import importlib
import pkgutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from backsoon import storage
from backsoon.storage.database import Database
from backsoon.storage.migrations import migrate


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_the_migrations_produce_the_declared_schema(backend, request, tmp_path):
    for module in pkgutil.iter_modules(storage.__path__):
        if module.name.endswith("tables"):
            importlib.import_module(f"{storage.__name__}.{module.name}")
    db = Database(request.getfixturevalue("postgres_url") if backend == "postgres" else f"sqlite:///{tmp_path}/db")
    try:
        migrate(db)
        migrate(db)
        with db.sql.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
    finally:
        db.close()
    assert {"task", "note"} <= set(SQLModel.metadata.tables)
