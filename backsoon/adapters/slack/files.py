"""Downloading attached files. The token goes only to Slack."""

from urllib.parse import urlsplit

import aiohttp

from backsoon.adapters.slack.api import Api, SlackError
from backsoon.adapters.slack.payloads import file_of
from backsoon.policies.types import File, Refused


async def describe(api: Api, file: File) -> File:
    """A shared channel sends only a stub."""
    try:
        return file if file.url else file_of((await api.look("files.info", file=file.id))["file"])
    except SlackError as error:
        raise Refused(f"Slack would not describe it ({error.code})") from None


async def download(api: Api, file: File, most_bytes: int) -> bytes:
    too_large = Refused(f"it is larger than the limit of {most_bytes:,} bytes for its kind")
    if file.size > most_bytes:
        raise too_large
    if not _is_slacks(file.url, api.client.base_url):
        raise Refused("it is kept outside Slack")
    headers = {"Authorization": f"Bearer {api.client.token}"}
    data = bytearray()
    try:
        async with api.session.get(
            file.url, headers=headers, allow_redirects=False, proxy=api.client.proxy
        ) as response:
            # Without the right, Slack answers with its login page and no error.
            if response.status != 200 or (response.content_type == "text/html" and file.mimetype != "text/html"):
                raise Refused("Slack would not let me download it")
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > most_bytes:
                    raise too_large
    except (aiohttp.ClientError, TimeoutError):
        raise Refused("the download failed") from None
    return bytes(data)


def _is_slacks(url: str, api_url: str) -> bool:
    file, api = urlsplit(url), urlsplit(api_url)
    return (file.scheme, file.netloc) in ((api.scheme, api.netloc), ("https", f"files.{api.netloc}"))
