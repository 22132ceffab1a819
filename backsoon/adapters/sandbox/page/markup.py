"""Slack's text formats as HTML. Every piece of the text is escaped; only the tags are ours."""

import re
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from backsoon.adapters.sandbox.content import nodes, unescape
from backsoon.adapters.sandbox.things import Message, Person
from backsoon.adapters.sandbox.workspace import Workspace

EMOJI = {
    "+1": "👍", "-1": "👎", "bell": "🔔", "double_vertical_bar": "⏸️", "eyes": "👀", "heavy_minus_sign": "\u2796",
    "hourglass_flowing_sand": "⏳", "lock": "🔒", "no_entry": "⛔", "no_entry_sign": "🚫", "raised_hand": "✋",
    "red_circle": "🔴", "tada": "🎉", "warning": "⚠️", "white_check_mark": "✅", "x": "❌", "zap": "⚡",
}  # fmt: skip
STYLES = {"*": "strong", "_": "em", "~": "s"}
LINK = re.compile(r"https?://|mailto:")
MRKDWN = re.compile(
    r"""```\n?(?P<block>(?s:.+?))```\n?
    | `(?P<code>[^`\n]+)`
    | <(?P<token>[^<>\n]+)>
    | (?P<quote>(?:^(?:>|&gt;).*\n?)+)
    | (?P<url>https?://(?:(?!&[lg]t;)[^\s<>])*[\w/])
    | :(?P<emoji>[\w+-]+):
    | (?<!\w)(?P<mark>[*_~])(?P<styled>(?!\s)(?:<[^<>\n]+>|[^<\n]){1,500}?)(?P=mark)(?!\w)""",
    re.MULTILINE | re.VERBOSE,
)
QUOTE_MARK = re.compile(r"^(?:>|&gt;) ?", re.MULTILINE)
# Markdown has been escaped by now, so a token is found by its entities: in text, since tags and code are skipped.
RENDERED_TOKEN = re.compile(r"<code.*?</code>|<[^>]*>|&lt;([@#!][^\s<>&][^<>&]*)&gt;", re.DOTALL)
MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
render_markdown = lru_cache(maxsize=512)(MARKDOWN.render)


def emoji(name: str) -> str:
    return EMOJI.get(name, f":{name}:")


class Reader:
    """Text as one person sees it: with names for ids, and times in their zone."""

    def __init__(self, workspace: Workspace, person: Person) -> None:
        self._workspace, self._person = workspace, person

    def markdown(self, text: str) -> Markup:
        html = render_markdown(text)
        return Markup(RENDERED_TOKEN.sub(lambda found: self._token(found[1]) if found[1] else found[0], html))

    def mrkdwn(self, text: str) -> Markup:
        pieces, end = [], 0
        for found in MRKDWN.finditer(text):
            pieces += [unescape(text[end : found.start()]), self._piece(found)]
            end = found.end()
        return Markup().join([*pieces, unescape(text[end:])])

    def plain(self, text: str) -> str:
        return re.sub(r":([\w+-]+):", lambda found: emoji(found[1]), unescape(text))

    def lines(self, message: Message) -> list[str]:
        """A message for a terminal."""
        shown = [self.mrkdwn(message.text)] if message.typed else []
        for node in nodes(message.blocks):
            if node.get("type") in ("markdown", "mrkdwn"):
                shown.append((self.markdown if node["type"] == "markdown" else self.mrkdwn)(node["text"]))
            elif node.get("type") == "header":
                shown.append(escape(self.plain(node["text"]["text"])))
        html = "\n".join([*shown, escape(" ".join(f"[{label}]" for label in message.buttons))])
        return [text for line in html.replace("<li>", "- ").splitlines() if (text := Markup(line).striptags())]

    def time(self, ts: str) -> str:
        at = self._local(float(ts))
        day = self._day(at)
        return f"{at:%H:%M}" if day == "today" else f"{day}, {at:%H:%M}"

    def _piece(self, found: re.Match[str]) -> Markup:
        match found.lastgroup:
            case "block":
                return Markup("<pre>{}</pre>").format(unescape(found["block"]))
            case "code":
                return Markup("<code>{}</code>").format(unescape(found["code"]))
            case "quote":
                lines = QUOTE_MARK.sub("", found["quote"]).rstrip("\n")
                # Slack has one level of quotation: the joiner keeps a second mark from opening another.
                return Markup("<blockquote>{}</blockquote>").format(self.mrkdwn(QUOTE_MARK.sub("\u2060> ", lines)))
            case "emoji":
                return escape(emoji(found["emoji"]))
            case "styled":
                return Markup("<{0}>{1}</{0}>").format(STYLES[found["mark"]], self.mrkdwn(found["styled"]))
        return self._token(found["token"] or found["url"])

    def _token(self, token: str) -> Markup:
        target, _, label = map(unescape, token.partition("|"))
        if LINK.match(target):
            return Markup('<a href="{}">{}</a>').format(target, label or target)
        if date := re.fullmatch(r"!date\^(\d{1,10})\^([^^]*).*", target):
            return escape(self._date(int(date[1]), date[2]))
        known = self._workspace.people.get(target[1:]) or self._workspace.channels.get(target[1:])
        if known and target[0] in "@#":
            name = target[0] + known.name
        elif target in ("!here", "!channel", "!everyone"):
            name = f"@{target[1:]}"
        else:
            return escape(f"<{unescape(token)}>")
        return Markup('<span class="mention{}">{}</span>').format(" me" if known is self._person else "", name)

    def _date(self, seconds: int, layout: str) -> str:
        at = self._local(seconds)
        layout = re.sub(r"\{time\w*\}", f"{at:%H:%M}", re.sub(r"\{date\w*_pretty\}", self._day(at), layout))
        return re.sub(r"\{date\w*\}", f"{at.day} {at:%b %Y}", layout)

    def _day(self, at: datetime) -> str:
        away = (at.date() - self._local(self._workspace.clock()).date()).days
        return {-1: "yesterday", 0: "today", 1: "tomorrow"}.get(away, f"{at:%a} {at.day} {at:%b}")

    def _local(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, ZoneInfo(self._person.tz))
