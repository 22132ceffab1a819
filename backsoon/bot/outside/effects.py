"""A tool call with a side effect. It passes the kernel, is marked started before it is sent, and is never sent again.

The proposal's row decides what happens, so a run that is resumed can simply make the same call once more.
"""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence

from backsoon.adapters.slack.api import SlackError
from backsoon.bot.context import Bot
from backsoon.bot.governance import snapshot
from backsoon.bot.outbox import queue
from backsoon.bot.run import seed
from backsoon.bot.run.frame import Frame
from backsoon.bot.tools.base import EndRun, key_of
from backsoon.policies.drafts import shown_call
from backsoon.policies.kernel import OPEN, State
from backsoon.policies.model import ToolCall
from backsoon.policies.output import clip
from backsoon.policies.outside import OutsideResult
from backsoon.policies.runs import Ending, Result, RunState
from backsoon.policies.schedule import Status
from backsoon.policies.trust import TOOL_PREFIX
from backsoon.policies.types import MINUTE, Json, Refused
from backsoon.storage import audit, proposals, runs, tasks
from backsoon.storage.database import Tx
from backsoon.storage.deliveries import Kind
from backsoon.storage.tables import Delivery, Proposal, Reentry, Run, Signal, Task

MOST_CALL_CHARS = 100_000  # an approver has to be shown all of it
INTERRUPTED = OutsideResult("The call was interrupted.", failed=True, unknown=True)
IN_DOUBT = "An earlier call of this tool in this thread may have done the same already."
TOO_LATE = "its run ended before it could be made"
UNKNOWN = "It may or may not have taken effect. Say so, and do not repeat it without checking."


async def carry_out(
    frame: Frame, call: ToolCall, send: Callable[[Json], Awaitable[OutsideResult]], *, destructive: bool
) -> str:
    bot = frame.bot
    proposal = await frame.commit(_propose, frame, call, destructive)
    if proposal.state == State.PROPOSED:
        with contextlib.suppress(SlackError):  # its own job judges it later; doing so now saves a trusted call a pause
            await bot.jobs["judge"](bot, proposal.id)
        proposal = await bot.db.read(lambda tx: tx.get_one(Proposal, proposal.id))
    if proposal.state in OPEN:
        why = f"is held: {proposal.reason}" if proposal.state == State.HELD else "needs approval"
        news = f"Running `{call.name}` (P{proposal.id}) {why}. I will go on from there, unless you say `stop`."
        raise EndRun(Result(Ending.AWAITING, news))
    if proposal.state == State.ALLOWED:
        await frame.commit(_start, proposal.id)
        result = await send(call.arguments)
        proposal = await asyncio.shield(bot.db.write(_finish, bot, proposal.id, result))  # a stop must not lose it
    elif proposal.state == State.STARTED:
        proposal = await bot.db.write(_finish, bot, proposal.id, INTERRUPTED)
    return _outcome(proposal)


def _propose(tx: Tx, frame: Frame, call: ToolCall, destructive: bool) -> Proposal:
    run, task, action = frame.run, frame.task, TOOL_PREFIX + call.name
    payload = {"name": call.name, "arguments": call.arguments}
    if len(shown_call(payload)) > MOST_CALL_CHARS:
        raise Refused(f"The arguments are longer than {MOST_CALL_CHARS:,} characters.")
    in_doubt = _is_in_doubt(tx, proposals.last_call(tx, task.id, action))
    proposal = Proposal(
        key=key_of(frame, call),
        task_id=task.id,
        run_id=run.id,
        reentry_id=run.reentry_id,
        owner=run.owner,
        action=action,
        channel=task.channel,
        thread=task.thread,
        text=IN_DOUBT if in_doubt else "",
        call=payload,
        sources=run.sources,
        woke_by=frame.bot.slack.link(task.channel, task.thread),
        cost=run.cost,
        destructive_tool=destructive or in_doubt,
    )
    proposal = proposals.add(tx, proposal)
    # It may have waited behind another run in its thread, and been paused or blocked meanwhile.
    if proposal.state == State.ALLOWED and not snapshot.still_allowed(tx, frame.bot, proposal):
        proposals.resubmit(tx, proposal)
    return proposal


def _is_in_doubt(tx: Tx, last: Proposal | None) -> bool:
    """Trust does not cover what may be a repeat: of a call with no result, or by the retry of a run that failed."""
    if last is None:
        return False
    return last.state != State.DONE or tx.get_one(Run, last.run_id).outcome == Ending.FAILED


