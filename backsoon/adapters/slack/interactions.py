"""Slash commands, clicks and modal submissions, as typed values with a private reply.

The ack waits for the handler, so that what was acked is stored. Slack allows three seconds: a slower handler carries
on after the ack, and its reply goes by the response URL.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncRespond

from backsoon.adapters.slack import blocks
from backsoon.adapters.slack.api import Api, SlackError
from backsoon.policies.output import inert
from backsoon.policies.redaction import redact
from backsoon.policies.types import Json, Refused

log = structlog.get_logger()

ACK_WITHIN = 2.0
ANY = re.compile(".*")
FAILED = "Something went wrong on my side. Please try again."
NO_MODAL = "Slack did not open the form. Please click again."


@dataclass(frozen=True, slots=True)
class SlashCommand:
    user: str
    channel: str
    text: str


@dataclass(frozen=True, slots=True)
class Click:
    user: str
    action: str
    value: str = ""
    trigger: str = ""  # lets a modal be opened, for three seconds
    channel: str = ""  # empty in App Home and in a modal
    ts: str = ""
    thread: str | None = None
    ephemeral: bool = False
    view: str = ""  # the id of the modal that it was in
    home: bool = False
    metadata: str = ""  # of its view


@dataclass(frozen=True, slots=True)
class Submission:
    user: str
    callback: str
    metadata: str
    values: Mapping[str, str]  # by block id


@dataclass(frozen=True, slots=True)
class Reply:
    """Seen only by the person who acted."""

    text: str  # mrkdwn; with blocks, only the fallback
    blocks: Sequence[Json] = field(default_factory=list)
    replace: bool = False  # it takes the place of the private message that was clicked
    refused: bool = False
    form: Json | None = None  # a modal to open, in answer to a click

    @property
    def shown(self) -> list[Json]:
        return list(self.blocks) or [blocks.section(self.text)]


Interaction = SlashCommand | Click | Submission
Handler = Callable[[Interaction], Awaitable[Reply | None]]
Tell = Callable[[str, Reply], Awaitable[None]]


class Interactions:
    """`tell` reaches a person when there is neither a response URL nor a modal in which to answer them."""

    def __init__(self, app: AsyncApp, api: Api, handle: Handler, tell: Tell, secrets: Sequence[str] = ()) -> None:
        self._api, self._handle, self._tell, self._secrets = api, handle, tell, secrets
        self._running: set[asyncio.Future[object]] = set()
        app.command(ANY)(self._command)
        app.action(ANY)(self._click)
        app.view(ANY)(self._submission)

    async def close(self) -> None:
        """Lets handlers that were acked finish."""
        if self._running:
            await asyncio.wait(self._running, timeout=ACK_WITHIN)

    async def _command(self, ack: AsyncAck, respond: AsyncRespond, body: Json) -> None:
        command = SlashCommand(body["user_id"], body["channel_id"], body.get("text", ""))
        work = await self._started(command)
        if work.done() and (reply := work.result()):
            await ack(_message(reply))
        else:
            await ack()
            self._keep(self._reply_later(work, command, respond))

    async def _click(self, ack: AsyncAck, respond: AsyncRespond, body: Json) -> None:
        click = _click(body)
        work = await self._started(click)
        await ack()
        self._keep(self._reply_later(work, click, respond))

    async def _submission(self, ack: AsyncAck, body: Json) -> None:
        submission = _submission(body)
        work = await self._started(submission)
        if not work.done():
            await ack()
            self._keep(self._reply_later(work, submission, None))
        elif (reply := work.result()) is None:
            await ack(response_action="clear")
        elif reply.refused and submission.values:  # the modal stays open, with what was typed
            await ack(response_action="errors", errors={next(iter(submission.values)): reply.text})
        else:
            await ack(response_action="update", view=blocks.modal("Backsoon", reply.shown))

    async def _started(self, interaction: Interaction) -> asyncio.Task[Reply | None]:
        work = asyncio.create_task(self._reply_to(interaction))
        self._keep(work)
        await asyncio.wait([work], timeout=ACK_WITHIN)
        return work

    async def _reply_to(self, interaction: Interaction) -> Reply | None:
        try:
            return await self._handle(interaction)
        except Refused as refusal:
            return Reply(inert(redact(str(refusal), self._secrets)), refused=True)
        except SlackError as error:
            return Reply(
                f"Slack would not tell me what I need for that ({error.code}). Please try again.", refused=True
            )
        except Exception:
            log.exception("interaction failed", kind=type(interaction).__name__)
            return Reply(FAILED, refused=True)

    async def _reply_later(
        self, work: Awaitable[Reply | None], interaction: Interaction, respond: AsyncRespond | None
    ) -> None:
        if not (reply := await work):
            return
        try:
            clicked = interaction if isinstance(interaction, Click) else None
            if clicked and (reply.form or clicked.home or clicked.view):
                if await self._show_modal(clicked, reply.form or blocks.modal("Backsoon", reply.shown)):
                    return
                reply = Reply(NO_MODAL) if reply.form else reply
            if respond and respond.response_url:
                replace = bool(reply.replace and clicked and clicked.ephemeral)
                await respond(_message(reply) | {"replace_original": replace, "thread_ts": clicked and clicked.thread})
            else:
                await self._tell(interaction.user, reply)
        except Exception:
            log.exception("private reply failed", kind=type(interaction).__name__)

    async def _show_modal(self, click: Click, view: Json) -> bool:
        try:
            if click.view:
                await self._api.send("views.update", view_id=click.view, view=view)
            else:
                await self._api.send("views.open", trigger_id=click.trigger, view=view)
        except SlackError as error:
            log.warning("modal_not_shown", error=error.code)
            return False
        return True

    def _keep(self, work: Awaitable[object]) -> None:
        future = asyncio.ensure_future(work)
        self._running.add(future)
        future.add_done_callback(self._running.discard)


def _message(reply: Reply) -> Json:
    quiet = {"unfurl_links": False, "unfurl_media": False}
    return {"response_type": "ephemeral", "text": reply.text, "blocks": reply.shown} | quiet


def _click(body: Json) -> Click:
    action, place, view = body["actions"][0], body.get("container", {}), body.get("view") or {}
    return Click(
        user=body["user"]["id"],
        action=action["action_id"],
        value=action.get("value", ""),
        trigger=body.get("trigger_id", ""),
        channel=place.get("channel_id", ""),
        ts=place.get("message_ts", ""),
        thread=place.get("thread_ts"),
        ephemeral=place.get("is_ephemeral", False),
        view=view.get("id", "") if view.get("type") == "modal" else "",
        home=view.get("type") == "home",
        metadata=view.get("private_metadata", ""),
    )


def _submission(body: Json) -> Submission:
    view = body["view"]
    values = {
        block: entered.get("value") or ""
        for block, inputs in view.get("state", {}).get("values", {}).items()
        for entered in inputs.values()
    }
    return Submission(body["user"]["id"], view["callback_id"], view.get("private_metadata", ""), values)
