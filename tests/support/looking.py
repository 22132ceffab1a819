"""A tool whose results a test chooses, for driving the loop."""

import inspect

from backsoon.adapters.sandbox.model import call
from backsoon.bot.tools.base import Tool

DEFINITION = {"name": "look", "description": "Look something up.", "input_schema": {"type": "object"}}


def give_look(team, results):
    """`results` is given the call's `at`. It lasts until the bot restarts."""

    async def run(frame, call):
        result = results(call.arguments["at"])
        return await result if inspect.isawaitable(result) else result

    team.bot.tools["look"] = Tool(DEFINITION, run)


def look(at):
    return call("look", at=at)


def aside(request):
    """The last thing said to the model."""
    return request.blocks[-1].get("text", "")
