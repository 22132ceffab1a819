import pytest

from backsoon.adapters.slack import blocks


def test_long_mrkdwn_is_clipped_outside_any_token():
    text = blocks.section("x" * 2990 + " <https://example.com|a link>")["text"]
    assert text == {"type": "mrkdwn", "text": "x" * 2990 + " …", "verbatim": True}


def test_what_would_be_wrong_if_clipped_is_refused():
    with pytest.raises(ValueError, match="12000 characters"):
        blocks.markdown("x" * 12_001)
    with pytest.raises(ValueError, match="100 blocks"):
        blocks.home([blocks.divider()] * 101)


def test_a_time_falls_back_to_the_given_zone():
    assert blocks.when(1_800_000_000.5, "Europe/Berlin") == (
        "<!date^1800000000^{date_short_pretty} at {time}|Fri 15 Jan 2027, 09:00 Europe/Berlin>"
    )
