"""Named numbers: counters, and the times when something was last so."""

from backsoon.storage.database import Tx
from backsoon.storage.tables import Mark


def get(tx: Tx, name: str) -> float | None:
    mark = tx.get(Mark, name)
    return mark.value if mark else None


def put(tx: Tx, name: str, value: float) -> None:
    tx.merge(Mark(name=name, value=value))


def drop(tx: Tx, name: str) -> None:
    if mark := tx.get(Mark, name):
        tx.delete(mark)


def increment(tx: Tx, name: str) -> int:
    """Writers take turns, so a larger number was also committed later."""
    value = int(get(tx, name) or 0) + 1
    put(tx, name, value)
    return value
