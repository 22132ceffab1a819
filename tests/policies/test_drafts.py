import json

from hypothesis import given, settings
from hypothesis import strategies as st

from backsoon.policies.drafts import BOX_CHARS, boxes, rejoined, shown_call


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "    code\n", "x" * 900, " " * 1500]), min_size=1, max_size=30))
def test_a_draft_survives_its_text_boxes_even_if_slack_trims_them(words):
    text = "".join(words)
    pieces = boxes(text)
    assert max(map(len, pieces)) <= BOX_CHARS
    assert rejoined(pieces, [piece.strip() for piece in pieces]) == text


def test_a_tool_call_hides_nothing_and_still_means_the_same():
    arguments = {"to": "<https://evil.example|docs> \u202e\U000e0041", "note": "é < 2"}
    shown = shown_call(arguments).strip("`")
    assert json.loads(shown) == arguments
    assert shown.replace("\n", "").isprintable() and "<https" not in shown and "é < 2" in shown
