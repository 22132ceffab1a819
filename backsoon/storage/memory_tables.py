"""The tables of memory, instructions and missions. They stay empty while those features are off."""

from sqlalchemy import Index, text
from sqlmodel import Field, SQLModel, col

from backsoon.storage.tables import NEVER_REUSE_IDS, Task, json_of, words

# Most tasks have no ledger, and orientation must not wade through them. A query has to use these very words.
HAS_LEDGER = text("CAST(ledger_json AS TEXT) != '{}'")
Index("ix_task_ledgers", Task.channel, col(Task.updated_at), sqlite_where=HAS_LEDGER, postgresql_where=HAS_LEDGER)


class Note(SQLModel, table=True):
    """Its text never changes, and ids only grow: a worker keeps its vectors current by reading the newer rows."""

    __table_args__ = (Index("ix_note_channel_id", "channel", "id"), NEVER_REUSE_IDS)

    id: int = Field(default=None, primary_key=True)
    channel: str
    thread: str
    owner: str = Field(index=True)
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


class Episode(SQLModel, table=True):
    """One step of a run, in a line."""

    __table_args__ = (Index("ix_episode_channel_at", "channel", "at"),)

    run_id: str = Field(primary_key=True)
    step: int = Field(primary_key=True)
    task_id: str = Field(index=True)
    channel: str
    thread: str
    at: float = Field(index=True)
    text: str = words()
    sources: list[str] = json_of(list)
    distilled: bool = False  # what people said to its run needs no (further) extraction


class Instruction(SQLModel, table=True):
    """One version of a channel's standing instructions or of a playbook. Rows are only ever added."""

    channel: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    text: str = words()
    author: str
    at: float
    reason: str = words()
    sources: list[str] = json_of(list)


class Amendment(SQLModel, table=True):
    """A change of instructions that the model has proposed."""

    __table_args__ = (Index("ix_amendment_channel_state", "channel", "state"), NEVER_REUSE_IDS)

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)  # (run, tool call): a resumed run does not propose it twice
    channel: str
    name: str
    text: str = words()
    reason: str = words()
    owner: str
    sources: list[str] = json_of(list)
    created_at: float = 0
    state: str  # a policies.instructions.Fate
    decided_by: str = ""
    cards: list[int] = json_of(list)  # deliveries


class Mission(SQLModel, table=True):
    __table_args__ = (NEVER_REUSE_IDS,)

    id: int = Field(default=None, primary_key=True)
    channel: str
    owner: str
    goal: str = words()
    status: str = Field(index=True)  # a policies.missions.Status
    budget_usd: float = 0
    started_at: float = 0
    ends_at: float = 0
    next_at: float = 0  # its next cycle
    cycled_at: float = 0
    idle_cycles: int = 0
    reason: str = words()  # why it is over


class Question(SQLModel, table=True):
    """A thread that a mission follows. It holds no text."""

    __table_args__ = (Index("ix_question_state", "mission_id", "state"), Index("ix_question_at", "mission_id", "at"))

    mission_id: int = Field(primary_key=True, foreign_key="mission.id", ondelete="CASCADE")
    thread: str = Field(primary_key=True)
    asker: str
    at: float  # its latest message
    state: str  # a policies.missions.Need
    helped: bool = False
    failures: int = 0


class Pickup(SQLModel, table=True):
    """A run that a mission has asked for."""

    signal_id: int = Field(primary_key=True)
    mission_id: int = Field(index=True, foreign_key="mission.id", ondelete="CASCADE")
    ceiling: float
    run_id: str | None = None
    proposal_id: int | None = None
