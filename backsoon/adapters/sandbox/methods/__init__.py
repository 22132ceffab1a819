"""The Web API: each method, and the scope that it needs whatever the conversation."""

from collections.abc import Callable

from backsoon.adapters.sandbox.content import Json
from backsoon.adapters.sandbox.methods import chat, reading, streams, views
from backsoon.adapters.sandbox.workspace import Workspace

METHODS: dict[str, tuple[Callable[[Workspace, Json], Json], str | None]] = {
    "agents.sessions.setStatus": (views.set_status, "assistant:write"),
    "apps.connections.open": (reading.connections_open, None),
    "assistant.threads.setSuggestedPrompts": (views.set_prompts, "assistant:write"),
    "auth.test": (reading.auth_test, None),
    "chat.appendStream": (streams.append, "chat:write"),
    "chat.delete": (chat.delete, "chat:write"),
    "chat.getPermalink": (chat.permalink, None),
    "chat.postEphemeral": (chat.post_ephemeral, "chat:write"),
    "chat.postMessage": (chat.post, "chat:write"),
    "chat.startStream": (streams.start, "chat:write"),
    "chat.stopStream": (streams.stop, "chat:write"),
    "chat.update": (chat.update, "chat:write"),
    "conversations.history": (reading.history, None),
    "conversations.info": (reading.conversation_info, None),
    "conversations.list": (reading.conversations, None),
    "conversations.members": (reading.members, None),
    "conversations.open": (reading.open_dm, "im:write"),
    "conversations.replies": (reading.replies, None),
    "files.info": (reading.file_info, "files:read"),
    "reactions.add": (chat.add_reaction, "reactions:write"),
    "reactions.remove": (chat.remove_reaction, "reactions:write"),
    "users.conversations": (reading.user_conversations, None),
    "users.info": (reading.user_info, "users:read"),
    "users.list": (reading.users, "users:read"),
    "views.open": (views.open_modal, None),
    "views.publish": (views.publish, None),
    "views.update": (views.update, None),
}
