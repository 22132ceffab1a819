"""Questions to Slack about the installation itself, for `backsoon doctor` and for start-up."""

import aiohttp
from slack_sdk.errors import SlackApiError

from backsoon.adapters.slack.api import Api, Unavailable


async def granted_scopes(api: Api) -> set[str]:
    """Slack gives them only in a header."""
    try:
        response = await api.client.auth_test()
    except (SlackApiError, aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable(type(error).__name__) from None
    headers = {name.lower(): value for name, value in response.headers.items()}
    return {scope.strip() for scope in headers.get("x-oauth-scopes", "").split(",")}


async def open_sockets(api: Api) -> int:
    """Connects with an app-level token, and says how many other connections the app has."""
    url = (await api.look("apps.connections.open"))["url"]
    try:
        async with api.session.ws_connect(url) as socket:
            greeting = await socket.receive_json(timeout=10)
    except (aiohttp.ClientError, TimeoutError, TypeError) as error:
        raise Unavailable(type(error).__name__) from None
    if greeting.get("type") != "hello":
        raise Unavailable(greeting.get("reason", "no_hello"))
    return int(greeting.get("num_connections", 1)) - 1
