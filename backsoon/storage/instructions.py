"""Versions of instructions, and the amendments that the model has proposed."""

from collections.abc import Sequence
from dataclasses import asdict

from sqlalchemy.orm import aliased
from sqlmodel import col, select

from backsoon.policies.instructions import Fate, Version
from backsoon.storage import deliveries
from backsoon.storage.database import Tx
from backsoon.storage.memory_tables import Amendment, Instruction


def _version(row: Instruction) -> Version:
    return Version(**row.model_dump(exclude={"sources"}), sources=frozenset(row.sources))


def versions(tx: Tx, channel: str) -> list[Version]:
    """Oldest first."""
    query = select(Instruction).where(Instruction.channel == channel)
    return [_version(row) for row in tx.exec(query.order_by(col(Instruction.number)))]


def in_force(tx: Tx, channel: str) -> list[Version]:
    """The newest version under each name, unless it is empty; standing instructions first."""
    later = aliased(Instruction)
    newer = select(later.number).where(
        later.channel == channel, later.name == Instruction.name, later.number > Instruction.number
    )
    query = select(Instruction).where(Instruction.channel == channel, Instruction.text != "", ~newer.exists())
    return [_version(row) for row in tx.exec(query.order_by(col(Instruction.name)))]


def add(tx: Tx, version: Version) -> None:
    tx.add(Instruction.model_validate(asdict(version) | {"sources": sorted(version.sources)}))


def amendment_by_key(tx: Tx, key: str) -> Amendment | None:
    return tx.exec(select(Amendment).where(Amendment.key == key)).first()


def settle(tx: Tx, amendment: Amendment, fate: Fate, admin: str = "") -> None:
    amendment.state, amendment.decided_by = fate, admin
    for card in amendment.cards:
        deliveries.redraw(tx, card)


def open_amendments(tx: Tx, channel: str) -> Sequence[Amendment]:
    return tx.exec(select(Amendment).where(Amendment.channel == channel, Amendment.state == Fate.OPEN)).all()
