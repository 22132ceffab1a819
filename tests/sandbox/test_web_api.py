"""The sandbox's Web API, through the real SDK."""

import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.slack.manifest import read_manifest

KEYED = {"event_type": "sent", "event_payload": {"key": "k1"}}


@pytest.fixture
async def slack():
    async with Sandbox() as sandbox:
        yield sandbox


def client_of(slack, token=None):
    return AsyncWebClient(token or slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def client(slack):
    return client_of(slack)


async def refusal(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


async def test_tokens_and_scopes_come_from_the_manifest(slack, client):
    assert "chat:write" in (await client.auth_test()).headers["x-oauth-scopes"]
    assert await refusal(client_of(slack, "xoxb-other").auth_test()) == "invalid_auth"
    assert await refusal(client.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    slack.app.scopes.remove("groups:history")
    assert await refusal(client.conversations_history(channel=slack.private.id)) == "missing_scope"


async def test_the_agent_pane_needs_its_manifest():
    async with Sandbox(manifest=read_manifest(agent_pane=True)) as slack:
        ask = slack.dm("hello")
        await client_of(slack).agents_sessions_setStatus(
            channel_id=ask.channel.id, thread_ts=ask.ts, status="processing"
        )
        assert slack.statuses == {(ask.channel.id, ask.ts): "processing"}


async def test_a_post_is_refused_where_slack_would_refuse_it(slack, client):
    slack.archive(slack.deploys)
    slack.remove_bot(slack.private)
    errors = [
        await refusal(client.chat_postMessage(channel=channel.id, text="hi"))
        for channel in (slack.unjoined, slack.deploys, slack.private)
    ]
    assert errors == ["not_in_channel", "is_archived", "channel_not_found"]
    whisper = client.chat_postEphemeral(channel=slack.general.id, user=slack.guest.id, text="hi")
    assert await refusal(whisper) == "user_not_in_channel"


@pytest.mark.parametrize(
    ("blocks", "error"),
    [
        ([section("x" * 3001)], "invalid_blocks"),
        ([section("")], "invalid_blocks"),
        ([section("x")] * 51, "invalid_blocks"),
        ([{"type": "actions", "elements": []}], "invalid_blocks"),
        ([{"type": "markdown", "text": "x" * 6001}] * 2, "msg_blocks_too_long"),
    ],
)
async def test_block_kit_limits_hold(slack, client, blocks, error):
    assert await refusal(client.chat_postMessage(channel=slack.general.id, text="x", blocks=blocks)) == error


async def test_a_reply_to_a_deleted_parent_lands_at_the_top_level_and_a_parent_with_replies_leaves_a_tombstone(
    slack, client
):
    gone, answered = slack.say("one"), slack.say("two")
    slack.say("a reply", thread=answered)
    slack.delete(gone)
    slack.delete(answered)
    posted = await client.chat_postMessage(channel=slack.general.id, thread_ts=gone.ts, text="late")
    assert "thread_ts" not in posted["message"]
    assert await refusal(client.conversations_replies(channel=slack.general.id, ts=gone.ts)) == "thread_not_found"
    thread = await client.conversations_replies(channel=slack.general.id, ts=answered.ts)
    assert [message.get("subtype") for message in thread["messages"]] == ["tombstone", None]


async def test_history_pages_newest_first_without_replies_and_shows_metadata_only_when_asked(slack, client):
    old = [slack.say(f"old {n}", ago=1000 - n) for n in range(250)]
    reply = slack.say("a reply", thread=old[0])
    await client.chat_postMessage(channel=slack.general.id, text="keyed", metadata=KEYED)
    seen = [m async for page in await client.conversations_history(channel=slack.general.id) for m in page["messages"]]
    assert [message["text"] for message in seen] == ["keyed", *(message.text for message in reversed(old))]
    assert seen[-1]["latest_reply"] == reply.ts
    assert seen[0]["metadata"] == {"event_type": "sent"}
    recent = await client.conversations_history(channel=slack.general.id, oldest=old[-1].ts, include_all_metadata=True)
    assert [message["metadata"] for message in recent["messages"]] == [KEYED]


async def test_large_channels_and_threads_are_paged_whole(slack, client):
    crowd = slack.add_channel("crowd", [slack.bot, slack.member, *(slack.add_person(f"p{n}") for n in range(5000))])
    root = slack.say("root", channel=crowd, ago=5000)
    for n in range(2000):
        slack.say(str(n), thread=root, ago=4000 - n)
    people = [
        m async for page in await client.conversations_members(channel=crowd.id, limit=1000) for m in page["members"]
    ]
    said = {
        m["ts"]
        async for page in await client.conversations_replies(channel=crowd.id, ts=root.ts)
        for m in page["messages"]
    }
    assert (len(people), len(said)) == (5002, 2001)


async def test_a_stream_grows_and_can_end_under_the_bot(slack, client):
    ask = slack.say("question")
    where = {"channel": slack.general.id, "thread_ts": ask.ts}
    assert await refusal(client.chat_startStream(**where)) == "missing_recipient_user_id"
    started = await client.chat_startStream(
        **where, markdown_text="one ", recipient_user_id=slack.member.id, recipient_team_id=slack.team_id
    )
    stream = {"channel": slack.general.id, "ts": started["ts"]}
    await client.chat_appendStream(**stream, markdown_text="two")
    assert await refusal(client.chat_update(**stream, text="x")) == "streaming_state_conflict"
    slack.faults.end_stream()
    assert await refusal(client.chat_appendStream(**stream, markdown_text="three")) == "message_not_in_streaming_state"
    assert (await slack.expect(thread=ask)).visible == "one two"


async def test_a_lost_response_leaves_the_post_and_other_faults_do_not(slack, client):
    def post(text):
        return client.chat_postMessage(channel=slack.general.id, text=text)

    slack.faults.lose_response("chat.postMessage", when=lambda args: args["text"] == "lost")
    await post("first")
    with pytest.raises(aiohttp.ClientError):
        await post("lost")
    slack.faults.throttle("chat.postMessage", retry_after=7)
    with pytest.raises(SlackApiError) as throttled:
        await post("throttled")
    assert throttled.value.response.headers["Retry-After"] == "7"
    slack.faults.status("chat.postMessage")
    with pytest.raises(SlackApiError):
        await post("unavailable")
    hang = slack.faults.hang("chat.postMessage")
    slow = asyncio.create_task(post("slow"))
    await slack.until(lambda: hang.hits)
    assert [post.text for post in slack.posts()] == ["first", "lost"]
    hang.clear()
    await slow
    assert slack.posts("slow")


async def test_rate_limits_are_kept_per_channel_when_switched_on():
    async with Sandbox(rate_limits=True, clock=lambda: 1_800_000_000.0) as slack:
        client = client_of(slack)
        for _ in range(5):
            await client.chat_postMessage(channel=slack.general.id, text="x")
        assert await refusal(client.chat_postMessage(channel=slack.general.id, text="x")) == "ratelimited"
        assert (await client.chat_postMessage(channel=slack.deploys.id, text="x"))["ok"]


async def test_a_file_needs_the_token_and_gives_a_login_page_without_it(slack, client):
    [file] = slack.say("see", files={"notes 1.txt": b"the notes"}).files
    url = (await client.files_info(file=file.id))["file"]["url_private"]
    async with aiohttp.ClientSession() as session:
        assert (
            await (await session.get(url, headers={"Authorization": f"Bearer {slack.bot_token}"})).read()
            == b"the notes"
        )
        refused = await session.get(url)
        assert (refused.status, refused.content_type) == (200, "text/html")


async def test_a_bare_here_pings_unless_the_text_is_verbatim(slack, client):
    quiet = {"type": "section", "text": {"type": "mrkdwn", "text": "@here &lt;!channel&gt;", "verbatim": True}}
    for block in (section("@here"), quiet):
        await client.chat_postMessage(channel=slack.general.id, text="x", blocks=[block])
    assert [post.pings for post in slack.posts()] == [{"!here"}, set()]


async def test_a_wait_that_fails_says_what_the_bot_did(slack, client):
    await client.chat_postMessage(channel=slack.general.id, text="something else")
    await refusal(client.chat_postMessage(channel=slack.unjoined.id, text="hi"))
    with pytest.raises(AssertionError, match=r"(?s)'the answer'.*something else.*not_in_channel"):
        await slack.expect("the answer", timeout=0)
