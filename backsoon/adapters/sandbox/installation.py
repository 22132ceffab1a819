"""The app as installed: its made-up credentials, and what its manifest lets it do."""

import copy
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from backsoon.adapters.sandbox.errors import Refusal

TEAM = "T000SANDBOX"
OTHER_TEAM = "T000PARTNER"
APP = "A00BACKSOON"
BOT_TOKEN = "xoxb-sandbox"
APP_TOKEN = "xapp-sandbox"
SIGNING_SECRET = "sandbox-signing-secret"

# An event reaches an app only if it is subscribed and also holds the scope.
EVENT_SCOPES = {
    "app_mention": "app_mentions:read",
    "message.channels": "channels:history",
    "message.groups": "groups:history",
    "message.im": "im:history",
    "message.mpim": "mpim:history",
    "reaction_added": "reactions:read",
    "reaction_removed": "reactions:read",
    "user_change": "users:read",
}


@cache
def _shipped() -> dict[str, Any]:
    manifest: dict[str, Any] = yaml.safe_load(files("backsoon").joinpath("manifest.yml").read_text("utf-8"))
    return manifest


def load_manifest() -> dict[str, Any]:
    """The shipped manifest, as a copy that is free to change."""
    return copy.deepcopy(_shipped())


def with_agent_pane() -> dict[str, Any]:
    """The shipped manifest with Slack's agent pane switched on."""
    manifest = load_manifest()
    manifest["features"]["agent_view"] = {"agent_description": manifest["display_information"]["description"]}
    manifest["oauth_config"]["scopes"]["bot"].append("assistant:write")
    manifest["settings"]["event_subscriptions"]["bot_events"] += ["agent_session_stopped", "app_context_changed"]
    return manifest


class Installation:
    def __init__(self, manifest: dict[str, Any]) -> None:
        features = manifest["features"]
        self.name: str = features["bot_user"]["display_name"]
        self.scopes: set[str] = set(manifest["oauth_config"]["scopes"]["bot"])
        self.events: set[str] = set(manifest["settings"]["event_subscriptions"]["bot_events"])
        self.commands: list[str] = [entry["command"] for entry in features.get("slash_commands", [])]
        self.has_home: bool = features.get("app_home", {}).get("home_tab_enabled", False)
        self.is_agent = "agent_view" in features

    def hears(self, subscription: str) -> bool:
        scope = EVENT_SCOPES.get(subscription)
        return subscription in self.events and (scope is None or scope in self.scopes)

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))
