"""The Slack app's manifest, which ships inside the package."""

import json
from importlib.resources import files
from urllib.parse import quote

import yaml

from backsoon.policies.types import Json

EVENTS_PATH = "/slack/events"


def read_manifest(public_url: str | None = None, *, agent_pane: bool = False) -> Json:
    """The manifest for Socket Mode or, given the address at which Slack can reach the bot, for HTTP mode."""
    manifest: Json = yaml.safe_load(files("backsoon").joinpath("manifest.yml").read_bytes())
    if public_url:
        url = public_url.rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
        settings = manifest["settings"]
        settings["socket_mode_enabled"] = False
        settings["event_subscriptions"]["request_url"] = settings["interactivity"]["request_url"] = url
        for command in manifest["features"]["slash_commands"]:
            command["url"] = url
    if agent_pane:
        manifest["features"]["agent_view"] = {"agent_description": manifest["display_information"]["description"]}
        manifest["oauth_config"]["scopes"]["bot"].append("assistant:write")
        manifest["settings"]["event_subscriptions"]["bot_events"] += ["agent_session_stopped", "app_context_changed"]
    return manifest


def bot_scopes(manifest: Json) -> set[str]:
    return set(manifest["oauth_config"]["scopes"]["bot"])


def creation_link(manifest: Json) -> str:
    """Opens Slack's form for a new app, filled in."""
    compact = json.dumps(manifest, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"
