"""Long channels, threads and messages: nothing is passed over without a word."""

import re

from backsoon.adapters.sandbox.model import call
from backsoon.policies.types import DAY, HOUR


async def test_read_channel_shows_the_newest_message(team):
    slack = team.slack
    for n in range(120):
        lines = "\n".join(f"k{i}: v" for i in range(40))
        slack.alert(f"alert-{n:03}\n{lines}", ago=5000 - n)
    text = (await team.ask(call("read_channel", channel="#deploys"))).results[0]["content"]
    assert "alert-119" in text, (text[:160], text[-250:])


async def test_read_channel_shows_the_newest_of_a_threaded_channel(team):
    slack, who = team.slack, team.slack.add_person("a-long-named-member")
    slack.join(who, slack.deploys)
    for n in range(100):
        root = slack.say(
            f"question-{n:03} is the export broken again?", by=who, channel=slack.deploys, ago=5000 - 2 * n
        )
        slack.say("yes", thread=root, ago=4999 - 2 * n)
    text = (await team.ask(call("read_channel", channel="#deploys"))).results[0]["content"]
    assert "question-099" in text, (text[:160], text[-250:])


async def test_paging_a_thread_skips_no_reply(team):
    slack, who = team.slack, team.slack.add_person("a-long-named-member")
    slack.join(who, slack.deploys)
    root = slack.say("incident", channel=slack.deploys, ago=6000)
    for n in range(100):
        reply = slack.say(f"reply-{n:03} looking at it now", by=who, thread=root, ago=5000 - n)
        reply.reactions["eyes"] = [who.id]
    first = (await team.ask(call("read_channel", channel="#deploys", thread=root.ts))).results[0]["content"]
    since = re.search(r'since="([\d.]+)"', first)[1]
    second = (await team.ask(call("read_channel", channel="#deploys", thread=root.ts, since=since))).results[0][
        "content"
    ]
    assert [n for n in range(100) if f"reply-{n:03}" not in first + second] == []


async def test_the_rest_of_a_long_message_can_be_read(team):
    message = team.slack.say("Postmortem " + "detail " * 2000 + "ROOT CAUSE: dns", channel=team.slack.deploys, ago=100)
    first = (await team.ask(call("read_channel", channel="#deploys"))).results[0]["content"]
    skip = re.search(rf'thread="{message.ts}" and skip=(\d+)', first)[1]
    rest = (await team.ask(call("read_channel", channel="#deploys", thread=message.ts, skip=skip))).results[0]
    assert "ROOT CAUSE" in rest["content"] and "Postmortem" not in rest["content"]


async def test_search_shows_the_words_that_matched(team):
    team.slack.alert("Nightly report\n" + "service ok\n" * 80 + "billing FAILED: disk full", ago=100)
    text = (await team.ask(call("search", contains=["failed"]))).results[0]["content"]
    assert text.startswith("1 matches")
    assert "FAILED" in text


async def test_search_says_that_it_did_not_look_in_much_older_threads(team):
    slack = team.slack
    root = slack.say("migration plan", channel=slack.deploys, ago=12 * DAY)
    for n in range(210):
        slack.alert(f"deploy {n} ok", ago=11 * DAY - n * 4000)
    slack.say("we decided on the rollback", thread=root, ago=HOUR)
    text = (await team.ask(call("search", contains=["rollback"], channels=["#deploys"]))).results[0]["content"]
    assert "Threads were searched only if begun after" in text


async def test_search_counts_a_broadcast_reply_once(team):
    slack = team.slack
    root = slack.say("incident", channel=slack.deploys, ago=600)
    slack.say("outage resolved", thread=root, subtype="thread_broadcast", ago=100)
    text = (await team.ask(call("search", contains=["outage"]))).results[0]["content"]
    assert text.count("outage resolved") == 1, text
