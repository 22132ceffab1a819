"""Slash commands, buttons, modals and App Home: what a person does that only the app hears."""

import contextlib
import time
from dataclasses import dataclass, field

from backsoon.adapters.sandbox import block_kit, content
from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Impossible, Refusal
from backsoon.adapters.sandbox.installation import APP, TEAM
from backsoon.adapters.sandbox.methods.chat import read_content
from backsoon.adapters.sandbox.methods.views import show
from backsoon.adapters.sandbox.things import Channel, Message, Person, View
from backsoon.adapters.sandbox.watching import Watching

RESPONSE_USES = 5
RESPONSE_SECONDS = 1800
REACTION_SECONDS = 2.0  # a click need not show anything, so the wait for its effect is short


@dataclass(eq=False)
class Answer:
    """What one person has been shown privately since they acted. It stays current."""

    workspace: Watching = field(repr=False)
    person: Person
    since: int  # how much the bot had said before
    ack: Json = field(default_factory=dict)
    replaced: list[Message] = field(default_factory=list)

    @property
    def messages(self) -> list[Message]:
        return self.replaced + [post for post in self.workspace.said[self.since :] if post.only_for is self.person]

    @property
    def text(self) -> str:
        return "\n".join(message.visible for message in self.messages)

    @property
    def buttons(self) -> list[str]:
        return [label for message in self.messages for label in message.buttons]

    @property
    def modal(self) -> View | None:
        return self.workspace.modals.get(self.person)

    @property
    def errors(self) -> dict[str, str]:
        """What the app found wrong with a submitted modal, by block."""
        return dict(self.ack.get("errors", {}))

    def __contains__(self, text: str) -> bool:
        return text.casefold() in self.text.casefold()

    def __repr__(self) -> str:
        return f"<answer to {self.person.name}: {self.text!r}, modal {self.modal}>"


@dataclass
class Responder:
    """What a `response_url` stands for."""

    answer: Answer
    channel: Channel
    original: Message | None
    expires: float
    uses: int = 0


