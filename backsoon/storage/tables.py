"""The core tables. They hold the truth: a job carries only ids, and can be run again at any point."""

from typing import Any

from sqlalchemy import JSON, Dialect, Index, Text, TypeDecorator
from sqlmodel import Field, SQLModel

from backsoon.policies.kernel import State
from backsoon.policies.ledger import Ledger
from backsoon.policies.matching import Filter
from backsoon.policies.schedule import Status, WakeOn
from backsoon.policies.types import Json

# Without this, SQLite would give a deleted row's id to a new one, and an old button would act on it.
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


class Words(TypeDecorator[str]):
    """Text from people or models, less what a database cannot hold: NUL and lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "").encode(errors="replace").decode()


def words() -> Any:
    return Field("", sa_type=Words)


def json_of(empty: type) -> Any:
    """Changes are noticed only on assignment: replace the value, never mutate it."""
    return Field(empty(), sa_type=JSON)  # each row gets a copy; pydantic would inspect a factory anew for each


def task_id(channel: str, thread: str) -> str:
    return f"{channel}:{thread}"


class Task(SQLModel, table=True):
    """The engagement in one thread."""

    __table_args__ = (Index("ix_task_channel_updated", "channel", "updated_at"),)

    id: str = Field(primary_key=True)
    channel: str
    thread: str
    updated_at: float = Field(index=True)
    ledger_json: Json = json_of(dict)
    chain_wakes: int = 0  # since the last human word or scheduled repeat
    chain_cost: float = 0
    withdrawn: bool = False  # something said in it was deleted or forgotten, so its ledger stays in its own thread

    @property
    def ledger(self) -> Ledger:
        return Ledger(**self.ledger_json)


class Signal(SQLModel, table=True):
    """The inbox: something that a task has to attend to."""

    __table_args__ = (
        Index("ix_signal_task_pending", "task_id", "pending"),
        Index("ix_signal_user_created", "user", "created_at"),
        NEVER_REUSE_IDS,
    )

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)  # settles Slack's double events and retries
    task_id: str
    kind: str
    user: str
    created_at: float = Field(index=True)
    ts: str = ""
    text: str = words()
    data: Json = json_of(dict)
    reentry_id: int | None = Field(default=None, index=True)
    pending: bool = True
    not_before: float = 0
    run_id: str | None = None  # the run that took it


class Run(SQLModel, table=True):
    __table_args__ = (
        Index("ix_run_task_state", "task_id", "state"),
        Index("ix_run_state_owner", "state", "owner"),
        Index("ix_run_reentry_started", "reentry_id", "started_at"),
    )

    id: str = Field(primary_key=True)
    task_id: str
    kind: str  # a policies.runs.RunKind
    owner: str
    state: str  # a policies.runs.RunState
    started_at: float = Field(index=True)
    model: str
    prefix: str
    parent_id: str | None = None
    signal_id: int | None = None
    reentry_id: int | None = None
    action: str = "reply"  # the scope of a background run's result
    sources: list[str] = json_of(list)
    stream: str = ""  # the ts of its live message in Slack
    length: int = 0  # of the stored transcript; a worker that knows another length has been superseded
    steps: int = 0
    elapsed: float = 0  # downtime and waits for approval do not count
    ceiling: float | None = None  # on its cost, in place of the setting
    cost: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    depth: Json = json_of(dict)  # the loop's state between steps
    record: Json = json_of(dict)  # what was predicted, for calibration
    outcome: str = ""  # a policies.runs.Ending
    reason: str = words()
    feedback: int = 0  # thumbs up less thumbs down
    ended_at: float | None = None


class Prefix(SQLModel, table=True):
    """A system prompt and tools, exactly as sent. A resumed run keeps its own, even after an upgrade."""

    id: str = Field(primary_key=True)
    system: str = words()
    tools: list[Json] = json_of(list)


class Step(SQLModel, table=True):
    """One message of a run's transcript, exactly as sent."""

    run_id: str = Field(primary_key=True)
    position: int = Field(primary_key=True)
    message: Json = json_of(dict)


class Spend(SQLModel, table=True):
    """What one person's model calls cost, or are reserved to cost, in one period of `policies.budget`."""

    period: int = Field(primary_key=True)
    payer: str = Field(primary_key=True)
    amount: float


class Reentry(SQLModel, table=True):
    __table_args__ = (
        Index("ix_reentry_owner_status", "owner", "status", "due_at"),
        Index("ix_reentry_channel_status", "channel", "status"),
        Index("ix_reentry_watched_status", "watched", "status"),
        NEVER_REUSE_IDS,
    )

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)  # (run, tool call): a resumed run does not set it twice
    task_id: str = Field(index=True)
    run_id: str
    channel: str
    thread: str
    owner: str
    zone: str
    created_at: float
    status: str = Status.WAITING
    reason: str = words()  # why it is no longer waiting
    goal: str = words()
    say: str = words()
    sources: list[str] = json_of(list)
    from_turn: bool = True  # a person asked for it, not a woken run
    shared: bool = False  # its channel was shared with another organisation when it was set
    no_approver: bool = False  # nobody could approve its result when it was set
    urgent: bool = False
    due_at: float | None = None
    cron: str | None = None
    repeat: bool = False
    wake_on: str = WakeOn.EVENT
    window_seconds: float | None = None
    watched: str | None = None  # the channel of `event`
    event: Json = json_of(dict)
    since: float = 0  # only what happens after this counts
    baseline_at: float = 0  # on messages older than this, history cannot tell a new reaction from an old one
    past_matches: str = ""  # how often it would have matched in the week before it was set
    expires_at: float | None = None
    revision: int | None = Field(default=None, index=True)  # lets every worker keep its index of waits current
    firings: int = 0
    fired_at: float | None = None
    failures: int = 0  # wakes in a row
    receipt_id: int | None = Field(default=None, index=True)
    ended_at: float | None = None

    @property
    def filter(self) -> Filter:
        return Filter(**self.event)

    @property
    def recurring(self) -> bool:
        return self.repeat or self.cron is not None

    def open_to(self, reader: str) -> bool:
        """Whether they may see its words. What a woken run wrote is unapproved, so only its owner may."""
        return self.from_turn or reader == self.owner


