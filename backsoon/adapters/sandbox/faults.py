"""The record of Web API calls, and what can be made to go wrong with them."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from backsoon.adapters.sandbox.content import Json

When = Callable[[Json], object] | None

# Calls a minute, by Slack's tiers. `chat.postMessage` is limited per channel instead.
PER_MINUTE = {
    **dict.fromkeys(
        ["chat.startStream", "chat.stopStream", "conversations.list", "users.list", "reactions.remove"], 20
    ),
    **dict.fromkeys(["chat.update", "chat.delete", "reactions.add", "users.conversations"], 50),
    **dict.fromkeys(["conversations.history", "conversations.replies", "conversations.info", "conversations.open"], 50),
}
OTHERS_PER_MINUTE = 100
POST_BURST = 5


@dataclass(eq=False)
class Call:
    method: str
    args: Json
    at: float
    result: Json | None = None  # None until the call has been applied or refused

    @property
    def error(self) -> str | None:
        return (self.result or {}).get("error")


@dataclass(eq=False)
class Fault:
    method: str  # or "*" for every method
    kind: Literal["lose", "hang", "throttle", "status", "error", "end_stream"]
    times: int | None  # None: until cleared
    when: When
    applied: bool = False  # whether Slack carries the call out first
    detail: str = ""
    seconds: float | None = None
    hits: list[Call] = field(default_factory=list)
    cleared: asyncio.Event = field(default_factory=asyncio.Event, repr=False)

    def clear(self) -> None:
        """Strike no further calls, and let those that hang go on."""
        self.cleared.set()

    def strikes(self, call: Call) -> bool:
        spent = self.cleared.is_set() or (self.times is not None and len(self.hits) >= self.times)
        return not spent and self.method in (call.method, "*") and (self.when is None or bool(self.when(call.args)))


class Faults:
    """Each fault strikes the next `times` calls of a method whose arguments pass `when`."""

    def __init__(self) -> None:
        self._armed: list[Fault] = []

    def lose_response(self, method: str, *, applied: bool = True, times: int | None = 1, when: When = None) -> Fault:
        """Cut the connection without a response."""
        return self._arm(Fault(method, "lose", times, when, applied))

    def hang(
        self,
        method: str,
        *,
        applied: bool = False,
        seconds: float | None = None,
        times: int | None = 1,
        when: When = None,
    ) -> Fault:
        """Stall, before or after carrying the call out, for `seconds` or until cleared."""
        return self._arm(Fault(method, "hang", times, when, applied, seconds=seconds))

    def throttle(self, method: str, *, retry_after: int = 1, times: int | None = 1, when: When = None) -> Fault:
        """Answer 429 with Retry-After."""
        return self._arm(Fault(method, "throttle", times, when, detail=str(retry_after)))

    def status(
        self, method: str, status: int = 503, *, applied: bool = False, times: int | None = 1, when: When = None
    ) -> Fault:
        """Answer with an HTTP error and an HTML body, as a proxy does."""
        return self._arm(Fault(method, "status", times, when, applied, str(status)))

    def error(
        self, method: str, error: str, *, applied: bool = False, times: int | None = 1, when: When = None
    ) -> Fault:
        """Answer `ok: false` with a named error."""
        return self._arm(Fault(method, "error", times, when, applied, error))

    def end_stream(self, method: str = "chat.appendStream", *, times: int | None = 1, when: When = None) -> Fault:
        """End the stream just before the call reaches it."""
        return self._arm(Fault(method, "end_stream", times, when))

    def clear(self) -> None:
        for fault in self._armed:
            fault.clear()
        self._armed.clear()

    def take(self, call: Call) -> Fault | None:
        fault = next((fault for fault in self._armed if fault.strikes(call)), None)
        if fault:
            fault.hits.append(call)
        return fault

    def _arm(self, fault: Fault) -> Fault:
        self._armed.append(fault)
        return fault


class RateLimits:
    """Slack's published limits, as token buckets."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}

    def wait_for(self, call: Call) -> int:
        """Spend a token and return 0, or return the seconds until there is one."""
        if call.method == "chat.postMessage":
            key, size, per_second = (call.method, str(call.args.get("channel"))), POST_BURST, 1.0
        else:
            size = PER_MINUTE.get(call.method, OTHERS_PER_MINUTE)
            key, per_second = (call.method, ""), size / 60
        tokens, then = self._buckets.get(key, (size, call.at))
        tokens = min(size, tokens + (call.at - then) * per_second)
        if tokens < 1:
            return math.ceil((1 - tokens) / per_second)
        self._buckets[key] = tokens - 1, call.at
        return 0
