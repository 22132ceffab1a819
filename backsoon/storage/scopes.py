"""Trust in scopes, and the rules that admins set for channels."""

from collections.abc import Sequence

from sqlalchemy import bindparam, or_
from sqlmodel import col, select, update

from backsoon.policies.trust import Streak, Trust
from backsoon.policies.types import Json
from backsoon.storage import marks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Rules, Scope

EVERYWHERE = "all"

# Built once, as every verdict runs them.
_RULES = select(Rules).where(or_(col(Rules.channel) == bindparam("channel"), col(Rules.channel) == EVERYWHERE))
_ROWS = select(Scope).where(
    Scope.channel == bindparam("channel"),
    Scope.action == bindparam("action"),
    col(Scope.person).in_(bindparam("people", expanding=True)),
)


def rules_for(tx: Tx, channel: str) -> Rules:
    """A channel's own rules over those for all channels. The row is for reading only."""
    found = {rules.channel: rules for rules in tx.exec(_RULES, params={"channel": channel})}
    layers = [found[name].model_dump() for name in (EVERYWHERE, channel) if name in found]
    given: Json = {name: value for layer in layers for name, value in layer.items() if value}
    return Rules.model_validate(given | {"channel": channel})


def set_rule(tx: Tx, channel: str, name: str, value: object) -> None:
    rules = tx.get(Rules, channel) or Rules(channel=channel)
    setattr(rules, name, value)
    tx.add(rules)


def actions_in(tx: Tx, channel: str) -> Sequence[str]:
    return tx.exec(select(Scope.action).where(Scope.channel == channel).distinct().order_by(Scope.action)).all()


def earners(tx: Tx, channel: str, action: str, lapse: float, most: int) -> Sequence[str]:
    """Those who have approvals of their own requests in a scope."""
    alive = (Scope.person != "", Scope.approvals > 0, Scope.used_at >= tx.now - lapse)
    query = select(Scope.person).where(Scope.channel == channel, Scope.action == action, *alive)
    return tx.exec(query.limit(most)).all()


def trust(tx: Tx, channel: str, action: str, owner: str, *, needed: int, lapse: float) -> Trust:
    rows = _rows(tx, channel, action, owner)
    approvals = sum(Streak(row.approvals, row.used_at).alive(tx.now, lapse) for row in rows)
    return Trust(approvals, needed, next((row.pin for row in rows if row.pin), None))


def earn(tx: Tx, channel: str, action: str, person: str, lapse: float) -> None:
    _extend(tx, _row(tx, channel, action, person), lapse, by=1)


def use(tx: Tx, channel: str, action: str, owner: str, lapse: float) -> None:
    """Trust that is used does not lapse."""
    for row in _rows(tx, channel, action, owner):
        _extend(tx, row, lapse, by=0)


def zero(tx: Tx, channel: str, action: str) -> None:
    """Clears what everyone has earned in a scope. A pin stays."""
    tx.exec(update(Scope).where(col(Scope.channel) == channel, col(Scope.action) == action).values(approvals=0))


def pin(tx: Tx, channel: str, action: str, to: str | None) -> None:
    row = _row(tx, channel, action, "")
    row.pin = to
    tx.add(row)


def inherit(tx: Tx, task: str, heir: str) -> None:
    """What is handed to a person is not their own request, so it gets none of the trust that they earned alone."""
    marks.put(tx, f"inherited:{task}:{heir}", tx.now)


def adopt(tx: Tx, task: str, heir: str) -> None:
    """Approving one of its results makes it theirs."""
    marks.drop(tx, f"inherited:{task}:{heir}")


def is_inherited(tx: Tx, task: str, heir: str) -> bool:
    return marks.get(tx, f"inherited:{task}:{heir}") is not None


def _row(tx: Tx, channel: str, action: str, person: str) -> Scope:
    return tx.get(Scope, (channel, action, person)) or Scope(channel=channel, action=action, person=person)


def _rows(tx: Tx, channel: str, action: str, owner: str) -> list[Scope]:
    return list(tx.exec(_ROWS, params={"channel": channel, "action": action, "people": ["", owner]}))


def _extend(tx: Tx, row: Scope, lapse: float, by: int) -> None:
    streak = Streak(row.approvals, row.used_at).extended(tx.now, lapse, by)
    row.approvals, row.used_at = streak.approvals, streak.used_at
    tx.add(row)
