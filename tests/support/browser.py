"""Headless Chromium, from the PATH."""

import contextlib
import os
import re
import shutil

import pytest
from playwright.async_api import async_playwright, expect

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 20_000

expect.set_options(timeout=PATIENCE_MS)


@contextlib.asynccontextmanager
async def browse(url):
    """A tab at `url`. Leaving it fails if the page met an error, or asked for anything from elsewhere."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed (apt install chromium)")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        tab = await browser.new_page(viewport={"width": 1360, "height": 820}, timezone_id="Europe/Lisbon")
        tab.set_default_timeout(PATIENCE_MS)
        problems = []
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("console", lambda line: line.type == "error" and problems.append(line.text))
        tab.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
        await tab.goto(url)
        yield tab
        await browser.close()
        assert not problems


async def type_in(tab, text, box="#say"):
    await tab.locator(f"{box} textarea").fill(text)
    await tab.locator(f"{box} textarea").press("Enter")


async def press(within, name):
    """Click the last button whose name starts with `name`: a badge may follow it."""
    await within.get_by_role("button", name=re.compile(f"^{re.escape(name)}( ?\\d+)?$")).last.click()
