"""Takes requests of every kind through kills, dropped sockets and failing calls, then counts what Slack ended up with.

`python -m tests.bench.faults [REQUESTS [KILLS [SEED [sqlite|postgres]]]]`. The seed fixes the requests and the order of
faults, but not the instant at which each one strikes.
"""

import asyncio
import contextlib
import random
import re
import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass, field

from sqlmodel import select

from backsoon.adapters.prices import cost_of
from backsoon.adapters.sandbox import model as simulated
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.model import call, say
from backsoon.policies.budget import period_of
from backsoon.policies.model import Usage
from backsoon.storage.database import Database
from backsoon.storage.migrations import migrate
from backsoon.storage.queues import backlog
from backsoon.storage.tables import Proposal, Rules, Scope, Spend
from tests.support.deployment import deployed
from tests.support.postgres import ScratchPostgres, scratch_database

# "trusted" and "crowded" come back where they may post unasked, but "crowded" only so often. The spender is short of
# budget. The last three need an approver, who does as they are named.
KINDS = {"plain": 5, "tool": 2, "reminder": 3, "wait": 2, "trusted": 2, "crowded": 1, "spender": 1}
KINDS |= {"approved": 3, "denied": 1, "ignored": 1}
MODEL_FAULTS = [
    simulated.rate_limited(0.1),
    simulated.OVERLOADED,
    simulated.STREAM_ERROR,
    simulated.EARLY_CLOSE,
    simulated.CONNECTION_RESET,
]
BUDGET, ALLOWANCE_PER_ASK = 1000, 0.006  # USD; the spender can pay for about half of their questions


@dataclass(eq=False)
class Request:
    number: int
    kind: str
    message: object = None
    alerted: bool = False
    approved_at: float | None = None
    model_faults: list = field(default_factory=list)


