"""Slack's many shapes of event, as the bot understands them."""

import pytest

from backsoon.adapters.slack.payloads import Identity, event_of, person_of
from backsoon.adapters.slack.words import words_of
from backsoon.policies import events
from backsoon.policies.signals import Kind, classify

ME = Identity("UBOT", "BBOT", "THOME", "EORG")
SAID = {"type": "message", "channel": "C1", "ts": "1.000001", "user": "U1", "text": "<@UBOT> hello"}


def changed(old, **new):
    return {"type": "message", "subtype": "message_changed", "channel": "C1", "ts": "9.0"} | {
        "previous_message": old,
        "message": old | new,
    }


def meaning(payload):
    event = event_of(payload, ME)
    found = classify(event.message, ME.user) if isinstance(event, events.Posted) else event
    return found if isinstance(found, Kind) else type(found)


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (SAID, Kind.ASK),
        (SAID | {"type": "app_mention"}, Kind.ASK),
        (SAID | {"text": "<@UBOT|backsoon> hello", "subtype": "file_share"}, Kind.ASK),
        (SAID | {"channel": "D1", "text": "hello"}, Kind.ASK),
        (SAID | {"text": "more", "thread_ts": "0.5", "subtype": "thread_broadcast"}, Kind.CONTINUATION),
        (SAID | {"text": "a root", "thread_ts": SAID["ts"]}, events.Noise),
        (SAID | {"text": "<@UBOTANIST> hello"}, events.Noise),
        (SAID | {"subtype": "channel_join"}, events.Noise),
        (SAID | {"channel": "D1", "user": "USLACK"}, events.Noise),
        (SAID | {"bot_id": "B2"}, events.Noise),
        (SAID | {"type": "app_mention", "edited": {"ts": "2.0"}}, events.Noise),
        (changed(SAID, text="new", edited={"ts": "9.0"}), events.Edited),
        (changed(SAID, reply_count=1), events.Noise),
        (changed(SAID, attachments=[{"title": "A preview"}]), events.Noise),
        (changed(SAID | {"bot_id": "B2"}, attachments=[{"text": "now failed"}]), events.Edited),
        (changed(SAID | {"bot_id": "BBOT"}, text="new"), events.Noise),
        (changed(SAID, subtype="tombstone", user="USLACKBOT"), events.Deleted),
        (SAID | {"subtype": "message_deleted", "deleted_ts": "0.5"}, events.Deleted),
        ({"type": "group_left", "channel": "C1"}, events.ChannelLost),
        ({"type": "member_joined_channel", "channel": "C1", "user": "U1"}, events.ChannelChanged),
        ({"type": "something_new"}, events.Noise),
    ],
)
def test_an_event_is_classified(payload, expected):
    assert meaning(payload) == expected


def test_words_are_gathered_from_blocks_tables_and_attachments():
    cell = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [{"text": "Host"}]}]}
    table = {"type": "table", "rows": [[cell, {"type": "raw_number", "value": 3}]]}
    message = {
        "bot_id": "B2",
        "text": "a &lt; b &amp;copy=1",
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": "Alert"}},
            {"type": "actions", "elements": [{"type": "button", "text": {"text": "Mark as failed"}}]},
        ],
        "attachments": [{"fallback": "[no preview]", "blocks": [table]}, {"fallback": "only a fallback"}],
    }
    assert words_of(message).splitlines() == ["a < b &copy=1", "Alert", "Host | 3", "only a fallback"]


@pytest.mark.parametrize(
    ("user", "standing"),
    [
        ({"team_id": "THOME", "is_owner": True}, (True, False, False)),
        ({"team_id": "THOME", "is_ultra_restricted": True}, (False, True, False)),
        ({"team_id": "TOTHER", "is_admin": True, "is_stranger": False}, (False, False, True)),
        ({"team_id": "TSISTER", "enterprise_user": {"enterprise_id": "EORG", "teams": []}}, (False, True, False)),
        ({"team_id": "TSISTER", "enterprise_user": {"teams": ["THOME"]}}, (False, False, False)),
    ],
)
def test_a_persons_standing_comes_from_their_workspace(user, standing):
    person = person_of({"id": "U1", "tz": "Not/AZone"} | user, ME)
    assert (person.admin, person.guest, person.outsider) == standing
    assert person.zone == "UTC"
