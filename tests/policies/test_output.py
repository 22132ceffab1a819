import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from backsoon.policies.output import JOINER, clip, escape, mass_mention, preview, safe, settled, split
from backsoon.policies.redaction import redact

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

# Made up, and assembled here so that no scanner takes them for real.
SLACK = "xoxb-" + "1234567890-abcdefghijKLMN"
BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PHRASE = "correct horse battery"
LIVE_TOKEN = re.compile(r"<!(here|channel|everyone|subteam)\b")

FRAGMENTS = [
    *("<!here>", "<!channel|channel>", "<!subteam^S1|@oncall>", "<!subteam^S1|on call>", "@here", "@", "here", "<!"),
    *("`", "``", "```", "~~~", "\n", "\n", " ", " ", ">", "<", "word", ".", "<@U1>", "Bearer ", "a1" * 12),
    *(SLACK, BEGIN, BODY, END, PHRASE, "correct ", "https://me:", "hunter2", "@host"),
]
tricky = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("token=", SLACK, "."),
        ("\\n", "xapp-" + "1-A012-3456-abcdef", ""),
        ("", "sk-ant-" + "api03-abcDEF_123-456789", " "),
        ("id ", "AKIA" + "ABCDEFGH12345678", ""),
        ('aws_secret_access_key = "', "aB1/" * 10, '"'),
        ("", "ghp_" + "a1" * 18, ""),
        ("", "github_pat_" + "a1_" * 20, ""),
        ("", "eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2lnbmF0dXJl", ""),
        ("Authorization: Bearer ", "abc123" * 5, ""),
        ("postgres://app:", "p@ss:w0rd#", "@db/main"),
        ("redis://:", "hunter2", "@cache"),
        ("https://hooks.slack.com/services/", "T000/B000/" + "x" * 24, ""),
        ("key:\n", f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{BODY}\nab==\n{END}", "\nafter"),
        ("", f"{BEGIN}\n{BODY}\n{BODY}", "\nand it stops there"),
        ("say ", PHRASE, "!"),
    ],
)
def test_a_secret_is_redacted_and_its_surroundings_are_kept(before, secret, after):
    assert redact(before + secret + after, [PHRASE, "", "a"]) == f"{before}[redacted]{after}"


@pytest.mark.parametrize(
    "text",
    [
        "Ask <@U123> in <#C123|ops>, or see [the doc](https://example.com:8443/a?b=1&c=me@x.org).",
        "| a | b |\n|---|---|\n| 1 < 2 | **x** |",
        "```html\n<!DOCTYPE html>\n<!-- a ** b -->\n@channel\n```",
        "Type `@here` or ``@channel ` x`` to ping; mail ops@here.com; install @here/maps.",
        "Set SLACK_BOT_TOKEN=xoxb-your-token and use postgres://user:password@host or https://u:${PW}@host.",
        f"A key starts with {BEGIN} and ends with {END}.",
        "The task-force-on-risk-management-and-other-matters is the bearer of-some-very-long-hyphenated-news.",
    ],
)
def test_ordinary_markdown_is_left_exactly_as_written(text):
    assert safe(text) == text
    assert not mass_mention(text)


@pytest.mark.parametrize(
    ("ping", "reads"),
    [
        ("<!here>", "@here"),
        ("<!channel|channel>", "@channel"),
        ("<!subteam^S012|@oncall>", "@oncall"),
        ("<!subteam^S012>", "@group"),
        ("*@Everyone*", "*@Everyone*"),
        ("`<!here>`", "`<!here>`"),
        ("` @here", "` @here"),
        ("```\ncode\n```\n@here.", "```\ncode\n```\n@here."),
    ],
)
def test_a_mass_ping_stays_readable_but_is_defused_unless_allowed(ping, reads):
    assert mass_mention(ping)
    assert JOINER in safe(ping)
    assert safe(ping).replace(JOINER, "") == reads
    assert safe(ping, allow_mass=True) == ping


@quick
@given(tricky)
def test_nothing_safe_holds_a_live_ping_or_a_secret(text):
    out = safe(text, [PHRASE])
    assert not LIVE_TOKEN.search(out)
    assert not mass_mention(out)
    assert SLACK not in out
    assert PHRASE not in out


@quick
@given(tricky)
def test_what_a_stream_has_sent_never_has_to_be_taken_back(text):
    whole, sent = safe(text, [PHRASE]), ""
    for end in range(len(text) + 1):
        now = safe(settled(text[:end], [PHRASE]), [PHRASE])
        assert whole.startswith(now)
        assert now.startswith(sent)
        sent = now


def test_a_stream_holds_back_only_what_is_still_open():
    assert settled("Hello there, <!he") == "Hello there, "
    assert settled("Hello <!here> all\nand mo") == "Hello <!here> all\nand "
    assert settled(f"Key: {BEGIN}\n{BODY}\n") == "Key: "
    assert settled(f"{BEGIN}\n{BODY}\n{END}\nDone ").endswith("Done ")


def code_in(markdown):
    return [token for token in MarkdownIt().parse(markdown) if token.type == "fence"]


def test_long_code_is_closed_and_reopened_with_every_line_kept():
    code = "".join(f"    total_{n} = a ** {n} < b\n" + "\n" * (n % 7 == 0) for n in range(1600))
    parts = split(f"Intro.\n\n````python\n{code}````\n\nOutro.")
    fences = [fence for part in parts for fence in code_in(part)]
    assert len(parts) == 5
    assert {fence.info for fence in fences} == {"python"}
    assert "".join(fence.content for fence in fences) == code
    assert parts[-1].endswith("````\n\nOutro.")


def test_a_long_table_repeats_its_heading():
    heading, rows = "| n | square |\n|---|---|\n", [f"| {n} | {n * n} |" for n in range(100)]
    parts = split(heading + "\n".join(rows), 300)
    assert all(part.startswith(heading) for part in parts)
    assert [row for part in parts for row in part.splitlines()[2:]] == rows


def test_a_block_that_fits_in_a_part_is_not_cut():
    blocks = ["word " * 15 + "end", "```\n" + "line\n\n" * 10 + "```", "- one\n- two\n" * 5 + "- three"]
    assert split("\n\n".join(blocks), 100) == blocks


@quick
@given(
    st.lists(
        st.sampled_from(["```\n", "~~~~\n", "\n", "\r\n", "- ", "> ", "  ", "|a|\n|-|\n", "X ", "Y" * 70, "Z\n"]),
        max_size=60,
    ).map("".join),
    st.integers(20, 120),
)
def test_parts_keep_to_the_limit_and_lose_nothing(text, limit):
    parts = split(text, limit)
    assert all(len(part) <= limit for part in parts)
    remaining = iter("".join(parts))
    assert all(char in remaining for char in "".join(text.split()))


@quick
@given(tricky | st.text(), st.integers(0, 40))
def test_escaped_and_clipped_text_is_inert_and_short(text, n):
    assert not set("<>") & set(escape(text))
    assert len(clip(text, n)) <= n
    assert "<!" not in preview(text)


def test_a_preview_is_one_plain_line():
    text = "## Done\n\n<@U1> **a < b**, see [the log](https://example.com) <!here>\n" + "more " * 200
    assert preview(text).startswith(f"Done <@U1> a &lt; b, see the log @{JOINER}here more")
    assert len(preview(text)) < 320
