"""`read_channel`, `search`, attached files, and the audience rule over all of them."""

import re
import time
from datetime import UTC, datetime

import pytest

from backsoon.adapters.sandbox.model import Failure, call, say
from backsoon.policies.types import DAY
from backsoon.storage.tables import Run

SECRET = "the merger closes on Friday"


async def result_of(team, tool_call, **how):
    return (await team.ask(tool_call, **how)).results[0]


async def test_a_question_is_answered_from_a_channel_with_names_and_links(team):
    slack = team.slack
    report = slack.say(f"checkout errors doubled, says {slack.admin.mention}", channel=slack.deploys, by=slack.member2)
    slack.say("it was the tax service", thread=report, by=slack.admin)
    slack.alert(attachments=[{"title": "Deploy 41", "fields": [{"title": "Status", "value": "rolled back"}]}])
    steps = (
        call("read_channel", channel="#Deploys"),
        call("read_channel", channel=slack.deploys.mention, thread=slack.permalink(report)),
    )
    channel, thread = (result["content"] for result in (await team.ask(*steps)).results)
    assert "member2: checkout errors doubled, says @admin" in channel
    assert slack.permalink(report) in channel
    assert f"thread={report.ts}" in channel
    assert "deploybot (bot): Deploy 41\n  Status: rolled back" in channel
    assert "admin: it was the tax service" in thread


@pytest.mark.parametrize("in_thread", [False, True])
async def test_paging_shows_every_message_once(team, in_thread):
    slack = team.slack
    root = slack.say("root", channel=slack.deploys, ago=2000)
    for number in range(250):
        place = {"thread": root} if in_thread else {"channel": slack.deploys}
        slack.say(f"note-{number} {'x' * 60}", ago=1000 - number, **place)

    def page_on(request):
        more = request.tool_results and re.search(r'with (\w+)="([\d.]+)"', request.tool_results[-1]["content"])
        if request.tool_results and not more:
            return say("read it all")
        return call(
            "read_channel", channel="deploys", thread=root.ts * in_thread, **dict([more.groups()] if more else [])
        )

    team.fallback = page_on
    slack.mention("read")
    await slack.expect("read it all")
    pages = [result["content"] for result in team.model.requests[-1].tool_results]
    assert len(pages) > 1
    assert sorted(map(int, re.findall(r"note-(\d+)", "".join(pages)))) == list(range(250))


async def test_search_looks_in_threads_and_within_its_time(team):
    slack = team.slack
    slack.say("Timeout long ago", channel=slack.deploys, ago=30 * DAY)
    slack.say("a TIMEOUT in a reply", thread=slack.say("unrelated", channel=slack.deploys, ago=60), ago=30)
    found = (await result_of(team, call("search", contains=["timeout"])))["content"]
    assert "a TIMEOUT in a reply" in found
    assert "long ago" not in found
    assert "unrelated" not in found
    since = datetime.fromtimestamp(time.time() - 40 * DAY, UTC).isoformat()
    assert "long ago" in (await result_of(team, call("search", contains="timeout", since=since)))["content"]


async def test_where_the_bot_is_not_a_member_it_says_how_to_invite_it(team):
    result = await result_of(team, call("read_channel", channel="#unjoined"))
    assert result["is_error"]
    assert "/invite" in result["content"]


@pytest.mark.parametrize(
    ("source", "destination", "asker", "readable"),
    [
        ("deploys", "general", "member", True),
        ("private", "private", "member", True),
        ("private", "general", "member", False),
        ("deploys", "with_guest", "member", False),
        ("deploys", "shared", "member", False),
        ("private", "dm", "member", True),
        ("private", "dm", "member2", False),
        ("deploys", "dm", "guest", False),
        ("with_guest", "dm", "guest", True),
    ],
)
async def test_a_source_is_read_only_for_those_who_may_all_read_it(team, source, destination, asker, readable):
    slack = team.slack
    by, source = getattr(slack, asker), getattr(slack, source)
    slack.say(SECRET, channel=source)
    steps = call("read_channel", channel=source.id) + call("search", contains=["merger"]) + call("search")
    steps += call("come_back", goal="watch", event={"channel": source.id})
    job = await team.ask(steps, by=by, channel=slack.dm_of(by) if destination == "dm" else getattr(slack, destination))
    read, searched, listed, waiting = job.results
    assert [SECRET in read["content"], SECRET in searched["content"], source.id in listed["content"]] == [readable] * 3
    assert ("is_error" not in waiting) is readable


async def test_a_fact_told_by_dm_is_in_no_request_for_a_channel(team):
    slack = team.slack
    dm = slack.dm_of(slack.member)
    await team.ask(
        call("update_ledger", findings=[SECRET]) + call("come_back", goal=SECRET, in_seconds=600),
        text=SECRET,
        channel=dm,
    )
    before = len(team.model.requests)
    await team.ask(
        call("search", contains=["merger"])
        + call("read_channel", channel=dm.id)
        + call("status")
        + call("status", id="R1")
    )
    assert not any("closes on Friday" in request.text for request in team.model.requests[before:])


