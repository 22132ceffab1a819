"""How the sandbox says no."""

from typing import Any


class Refusal(Exception):
    """Slack's `ok: false`, to the bot: an error name, and any further fields of the response."""

    def __init__(self, error: str, because: str = "", **fields: Any) -> None:
        super().__init__(error)
        self.body = {"ok": False, "error": error, **fields}
        if because:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {because}"]}


class Impossible(AssertionError):
    """To whoever drives the sandbox: nobody could do this in Slack, or what was awaited never came."""
