"""What has passed the filters of a wait."""

from collections.abc import Sequence
from enum import StrEnum

from sqlmodel import col, func, select, update

from backsoon.policies.matching import Sighting
from backsoon.storage.database import Tx
from backsoon.storage.tables import Match

KEPT_CHARS = 4000


class MatchState(StrEnum):
    OLD = "old"  # it was there before the wait, and is kept so that it never looks new
    UNSURE = "unsure"  # awaits the fast model's word on `means`
    REJECTED = "rejected"
    FRESH = "fresh"
    CARRIED = "carried"  # by a wake, or in fixed text


def add(tx: Tx, reentry: int, seen: Sighting, state: MatchState) -> bool:
    """Says whether it is new. A message counts once, but is sifted again if an edit comes before it counts."""
    message = seen.message
    text = "" if state is MatchState.OLD else message.text[:KEPT_CHARS]
    if known := tx.get(Match, (reentry, seen.key)):
        edited = known.text != text and seen.previous is not None
        if edited and known.state == MatchState.UNSURE:
            known.text = text
        again = edited and known.state == MatchState.REJECTED
        if again:
            known.state, known.text, known.at = state, text, seen.at
        return again
    match = Match(reentry_id=reentry, key=seen.key, state=state, at=seen.at, channel=message.channel, ts=message.ts)
    match.thread, match.text, match.reaction = message.thread, text, seen.reaction
    match.user, match.bot_name = seen.reactor or message.user, "" if seen.reaction else message.bot_name
    tx.add(match)
    return True


def in_state(tx: Tx, reentry: int, state: MatchState, most: int) -> Sequence[Match]:
    """Oldest first."""
    query = select(Match).where(Match.reentry_id == reentry, Match.state == state)
    return tx.exec(query.order_by(col(Match.at)).limit(most)).all()


def any_between(tx: Tx, reentry: int, start: float, end: float) -> bool:
    counting = col(Match.state).in_([MatchState.FRESH, MatchState.CARRIED])
    query = select(Match.key).where(Match.reentry_id == reentry, counting, Match.at > start, Match.at <= end)
    return tx.exec(query.limit(1)).first() is not None


def carry(tx: Tx, reentry: int, signal: int | None) -> int:
    """Hands on all that is fresh, and says how much that was."""
    query = update(Match).where(col(Match.reentry_id) == reentry, col(Match.state) == MatchState.FRESH)
    return tx.exec(query.values(state=MatchState.CARRIED, signal_id=signal)).rowcount


def retire(tx: Tx, reentry: int, until: float) -> None:
    """What was never judged in a period that is over need not be now."""
    query = update(Match).where(col(Match.reentry_id) == reentry, col(Match.state) == MatchState.UNSURE)
    tx.exec(query.where(col(Match.at) <= until).values(state=MatchState.OLD, text=""))


def carried_by(tx: Tx, signal: int, most: int) -> tuple[Sequence[Match], int]:
    """The latest that a wake carries, oldest first, and how many it carries in all."""
    latest = select(Match).where(Match.signal_id == signal).order_by(col(Match.at).desc()).limit(most)
    return tx.exec(latest).all()[::-1], tx.exec(select(func.count()).where(Match.signal_id == signal)).one()


def pass_on(tx: Tx, old: int, new: int) -> None:
    tx.exec(update(Match).where(col(Match.signal_id) == old).values(signal_id=new))


def forget(tx: Tx, channel: str, ts: str) -> None:
    """A deleted message leaves only the fact that it matched."""
    for match in tx.exec(select(Match).where(Match.channel == channel, Match.ts == ts)):
        match.text = ""
        if match.state == MatchState.UNSURE:
            match.state = MatchState.REJECTED
