"""One run as a worker holds it. Whatever has changed is stored with the run's next transaction."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from pydantic import TypeAdapter

from backsoon.bot import meter
from backsoon.bot.context import Bot
from backsoon.policies.bearings import Bearings
from backsoon.policies.evidence import Purpose
from backsoon.policies.files import without
from backsoon.policies.ledger import Ledger
from backsoon.policies.model import ModelRequest, ModelResponse, ToolCall, Usage, calls_in
from backsoon.policies.runs import Ending, Result, RunKind, RunState
from backsoon.policies.types import Json, Person
from backsoon.storage import runs, spend, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Prefix, Run, Signal, Task

if TYPE_CHECKING:
    from backsoon.bot.tools.base import Tool

P = ParamSpec("P")
T = TypeVar("T")

BEARINGS = TypeAdapter(Bearings)
_NO_PREFIX = Prefix(id="")
SUBAGENT_SHARE = 0.8  # of its parent's bounds, so that the parent has room to use what it finds


class Superseded(Exception):
    """The run was stopped, its request was withdrawn or edited, or another worker has taken it over."""


class AtCeiling(Exception):
    """The run has spent all that it may."""


@dataclass(eq=False)
class Frame:
    bot: Bot
    task: Task
    run: Run
    owner: Person
    prefix: Prefix = field(default_factory=lambda: _NO_PREFIX)
    messages: list[Json] = field(default_factory=list)
    stored: int | None = None  # how many of the messages are; None until the run itself is
    ledger: Ledger = field(default_factory=Ledger)  # as much of the task's as this run may see
    parent: Frame | None = None
    tools: dict[str, Tool] = field(default_factory=dict)
    bearings: Bearings = field(default_factory=Bearings)
    is_first: bool = False  # its request started the thread
    draft: str = ""  # the response so far, and
    doing: str = ""  # the step under way, for the live message
    _deferred: list[Callable[[Tx], object]] = field(default_factory=list)
    _clock: float = field(default_factory=time.monotonic)

    @property
    def payer(self) -> str:
        return self.owner.id

    @property
    def background(self) -> bool:
        return self.run.kind != RunKind.TURN

    @property
    def may_act(self) -> bool:
        """A subagent only finds things out, and a mission acts as an admin on what strangers wrote."""
        return self.run.kind in (RunKind.TURN, RunKind.WAKE)

    @property
    def used_tools(self) -> bool:
        return any(message["role"] == "assistant" and calls_in(message["content"]) for message in self.messages)

    @property
    def elapsed(self) -> float:
        return self.run.elapsed + time.monotonic() - self._clock

    @property
    def ancestors(self) -> Iterator[Frame]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors

    @property
    def result_chars(self) -> int:
        """The size of the largest tool result."""
        return int(self.bot.settings.tool_result_chars * self.bearings.plan.manner.result_share)

    @property
    def purposes(self) -> dict[str, Purpose]:
        return {name: tool.purpose for name, tool in self.tools.items()}

    @property
    def visible(self) -> list[Json]:
        return without(self.messages, self.bearings.withheld)

    @property
    def window(self) -> list[Json]:
        """The messages that the model still sees."""
        return self.visible[self.bearings.window :]

    @property
    def mid_search(self) -> bool:
        """The API has a call of its own to finish, and until then takes nothing but the results of ours."""
        last: list[Json] = next(
            (each["content"] for each in reversed(self.messages) if each["role"] == "assistant"), []
        )
        answered = {block.get("tool_use_id") for block in last}
        return any(block["type"] == "server_tool_use" and block["id"] not in answered for block in last)

    @property
    def mid_turn(self) -> bool:
        return bool(self.messages[-1]["role"] == "assistant")

    @property
    def open_calls(self) -> list[ToolCall]:
        return calls_in(self.messages[-1]["content"]) if self.mid_turn else []

    def abandons_step(self, result: Result) -> bool:
        """It ends with calls unanswered, and will not be resumed to answer them."""
        return bool(self.open_calls) and result.ending is not Ending.AWAITING

    def spent(self, ahead: float = 0) -> tuple[float, float]:
        """The shares of its cost ceiling and its time that are gone, once it has spent `ahead` more."""
        if self.parent:
            cost, seconds = self.parent.spent(ahead)
            return cost / SUBAGENT_SHARE, seconds / SUBAGENT_SHARE
        settings = self.bot.settings
        ceiling = self.run.ceiling or settings.run_cost_usd
        return (self.run.cost + ahead) / ceiling, self.elapsed / settings.run_deadline_seconds

    def request(self, aside: str = "") -> ModelRequest:
        prefix, last = self.prefix, self.bearings.plan.last
        return ModelRequest(self.run.model, prefix.system, self.window, prefix.tools, no_tools=last, aside=aside)

    async def ask(self) -> ModelResponse:
        return await meter.complete(self.bot, self, self.request(), self.hear)

    async def ask_aside(self, question: str) -> ModelResponse:
        """Neither the question nor its answer enters the transcript, or the live message."""
        return await meter.complete(self.bot, self, self.request(question))

    def end(self, result: Result) -> None:
        run = self.run
        run.outcome, run.reason, run.ended_at = result.ending, result.reason, time.time()
        if result.ending is Ending.AWAITING:
            run.state = RunState.PAUSED
        else:
            run.state, run.record = RunState.ENDED, self.bearings.record(max(self.spent()))

    def draws_on(self, *sources: str) -> None:
        self.run.sources = sorted({*self.run.sources, *sources})

    def hear(self, text: str | None) -> None:
        self.draft = "" if text is None else self.draft + text

    def take(self, signals: Sequence[Signal]) -> None:
        """If one has been withdrawn or edited since it was read, the run starts again from what is stored."""
        read = {signal.id: signal.text for signal in signals}

        def take(tx: Tx) -> None:
            if tasks.take(tx, read, self.run.id) != read:
                raise Superseded

        self.defer(take)

    def defer(self, work: Callable[[Tx], object]) -> None:
        """Adds to the run's next transaction."""
        self._deferred.append(work)

    async def commit(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Stores the run and does `work` in one transaction, or neither.

        A cancellation, as at the deadline, waits for the outcome: the transaction's thread would go on regardless,
        and read a run that is by then being ended.
        """
        storing = asyncio.create_task(self._commit(lambda tx: work(tx, *args, **kwargs)))
        try:
            return await asyncio.shield(storing)
        except asyncio.CancelledError:
            await asyncio.wait([storing])
            storing.exception()  # the cancellation outranks it
            raise

    async def _commit(self, work: Callable[[Tx], T]) -> T:
        self.run.elapsed, self._clock = self.elapsed, time.monotonic()
        # What has been seen can be large, and is worked out again from the transcript.
        ended = self.run.state == RunState.ENDED
        self.run.depth = {} if ended else BEARINGS.dump_python(self.bearings, mode="json", exclude={"course": {"seen"}})
        deferred, self._deferred, messages = self._deferred, [], self.messages[:]

        def both(tx: Tx) -> T:
            for each in deferred:
                each(tx)
            if self.prefix.id not in self.bot.stored_prefixes:
                runs.save_prefix(tx, self.prefix)
            if not runs.save(tx, self.run, messages, self.stored):
                raise Superseded
            for ancestor in self.ancestors:
                runs.set_cost(tx, ancestor.run.id, ancestor.run.cost)
            return work(tx)

        try:
            result = await self.bot.db.write(both)
        except Exception:
            self._deferred[:0] = deferred
            raise
        self.stored = self.run.length = len(messages)
        self.bot.stored_prefixes.add(self.prefix.id)
        return result

    async def save(self) -> None:
        await self.commit(_nothing)

    async def reserve(self, amount: float) -> int:
        # Only a closing call may pass the ceiling, and not even that where the ceiling is a promise about a budget.
        closing = self.bearings.plan.last and not self.run.ceiling
        if self.spent(ahead=0 if closing else amount)[0] >= 1:
            raise AtCeiling
        self._charge(amount)
        try:
            return await self.commit(meter.reserve, self.bot, self.payer, amount)
        except meter.OverBudget:
            self._charge(-amount)
            raise

    async def settle(self, period: int, correction: float, usage: Usage) -> None:
        run = self.run
        self._charge(correction)
        run.input_tokens += usage.input
        run.output_tokens += usage.output
        run.cache_write_tokens += usage.cache_write
        run.cache_read_tokens += usage.cache_read
        self.defer(lambda tx: spend.add(tx, period, self.payer, correction))

    def _charge(self, amount: float) -> None:
        for frame in (self, *self.ancestors):
            frame.run.cost += amount


def _nothing(_: Any) -> None:
    pass
