"""Does a message or a reaction match a wait?"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ahocorasick_rs import AhoCorasick

from backsoon.policies.signals import mentions
from backsoon.policies.types import Message

_MARKUP = re.compile(r"<[^<>|\s]+\|([^<>]*)>|[*~`]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True, slots=True)
class Filter:
    """The part of a wait that an event has to pass."""

    channel: str
    thread: str | None = None
    sender: str = ""  # an id, or the name of a bot
    alias: str = ""  # the name of a bot whose id that is; its posts through a webhook carry only that
    not_from: str = ""
    contains: Sequence[str] = ()  # any one of these
    reaction: str = ""
    means: str = ""  # judged by the fast model, after the rest has passed

    @property
    def senders(self) -> set[str]:
        return {fold(self.sender), fold(self.alias or self.sender)}


@dataclass(frozen=True, slots=True)
class Sighting:
    """A message, or a reaction to one, at the time when it happened."""

    message: Message
    at: float
    reaction: str = ""
    reactor: str = ""
    previous: str | None = None  # for an edit, the text before it

    @property
    def key(self) -> str:
        """A message counts once, however often it is edited or delivered."""
        return f"{self.message.ts}:{self.reaction}:{self.reactor}" if self.reaction else self.message.ts

    @property
    def who(self) -> str:
        return self.reactor or self.message.user or self.message.bot_id


def fold(text: str) -> str:
    """Ignores case, Unicode form and spacing."""
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).split())


@lru_cache(8)  # each wait that a message comes near asks
def searchable(text: str) -> str:
    """Folded, both as it was written and as people see it, without emphasis and with links as their labels."""
    seen = _MARKUP.sub(r"\1", text)
    return fold(text) if seen == text else f"{fold(text)}\n{fold(seen)}"


def emoji(name: str) -> str:
    """`:thumbsup::skin-tone-2:` and `+1` are the same reaction."""
    plain = name.strip().strip(":").split("::")[0].lower()
    return {"thumbsup": "+1", "thumbsdown": "-1"}.get(plain, plain)


def passes(wanted: Filter, seen: Sighting, me: str) -> bool:
    message = seen.message
    if seen.who in (me, wanted.not_from) or seen.reaction != wanted.reaction:
        return False
    if wanted.thread and message.root != wanted.thread:
        return False
    if wanted.sender:
        known_as = (seen.reactor,) if seen.reaction else (message.user, message.bot_id, message.bot_name)
        if wanted.senders.isdisjoint(map(fold, known_as)):
            return False
    elif wanted.thread and message.bot_id and not seen.reaction:
        return False  # a wait in a thread is for a person
    if not _contains(wanted, message.text):
        return False
    # An edit counts only if it is what makes the message match.
    return seen.previous is None or bool(wanted.means) or not _contains(wanted, seen.previous)


def _contains(wanted: Filter, text: str) -> bool:
    return not wanted.contains or any(fold(phrase) in searchable(text) for phrase in wanted.contains)


def is_echo(wanted: Filter, seen: Sighting, me: str, own_thread: str) -> bool:
    """Another bot answering this bot's post. Were it to wake a repeating wait, the two would talk for ever."""
    message = seen.message
    if not message.bot_id or seen.reaction:
        return False
    return mentions(message.text, me) or (message.thread == own_thread and not wanted.thread)


def is_talk(wanted: Filter, seen: Sighting, me: str, own_thread: str, owner: str) -> bool:
    """A person telling the bot about a channel's events, as the request itself does, is not such an event."""
    message = seen.message
    if wanted.thread or message.bot_id or seen.reaction:
        return False
    by_owner = message.root == own_thread and message.user == owner
    return by_owner or (mentions(message.own_words, me) and (message.root == own_thread or not wanted.sender))


def sightings(history: Iterable[Message]) -> Iterator[Sighting]:
    """All that history shows. It has no time for a reaction, so a reaction takes the time of its message."""
    for message in history:
        yield Sighting(message, message.at)
        if message.edited:
            yield Sighting(message, float(message.edited), previous="")
        for name, user in message.reactions:
            yield Sighting(message, message.at, emoji(name), user)


class ChannelIndex:
    """The waits on one channel, arranged so that the cost of a message does not grow with their number."""

    def __init__(self, waits: dict[int, Filter]) -> None:
        self._waits = waits
        self._by_key: dict[tuple[str, str], list[int]] = defaultdict(list)
        by_phrase: dict[str, list[int]] = defaultdict(list)
        for wait, wanted in waits.items():
            if wanted.reaction:
                self._by_key["reaction", wanted.reaction].append(wait)
            elif wanted.thread:
                self._by_key["thread", wanted.thread].append(wait)
            elif wanted.contains:
                for phrase in wanted.contains:
                    by_phrase[fold(phrase)].append(wait)
            else:
                for sender in wanted.senders:
                    self._by_key["sender", sender].append(wait)
        self._phrase_waits = list(by_phrase.values())
        self._phrases = AhoCorasick(list(by_phrase))

    def awaits_reaction(self, name: str) -> bool:
        return ("reaction", name) in self._by_key

    def matches(self, seen: Sighting, me: str) -> list[int]:
        message = seen.message
        if seen.reaction:
            near = set(self._by_key.get(("reaction", seen.reaction), ()))
        else:
            senders = ("", message.user, message.bot_id, message.bot_name)
            keys = [("thread", message.root), *(("sender", fold(sender)) for sender in senders)]
            near = {wait for key in keys for wait in self._by_key.get(key, ())}
            found = self._phrases.find_matches_as_indexes(searchable(message.text), overlapping=True)
            near.update(wait for phrase in {hit[0] for hit in found} for wait in self._phrase_waits[phrase])
        return sorted(wait for wait in near if passes(self._waits[wait], seen, me))