def _start(tx: Tx, number: int) -> None:
    proposal = tx.get_one(Proposal, number)
    proposals.move(tx, proposal, State.STARTED)
    audit.of_proposal(tx, proposal, "effect", State.STARTED)
    tx.enqueue("settle_call", number, lane=proposal.task_id)


def _finish(tx: Tx, bot: Bot, number: int, result: OutsideResult) -> Proposal:
    proposal = tx.get_one(Proposal, number)
    if proposal.state != State.STARTED:
        return proposal
    state = State.UNKNOWN if result.unknown else State.UNDELIVERED if result.failed else State.DONE
    proposal.result = clip(result.text, bot.settings.tool_result_chars)
    news = {
        State.DONE: "ran",
        State.UNDELIVERED: "was tried, and failed",
        State.UNKNOWN: "was started and gave no result, so it may or may not have taken effect",
    }[state]
    proposals.move(tx, proposal, state, None if state is State.DONE else f"it {news}")
    audit.of_proposal(tx, proposal, "effect", state)
    name = f"`{proposal.action.removeprefix(TOOL_PREFIX)}` (P{number})"
    line = Delivery(key=f"effect:{number}", kind=Kind.ANSWER, channel=proposal.channel, thread=proposal.thread)
    line.text, line.owner = f"{name} {news}.", proposal.owner
    queue.send(tx, bot, line)
    if state is State.UNKNOWN:
        heading = f"In <{proposal.woke_by}|your thread>, {name} {news}. I will repeat it only on a fresh approval."
        queue.notify(tx, bot, proposal.owner, f"P{number}:unknown", heading)
    return proposal


def _outcome(proposal: Proposal) -> str:
    if proposal.state == State.DONE:
        return proposal.result
    if proposal.state == State.UNKNOWN:
        raise Refused(f"{proposal.result} {UNKNOWN}")
    raise Refused(proposal.result or f"It was not run: {proposal.reason}. Do not try it another way.")


async def brief(frame: Frame, _: str) -> str:
    """A later run must not say that it has dropped a call, which only a stop or an approver can do."""
    waiting = [] if frame.is_first else await frame.bot.db.read(proposals.open_in, frame.task.id)
    calls = ", ".join(f"{each.call['name']} (P{each.id})" for each in waiting if each.call)
    return calls and f"An earlier run here waits to call {calls}. You cannot change that: its asker can say `stop`."


async def settle_call(bot: Bot, number: int) -> None:
    """Runs in the task's lane, so after the run: a call that is still under way then was stopped with it."""

    def settle(tx: Tx) -> None:
        proposal = tx.get_one(Proposal, number)
        if proposal.state != State.ALLOWED:
            _finish(tx, bot, number, INTERRUPTED)
        elif proposal.run_id and runs.is_running(tx, proposal.run_id):  # its job failed, and is to be tried again
            tx.enqueue("settle_call", number, at=tx.now + MINUTE, lane=proposal.task_id)
        else:
            proposals.move(tx, proposal, State.DENIED, TOO_LATE)

    await bot.db.write(settle)


def withdraw_calls(tx: Tx, frame: Frame, result: Result) -> None:
    """A run that ends in mid-step, as at its deadline, can no longer make a call that awaits its verdict."""
    if frame.abandons_step(result):
        for proposal in proposals.open_in(tx, frame.task.id):
            if proposal.call and proposal.run_id == frame.run.id:
                proposals.move(tx, proposal, State.DENIED, TOO_LATE)


async def open_resumed(bot: Bot, task: Task, pending: Sequence[Signal]) -> Frame | None:
    run = await bot.db.write(_reopen, pending[0])
    return await seed.resume(bot, task, run) if run else None


def _reopen(tx: Tx, signal: Signal) -> Run | None:
    """Once this commits, the run is like any other that was interrupted."""
    proposal = tx.get_one(Proposal, signal.data["proposal"])
    run = tx.get_one(Run, proposal.run_id)
    tasks.take(tx, [signal.id], run.id)
    if proposal.state == State.ALLOWED:
        tx.enqueue("settle_call", proposal.id, lane=run.task_id)
    awaited = any(each.call and each.run_id == run.id for each in proposals.open_in(tx, run.task_id))
    if run.state != RunState.PAUSED or awaited:
        return None
    if run.reentry_id and tx.get_one(Reentry, run.reentry_id).status == Status.CANCELLED:
        runs.stop(tx, run, "its re-entry was cancelled")
        return None
    runs.reopen(run)
    return run
