"""The receipt under an answer. It is drawn from the stored row, never written by the model, and kept current."""

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.interactions import Click, Reply
from backsoon.bot.context import Bot
from backsoon.bot.governance.snapshot import forecast
from backsoon.bot.outbox import queue
from backsoon.bot.reentry import account, cancelling
from backsoon.policies.ids import reentry_number
from backsoon.policies.kernel import OPEN, Outcome, Rule, State
from backsoon.policies.output import clip, inert
from backsoon.policies.redaction import redact
from backsoon.policies.runs import Ending, RunState
from backsoon.policies.schedule import Status, for_people
from backsoon.policies.types import Json
from backsoon.storage import proposals, reentries, runs
from backsoon.storage.database import Tx
from backsoon.storage.tables import Delivery, Proposal, Reentry, Run

VIEW, CANCEL, REVIEW = "receipt", "cancel", "review"
MOST_IN_ONE, ROOM, CHARS_EACH = 10, 11_000, 500  # Slack limits a message's blocks, and their total size
MOST_FOLLOWING = 3  # of those that woken runs went on to set

_ICONS = {Status.WAITING: ":hourglass_flowing_sand:", Status.DONE: ":white_check_mark:", Status.BROKEN: ":warning:"}
_EFFECTS = {
    Outcome.ALLOW: "The result will be posted here.",
    Outcome.ASK: "The result will need approval before it is posted.",
    Outcome.DENY: "The result will not be posted, as {reason}: read it with `/backsoon why R{id}`.",
}


def attach(tx: Tx, bot: Bot, run: Run, answer: Delivery) -> None:
    """Receipts that do not fit under the answer follow it, so that each shows all of its fixed text."""
    carrier, room, count = answer, ROOM - len(answer.text), 0
    for reentry in reentries.of_run(tx, run.task_id, run.id):
        if reentry.receipt_id is not None:
            continue
        size = CHARS_EACH + len(inert(reentry.say + account.condition(reentry)))
        if size > room or count == MOST_IN_ONE:
            place = answer.model_dump(include={"line", "kind", "channel", "thread", "owner", "sources", "run_id"})
            [carrier] = queue.add(tx, bot, Delivery(key=f"receipt:{reentry.id}", text="Also set:", **place))
            room, count = ROOM, 0
        carrier.view = VIEW
        tx.flush()
        reentry.receipt_id, room, count = carrier.id, room - size, count + 1


def view(tx: Tx, bot: Bot, delivery: Delivery) -> list[Json]:
    carried = reentries.of_receipt(tx, delivery.id)
    following = sorted((each for each in carried if not each.from_turn), key=lambda each: each.status == Status.WAITING)
    shown = [each for each in carried if each.from_turn] + following[-MOST_FOLLOWING:]
    return [block for reentry in shown for block in _receipt(tx, bot, reentry)]


def _receipt(tx: Tx, bot: Bot, reentry: Reentry) -> list[Json]:
    """What a woken run wrote is unapproved, so the receipt of a re-entry that it set shows none of its words."""
    latest = next(iter(proposals.of_reentry(tx, reentry.id, 1)), None)
    unsent = latest if latest and latest.state in OPEN else None
    waiting = reentry.status == Status.WAITING
    wake = next(iter(runs.of_reentry(tx, reentry.id, 1)), None)
    at_work = bool(reentries.pending_wake(tx, reentry.id) or (wake and wake.state != RunState.ENDED))
    alive = waiting or (reentry.status == Status.DONE and (at_work or unsent is not None))
    icon = _ICONS.get(Status.WAITING if alive else Status(reentry.status), ":heavy_minus_sign:")
    condition = inert(redact(account.condition(reentry, for_people, in_full=reentry.from_turn), bot.secrets))
    lines = [f"{icon} *R{reentry.id}* · {_state(reentry, latest, wake, at_work)} · {condition}"]
    if reentry.say and reentry.from_turn:
        lines.append(f"Says: {inert(redact(reentry.say, bot.secrets))}")
    if waiting and reentry.past_matches:
        lines.append(reentry.past_matches)
    if waiting:
        verdict = forecast(tx, bot, reentry)
        lines.append(_EFFECTS[verdict.outcome].format(reason=verdict.reason, id=reentry.id))
    buttons = [blocks.button("Review", REVIEW, f"P{unsent.id}")] if unsent and unsent.state == State.ASKING else []
    buttons += [blocks.button("Cancel", CANCEL, f"R{reentry.id}")] if alive else []
    return [blocks.context(*lines), *([blocks.actions(*buttons)] if buttons else [])]


def _state(reentry: Reentry, latest: Proposal | None, wake: Run | None, at_work: bool) -> str:
    if reentry.status not in (Status.WAITING, Status.DONE):
        return reentry.status.capitalize() + (f": {inert(clip(reentry.reason, 200))}" if reentry.reason else "")
    if latest and latest.state in (State.ASKING, State.HELD):
        return "Awaiting approval" if latest.state == State.ASKING else f"Held: {latest.reason}"
    if reentry.failures and (reentry.status == Status.WAITING or at_work):
        return "Failed, and will try again"
    if reentry.status == Status.WAITING or at_work:
        return "Waiting" if reentry.status == Status.WAITING else "Working on it"
    if latest and latest.rule == Rule.FEATURE_OFF:
        return f"Done: read the result with `/backsoon why R{reentry.id}`"
    if latest and latest.state in (State.DENIED, State.DISMISSED, State.EXPIRED, State.UNDELIVERED):
        return f"Done, not posted ({latest.state})"
    if wake and wake.outcome == Ending.STOPPED:
        return "Stopped"
    quiet = wake and wake.outcome == Ending.QUIET
    return "Done: nothing to report" if quiet else f"Done: {reentry.reason}" if reentry.reason else "Done"


async def cancel(bot: Bot, click: Click) -> Reply | None:
    """On a receipt the change itself is the answer."""
    number = reentry_number(click.value)
    await cancelling.cancel(bot, number, await bot.directory.person(click.user))
    return Reply(f"R{number} is cancelled.") if click.ephemeral else None
