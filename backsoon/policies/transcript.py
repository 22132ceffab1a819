"""Messages as the model reads them: each under its author's name.

Only a label starts at the margin. All that anyone wrote is indented, so no message can pass for another person's,
or for the bot's own framing.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from backsoon.policies.output import clip
from backsoon.policies.signals import MENTION
from backsoon.policies.types import Message, Person

LABEL_CHARS = 120  # about what a label adds to a message


def people_in(messages: Sequence[Message]) -> set[str]:
    authors = {message.user for message in messages if message.user and not message.bot_id}
    return authors | {user for message in messages for user in MENTION.findall(message.text)[:50]}


def name_of(person: Person) -> str:
    name = " ".join(person.name.split())
    return f"{name} (guest)" if person.guest else f"{name} (another organisation)" if person.outsider else name


def indent(text: str) -> str:
    return "\n  ".join(text.splitlines())


def named(text: str, people: Mapping[str, Person]) -> str:
    return MENTION.sub(lambda found: f"@{people[found[1]].name}" if found[1] in people else found[0], text)


def render(
    messages: Sequence[Message],
    people: Mapping[str, Person],
    *,
    me: str,
    zone: str,
    note: Callable[[Message], str] = lambda _: "",
) -> str:
    """`note` adds to a message's label. The last line says how to mention each author."""
    lines = []
    for message in messages:
        when = f"{datetime.fromtimestamp(message.at, ZoneInfo(zone)):%Y-%m-%d %H:%M}"
        files = "".join(f"\n(attached: {file.name})" for file in message.files)
        reactions = "".join(f" :{name}:" for name in dict(message.reactions))
        body = named(message.text, people) + files + (f"\n(reactions:{reactions})" if reactions else "")
        lines.append(f"[{when}{note(message)}] {_author(message, people, me)}: {indent(body)}")
    authors = [people[user] for user in dict.fromkeys(m.user for m in messages if not m.bot_id) if user in people]
    legend = ", ".join(f"{name_of(person)} <@{person.id}>" for person in authors)
    return "\n".join([*lines, f"People: {legend}"] if legend else lines)


def fitting(messages: Iterable[Message], chars: int) -> list[Message]:
    """As many from the start as fit. The first is cut to fit if need be, so that paging always moves on."""
    kept: list[Message] = []
    for message in messages:
        chars -= len(message.text) + LABEL_CHARS
        if chars < 0:
            return kept or [shortened(message, len(message.text) + chars)]
        kept.append(message)
    return kept


def shortened(message: Message, chars: int) -> Message:
    return message if len(message.text) <= chars else replace(message, text=clip(message.text, max(chars, 200)))


def excerpt(message: Message, phrases: Sequence[str], chars: int) -> Message:
    """Shortened around the first of the phrases that it holds."""
    text = message.text.lower()
    first = min((at for phrase in phrases if (at := text.find(phrase.lower())) >= 0), default=0)
    if first > chars // 2 and len(text) > chars:
        message = replace(message, text=f"…{message.text[first - chars // 3 :]}")
    return shortened(message, chars)


def _author(message: Message, people: Mapping[str, Person], me: str) -> str:
    if message.user == me:
        return "you"
    if message.bot_id:
        return f"{' '.join(message.bot_name.split()) or 'an app'} (bot)"
    return name_of(people[message.user]) if message.user in people else message.user
