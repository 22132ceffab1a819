"""The sandbox's page, with a small Bolt app behind it."""

from html.parser import HTMLParser

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.async_api import expect
from slack_sdk.web.async_client import AsyncWebClient

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.sandbox.page import Guide, Page
from backsoon.adapters.sandbox.page.markup import Reader
from tests.sandbox.test_bolt import over_socket
from tests.support.browser import browse, press, type_in

NOON = 1_800_014_400  # 15 January 2027, 12:00 UTC
MARKUP = "<b onclick=x>bold</b> & <script>x()</script>"


@pytest.fixture
async def slack():
    async def ring(_):
        return "It rang."

    slack = Sandbox()
    Page(slack, Guide("A test", [slack.member, slack.member2], ["@Backsoon hello"], {"Ring": ring}))
    async with slack:
        yield slack


@pytest.fixture(scope="module")
def read():
    slack = Sandbox(clock=lambda: NOON)
    return Reader(slack, slack.member)


@pytest.mark.parametrize(
    ("mrkdwn", "html"),
    [
        ("*a _b_* ~c~ 2*3*4 snake_case_name", "<strong>a <em>b</em></strong> <s>c</s> 2*3*4 snake_case_name"),
        ("`*a* &lt;` ```\nx &amp; y```", "<code>*a* &lt;</code> <pre>x &amp; y</pre>"),
        ("&gt; one\n&gt; two\nthree", "<blockquote>one\ntwo</blockquote>three"),
        ("<@U000MEMBER2> :eyes: 10:30:00", '<span class="mention">@member2</span> 👀 10:30:00'),
        ("<https://example.com/a_b_?c&amp;d|see>", '<a href="https://example.com/a_b_?c&amp;d">see</a>'),
        ("<javascript:x()|see>", "&lt;javascript:x()|see&gt;"),
        (f"<!date^{NOON + 86400}^{{date_short_pretty}} at {{time}}|x>", "tomorrow at 13:00"),
    ],
)
def test_mrkdwn_reads_as_in_slack(read, mrkdwn, html):
    assert read.mrkdwn(mrkdwn) == html


def test_markdown_shows_names_outside_code_and_loads_no_image(read):
    html = read.markdown("<#C000GENERAL> `<#C000GENERAL>` ![x](https://example.com/x.png)")
    assert "#general</span> <code>&lt;#C000GENERAL&gt;</code>" in html
    assert "<img" not in html


class Tags(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "img", "b")
        for name, value in attributes:
            assert name in ("class", "href", "title", "start")
            assert name != "href" or not value.startswith("javascript")


PIECES = [*"<>|*_`\n\"'[]()! &", "&lt;", "&gt;", "```", "<script>", "<b onclick=x>", "<img src=x>", "@U000MEMBER2"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "https://e.test/", "javascript:x", "<!date^1^"])).map("".join))
def test_no_text_becomes_markup(read, text):
    Tags().feed(read.mrkdwn(text) + read.markdown(text))


@pytest.mark.parametrize("path", ["/", "/screen", "/api/auth.test"])
@pytest.mark.parametrize(
    "headers",
    [{"origin": "https://other.test"}, {"origin": "null"}, {"host": "other.test"}, {"sec-fetch-site": "cross-site"}],
)
async def test_other_sites_are_refused(slack, path, headers):
    async with aiohttp.ClientSession() as http, http.get(slack.url + path, headers=headers) as response:
        assert response.status == 403


async def test_a_person_sees_only_their_own_conversations(slack):
    slack.say("a secret", channel=slack.private)
    address = {"person": slack.member2.id, "place": slack.private.id}
    async with aiohttp.ClientSession() as http, http.ws_connect(f"{slack.url}/screen", params=address) as socket:
        assert "a secret" not in (await socket.receive_json())["html"]
        await socket.send_json({"do": "look", "place": slack.private.id})
        assert await socket.receive_json() == {"remark": "member2 is not in that conversation."}


async def test_a_person_chats_clicks_and_fills_in_forms_in_a_browser(slack):
    bot = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
    async with over_socket(slack, []), browse(slack.url) as tab:
        main, thread, modal = tab.locator("main"), tab.locator("aside"), tab.get_by_role("dialog")

        await type_in(tab, f"@backsoon #deploys {MARKUP}")
        await expect(thread).to_contain_text(f"#deploys {MARKUP}")
        assert slack.member.tz == "Europe/Lisbon"
        asked = slack.general.history[-1]
        assert asked.text.startswith(f"{slack.bot.mention} {slack.deploys.mention} &lt;b ")

        await thread.locator("textarea").fill("half typed")
        where = {"channel": slack.general.id, "recipient_user_id": slack.member.id, "recipient_team_id": slack.team_id}
        task = {"type": "task_update", "id": "1", "title": "Searching", "status": "in_progress"}
        stream = await bot.chat_startStream(thread_ts=asked.ts, chunks=[task], **where)
        await expect(thread).to_contain_text("Searching…")
        await bot.chat_appendStream(channel=slack.general.id, ts=stream["ts"], markdown_text="**So far**")
        await expect(thread.locator(".streaming strong")).to_have_text("So far")
        await expect(thread.locator("textarea")).to_have_value("half typed")

        await thread.locator("article").last.hover()
        await press(thread, "React with +1")
        await slack.until(lambda: asked.replies[0].reactions == {"+1": [slack.member.id]})

        await type_in(tab, "/backsoon buttons")
        await expect(main).to_contain_text("Only visible to you")
        await press(main, "Edit")
        await modal.get_by_role("textbox").fill("bad")
        await press(modal, "Save")
        await expect(modal).to_contain_text("Not that")
        await tab.keyboard.press("Escape")

        await press(tab, "member2")
        await expect(main).not_to_contain_text("Only visible to you")
        await press(tab, "Home")
        await expect(main.get_by_role("button", name="Edit")).to_be_visible()
        await press(tab, "hello")
        await expect(main.locator("textarea")).to_have_value("@Backsoon hello")
        await press(tab, "Ring")
        await expect(tab.get_by_role("status")).to_have_text("It rang.")
