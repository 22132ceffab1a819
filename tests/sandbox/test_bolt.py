"""A small Bolt app joins the sandbox, over each transport."""

import contextlib

import pytest
from aiohttp import web
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from backsoon.adapters.sandbox import Sandbox


def plain(text):
    return {"type": "plain_text", "text": text}


BUTTONS = [{"type": "actions", "elements": [{"type": "button", "text": plain("Edit"), "action_id": "edit"}]}]
FIELD = {
    "type": "input",
    "block_id": "b",
    "label": plain("Text"),
    "element": {"type": "plain_text_input", "action_id": "a"},
}
MODAL = {"type": "modal", "callback_id": "form", "title": plain("Edit"), "submit": plain("Save"), "blocks": [FIELD]}


def bolt_app(slack, heard):
    client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
    app = AsyncApp(client=client, signing_secret=slack.signing_secret, process_before_response=True)

    @app.event("message")
    @app.event("app_mention")
    async def hear(event, request):
        retry = int(request.headers.get("x-slack-retry-num", ["0"])[0])
        heard.append((event["type"], retry))
        if event.get("text") == "fail once" and not retry:
            raise RuntimeError("not acked")

    @app.event("app_home_opened")
    async def home(event):
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": BUTTONS})

    @app.command("/backsoon")
    async def command(ack, respond, command):
        await ack()
        await respond(text=f"you said {command['text']}", blocks=BUTTONS if command["text"] == "buttons" else None)

    @app.action("edit")
    async def edit(ack, body):
        await ack()
        await client.views_open(trigger_id=body["trigger_id"], view=MODAL)

    @app.view("form")
    async def form(ack, view):
        if view["state"]["values"]["b"]["a"]["value"] == "bad":
            await ack(response_action="errors", errors={"b": "Not that"})
        else:
            await ack()

    return app


@contextlib.asynccontextmanager
async def over_socket(slack, heard):
    handler = AsyncSocketModeHandler(bolt_app(slack, heard), slack.app_token, ping_interval=0.1)
    before = len(slack.link.sockets)
    await handler.connect_async()
    await slack.connected(before + 1)
    yield
    await handler.close_async()


@contextlib.asynccontextmanager
async def over_http(slack, heard):
    runner = web.AppRunner(bolt_app(slack, heard).web_app())
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    slack.use_http(runner.addresses[0][1])
    yield
    await runner.cleanup()


@pytest.fixture
async def slack():
    async with Sandbox(retry_delay=0) as sandbox:
        yield sandbox


@pytest.fixture(params=[over_socket, over_http])
async def heard(request, slack):
    heard = []
    async with request.param(slack, heard):
        yield heard


async def test_a_mention_arrives_twice_a_dm_once_and_nothing_from_where_the_bot_is_not(slack, heard):
    slack.mention("hi")
    slack.dm("hi")
    slack.say("hi", channel=slack.unjoined)
    await slack.acked()
    assert sorted(heard) == [("app_mention", 0), ("message", 0), ("message", 0)]


async def test_an_event_that_is_not_acked_comes_again(slack, heard):
    slack.link.ack_timeout = 0.3
    slack.say("fail once")
    await slack.acked()
    assert ("message", 1) in heard


async def test_lost_events_arrive_only_when_redelivered(slack, heard):
    with slack.losing_events() as lost:
        slack.mention("hi")
    assert await slack.redeliver(reversed(lost))
    assert heard == [("app_mention", 1), ("message", 1)]


async def test_a_command_a_button_a_modal_and_app_home_work(slack, heard):
    assert "you said hello" in await slack.command("hello")
    clicked = await slack.click(await slack.command("buttons", by=slack.admin), "Edit")
    assert clicked.modal.owner is slack.admin
    assert (await slack.submit(clicked, "bad")).errors == {"b": "Not that"}
    assert (await slack.submit(clicked, "good")).modal is None
    assert (await slack.open_home()).buttons == ["Edit"]


async def test_two_sockets_share_the_events(slack):
    first, second = [], []
    async with over_socket(slack, first), over_socket(slack, second):
        for n in range(200):
            slack.say(str(n))
        await slack.acked()
    assert first and second and len(first + second) >= 200


async def test_the_client_leaves_a_frozen_socket_and_gets_what_it_missed_as_a_retry(slack):
    heard = []
    async with over_socket(slack, heard):
        await slack.settle(0.15)  # the client only notices silence after a first pong
        slack.freeze_sockets()
        slack.say("meanwhile")
        await slack.acked()
    assert heard[0] == ("message", 1)
    assert slack.link.connections >= 2
