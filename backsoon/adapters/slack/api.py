"""Calls to Slack's Web API, and what their failures mean.

The SDK's own retries are off: it would send a post a second time after a dropped connection.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from cachetools import TTLCache
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from backsoon.policies.types import HOUR, Json

TIMEOUT_SECONDS = 30
LOOKUP_ATTEMPTS = 4
LONGEST_WAIT = 65  # Slack's limits are per minute

_THROTTLED = {"ratelimited", "rate_limited", "message_limit_exceeded"}
_MAYBE_DONE = {"fatal_error", "internal_error", "request_timeout", "service_unavailable"}
# An admin can mend these, and what was to be sent should then still go.
_UNAUTHORISED = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}


class SlackError(Exception):
    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class Rejected(SlackError):
    """Slack said no, and will say so again."""


class Unavailable(SlackError):
    """It may work later."""

    def __init__(self, code: str, *, retry_after: float = 0, maybe_done: bool = False) -> None:
        super().__init__(code)
        self.retry_after, self.maybe_done = retry_after, maybe_done


class Api:
    def __init__(self, token: str, url: str) -> None:
        self.session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS))
        self.client = AsyncWebClient(token, url, TIMEOUT_SECONDS, session=self.session, retry_handlers=[])
        host = urlsplit(url).hostname or ""
        if host in ("127.0.0.1", "localhost") or proxy_bypass(host):  # the SDK heeds HTTPS_PROXY, but not NO_PROXY
            self.client.proxy = None
        self._throttled: TTLCache[tuple[str, object], float] = TTLCache(10_000, HOUR)

    async def close(self) -> None:
        await self.session.close()

    async def send(self, method: str, **arguments: Any) -> Json:
        """One attempt at a call that changes something."""
        return await self._call(method, "json", arguments)

    async def glance(self, method: str, **arguments: Any) -> Json:
        """One attempt at a call that only reads."""
        return await self._call(method, "data", arguments)

    async def look(self, method: str, **arguments: Any) -> Json:
        """A call that only reads, and so can safely be tried again."""
        for attempt in range(LOOKUP_ATTEMPTS - 1):
            try:
                return await self.glance(method, **arguments)
            except Unavailable as error:
                if error.retry_after > LONGEST_WAIT or error.code in _UNAUTHORISED:
                    raise
                await asyncio.sleep(error.retry_after or 0.1 * 3**attempt)
        return await self.glance(method, **arguments)

    async def pages(self, method: str, field: str, **arguments: Any) -> AsyncIterator[list[Any]]:
        cursor = None
        while True:
            page = await self.look(method, cursor=cursor, **arguments)
            yield page.get(field, [])
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    async def _call(self, method: str, encoding: str, arguments: Json) -> Json:
        lane = method, arguments.get("channel") or arguments.get("user")
        if (wait := self._throttled.get(lane, 0) - time.monotonic()) > 0:
            raise Unavailable("ratelimited", retry_after=wait)
        body: Json = {encoding: {name: value for name, value in arguments.items() if value is not None}}
        try:
            data = (await self.client.api_call(method, **body)).data
        except SlackApiError as error:
            failure = _meaning(error.response)
            if isinstance(failure, Unavailable) and failure.retry_after:
                self._throttled[lane] = time.monotonic() + failure.retry_after
            raise failure from None
        except (aiohttp.ClientError, TimeoutError) as error:
            never_sent = isinstance(error, aiohttp.ClientConnectorError)
            raise Unavailable(type(error).__name__, maybe_done=not never_sent) from None
        assert isinstance(data, dict)
        return data


def _meaning(response: Any) -> SlackError:
    data, status = getattr(response, "data", None), getattr(response, "status_code", 500)
    code = data.get("error", "") if isinstance(data, dict) else ""
    if status == 429 or code in _THROTTLED:
        seconds = response.headers.get("Retry-After", "")
        return Unavailable("ratelimited", retry_after=float(seconds) if seconds.isdigit() else 1)
    if status >= 500 or not code or code in _MAYBE_DONE:
        return Unavailable(code or f"http_{status}", maybe_done=True)
    return Unavailable(code) if code in _UNAUTHORISED else Rejected(code)
