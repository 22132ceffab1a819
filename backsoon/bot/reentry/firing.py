"""What a re-entry does when its moment comes: post its fixed text, or wake a run."""

from backsoon.adapters.slack.blocks import when
from backsoon.bot.context import Bot
from backsoon.bot.outbox.queue import notify
from backsoon.policies.arrangement import retry_pause
from backsoon.policies.output import clip, inert
from backsoon.policies.schedule import LATE_AFTER, Cause, Status, WakeOn, for_people
from backsoon.policies.signals import Kind
from backsoon.policies.trust import REPLY
from backsoon.policies.types import Json
from backsoon.storage import deliveries, matches, proposals, reentries, tasks
from backsoon.storage.database import Tx
from backsoon.storage.matches import MatchState
from backsoon.storage.tables import Proposal, Reentry, Signal

MOST_LINKS = 10
CAME_IN_TIME = "it came in time"


def matched(tx: Tx, bot: Bot, reentry: Reentry, *, already: bool = False) -> None:
    """Acts on fresh matches. With `already`, some were there before, and so is the job that will gather them."""
    if reentry.wake_on == WakeOn.SILENCE:
        if settles_at_once(reentry):
            reentries.end(tx, reentry, Status.DONE, CAME_IN_TIME)
    elif (gather_at := (reentry.fired_at or 0) + bot.settings.gather_seconds) <= tx.now:
        fire(tx, bot, reentry, Cause.MATCH)
    elif not already:
        tx.enqueue("gather", reentry.id, at=gather_at)


def settles_at_once(reentry: Reentry) -> bool:
    """Whether a match changes anything before the deadline."""
    return reentry.wake_on != WakeOn.SILENCE or not (reentry.cron or reentry.window_seconds)


def ask_to_sift(tx: Tx, reentry: Reentry, *, already: bool = False, at: float = 0) -> None:
    if settles_at_once(reentry) and not already:
        tx.enqueue("sift", reentry.id, at=at, lane=f"sift:{reentry.id}")


async def gather(bot: Bot, wait: int) -> None:
    def gathered(tx: Tx) -> None:
        if (reentry := reentries.waiting(tx, wait)) and matches.in_state(tx, wait, MatchState.FRESH, 1):
            matched(tx, bot, reentry)

    await bot.db.write(gathered)


def fire(tx: Tx, bot: Bot, reentry: Reentry, cause: Cause, due: float | None = None) -> None:
    reentry.firings += 1
    if cause is Cause.MATCH:
        reentry.fired_at = tx.now
    key = f"R{reentry.id}:{reentry.firings}"
    late = due if due and tx.now - due > LATE_AFTER else None
    if reentry.say or cause is Cause.UNCHECKED:
        _say(tx, bot, reentry, key, cause, late)
    else:
        _wake(tx, reentry, key, cause, late)
    if not reentry.recurring:
        reentries.end(tx, reentry, Status.DONE, redraw=False)  # the receipt changes with the result


def _say(tx: Tx, bot: Bot, reentry: Reentry, key: str, cause: Cause, late: float | None) -> None:
    text, links = reentry.say, []
    if cause is Cause.UNCHECKED:
        text = f"I could not read <#{reentry.watched}>, so I could not check what R{reentry.id} was waiting for."
    elif cause is Cause.MATCH:
        fresh = matches.in_state(tx, reentry.id, MatchState.FRESH, MOST_LINKS)
        links = [bot.slack.link(match.channel, match.ts, match.thread) for match in fresh]
        more = matches.carry(tx, reentry.id, None) - len(links)
        shown = " ".join(f"[{number}]({link})" for number, link in enumerate(links, 1))
        text += f"\n\n[See it]({links[0]})" if len(links) == 1 else f"\n\n{len(links) + more} matches: {shown}"
    proposal = result_of(reentry, key, text, late, woke_by=links[0] if links else "")
    proposal.fixed, proposal.vouched = True, reentry.from_turn or cause is Cause.UNCHECKED
    proposal.urgent |= reentry.from_turn and cause in (Cause.TIME, Cause.SILENCE)  # at a time that its owner chose
    proposals.add(tx, proposal)


def result_of(reentry: Reentry, key: str, text: str, late: float | None, *, woke_by: str) -> Proposal:
    """What comes back mentions its owner, so that it is seen."""
    mention = f"<@{reentry.owner}>"
    if mention not in text:
        text = (
            f"{mention} {text}" if text[:1].isalpha() and "|" not in text.partition("\n")[0] else f"{mention}\n\n{text}"
        )
    if late:
        text += f"\n\n_Late: this was due {for_people(late, reentry.zone)}._"
    place = reentry.model_dump(include={"task_id", "owner", "channel", "thread", "sources", "urgent"})
    return Proposal(key=key, reentry_id=reentry.id, action=REPLY, text=text, woke_by=woke_by, **place)


def _wake(tx: Tx, reentry: Reentry, key: str, cause: Cause, late: float | None) -> None:
    """Occurrences that come while a wake is still waiting, say for the budget, join it."""
    signal = reentries.pending_wake(tx, reentry.id)
    if signal is None:
        task = tasks.touch(tx, reentry.channel, reentry.thread)
        signal = Signal(key=key, task_id=task.id, kind=Kind.WAKE, user=reentry.owner, created_at=tx.now)
        signal.reentry_id = reentry.id
        tasks.add(tx, signal)
    signal.data = signal.data | {"cause": cause, "due": late or tx.now}
    if cause is Cause.MATCH:
        tx.flush()
        matches.carry(tx, reentry.id, signal.id)


def give_up(tx: Tx, bot: Bot, reentry: Reentry, why: str) -> None:
    """Ends a re-entry that can no longer work, and tells its owner."""
    if reentry.status == Status.CANCELLED:  # while the cause was being looked into
        return
    reentries.call_off(tx, reentry, Status.BROKEN, why)
    tell(tx, bot, reentry, "broken", f"can no longer work: {inert(why)}.")


def failed(tx: Tx, bot: Bot, reentry: Reentry, why: str) -> float | None:
    """Counts a failure of the model. Gives the time at which to try again, if there is to be another try."""
    reentry.failures += 1
    pause = retry_pause(reentry.failures)
    if pause is None:
        give_up(tx, bot, reentry, f"it failed {reentry.failures} times in a row")
        return None
    if reentry.failures == 1:
        deliveries.redraw(tx, reentry.receipt_id)
        tell(
            tx,
            bot,
            reentry,
            f"failed:{tx.now}",
            f"failed. {inert(why)} I will try again, first {when(tx.now + pause, reentry.zone)}.",
        )
    return tx.now + pause


def tell(tx: Tx, bot: Bot, reentry: Reentry, key: str, news: str, *blocks: Json) -> None:
    heading = f"<{bot.slack.link(reentry.channel, reentry.thread)}|R{reentry.id}> {news}"
    quote = "\n".join(f"> {line}" for line in clip(reentry.say or reentry.goal, 1000).splitlines())
    notify(tx, bot, reentry.owner, f"R{reentry.id}:{key}", heading, quote=quote, sources=reentry.sources, blocks=blocks)