@pytest.mark.parametrize("change", ["private", "guest"])
async def test_the_ledger_withholds_what_the_audience_may_no_longer_read(team, change):
    slack = team.slack
    slack.say(SECRET, channel=slack.deploys)
    job = await team.ask(call("read_channel", channel="#deploys"), call("update_ledger", findings=[SECRET]))
    assert SECRET in (await team.ask(thread=job.message)).requests[0].text
    slack.make_private(slack.deploys) if change == "private" else slack.join(slack.guest, slack.general)
    await team.idle()
    assert SECRET not in (await team.ask(thread=job.message)).requests[0].text


async def test_an_answer_is_withheld_if_a_guest_arrives_while_it_is_written(team):
    slack = team.slack
    slack.say(SECRET, channel=slack.deploys)

    async def script(request):
        if not request.tool_results:
            return call("read_channel", channel="#deploys")
        slack.join(slack.guest, slack.general)
        await slack.acked()
        return say(SECRET)

    team.fallback = script
    question = slack.mention("news?")
    await slack.expect("cannot answer here", thread=question)
    await slack.expect(SECRET, to=slack.member)
    assert not slack.posts(SECRET, channel=slack.general)


async def test_if_membership_cannot_be_learned_the_answer_is_no(team):
    team.slack.say(SECRET, channel=team.slack.deploys)
    team.slack.faults.error("conversations.members", "missing_scope", times=None)
    assert (await result_of(team, call("read_channel", channel="#deploys")))["is_error"]


async def test_attached_text_images_and_pdfs_reach_the_model(team):
    files = {"notes.csv": "Größe;1\r\n".encode("utf-16"), "chart.png": b"\x89PNG\r\n", "plan.pdf": b"%PDF-1.7"}
    request = (await team.ask(files=files)).requests[0]
    assert "Größe;1" in request.tail
    assert [block["type"] for block in request.blocks if block["type"] != "text"] == ["image", "document"]


async def test_a_file_that_cannot_be_read_gets_a_line_that_says_why(unstarted):
    team = await unstarted.start(text_file_bytes=10)
    request = (await team.ask(files={"big.txt": b"x" * 11, "tool.zip": b"PK"})).requests[0]
    assert "'big.txt' could not be read: it is larger than the limit of 10 bytes" in request.tail
    assert "'tool.zip' could not be read: I read text" in request.tail
    assert not team.slack.calls_to("download")


async def test_a_file_that_the_api_refuses_is_left_out_and_the_others_are_kept(team):
    def model(request):
        kinds = [block["type"] for block in request.body["messages"][0]["content"]]
        if "document" in kinds:
            where = f"messages.0.content.{kinds.index('document')}.pdf.source.base64.data"
            return Failure(400, "invalid_request_error", f"{where}: The PDF is password protected.")
        return say(f"images: {kinds.count('image')}, told: {'would not take this file' in request.text}")

    team.fallback = model
    asked = team.slack.mention("summarise", files={"chart.png": b"\x89PNG", "payslip.pdf": b"%PDF-1.7 /Encrypt"})
    await team.slack.expect("images: 1, told: True", thread=asked)


async def test_text_files_are_read_as_written_and_never_past_the_cost_ceiling(team):
    log = b"2027-01-04T12:00:00Z ERROR worker=7 failed to connect\n" * 3700
    results = "step,result\nbuild,\u2705\ntest,\u2705\ndeploy,\u2705"
    job = await team.ask(files={"results.csv": results.encode()} | {f"{n}.txt": log for n in range(9)})
    blocks = [block["text"] for block in job.requests[0].blocks]
    assert sum("\u2705" in text for text in blocks) == 1 and sum("one request may" in text for text in blocks) == 5
    assert (await team.rows(Run))[0].cost < 1


async def test_pdfs_that_would_use_up_the_cost_ceiling_are_left_out(team):
    job = await team.ask(files={f"{n}.pdf": b"%PDF-1.4" + b"x" * 1_500_000 for n in range(10)})
    assert 0 < sum(block["type"] == "document" for block in job.requests[0].blocks) < 10


async def test_a_file_that_is_added_in_mid_run_and_is_too_large_is_left_out(team):
    async def script(request):
        if any(block["type"] == "document" for block in request.blocks):
            return Failure(413, "request_too_large", "Request exceeds the maximum size")
        if len(team.model.requests) > 1:
            return say(f"told: {'would not take this file' in request.text}")
        team.slack.mention("and this", thread=asked, files={"c.pdf": b"%PDF-1.4 x"})
        await team.slack.acked()
        return call("status")

    team.fallback = script
    asked = team.slack.mention("look")
    assert "told: True" in await team.slack.expect(thread=asked)