class Interactions(Watching):
    responders: dict[str, Responder]

    async def command(self, text: str = "", *, by: Person | None = None, channel: Channel | None = None) -> Answer:
        """Run the app's slash command with `text` after it, and wait for the private answer."""
        by, channel = by or self.member, channel or self.general
        if by.role == "outsider" or by.id not in channel.members or not self.app.commands:
            raise Impossible(f"{by.name} has no such command in {channel.name}")
        answer = Answer(self, by, len(self.said))
        responder = Responder(answer, channel, None, self.clock() + RESPONSE_SECONDS)
        payload = {
            "command": self.app.commands[0],
            "text": text,
            "team_id": TEAM,
            "api_app_id": APP,
            "channel_id": channel.id,
            "channel_name": {"im": "directmessage", "group": "privategroup"}.get(channel.kind, channel.name),
            "user_id": by.id,
            "user_name": by.name,
            "is_enterprise_install": "false",
            "response_url": self._response_url(responder),
        }
        await self._send("slash_commands", payload, answer)
        if answer.ack:
            try:
                self._show_response(responder, answer.ack)
            except Refusal as refusal:
                raise Impossible(f"Slack would refuse the answer to {text!r}: {refusal.body}") from None
        await self.until(lambda: answer.ack or answer.messages or answer.modal, f"an answer to the command {text!r}")
        return answer

    async def click(
        self, on: Message | View | Answer, label: str, *, by: Person | None = None, nth: int = 0, wait: bool = True
    ) -> Answer:
        """Click the `nth` button with this label, and wait briefly for its first effect on that person's screen.

        By default the click is by the one person who sees the button, or else by the member.
        """
        surfaces: list[Message | View] = [*on.messages] if isinstance(on, Answer) else [on]
        found = [
            (at, button) for at in surfaces for button in content.buttons(at.blocks) if button["text"]["text"] == label
        ]
        if nth >= len(found):
            raise Impossible(f"There is no button {label!r} (number {nth + 1}) on {on}")
        surface, button = found[nth]
        by = by or self._sole_viewer(surface) or self.member
        answer = Answer(self, by, len(self.said))
        action: Json = {key: button[key] for key in ("type", "block_id", "text", "value", "style") if key in button}
        action |= {"action_id": button.get("action_id", "auto"), "action_ts": self.new_ts()}
        payload = {"type": "block_actions", "actions": [action], "state": {"values": {}}, **self._actor(by)}

        def screen() -> tuple[object, ...]:
            gone = isinstance(surface, Message) and surface.deleted
            return surface.blocks, gone, self.homes.get(by), answer.modal, answer.messages

        before = screen()
        await self._send("interactive", payload | self._container(surface, answer), answer)
        if wait:
            with contextlib.suppress(Impossible):
                await self.until(lambda: screen() != before, timeout=REACTION_SECONDS)
        return answer

    async def submit(self, modal: View | Answer, *texts: str) -> Answer:
        """Submit a modal with `texts` in its inputs, in order. The rest keep their initial values."""
        view = modal.modal if isinstance(modal, Answer) else modal
        if view is None or "submit" not in view.content:
            raise Impossible(f"There is no modal to submit in {modal}")
        values = {}
        for index, block in enumerate(block for block in view.blocks if block["type"] == "input"):
            element = block["element"]
            text = texts[index] if index < len(texts) else element.get("initial_value", "")
            if not (text or block.get("optional")) or len(text) > element.get("max_length", 3000):
                raise Impossible(f"Slack would not accept {len(text)} characters for {block['label']['text']!r}")
            values[block["block_id"]] = {
                element.get("action_id", "auto"): {"type": element["type"], "value": text or None}
            }
        answer = Answer(self, view.owner, len(self.said))
        payload = {"type": "view_submission", "view": view.json() | {"state": {"values": values}}, "response_urls": []}
        await self._send("interactive", payload | self._actor(view.owner), answer)
        if answer.errors:
            view.errors = answer.errors
        elif "view" in answer.ack:
            show(self, self.modals, view.owner, block_kit.view_content(answer.ack["view"], "modal"), view.id)
        else:
            self.close_modal(view.owner)
        self.changed()
        return answer

    def close_modal(self, person: Person) -> None:
        self.modals.pop(person, None)
        self.changed()

    def open_tab(self, person: Person, tab: str) -> None:
        """Open the app's `home` or `messages` tab, without waiting."""
        self.emit({"type": "app_home_opened", "user": person.id, "channel": self.dm_of(person).id, "tab": tab})

    async def open_home(self, person: Person | None = None) -> View:
        """Open App Home, and wait for the app to publish it afresh."""
        person = person or self.member
        before = self.homes.get(person)
        self.open_tab(person, "home")
        await self.until(lambda: self.homes.get(person) is not before, f"the App Home of {person.name}")
        return self.homes[person]

    def respond(self, key: str, body: Json) -> Json:
        """Serve a `response_url`."""
        responder = self.responders.get(key)
        if responder is None or self.clock() > responder.expires:
            raise Refusal("expired_url")
        responder.uses += 1
        if responder.uses > RESPONSE_USES:
            raise Refusal("used_url")
        self._show_response(responder, body)
        return {"ok": True}

    def _show_response(self, responder: Responder, body: Json) -> None:
        original, answer = responder.original, responder.answer
        if original and body.get("delete_original"):
            if not original.deleted:
                self.delete(original)
        elif original and body.get("replace_original", True):  # Slack's default, which surprises many
            self.revise(original, **read_content(body))
            if original.only_for and original not in answer.replaced:
                answer.replaced.append(original)
        else:
            only_for = None if body.get("response_type") == "in_channel" else answer.person
            parent = responder.channel.by_ts.get(body.get("thread_ts", ""))
            self.store(Message(responder.channel, self.bot, parent=parent, only_for=only_for, **read_content(body)))

    async def _send(self, kind: str, payload: Json, answer: Answer) -> None:
        trigger = f"trigger.{next(self.serial)}"
        self.triggers[trigger] = answer.person, time.monotonic() + self.patience
        ack = await self.link.send(kind, payload | {"trigger_id": trigger}, self.patience)
        if ack is None:
            raise Impossible(f"The app did not ack the {payload.get('type', 'command')}\n{self.describe()}")
        answer.ack = ack

    def _response_url(self, responder: Responder) -> str:
        key = str(next(self.serial))
        self.responders[key] = responder
        return f"{self.url}/respond/{key}"

    def _sole_viewer(self, surface: Message | View) -> Person | None:
        if isinstance(surface, View):
            return surface.owner
        if surface.channel.kind == "im":
            return next(person for person in surface.channel.members.values() if person is not self.bot)
        return surface.only_for

    @staticmethod
    def _actor(person: Person) -> Json:
        user = {"id": person.id, "username": person.name, "name": person.name, "team_id": person.team}
        return {
            "user": user,
            "team": {"id": TEAM},
            "api_app_id": APP,
            "enterprise": None,
            "is_enterprise_install": False,
        }

    def _container(self, surface: Message | View, answer: Answer) -> Json:
        if isinstance(surface, View):
            return {"container": {"type": "view", "view_id": surface.id}, "view": surface.json()}
        channel = surface.channel
        container = {"type": "message", "message_ts": surface.ts, "channel_id": channel.id}
        return {
            "container": container
            | {"is_ephemeral": bool(surface.only_for)}
            | ({"thread_ts": surface.thread_ts} if surface.parent else {}),
            "channel": {"id": channel.id, "name": channel.name},
            "response_url": self._response_url(Responder(answer, channel, surface, self.clock() + RESPONSE_SECONDS)),
        } | ({} if surface.only_for else {"message": surface.json()})
