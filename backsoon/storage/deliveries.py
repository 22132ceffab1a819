"""The outbox's rows."""

from collections.abc import Sequence
from enum import StrEnum

from sqlalchemy import bindparam, true
from sqlmodel import col, select

from backsoon.storage.database import Tx
from backsoon.storage.tables import Delivery

LOST_STREAM = "?"  # a stream may have been started, but its ts was never learned

# Building a statement costs more than running it, so those on the path of every answer are built once.
_UNSENT = (col(Delivery.line) == bindparam("line"), col(Delivery.open) == true())
_HEAD = select(Delivery).where(*_UNSENT).order_by(col(Delivery.id)).limit(1)


class Kind(StrEnum):
    ANSWER = "answer"  # solicited
    RESULT = "result"  # a proposal that the kernel allowed
    CARD = "card"
    NOTICE = "notice"  # private, to one person


class Progress(StrEnum):
    QUEUED = "queued"
    SENDING = "sending"  # it may be in Slack already
    SENT = "sent"
    UNDELIVERED = "undelivered"


def line_of(channel: str, thread: str | None) -> str:
    """Unprompted messages have a line apart from the task's, so that they never wait for a run."""
    return f"out:{channel}:{thread or ''}"


def head(tx: Tx, line: str) -> Delivery | None:
    return tx.exec(_HEAD, params={"line": line}).first()


def by_key(tx: Tx, key: str) -> Delivery | None:
    return tx.exec(select(Delivery).where(Delivery.key == key)).first()


def posted_as(tx: Tx, channel: str, ts: str) -> Delivery | None:
    return next((each for each in tx.exec(select(Delivery).where(Delivery.ts == ts)) if each.channel == channel), None)


def of_proposal(tx: Tx, proposal: int, kind: Kind) -> Sequence[Delivery]:
    return tx.exec(select(Delivery).where(Delivery.proposal_id == proposal, Delivery.kind == kind)).all()


def redraw(tx: Tx, delivery: int | None) -> None:
    """Brings a message up to date with the rows that its view shows."""
    if delivery is not None:
        tx.enqueue("redraw", delivery, lane=f"draw:{delivery}")


def later_parts(tx: Tx, part: Delivery) -> list[Delivery]:
    """What is still to be sent of the message that `part` belongs to."""
    query = select(Delivery).where(Delivery.line == part.line, col(Delivery.open), Delivery.id > part.id)
    whole = part.key.partition("/")[0]
    return [later for later in tx.exec(query.order_by(col(Delivery.id))) if later.key.startswith(f"{whole}/")]
