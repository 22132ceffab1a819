"""People and channels, remembered for a while. Events keep them current; `max_age` bounds what a missed one costs."""

import asyncio
import re
import time
from collections.abc import Callable, Collection, Coroutine, Hashable, Iterable
from typing import Any, TypeVar

from cachetools import LRUCache

from backsoon.adapters.slack.api import Api, Rejected
from backsoon.adapters.slack.payloads import Identity, channel_of, person_of
from backsoon.policies import events
from backsoon.policies.output import clip
from backsoon.policies.types import MINUTE, Channel, Person, Refused

T = TypeVar("T")

PERSON_AGE, CHANNEL_AGE, FRESH = 10 * MINUTE, 30, 2
LIST_EVERYONE_FROM, LIST_CHANNELS_FROM = 25, 4  # with this many unknown, one listing beats asking for each

_CHANNEL_ID = re.compile(r"<#(\w+)(?:\|[^>]*)?>|([CGD][A-Z0-9_]{2,})")


class Directory:
    def __init__(self, api: Api, me: Identity) -> None:
        self._api, self._me = api, me
        self._known: LRUCache[Hashable, tuple[float, Any]] = LRUCache(200_000)
        self._asking: dict[Hashable, asyncio.Task[Any]] = {}

    def hear(self, event: events.Event) -> None:
        match event:
            case events.PersonChanged(person):
                self._forget(("person", person.id), "admins")
                self._known["person", person.id] = time.time(), person
            case events.ChannelChanged(channel) | events.ChannelLost(channel) | events.ChannelMoved(channel):
                self._forget(("channel", channel), ("members", channel), "joined", "public")

    async def person(self, user: str, max_age: float = PERSON_AGE) -> Person:
        async def ask() -> Person:
            try:
                return person_of((await self._api.look("users.info", user=user))["user"], self._me)
            except Rejected:
                return Person(user, user, outsider=True)  # whom Slack will not describe has no rights here

        return await self._remembered(("person", user), max_age, ask)

    async def people(self, users: Collection[str]) -> list[Person]:
        known = {user: self._recall(("person", user), PERSON_AGE) for user in users}
        if sum(person is None for person in known.values()) >= LIST_EVERYONE_FROM:
            await self.admins()
            known = {user: self._recall(("person", user), PERSON_AGE) for user in users}
        asked = await asyncio.gather(*(self.person(user) for user, person in known.items() if person is None))
        return [*filter(None, known.values()), *asked]

    async def admins(self) -> list[str]:
        """The workspace's admins and owners. Slack gives them only in a list of everyone, which is kept too."""

        async def ask() -> list[str]:
            pages, now = self._api.pages("users.list", "members", limit=1000), time.time()
            everyone = [person_of(user, self._me) async for page in pages for user in page]
            self._learn("person", everyone, now)
            return [person.id for person in everyone if person.admin and person.full_member]

        return await self._remembered("admins", PERSON_AGE, ask)

    async def channel(self, channel: str, max_age: float = CHANNEL_AGE) -> Channel:
        async def ask() -> Channel:
            return channel_of((await self._api.look("conversations.info", channel=channel))["channel"])

        return await self._remembered(("channel", channel), max_age, ask)

    async def channels(self, channels: Collection[str], max_age: float = CHANNEL_AGE) -> list[Channel]:
        """Those that Slack will describe."""

        async def described(channel: str) -> Channel | None:
            try:
                return await self.channel(channel, max_age)
            except Rejected:
                return None

        if sum(self._recall(("channel", channel), max_age) is None for channel in channels) >= LIST_CHANNELS_FROM:
            await self.joined(max_age)
        return list(filter(None, await asyncio.gather(*map(described, channels))))

    async def members(self, channel: str, max_age: float = CHANNEL_AGE) -> frozenset[str]:
        async def ask() -> frozenset[str]:
            pages = self._api.pages("conversations.members", "members", channel=channel, limit=1000)
            return frozenset([member async for page in pages for member in page])

        return await self._remembered(("members", channel), max_age, ask)

    async def joined(self, max_age: float = CHANNEL_AGE) -> list[Channel]:
        """Every conversation that the bot is in."""
        types = "public_channel,private_channel,mpim,im"
        return await self._remembered("joined", max_age, lambda: self._channels("users.conversations", types))

    async def dm(self, user: str) -> str:
        async def ask() -> str:
            return str((await self._api.look("conversations.open", users=user))["channel"]["id"])

        return await self._remembered(("dm", user), float("inf"), ask)

    async def find_channel(self, reference: str) -> str:
        """The id of a channel given as an id, as `#name` or in Slack's `<#C…>` form."""
        if found := _CHANNEL_ID.fullmatch(reference.strip()):
            return found[1] or found[2]
        name = reference.strip().removeprefix("#").casefold()

        async def public() -> list[Channel]:
            return await self._remembered(
                "public", MINUTE, lambda: self._channels("conversations.list", "public_channel")
            )

        for listing in (self.joined, public):
            for channel in await listing():
                if channel.name.casefold() == name and not channel.dm_with:
                    return channel.id
        raise Refused(f"There is no channel #{clip(name, 80)} that I can see.")

    async def find_person(self, name: str, channel: str) -> str | None:
        """The id of the one member of a channel who goes by a name."""
        named = [p.id for p in await self.people(await self.members(channel)) if p.name.casefold() == name.casefold()]
        return named[0] if len(named) == 1 else None

    async def _channels(self, method: str, types: str) -> list[Channel]:
        pages, now = self._api.pages(method, "channels", types=types, exclude_archived="true", limit=999), time.time()
        channels = [channel_of(channel) async for page in pages for channel in page]
        self._learn("channel", channels, now)
        return channels

    def _learn(self, kind: str, listed: Iterable[Person | Channel], asked_at: float) -> None:
        """An event that came while the list was on its way is newer than the list."""
        for each in listed:
            if self._known.get((kind, each.id), (0, None))[0] <= asked_at:
                self._known[kind, each.id] = asked_at, each

    def _recall(self, key: Hashable, max_age: float) -> Any:
        at, value = self._known.get(key, (0, None))
        return value if 0 <= time.time() - at <= max_age else None

    def _forget(self, *keys: Hashable) -> None:
        for key in keys:
            self._known[key] = time.time(), None
            self._asking.pop(key, None)  # its answer may be from before the change

    async def _remembered(self, key: Hashable, max_age: float, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Those who ask at the same time share one call."""
        value: T | None = self._recall(key, max_age)
        if value is not None:
            return value
        if key not in self._asking:
            self._asking[key] = asyncio.create_task(ask())
            self._asking[key].add_done_callback(lambda done: self._keep(key, done))
        asking: asyncio.Task[T] = self._asking[key]
        return await asyncio.shield(asking)

    def _keep(self, key: Hashable, done: asyncio.Task[Any]) -> None:
        failed = done.cancelled() or done.exception()
        if self._asking.get(key) is done:
            del self._asking[key]
            if not failed:
                self._known[key] = time.time(), done.result()
