"""Modals, App Home and the agent pane."""

import time

from backsoon.adapters.sandbox.block_kit import view_content
from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.errors import Refusal
from backsoon.adapters.sandbox.methods.arguments import channel_of, message_of, person_of, structure
from backsoon.adapters.sandbox.things import Person, View
from backsoon.adapters.sandbox.workspace import Workspace


def show(workspace: Workspace, views: dict[Person, View], person: Person, content: Json, key: str = "") -> Json:
    views[person] = View(key or f"V{next(workspace.serial):010}", person, content, workspace.new_ts())
    workspace.changed()
    return {"view": views[person].json()}


def publish(workspace: Workspace, args: Json) -> Json:
    if not workspace.app.has_home:
        raise Refusal("not_enabled")
    person = person_of(workspace, args.get("user_id"))
    return _replace(workspace, workspace.homes, person, "home", args)


def open_modal(workspace: Workspace, args: Json) -> Json:
    content = view_content(structure(args, "view"), "modal")
    if args.get("trigger_id") not in workspace.triggers:
        raise Refusal("invalid_trigger_id")
    person, expires = workspace.triggers.pop(args["trigger_id"])
    if time.monotonic() > expires:
        raise Refusal("expired_trigger_id")
    return show(workspace, workspace.modals, person, content)


def update(workspace: Workspace, args: Json) -> Json:
    for kind, views in (("modal", workspace.modals), ("home", workspace.homes)):
        for view in views.values():
            if view.id == args.get("view_id"):
                return _replace(workspace, views, view.owner, kind, args)
    raise Refusal("not_found")


def set_status(workspace: Workspace, args: Json) -> Json:
    if not workspace.app.is_agent:
        raise Refusal("feature_not_enabled")
    if args.get("status") not in ("processing", "active", "suspended", "closed"):
        raise Refusal("invalid_arguments", "status must be processing, active, suspended or closed")
    thread = message_of(channel_of(workspace, args, "channel_id"), args.get("thread_ts"), "thread_not_found")
    workspace.statuses[thread.channel.id, thread.ts] = args["status"]
    return {}


def set_prompts(workspace: Workspace, args: Json) -> Json:
    channel_of(workspace, args, "channel_id")
    prompts = structure(args, "prompts") or []
    if not 1 <= len(prompts) <= 4 or not all(prompt.get("title") and prompt.get("message") for prompt in prompts):
        raise Refusal("invalid_arguments", "give 1 to 4 prompts, each with a title and a message")
    return {}


def _replace(workspace: Workspace, views: dict[Person, View], person: Person, kind: str, args: Json) -> Json:
    current = views.get(person)
    if current and args.get("hash") not in (None, current.hash):
        raise Refusal("hash_conflict")
    return show(workspace, views, person, view_content(structure(args, "view"), kind), current.id if current else "")