class Match(SQLModel, table=True):
    """A message or reaction that passed a wait's filters."""

    __table_args__ = (Index("ix_match_state", "reentry_id", "state", "at"), Index("ix_match_message", "channel", "ts"))

    reentry_id: int = Field(primary_key=True)
    key: str = Field(primary_key=True)  # a message counts once
    state: str  # a storage.matches.MatchState
    at: float
    channel: str
    ts: str
    thread: str | None = None
    user: str = ""
    bot_name: str = words()
    reaction: str = ""
    text: str = words()
    signal_id: int | None = Field(default=None, index=True)  # the wake that carries it


class Proposal(SQLModel, table=True):
    """Something unprompted that would reach outward, and where the kernel left it."""

    __table_args__ = (
        Index("ix_proposal_state_channel", "state", "channel"),
        Index("ix_proposal_owner_state", "owner", "state"),
        Index("ix_proposal_task_state", "task_id", "state"),
        NEVER_REUSE_IDS,
    )

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)  # (run, tool call or final answer), in every state
    task_id: str
    run_id: str | None = None
    reentry_id: int | None = Field(default=None, index=True)
    owner: str
    action: str
    channel: str  # the destination, and the scope's channel
    thread: str | None = None
    text: str = words()
    call: Json = json_of(dict)  # a tool's name and arguments
    result: str = words()  # a tool's
    sources: list[str] = json_of(list)
    woke_by: str = ""  # a link
    cost: float = 0
    fixed: bool = False
    vouched: bool = False
    urgent: bool = False
    destructive_tool: bool = False
    created_at: float = Field(default=0, index=True)
    state: str = State.PROPOSED
    rule: str = ""  # the kernel.Rule of the last verdict
    reason: str = words()
    destructive: str = ""  # why, as last judged
    counted_at: float | None = Field(default=None, index=True)
    held_until: float | None = None
    expires_at: float | None = None
    approvers: list[str] = json_of(list)  # who got a card
    choice: str = ""  # a trust.Choice
    decided_by: str = ""
    decided_at: float | None = None
    approved_digest: str | None = None
    bundled_into: int | None = None


class Delivery(SQLModel, table=True):
    """The outbox: one Slack message."""

    __table_args__ = (Index("ix_delivery_line_open", "line", "open"), NEVER_REUSE_IDS)

    id: int = Field(default=None, primary_key=True)
    key: str = Field(unique=True)  # also in the message's metadata
    line: str = ""  # messages in one line go out in order
    kind: str  # a storage.deliveries.Kind
    channel: str  # a user id stands for their DM, until it is sent
    thread: str | None = None
    heading: str = words()  # mrkdwn, in the bot's own words, above the text
    text: str = words()  # Markdown, already made safe
    blocks: list[Json] = json_of(list)  # shown under the text
    view: str = ""  # names what draws the message afresh from the database
    drawn: str = ""  # a digest of what the view last showed
    owner: str = ""
    sources: list[str] = json_of(list)
    run_id: str | None = Field(default=None, index=True)
    proposal_id: int | None = Field(default=None, index=True)
    stream: str = ""  # the ts of a live message to finish, in place of a new one
    created_at: float = Field(default=0, index=True)
    open: bool = True
    state: str = ""  # a storage.deliveries.Progress
    attempts: int = 0
    ts: str = Field(default="", index=True)
    error: str = ""


class Scope(SQLModel, table=True):
    """Trust in (channel, action): for everyone where `person` is empty, else what that person earned alone."""

    channel: str = Field(primary_key=True)
    action: str = Field(primary_key=True)
    person: str = Field(primary_key=True)
    approvals: int = 0
    used_at: float = 0
    pin: str | None = None


class Rules(SQLModel, table=True):
    """What admins set for one channel, or for all of them under the id `all`."""

    channel: str = Field(primary_key=True)
    approvers: list[str] = json_of(list)
    trust_after: int | None = None
    sends_per_hour: int | None = None
    quiet: Json = json_of(dict)  # a kernel.QuietHours
    paused: bool = False


class Audit(SQLModel, table=True):
    """Append-only, by trigger. It holds no message text, so it never has to forget any."""

    __table_args__ = (Index("ix_audit_channel_id", "channel", "id"), NEVER_REUSE_IDS)

    id: int = Field(default=None, primary_key=True)
    at: float = Field(index=True)
    kind: str  # verdict, decision, admin, effect or reentry
    what: str
    actor: str = ""
    channel: str = ""
    action: str = ""
    proposal_id: int | None = Field(default=None, index=True)
    reentry_id: int | None = Field(default=None, index=True)
    detail: Json = json_of(dict)


class Mark(SQLModel, table=True):
    """A named number: a counter, or the time when something was last so."""

    name: str = Field(primary_key=True)
    value: float


class Worker(SQLModel, table=True):
    id: str = Field(primary_key=True)
    seen_at: float
