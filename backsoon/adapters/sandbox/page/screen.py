"""What one browser tab shows: who is looking, and at what."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from zoneinfo import available_timezones

from backsoon.adapters.sandbox.content import Json, nodes
from backsoon.adapters.sandbox.errors import Impossible
from backsoon.adapters.sandbox.server import Sandbox
from backsoon.adapters.sandbox.things import Channel, Message, Person, Surface
from backsoon.adapters.sandbox.workspace import BY_TS

HOME = "home"
MOST_MESSAGES = 200

Seen = dict[tuple[Person, Channel | Message], str]  # the newest ts read in each conversation and thread


@dataclass(frozen=True)
class Guide:
    """What the page offers beside the workspace."""

    notice: str  # on every screen: who is answering
    people: Sequence[Person]  # whom one can be
    examples: Sequence[str] = ()  # things to type
    # By label. Each is given the thread that is open, and says what it did.
    controls: Mapping[str, Callable[[Message | None], Awaitable[str]]] = field(default_factory=dict)


class Screen:
    def __init__(self, slack: Sandbox, guide: Guide, seen: Seen) -> None:
        self.slack, self.guide, self._seen = slack, guide, seen
        self.person = guide.people[0]
        self.channel: Channel | None = slack.general  # None: App Home
        self.thread: Message | None = None
        self._left_at: dict[Person, tuple[Channel | None, Message | None]] = {}

    @property
    def address(self) -> dict[str, str]:
        """The arguments of `look` that lead back here."""
        place = self.channel.id if self.channel else HOME
        return {"person": self.person.id, "place": place, "thread": self.thread.ts if self.thread else ""}

    def look(self, person: str = "", place: str = "", thread: str = "") -> None:
        """Become someone, where they left off; or go to a place, and perhaps the thread of a message there."""
        if person:
            self._become(person)
        if place == HOME:
            self.channel = self.thread = None
        elif place:
            channel = self.slack.channels.get(place)
            if channel is None or self.person.id not in channel.members:
                raise Impossible(f"{self.person.name} is not in that conversation.")
            named = channel.by_ts.get(thread)
            self.channel, self.thread = channel, named and (named.parent or named)
        if self.channel is None:
            self.slack.open_tab(self.person, "home")

    def keep_time_in(self, zone: str) -> None:
        """Move all whom one can be to the browser's zone, so that "at 9" agrees with the clock on the wall."""
        moving = [person for person in self.guide.people if person.tz != zone]
        if moving and zone in available_timezones():
            for person in moving:
                self.slack.change_person(person, tz=zone)

    def channels(self) -> list[Channel]:
        return [channel for channel in self._conversations(self.person) if channel.kind != "im"]

    def messages(self, where: Channel | Message) -> list[Message]:
        """The top level of a conversation, or the replies in a thread."""
        channel, root = (where, None) if isinstance(where, Channel) else (where.channel, where)
        private = [post for post in self._private(self.person, channel) if post.parent is root]
        public = root.replies if root else channel.history
        return sorted([*public[-MOST_MESSAGES:], *private], key=BY_TS)

    def find(self, ts: str) -> Message:
        """A message on this screen."""
        for where in self._open():
            for message in self.messages(where):
                if message.ts == ts:
                    return message
        raise Impossible("That message is no longer here.")

    def unread(self, person: Person, within: Channel | Message | None = None) -> int:
        """How many messages have come for a person, as Slack would badge them: DMs, mentions and their threads."""
        if isinstance(within, Message):
            found: Iterable[Message] = [*within.replies, *self._private(person, within.channel)]
            return sum(self._is_news(person, message) for message in found if message.parent is within)
        channels = [within] if within else self._conversations(person)
        found = (message for at in channels for message in [*at.by_ts.values(), *self._private(person, at)])
        return sum(self._is_news(person, message) for message in found)

    def mark_seen(self) -> None:
        now = self.slack.new_ts()
        self._seen.update({(self.person, where): now for where in self._open()})

    @staticmethod
    def rank(surface: Surface, button: Json) -> int:
        """Which of the buttons with its label this one is."""
        alike = (node for node in nodes(surface.blocks) if node.get("text") == button["text"])
        return [id(node) for node in alike if node["type"] == "button"].index(id(button))

    def _become(self, key: str) -> None:
        person = next((person for person in self.guide.people if person.id == key), None)
        if person is None:
            raise Impossible("There is no such person to be.")
        self._left_at[self.person] = self.channel, self.thread
        self.person = person
        self.channel, self.thread = self._left_at.get(person, (self.slack.general, None))
        dm = self.slack.dm_of(person)
        if any(message.buttons and self._is_news(person, message) for message in dm.history):
            self.channel, self.thread = dm, None  # something wants a click, so they follow the notification

    def _open(self) -> list[Channel | Message]:
        return [where for where in (self.channel, self.thread) if where]

    def _conversations(self, person: Person) -> list[Channel]:
        return [channel for channel in self.slack.channels.values() if person.id in channel.members]

    def _private(self, person: Person, channel: Channel) -> list[Message]:
        return [p for p in self.slack.said if p.only_for is person and p.channel is channel and not p.deleted]

    def _is_news(self, person: Person, message: Message) -> bool:
        if message.sender is person or message.ts <= self._seen.get((person, message.parent or message.channel), ""):
            return False
        theirs = message.channel.kind == "im" or message.only_for or (message.parent or message).sender is person
        return bool(theirs) or f"@{person.id}" in message.pings