class FaultRun:
    def __init__(self, deployment, size, seed, server=None):
        self.deployment, self.server = deployment, server
        self.slack, self.random = deployment.slack, random.Random(seed)
        deck = [kind for kind, weight in KINDS.items() for _ in range(weight)]
        kinds = [deck[number % len(deck)] for number in range(size)]
        self.random.shuffle(kinds)
        self.requests = [Request(number, kind) for number, kind in enumerate(kinds)]
        for request in self.requests:
            request.model_faults = self.random.sample(MODEL_FAULTS, self.random.choice([0] * 8 + [1, 2]))
        self.struck, self.faults, self.live, self.spent = Counter(), [], [], 0.0
        self.limit = max(1, kinds.count("crowded") // 2)
        self.allowance = 0.02 + ALLOWANCE_PER_ASK * kinds.count("spender")
        people = [self.slack.member, self.slack.member2, self.slack.approver, self.slack.admin]
        self.channels = {kind: self.slack.add_channel(kind, [*people, self.slack.bot]) for kind in KINDS}
        deployment.model.script = self.respond
        roomy = ("sends_per_hour", "sends_per_day", "fixed_sends_per_hour", "reentries_per_user", "trust_after")
        deployment.settings |= dict.fromkeys([*roomy, "asks_per_minute"], 100_000)
        deployment.settings |= {"daily_budget_usd": BUDGET, "ping_seconds": 1}
        self.db = Database(deployment.database_url)

    def arrange(self):
        migrate(self.db)
        with self.db.writing() as tx:
            for kind in ("trusted", "crowded"):
                tx.add(Scope(channel=self.channels[kind].id, action="reply", person="", pin="trusted"))
            tx.add(Rules(channel=self.channels["crowded"].id, sends_per_hour=self.limit))
            tx.add(Spend(period=period_of(tx.now), payer=self.slack.member2.id, amount=BUDGET / 2 - self.allowance))

    async def respond(self, asked):
        number = int(re.findall(r"(?:ask|goal)-(\d+)\.", str(asked.body["messages"][0]))[-1])
        request = self.requests[number]
        await asyncio.sleep(number % 7 * 0.05)
        if request.model_faults:
            self.struck["model failures"] += 1
            return request.model_faults.pop()
        if "You have woken" in asked.text:
            return say(f"result-{number}.")
        if request.kind == "spender":
            usage = asked.usage
            read, written = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
            billed = Usage(input=usage["input_tokens"], output=900, cache_read=read, cache_write=written)
            self.spent += cost_of(asked.body["model"], billed)
            return say(f"answer-{number}. " + "word " * 720)
        if request.kind == "plain" or asked.tool_results:
            return say(f"answer-{number}.")
        if request.kind == "tool":
            return call("update_ledger", findings=["Something was found."])
        when = {"in_seconds": number % 4}
        if request.kind == "wait":
            when = {"event": {"channel": self.slack.deploys.id, "contains": [f"alert-{number}."]}}
        fixed = {"say": f"result-{number}."} if request.kind in ("reminder", "wait") else {}
        return call("come_back", goal=f"goal-{number}.", **when, **fixed)

    def ask(self, request):
        by = self.slack.member2 if request.kind == "spender" else self.slack.member
        request.message = self.slack.mention(f"ask-{request.number}.", by=by, channel=self.channels[request.kind])

    def upset_slack(self):
        faults, pick = self.slack.faults, self.random.choice
        post = "chat.postMessage"
        other = pick([post, "chat.update", "conversations.replies", "conversations.history", "conversations.info"])
        self.faults += [
            ("lost responses", faults.lose_response(post, applied=pick([True, True, False]))),
            ("429s", faults.throttle(pick([post, other]))),
            ("5xx", faults.status(pick([post, other]), pick([500, 503]), applied=pick([True, False]))),
            ("stalled posts", faults.hang(post, applied=True, seconds=1)),
        ]

    async def act_as_people(self):
        """Raises each alert once its wait is confirmed, and clicks on a card for as long as it has buttons."""
        while True:
            await asyncio.sleep(0.3)
            for request in self.requests:
                if request.kind == "wait" and not request.alerted and self.shown(request, "answer"):
                    request.alerted = bool(self.slack.alert(f"alert-{request.number}."))
            cards = self.slack.posts(to=self.slack.approver, button="Approve")
            await asyncio.gather(*(self.decide(card) for card in cards for _ in range(2)))

    async def decide(self, card):
        request = self.requests[int(re.search(r"result-(\d+)\.", card.visible)[1])]
        if request.kind in ("approved", "denied"):
            if request.kind == "approved":
                request.approved_at = request.approved_at or time.time()
            with contextlib.suppress(Impossible):  # no ack: the worker died, or the card has just changed
                label = "Approve" if request.kind == "approved" else "Deny"
                answer = await self.slack.click(card, label, by=self.slack.approver, wait=False)
                if answer.modal:
                    await self.slack.submit(answer)

    async def supervise(self):
        """Starts a worker again if it has ended, as systemd would."""
        for place, worker in enumerate(self.live):
            while worker.ended.done() or not await worker.ready():
                worker = self.live[place] = await self.deployment.launch()

    async def round(self, requests, extra):
        """Requests keep arriving before, during and after one kill."""
        with contextlib.suppress(TimeoutError):  # or work would only pile up, and no kill would strike its later steps
            await asyncio.wait_for(self.backlog_under(len(requests) // 2), 10)
        self.upset_slack()
        cut, late = self.random.randint(len(requests) // 2, len(requests)), self.random.random() < 0.3
        for request in requests[:cut]:
            self.ask(request)
            await asyncio.sleep(self.random.uniform(0, 0.15))
        await extra()
        await self.random.choice(self.live).end()
        self.struck["SIGKILLs"] += 1
        with self.slack.losing_events() if late and not self.server else contextlib.nullcontext():
            for request in requests[cut:]:
                self.ask(request)
        await self.supervise()

    async def backlog_under(self, most):
        while (jobs := await self.jobs()).running + jobs.waiting > most:
            await asyncio.sleep(0.1)

    def jobs(self):
        return self.db.read(lambda tx: backlog(tx.connection(), tx.now))

    async def drop_sockets(self):
        self.struck["dropped sockets"] += len(self.slack.link.sockets)
        await self.slack.drop_sockets(self.random.choice([None, "refresh_requested"]))

    async def restart_database(self):
        self.struck["database restarts"] += 1
        await asyncio.to_thread(self.server.stop)
        await asyncio.to_thread(self.server.start)

    async def lose_worker(self):
        """Frozen is worse than dead: its connections, locks and socket stay open."""
        self.struck["workers that never return"] += 1
        self.live.pop().process.send_signal(signal.SIGSTOP)

    async def run(self, kills, patience):
        self.arrange()
        self.live = [await self.deployment.launch() for _ in range(3 if self.server else 1)]
        await self.supervise()
        extras = dict.fromkeys(range(0, kills, 3), self.drop_sockets)
        if self.server:
            extras |= {kills // 2: self.restart_database, min(kills - 1, kills * 3 // 4): self.lose_worker}
        people = asyncio.create_task(self.act_as_people())
        try:
            for number in range(kills):
                await self.round(self.requests[number::kills], extras.get(number, lambda: asyncio.sleep(0)))
            ended = time.time()  # what is missing counts as lost once the bot has posted nothing for `patience`
            while time.time() < max(ended, float(self.slack.said[-1].ts)) + patience and not people.done():
                if await self.is_over():
                    break
                await asyncio.sleep(0.5)
                await self.supervise()
            assert not people.done(), people.exception()
            for name, fault in self.faults:
                self.struck[name] += len(fault.hits)
            return self.verdict()
        finally:
            people.cancel()
            self.db.close()

    async def is_over(self):
        """Nothing is missing, and nothing is under way that could still post a double."""
        jobs = await self.jobs()
        return not (jobs.running or jobs.waiting or self.slack.link.deliveries or self.verdict()["lost"])

    def posted(self, request):
        replies = request.message.replies if request.message else []
        return [post for post in replies if not post.deleted and not post.only_for]

    def shown(self, request, what):
        """A receipt quotes the fixed text that is to come, so a result is a post without the answer."""
        answer, mark = f"answer-{request.number}.", f"{what}-{request.number}."
        return [post for post in self.posted(request) if mark in post and (what == "answer" or answer not in post)]

    def verdict(self):
        """The requests at fault, by kind of fault."""
        found = {"lost": [], "doubled": [], "unapproved": [], "over a limit": []}
        cards = Counter(
            match[0]
            for post in self.slack.posts(to=self.slack.approver)
            if not post.only_for and (match := re.search(r"result-\d+\.", post.visible))
        )
        with self.db.reading() as tx:
            states = dict(tx.exec(select(Proposal.thread, Proposal.state)).all())
        for request in self.requests:
            kind, state = request.kind, states.get(request.message.ts)
            results, label = self.shown(request, "result"), f"{kind} {request.number} ({state})"
            answers = self.posted(request) if kind == "spender" else self.shown(request, "answer")
            due = kind in ("reminder", "wait", "trusted", "approved") or (kind == "crowded" and state != "held")
            carded = cards[f"result-{request.number}."]
            unsettled = {"denied": state != "denied", "ignored": not carded}.get(kind)
            if not answers or (due and not results) or unsettled:
                found["lost"].append(label)
            if len(self.posted(request)) > 1 + bool(results) or carded > 1:
                found["doubled"].append(label)
            allowed_at = (request.approved_at or float("inf")) if kind in ("approved", "denied", "ignored") else 0
            if results and float(results[0].ts) < allowed_at:
                found["unapproved"].append(label)
        keys = Counter(post.metadata["event_payload"]["key"] for post in self.slack.said if post.metadata)
        found["doubled"] += [key for key, count in keys.items() if count > 1]
        crowd = sum(len(self.shown(request, "result")) for request in self.requests if request.kind == "crowded")
        if crowd > self.limit:
            found["over a limit"].append(f"{crowd} posts in a channel that allows {self.limit}")
        if self.spent > self.allowance:
            found["over a limit"].append(f"${self.spent:.3f} spent of ${self.allowance:.3f}")
        return found


async def fault_run(size, kills, seed, server=None, patience=120, **settings):
    """On Postgres if given a server, which it restarts. Returns the finished run and its verdict."""
    with scratch_database(server.url) if server else contextlib.nullcontext() as url:
        async with deployed(url) as deployment:
            run = FaultRun(deployment, size, seed, server)
            deployment.settings |= settings
            verdict = await run.run(kills, patience)
            assert not deployment.model.rejected, deployment.model.rejected
            return run, verdict


def report(name, size, kills, seed, server=None):
    began = time.monotonic()
    run, verdict = asyncio.run(fault_run(size, kills, seed, server))
    print(f"{name}, seed {seed}: {size} requests and {len(run.slack.said)} posts in {time.monotonic() - began:.0f} s")
    print("  through", ", ".join(f"{count} {fault}" for fault, count in run.struck.items()))
    print("  " + ", ".join(f"{len(cases)} {fault}" for fault, cases in verdict.items()))
    for fault, cases in verdict.items():
        if cases:
            print(f"  {fault}: {', '.join(cases[:20])}")
    errors = Counter(
        (line["event"], line.get("exception_type"), *line.get("frames", [])[-1:])
        for worker in run.deployment.workers
        for line in worker.log
        if line["level"] == "error"
    )
    for error, count in errors.most_common(10):
        print(f"  logged {count} times: {error}")
    return not any(verdict.values())


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:4]] + [1000, 50, 1][len(sys.argv[1:4]) :]
    passed = "postgres" in sys.argv or report("SQLite", *numbers)
    if "sqlite" not in sys.argv:
        with ScratchPostgres() as postgres:
            passed &= report("Postgres, three workers", *numbers, postgres)
    sys.exit(not passed)
