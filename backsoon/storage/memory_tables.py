"""The tables of memory, instructions and missions. They stay empty while those features are off."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from backsoon.storage.tables import NEVER_REUSE_IDS, json_of, words


class Note(SQLModel, table=True):
    """Its text never changes, and ids only grow: a worker keeps its vectors current by reading the newer rows."""

    __table_args__ = (Index("ix_note_channel_at", "channel", "at"), NEVER_REUSE_IDS)

    id: int = Field(default=None, primary_key=True)
    channel: str
    thread: str
    owner: str
    at: float
    importance: int
    sources: list[str] = json_of(list)
    text: str = words()
    model: str  # that made the vector
    vector: bytes


class Origin(SQLModel, table=True):
    """A Slack message that a note came from. Deleting the message deletes the note."""

    channel: str = Field(primary_key=True)
    ts: str = Field(primary_key=True)
    note_id: int = Field(primary_key=True, index=True, foreign_key="note.id", ondelete="CASCADE")
