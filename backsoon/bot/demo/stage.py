"""The real bot in a furnished sandbox, on a scratch database."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

from backsoon.adapters.sandbox import Message, Sandbox
from backsoon.adapters.sandbox.model import SimulatedModel
from backsoon.adapters.sandbox.page import Guide, Page
from backsoon.bot.context import Bot
from backsoon.bot.demo import script
from backsoon.bot.settings import Settings
from backsoon.bot.wiring import running
from backsoon.policies.types import DAY, HOUR, MINUTE, Json
from backsoon.storage import reentries
from backsoon.storage.database import Tx
from backsoon.storage.tables import task_id

SCRIPTED = "The model is scripted: it knows only the listed requests. Set ANTHROPIC_API_KEY to talk to Claude."
WELCOME = (
    "Backsoon is here: pick a request under *Try*. To see it earn trust, ask it to report back, bring the re-entry "
    "forward, and approve the card as the approver. The fourth time, it posts by itself."
)
COMMANDS = ("/backsoon tasks", "/backsoon trust", "/backsoon help")
GRACE_SECONDS = 2
THINKING_SECONDS = 0.6  # enough for the sign of work to show


class Stage:
    bot: Bot

    def __init__(self, model: SimulatedModel, notice: str) -> None:
        self.model, self.notice = model, notice
        self.slack = slack = Sandbox(routes=model.routes())
        self._build = 4120
        controls = {
            "Bring the next re-entry forward": self.bring_forward,
            "Fail a deploy": self.fail_deploy,
            "Finish a backup": self.finish_backup,
        }
        examples = [*(f"@{slack.bot.name} {request.example}" for request in script.REQUESTS), *COMMANDS]
        Page(slack, Guide(notice, [slack.member, slack.approver, slack.admin], examples, controls))

    def furnish(self) -> None:
        """Give the workspace a past to read."""
        slack = self.slack
        with slack.losing_events():
            for channel in (slack.with_guest, slack.shared, slack.unjoined):
                slack.delete_channel(channel)
        slack.alert("Deploy 4117 of search failed: a migration timed out.", ago=5 * DAY)
        slack.alert("Deploy 4118 of search succeeded.", ago=5 * DAY - HOUR)
        slack.alert("Deploy 4119 of checkout succeeded: payment timeout cut from 10 s to 3 s.", ago=3 * DAY)
        slack.alert("Checkout error rate is 2.4%, up from 0.3%.", ago=3 * DAY - 2 * HOUR)
        slack.say("Support says checkout fails for cards that ask for 3-D Secure.", by=slack.member2, ago=2 * DAY)
        slack.say("Those take about 5 s at the bank. I'll put the old timeout back.", by=slack.admin, ago=DAY)
        slack.alert("Deploy 4120 of checkout succeeded: payment timeout back to 10 s.", ago=3 * HOUR)
        slack.alert("Checkout error rate is 0.4%, down from 2.4%.", ago=HOUR)
        slack.say(WELCOME, by=slack.admin, ago=MINUTE)

    async def bring_forward(self, thread: Message | None = None) -> str:
        """Let the time come for the next re-entry: one in `thread` if it has any."""
        number = await self.bot.db.write(_hasten, task_id(thread.channel.id, thread.ts) if thread else "")
        return f"The time has come for R{number}." if number else "No re-entry is waiting for a time."

    async def fail_deploy(self, _: Message | None = None) -> str:
        self._build += 1
        self.slack.alert(f"Deploy {self._build} of checkout failed: 3 health checks did not pass.")
        return "The deploy bot has reported a failure in #deploys."

    async def finish_backup(self, _: Message | None = None) -> str:
        self.slack.alert("Nightly backup finished: 212 GB in 41 minutes.")
        return "The deploy bot has reported the backup in #deploys."


def _hasten(tx: Tx, task: str) -> int | None:
    reentry = reentries.next_due(tx, first_in=task)
    if reentry is None:
        return None
    # The job that its timer would run. When the timer does go off, it finds this occurrence gone.
    tx.enqueue("due", reentry.id, reentry.due_at)
    return reentry.id


@asynccontextmanager
async def staged(real: Settings | None = None, *, lifelike: bool = False) -> AsyncIterator[Stage]:
    """The model is scripted, unless `real` has a key. `lifelike` has the script take a moment to answer."""
    claude = real if real and real.anthropic_api_key else None
    model = SimulatedModel()
    model.script, model.delay = script.respond, THINKING_SECONDS if lifelike else 0
    notice = f"You are talking to {claude.model}, at your key's cost. Slack is simulated." if claude else SCRIPTED
    stage = Stage(model, notice)
    with TemporaryDirectory(prefix="backsoon-demo-") as scratch:
        async with stage.slack as slack:
            stage.furnish()
            scripted: Json = {"anthropic_api_key": "made-up-key", "anthropic_base_url": slack.url}
            settings: Json = {
                **(claude.model_dump(exclude_defaults=True) if claude else scripted),
                **{name.lower(): value for name, value in slack.env.items()},
                "database_url": f"sqlite:///{scratch}/demo.db",
                "features": "reentry,delivery",
                "approvers": slack.approver.id,
            }
            async with running(Settings(**settings), grace=GRACE_SECONDS) as stage.bot:
                await slack.connected()
                yield stage
