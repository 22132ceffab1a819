"""Writing to the audit trail. It takes ids and the bot's own words, never a message's text."""

from typing import Any, Literal

from backsoon.storage.database import Tx
from backsoon.storage.tables import Audit, Proposal, Reentry

Kind = Literal["verdict", "decision", "admin", "effect", "reentry"]


def record(
    tx: Tx, kind: Kind, what: str, *, actor: str = "", channel: str = "", action: str = "", **detail: Any
) -> None:
    tx.add(Audit(at=tx.now, kind=kind, what=what, actor=actor, channel=channel, action=action, detail=detail))


def of_proposal(tx: Tx, proposal: Proposal, kind: Kind, what: str, *, actor: str = "", **detail: Any) -> None:
    about: dict[str, Any] = {"action": proposal.action, "proposal_id": proposal.id, "reentry_id": proposal.reentry_id}
    tx.add(Audit(at=tx.now, kind=kind, what=what, actor=actor, channel=proposal.channel, detail=detail, **about))


def of_reentry(tx: Tx, reentry: Reentry, what: str, *, actor: str = "", **detail: Any) -> None:
    about: dict[str, Any] = {"channel": reentry.channel, "reentry_id": reentry.id}
    tx.add(Audit(at=tx.now, kind="reentry", what=what, actor=actor, detail=detail, **about))
