"""Named numbers: counters, and the times when something was last so."""

from sqlalchemy import bindparam, text
from sqlmodel import col, delete, select

from backsoon.storage.database import Tx
from backsoon.storage.tables import Mark

_GET = select(Mark.value).where(Mark.name == bindparam("name"))
_PUT = text("INSERT INTO mark (name, value) VALUES (:name, :value) ON CONFLICT (name) DO UPDATE SET value = :value")


def get(tx: Tx, name: str) -> float | None:
    return tx.connection().scalar(_GET, {"name": name})


def put(tx: Tx, name: str, value: float) -> None:
    tx.connection().execute(_PUT, {"name": name, "value": float(value)})


def drop(tx: Tx, name: str) -> None:
    tx.connection().execute(delete(Mark).where(col(Mark.name) == name))


def increment(tx: Tx, name: str) -> int:
    """Writers take turns, so a larger number was also committed later."""
    value = int(get(tx, name) or 0) + 1
    put(tx, name, value)
    return value
