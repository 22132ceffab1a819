"""What a person does on the page, as actions in the sandbox."""

import re

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.page.screen import Screen
from backsoon.adapters.sandbox.things import Message, View

MESSAGE_CHARS = 40_000
NAME = re.compile(r"(?<![\w/])[@#][\w-]+")


async def perform(screen: Screen, gesture: Json) -> str | None:
    """Carry a gesture out, and return any remark for the person."""
    slack, person = screen.slack, screen.person
    match gesture:
        case {"do": "look"}:
            screen.look(*(str(gesture.get(name, "")) for name in ("person", "place", "thread")))
        case {"do": "say", "text": str(text), "threaded": bool(threaded)}:
            await _say(screen, text.strip(), screen.thread if threaded else None)
        case {"do": "react", "on": str(ts), "name": str(name)}:
            message = screen.find(ts)
            slack.set_reaction(message, name, person, person.id not in message.reactions.get(name, []))
        case {"do": "click", "on": str(key), "label": str(label), "nth": int(nth)}:
            await slack.click(_surface(screen, key), label, by=person, nth=nth, wait=False)
        case {"do": "submit", "texts": list(texts)} if person in slack.modals:
            await slack.submit(slack.modals[person], *map(str, texts))
        case {"do": "close"}:
            slack.close_modal(person)
        case {"do": "control", "label": str(label)} if label in screen.guide.controls:
            return await screen.guide.controls[label](screen.thread)
        case _:
            raise Impossible("That cannot be done here.")
    return None


async def _say(screen: Screen, typed: str, thread: Message | None) -> None:
    slack, channel = screen.slack, screen.channel
    if channel is None or not typed:
        return
    if len(typed) > MESSAGE_CHARS:
        raise Impossible(f"A message holds {MESSAGE_CHARS:,} characters, not {len(typed):,}.")
    first, *rest = typed.split(maxsplit=1)
    if re.fullmatch(r"/[\w-]+", first):
        if first.lower() not in slack.app.commands:
            raise Impossible(f"{first} is not a command here. Try {slack.app.commands[0]} help.")
        if thread:
            raise Impossible("Slack does not run an app's commands in a thread. Type it in the channel.")
        await slack.command(_encode(screen, "".join(rest), labelled=True), by=screen.person, channel=channel)
        return
    text = _encode(screen, typed)
    if thread:
        slack.say(text, by=screen.person, thread=thread)
        return
    message = slack.say(text, by=screen.person, channel=channel)
    if slack.bot.mention in text or channel.kind == "im":
        screen.thread = message  # where the answer will be


def _encode(screen: Screen, typed: str, *, labelled: bool = False) -> str:
    """Text as Slack's composer sends it. In a command, a mention carries the person's name too."""
    people = screen.slack.people.values()
    tokens = {f"@{p.name.lower()}": f"<@{p.id}|{p.name}>" if labelled else p.mention for p in people}
    tokens |= {f"#{channel.name}": channel.mention for channel in screen.channels()}
    escaped = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return NAME.sub(lambda name: tokens.get(name[0].lower(), name[0]), escaped)


def _surface(screen: Screen, key: str) -> Message | View:
    views = (screen.slack.modals.get(screen.person), screen.slack.homes.get(screen.person))
    return next((view for view in views if view and view.id == key), None) or screen.find(key)
