"""Make text fit to put into Slack: no secrets, no mass pings, and within Slack's sizes.

A model writes Markdown, which goes through `safe`. People's text that is quoted in mrkdwn goes through `escape`.
"""

import re
from collections.abc import Iterable, Iterator

from backsoon.policies.redaction import redact, unfinished_secret

# Invisible, and enough to stop Slack from reading a mention.
JOINER = "\u2060"

_EVERYONE = r"(?:here|channel|everyone)"
# Slack reads its own <...> tokens before it reads Markdown, so code is no shelter for these.
_TOKEN_OPENING = re.compile(rf"<(?=\\?!(?i:{_EVERYONE}|group|subteam)\b|@S[A-Z0-9]+[|>])")
_WHOLE_TOKEN = re.compile(rf"<!({_EVERYONE}|group|subteam)(?:\^\w{{1,30}})?(?:\|@?([\w.-]{{1,80}}))?>")
# Not an address (ops@here.com), a path (/@channel) or a package (@here/maps).
_TYPED_PING = re.compile(rf"@(?<![A-Za-z0-9/]@)(?={_EVERYONE}(?![A-Za-z0-9]|[./_-][A-Za-z0-9]))", re.IGNORECASE)
_MAYBE_PING = re.compile(rf"@{_EVERYONE}|<\\?!(?:{_EVERYONE}|group|subteam)|<@S", re.IGNORECASE)

_FENCE = re.compile(r"[ \t>]*+(`{3,}+(?!.*`)|~{3,}+)(.*)")
_CODE_SPAN = re.compile(r"((?<![`\\])(?:`[^`]++`|``(?!`)(?:[^`]|`(?!`))++``)(?!`))")
_MENTION = re.compile(r"(<[@#][UWCGD][A-Z0-9_]+)(?:\|[^<>]*)?>")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
_MARKUP = re.compile(r"^ *(?:#{1,6} |> |```.*|[|: -]{3,}$)|\*\*|~~|`", re.MULTILINE)
PREVIEW_CHARS = 300


def mass_mention(text: str) -> bool:
    """Whether the text would notify a whole channel or a user group."""
    return _defuse(text) != text


def safe(markdown: str, secrets: Iterable[str] = (), *, allow_mass: bool = False) -> str:
    """Markdown with its secrets redacted and its mass pings defused. All else is left as it was written."""
    text = redact(markdown, secrets)
    return text if allow_mass else _defuse(text)


def settled(partial: str, secrets: Iterable[str] = ()) -> str:
    """The start of a growing text that can be sent: `safe` of it begins `safe` of the whole, whatever comes next."""
    secrets = tuple(secrets)
    end, line = len(partial), len(partial) + 1
    while True:
        while end and not partial[end - 1].isspace():
            end -= 1
        ping = None
        if end < line:  # what becomes of a ping depends on whether the rest of its line puts it in code
            line = partial.rfind("\n", 0, end) + 1
            ping = _MAYBE_PING.search(partial, line, end)
        held_from = ping.start() if ping else unfinished_secret(partial, end, secrets)
        if held_from == end:
            return partial[:end]
        end = held_from


def split(markdown: str, limit: int = 11_000) -> list[str]:
    """Ordered parts of at most `limit` characters, each of which is Markdown that stands alone."""
    if len(markdown) <= limit:
        return [markdown]
    from backsoon.policies.splitting import split_blocks  # its parser takes 30 ms to import

    return split_blocks(markdown, limit)


def escape(text: str) -> str:
    """Text as mrkdwn that mentions nobody and hides no link."""
    return _TYPED_PING.sub(f"@{JOINER}", text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def inert(text: str) -> str:
    """As `escape`, but mentions of a person or a channel still read as names."""
    return "".join(f"{piece}>" if index % 2 else escape(piece) for index, piece in enumerate(_MENTION.split(text)))


def clip(text: str, n: int) -> str:
    """At most `n` characters, ending in an ellipsis if any were cut. Redact first: half a secret has no shape."""
    return text if len(text) <= n else (text[: max(n - 1, 0)].rstrip() + "…")[:n]


def dollars(amount: float) -> str:
    """To the cent, or closer for the small sums that a single call costs."""
    places = 2 if amount >= 0.1 or round(amount, 4) == round(amount, 2) else 3 if amount >= 0.01 else 4
    return f"${amount:,.{places}f}"


def preview(markdown: str) -> str:
    """One short line of mrkdwn for a notification. Only mentions of a person or a channel stay live."""
    return inert(clip(opening(markdown), PREVIEW_CHARS)) or "…"


def opening(markdown: str, secrets: Iterable[str] = ()) -> str:
    """The start of a text as one safe line, without its markup."""
    start = safe(markdown, secrets)[: PREVIEW_CHARS * 10]
    return " ".join(_MARKUP.sub("", _LINK.sub(r"\1", start)).split())


def _defuse(text: str) -> str:
    if not _MAYBE_PING.search(text):
        return text
    readable = "".join(piece if is_code else _defuse_prose(piece) for piece, is_code in _prose_and_code(text))
    return _TOKEN_OPENING.sub(f"<{JOINER}", readable)


def _defuse_prose(text: str) -> str:
    named = _WHOLE_TOKEN.sub(lambda token: f"@{JOINER}{token[2] or token[1].replace('subteam', 'group')}", text)
    return _TYPED_PING.sub(f"@{JOINER}", named)


def _prose_and_code(text: str) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is code. Unlike a full parser, it never looks past the current line."""
    fence = ""
    for line in re.findall(r".*\n|.+", text):
        marks = _FENCE.match(line)
        if fence:
            yield line, True
            if marks and marks[1].startswith(fence) and not marks[2].strip():
                fence = ""
        elif marks:
            yield line, True
            fence = marks[1]
        else:
            yield from ((piece, index % 2 == 1) for index, piece in enumerate(_CODE_SPAN.split(line)))
