"""The app as installed: its made-up credentials, and what its manifest lets it do."""

from typing import Any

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
