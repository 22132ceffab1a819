"""One run as a worker holds it. Whatever has changed is stored with the run's next transaction."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from backsoon.bot import meter
from backsoon.bot.context import Bot
from backsoon.policies.ledger import Ledger
from backsoon.policies.model import Usage, calls_in
from backsoon.policies.runs import RunKind
from backsoon.policies.types import Json, Person
from backsoon.storage import runs, spend, tasks
from backsoon.storage.database import Tx
from backsoon.storage.tables import Prefix, Run, Signal, Task

P = ParamSpec("P")
T = TypeVar("T")


class Superseded(Exception):
    """The run was stopped, its request was withdrawn, or another worker has taken it over."""


@dataclass(eq=False)
class Frame:
    bot: Bot
    task: Task
    run: Run
    owner: Person
    prefix: Prefix = field(default_factory=lambda: Prefix(id=""))
    messages: list[Json] = field(default_factory=list)
    stored: int | None = None  # how many of the messages are; None until the run itself is
    ledger: Ledger = field(default_factory=Ledger)  # as much of the task's as this run may see
    is_first: bool = False  # its request started the thread
    result_chars: int = 12_000  # the largest tool result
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
    def used_tools(self) -> bool:
        return any(message["role"] == "assistant" and calls_in(message["content"]) for message in self.messages)

    @property
    def elapsed(self) -> float:
        return self.run.elapsed + time.monotonic() - self._clock

    def draws_on(self, *sources: str) -> None:
        self.run.sources = sorted({*self.run.sources, *sources})

    def hear(self, text: str | None) -> None:
        self.draft = "" if text is None else self.draft + text

    def take(self, signals: Sequence[Signal]) -> None:
        def take(tx: Tx) -> None:
            if not tasks.take(tx, [signal.id for signal in signals], self.run.id):
                raise Superseded

        self.defer(take)

    def defer(self, work: Callable[[Tx], object]) -> None:
        """Adds to the run's next transaction."""
        self._deferred.append(work)

    async def commit(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Stores the run and does `work` in one transaction, or neither."""
        self.run.elapsed, self._clock = self.elapsed, time.monotonic()
        deferred, self._deferred, messages = self._deferred, [], self.messages[:]

        def both(tx: Tx) -> T:
            for each in deferred:
                each(tx)
            if self.prefix.id not in self.bot.stored_prefixes:
                runs.save_prefix(tx, self.prefix)
            if not runs.save(tx, self.run, messages, self.stored):
                raise Superseded
            return work(tx, *args, **kwargs)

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
        self.run.cost += amount
        try:
            return await self.commit(meter.reserve, self.bot, self.payer, amount)
        except meter.OverBudget:
            self.run.cost -= amount
            raise

    async def settle(self, period: int, correction: float, usage: Usage) -> None:
        run = self.run
        run.cost += correction
        run.input_tokens += usage.input
        run.output_tokens += usage.output
        run.cache_write_tokens += usage.cache_write
        run.cache_read_tokens += usage.cache_read
        self.defer(lambda tx: spend.add(tx, period, self.payer, correction))


def _nothing(_: Any) -> None:
    pass
