"""Queries on notes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlmodel import col, delete, func, select, update

from backsoon.policies.recall import Note
from backsoon.policies.reconcile import Change
from backsoon.storage import marks
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Note as Row
from backsoon.storage.memory_tables import Origin

MOVES = "channel_moves"

# In the order of Note's fields. Leaving out the vector and the ORM makes a shortlist several times quicker to load.
_NOTES = sa.select(
    *map(col, (Row.id, Row.text, Row.importance, Row.at, Row.channel, Row.sources, Row.owner, Row.thread))
)


def _load(tx: Tx, query: sa.Select[*tuple[Any, ...]]) -> list[Note]:
    return [
        Note(id, text, importance, at, channel, frozenset(sources), owner, thread)
        for id, text, importance, at, channel, sources, owner, thread in tx.connection().execute(query)
    ]


def by_ids(tx: Tx, ids: Collection[int]) -> list[Note]:
    return _load(tx, _NOTES.where(col(Row.id).in_(ids)))


def newest(tx: Tx, channels: Collection[str], owner: str | None, most: int, before: int | None = None) -> list[Note]:
    """Those made in the channels, and the owner's from anywhere. `before` is an id."""
    latest = (_NOTES.where(col(Row.id) < before) if before else _NOTES).order_by(col(Row.id).desc()).limit(most)
    # One query for each, as with OR the database would sort all of their notes.
    whose = [col(Row.channel) == channel for channel in channels] + ([col(Row.owner) == owner] if owner else [])
    found = {note.id: note for condition in whose for note in _load(tx, latest.where(condition))}
    return [found[number] for number in sorted(found, reverse=True)[:most]]


def after(tx: Tx, id: int, most: int) -> tuple[float | None, Sequence[Row]]:
    """With the count of channels that have changed their id, since each such change rewrites older rows."""
    return marks.get(tx, MOVES), tx.exec(select(Row).where(Row.id > id).order_by(col(Row.id)).limit(most)).all()


def added_since(tx: Tx, id: int, channel: str) -> bool:
    return bool(tx.exec(select(func.count()).where(Row.id > id, Row.channel == channel)).one())


def set_vectors(tx: Tx, rows: Iterable[Row]) -> None:
    for row in rows:
        tx.exec(update(Row).where(col(Row.id) == row.id).values(model=row.model, vector=row.vector))


def add(tx: Tx, note: Note, model: str, vector: bytes, origins: Iterable[str] = ()) -> Note:
    """`origins` are the `ts` of messages in the note's channel."""
    row = Row(
        channel=note.channel,
        thread=note.thread,
        owner=note.owner,
        at=note.at,
        importance=note.importance,
        sources=sorted(note.sources),
        text=note.text,
        model=model,
        vector=vector,
    )
    tx.add(row)
    tx.flush()
    tx.add_all(Origin(channel=note.channel, ts=ts, note_id=row.id) for ts in set(origins))
    return replace(note, id=row.id)


def apply(tx: Tx, change: Change, model: str, vector: bytes, origins: Iterable[str]) -> Note:
    remove(tx, [note.id for note in change.drop])
    kept = change.keep
    if not kept.id:
        return add(tx, kept, model, vector, origins)
    tx.exec(update(Row).where(col(Row.id) == kept.id).values(at=kept.at, importance=kept.importance))
    return kept


def remove(tx: Tx, ids: Collection[int]) -> None:
    tx.exec(delete(Row).where(col(Row.id).in_(ids)))


def from_message(tx: Tx, channel: str, ts: str) -> list[Note]:
    return _load(tx, _NOTES.join(Origin).where(col(Origin.channel) == channel, col(Origin.ts) == ts))


def top_level_origins(tx: Tx, channel: str, since: str) -> Sequence[str]:
    """Latest first."""
    query = select(Origin.ts).join(Row).where(Origin.channel == channel, Origin.ts >= since, Origin.ts == Row.thread)
    return tx.exec(query.distinct().order_by(col(Origin.ts).desc())).all()
