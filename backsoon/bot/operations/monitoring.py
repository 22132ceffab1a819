"""What `/healthz` and `/metrics` say. Loaded only when there is a port to say it on."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from backsoon.bot.batch import Batch
from backsoon.bot.context import Bot
from backsoon.bot.intake.hearing import Hearing
from backsoon.bot.operations.logs import describe_error
from backsoon.bot.run.frame import Frame
from backsoon.policies.runs import Result
from backsoon.storage.database import DATABASE_DOWN, Tx
from backsoon.storage.workload import Workload, workload

ANSWER_SECONDS = 3  # Slack waits no longer for an ack
STALLED_SECONDS = 30
SECOND_LOOK_SECONDS = 1


class Monitor:
    def __init__(self, bot: Bot, hearing: Hearing) -> None:
        self._bot, self._hearing = bot, hearing
        self._runs: Counter[tuple[str, str]] = Counter()
        self._workload: Workload | None = None
        self._probe: Batch[None, dict[str, str | None]] = Batch(lambda _: self._examine())
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        bot.after_run.append(self._count_run)

    async def health(self) -> dict[str, str | None]:
        """Each part's problem, if it has one. Requests that arrive together share one examination."""
        return await self._probe(None)

    async def _examine(self) -> dict[str, str | None]:
        database, queues = await asyncio.gather(self._database(), self._queues())
        socket = None if self._hearing.link_heard_at() else "Slack is not answering on it"
        return ({"socket": socket} if self._bot.settings.socket_mode else {}) | {"database": database, "queues": queues}

    async def _database(self) -> str | None:
        """A real commit, behind those of the events that are waiting."""
        renew = self._bot.engine.membership.renew
        try:
            await asyncio.wait_for(self._bot.db.write(lambda tx: renew(tx.connection())), ANSWER_SECONDS)
        except TimeoutError:
            return f"a write took more than {ANSWER_SECONDS} s"
        except DATABASE_DOWN as error:
            return f"a write failed: {describe_error(error)}"
        return None

    async def _queues(self) -> str | None:
        try:
            for pause in (0, SECOND_LOOK_SECONDS):  # a job may have come to the head of its lane only just now
                await asyncio.sleep(pause)
                backlog = await asyncio.wait_for(self._bot.engine.backlog(), ANSWER_SECONDS)
                if backlog.overdue_seconds < STALLED_SECONDS:
                    return None
        except (TimeoutError, *DATABASE_DOWN):
            return "they cannot be read"
        return f"no worker has taken a job that was due {backlog.overdue_seconds:.0f} s ago"

    async def metrics(self) -> bytes:
        try:
            self._workload = await asyncio.wait_for(self._bot.db.read(workload), ANSWER_SECONDS)
        except (TimeoutError, *DATABASE_DOWN):
            self._workload = None
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """Counters are this worker's. Gauges from the database are the same on every worker."""
        events = CounterMetricFamily("backsoon_events", "Events from Slack", labels=["outcome"])
        for outcome, count in self._hearing.events.items():
            events.add_metric([outcome], count)
        runs = CounterMetricFamily("backsoon_runs", "Runs that ended", labels=["kind", "ending"])
        for labels, count in list(self._runs.items()):
            runs.add_metric(labels, count)
        yield from (events, runs)
        if self._bot.settings.socket_mode:
            yield _gauge("socket_up", "Whether Slack answers pings", bool(self._hearing.link_heard_at()))
        yield _gauge("database_up", "Whether the database could be read", bool(self._workload))
        yield _gauge("daily_budget_usd", "The most that may be spent in 24 hours", self._bot.settings.daily_budget_usd)
        if load := self._workload:
            yield _gauge("daily_spend_usd", "Model spend in the last 24 hours", load.spent)
            yield _gauge("jobs_running", "Jobs in the hands of a worker", load.jobs.running)
            yield _gauge("jobs_waiting", "Jobs that are due and not started", load.jobs.waiting)
            yield _gauge("jobs_delayed", "Jobs that are not due yet", load.jobs.delayed)
            yield _gauge("jobs_overdue_seconds", "Longest wait of a job with none ahead", load.jobs.overdue_seconds)
            yield _gauge("reentries_waiting", "Re-entries that are set", load.reentries)
            yield _gauge("proposals_asking", "Proposals that await approval", load.asking)
            yield _gauge("proposals_held", "Proposals held by a limit, a pause or quiet hours", load.held)
            yield _gauge("deliveries_unsent", "Messages in the outbox", load.unsent)

    def _count_run(self, _: Tx, frame: Frame, result: Result) -> None:
        self._runs[frame.run.kind, result.ending] += 1


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"backsoon_{name}", meaning, float(value))
