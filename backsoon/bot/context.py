"""The bot: its connections, and the tables by which work finds its handler. `wiring` fills both."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import structlog

from backsoon.adapters.slack.client import Slack
from backsoon.adapters.slack.directory import Directory
from backsoon.adapters.slack.history import History
from backsoon.bot.settings import Settings
from backsoon.policies.depth import DepthRules
from backsoon.policies.events import Event, Noise
from backsoon.policies.model import ModelRequest, ModelResponse
from backsoon.policies.runs import Result
from backsoon.policies.types import Feature, Json, Person
from backsoon.storage.database import Database, Tx
from backsoon.storage.engine import Engine
from backsoon.storage.tables import Delivery, Signal, Task

if TYPE_CHECKING:
    from backsoon.adapters.slack.interactions import Click, Reply, Submission
    from backsoon.bot.run.frame import Frame
    from backsoon.bot.tools.base import Tool
    from backsoon.policies.commands import Asked

log = structlog.get_logger()


class Model(Protocol):
    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse: ...
    def estimate(self, request: ModelRequest) -> float: ...


@dataclass(eq=False)
class Bot:
    settings: Settings
    db: Database
    engine: Engine
    slack: Slack
    history: History
    directory: Directory
    model: Model
    stack: AsyncExitStack  # closes when the bot stops

    # Each hears every event, in order, before it is acked.
    listeners: list[Callable[[Event], Awaitable[None]]] = field(default_factory=list)
    # By name; called with the bot and the job's arguments, at least once.
    jobs: dict[str, Callable[..., Awaitable[None]]] = field(default_factory=dict)
    # By kind of signal. One makes a frame from the first pending signals, or else takes or postpones the first.
    openers: dict[str, Callable[[Bot, Task, Sequence[Signal]], Awaitable[Frame | None]]] = field(default_factory=dict)
    # Each may add a section to a new run's opening message, given what the run is about.
    briefers: list[Callable[[Frame, str], Awaitable[str]]] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)
    # Each gives the tools that depend on where a run is.
    toolboxes: list[Callable[[Frame], Awaitable[Sequence[Tool]]]] = field(default_factory=list)
    # By kind of run; called in the transaction that ends it, to send its result on.
    closers: dict[str, Callable[[Tx, Frame, Result], None]] = field(default_factory=dict)
    # Each is called in that transaction too, after the closer.
    after_run: list[Callable[[Tx, Frame, Result], None]] = field(default_factory=list)
    # By a delivery's `view`: the blocks under its text, drawn from rows.
    views: dict[str, Callable[[Tx, Bot, Delivery], list[Json]]] = field(default_factory=dict)
    # By action id.
    buttons: dict[str, Callable[[Bot, Click], Awaitable[Reply | None]]] = field(default_factory=dict)
    # By a modal's callback id.
    forms: dict[str, Callable[[Bot, Submission], Awaitable[Reply | None]]] = field(default_factory=dict)
    # By the name of a subcommand of `/backsoon`.
    commands: dict[str, Callable[[Bot, Asked], Awaitable[Reply]]] = field(default_factory=dict)
    # Each may add a section to a person's App Home.
    home: list[Callable[[Bot, Person], Awaitable[list[Json]]]] = field(default_factory=list)

    running: dict[str, asyncio.Task[Result]] = field(default_factory=dict)  # this worker's runs, by id
    stored_prefixes: set[str] = field(default_factory=set)
    streams: deque[float] = field(default_factory=deque)  # when the latest were started
    background: set[asyncio.Task[Any]] = field(default_factory=set)

    @property
    def me(self) -> str:
        return self.slack.me.user

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        return self.settings.secrets

    @cached_property
    def depth_rules(self) -> DepthRules:
        """Calibration replaces these."""
        return self.settings.depth_rules

    def has(self, feature: Feature) -> bool:
        return feature in self.settings.features

    def is_admin(self, person: Person) -> bool:
        return person.full_member and (person.admin or person.id in self.settings.admins)

    async def admins(self) -> list[str]:
        return list(dict.fromkeys([*self.settings.admins, *await self.directory.admins()]))

    async def hear(self, event: Event) -> None:
        if not isinstance(event, Noise):
            self.directory.hear(event)
            for listener in self.listeners:
                await listener(event)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """For work that may be lost. It is cancelled when the bot stops."""
        task = asyncio.create_task(work)
        self.background.add(task)
        task.add_done_callback(self._reap)

    async def cancel_background(self) -> None:
        for task in self.background:
            task.cancel()
        await asyncio.gather(*self.background, return_exceptions=True)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self.background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("background_work_failed", exc_info=error)
