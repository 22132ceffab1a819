"""What a tool is, and how a step's calls are carried out."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import structlog
from pydantic import BaseModel, ConfigDict, ValidationError

from backsoon.adapters.slack.api import SlackError
from backsoon.bot.run.frame import Frame, Superseded
from backsoon.policies.evidence import Purpose
from backsoon.policies.model import ToolCall
from backsoon.policies.output import clip
from backsoon.policies.runs import Result
from backsoon.policies.types import Json, Refused
from backsoon.storage.engine import DATABASE_DOWN

log = structlog.get_logger()

A = TypeVar("A", bound="Arguments")


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid", str_strip_whitespace=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class EndRun(Exception):
    """Raised by a tool to end the run, once the step's other calls are done."""

    def __init__(self, result: Result) -> None:
        self.result = result


@dataclass(frozen=True, eq=False)
class Tool:
    definition: Json  # as the API takes it
    run: Callable[[Frame, ToolCall], Awaitable[str]]
    purpose: Purpose = Purpose.LOOK
    doing: str = "Working"  # shown in the live message
    offered: Callable[[Frame], bool] = lambda _: True

    @property
    def name(self) -> str:
        return str(self.definition["name"])


def tool(arguments: type[A], **traits: Any) -> Callable[[Callable[[Frame, A, str], Awaitable[str]]], Tool]:
    """Makes a tool of a function, whose docstring is what the model reads.

    The function also gets a key that is unique to the call and the same if a resumed run repeats it. It raises
    `Refused` to give the model an error that it can act on.
    """

    def make(function: Callable[[Frame, A, str], Awaitable[str]]) -> Tool:
        async def run(frame: Frame, call: ToolCall) -> str:
            given = {name: value for name, value in call.arguments.items() if value is not None}
            return await function(frame, arguments.model_validate(given), f"{frame.run.id}:{call.id}")

        schema = arguments.model_json_schema()
        description = " ".join((inspect.getdoc(function) or "").split())
        definition = {"name": function.__name__, "description": description, "input_schema": _lean(schema, schema)}
        return Tool(definition, run, **traits)

    return make


def _lean(schema: Json, root: Json) -> Json:
    """Every request carries the schemas, so they keep only what guides the model."""
    if "anyOf" in schema:  # an optional field
        schema = schema["anyOf"][0] | schema
    if "$ref" in schema:
        shared = root["$defs"][schema["$ref"].rpartition("/")[2]]
        schema = {name: value for name, value in shared.items() if name != "description"} | schema
    lean = {name: schema[name] for name in ("type", "enum", "description", "required") if name in schema}
    if "items" in schema:
        lean["items"] = _lean(schema["items"], root)
    if "properties" in schema:
        lean["properties"] = {name: _lean(field, root) for name, field in schema["properties"].items()}
    return lean


async def call_tools(frame: Frame, calls: Sequence[ToolCall]) -> list[Json]:
    """Calls that only look run side by side, and the others in order."""
    in_order = asyncio.Lock()

    async def answer(call: ToolCall) -> Json:
        named = frame.bot.tools.get(call.name)
        if named is None or not named.offered(frame):
            return _result(frame, call, f"There is no tool named {call.name}.", failed=True)
        async with contextlib.nullcontext() if named.purpose is Purpose.LOOK else in_order:
            frame.doing = named.doing
            return _result(frame, call, *await _attempt(named, frame, call))

    outcomes = await asyncio.gather(*map(answer, calls), return_exceptions=True)
    frame.doing = ""
    for outcome in sorted(outcomes, key=lambda outcome: isinstance(outcome, EndRun)):
        if isinstance(outcome, BaseException):
            raise outcome
    return [outcome for outcome in outcomes if isinstance(outcome, dict)]


async def _attempt(named: Tool, frame: Frame, call: ToolCall) -> tuple[str, bool]:
    try:
        return await named.run(frame, call), False
    except Refused as refusal:
        return str(refusal), True
    except ValidationError as error:
        problems = (f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg']}." for problem in error.errors())
        return " ".join(problems), True
    except SlackError as error:
        return f"Slack did not answer that ({error.code}).", True
    except (EndRun, Superseded, *DATABASE_DOWN):
        raise
    except Exception:
        log.exception("tool_failed", tool=call.name)
        return "The tool failed.", True


def _result(frame: Frame, call: ToolCall, text: str, failed: bool) -> Json:
    result = {"type": "tool_result", "tool_use_id": call.id, "content": clip(text, frame.result_chars) or "Nothing."}
    return result | {"is_error": True} if failed else result
