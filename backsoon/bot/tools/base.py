"""What a tool is, and how a step's calls are carried out."""

import asyncio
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
from backsoon.policies.runs import Ending, Result
from backsoon.policies.types import Json, Refused
from backsoon.storage.engine import DATABASE_DOWN

log = structlog.get_logger()

A = TypeVar("A", bound="Arguments")
Output = str | list[Json]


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
    run: Callable[[Frame, ToolCall], Awaitable[Output]]
    purpose: Purpose = Purpose.LOOK
    doing: str = "Working"  # shown in the live message
    offered: Callable[[Frame], bool] = lambda _: True

    @property
    def name(self) -> str:
        return str(self.definition["name"])


def tool(arguments: type[A], **traits: Any) -> Callable[[Callable[[Frame, A, str], Awaitable[Output]]], Tool]:
    """Makes a tool of a function, whose docstring is what the model reads.

    The function also gets a key that is unique to the call and the same if a resumed run repeats it. It raises
    `Refused` to give the model an error that it can act on.
    """

    def make(function: Callable[[Frame, A, str], Awaitable[Output]]) -> Tool:
        async def run(frame: Frame, call: ToolCall) -> Output:
            given = {name: value for name, value in call.arguments.items() if value is not None}
            return await function(frame, arguments.model_validate(given), key_of(frame, call))

        schema = arguments.model_json_schema()
        description = " ".join((inspect.getdoc(function) or "").split())
        definition = {"name": function.__name__, "description": description, "input_schema": _lean(schema, schema)}
        return Tool(definition, run, **traits)

    return make


def key_of(frame: Frame, call: ToolCall) -> str:
    return f"{frame.run.id}:{call.id}"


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
    """Calls that only look run side by side, and the others in order: none overtakes one that awaits a verdict."""
    results: dict[str, Json] = {}

    async def answer(*in_order: ToolCall) -> None:
        ending = None
        for call in in_order:
            try:
                results[call.id] = _result(frame, call, *await _attempt(frame, call))
            except EndRun as end:
                ending = end
                if end.result.ending is Ending.AWAITING:
                    break
        if ending:
            raise ending

    purposes = frame.purposes
    looks = [call for call in calls if purposes.get(call.name) is Purpose.LOOK]
    others = [call for call in calls if purposes.get(call.name) is not Purpose.LOOK]
    outcomes = await asyncio.gather(*map(answer, looks), answer(*others), return_exceptions=True)
    frame.doing = ""
    for error in filter(None, outcomes):
        raise error
    return [results[call.id] for call in calls]


async def _attempt(frame: Frame, call: ToolCall) -> tuple[Output, bool]:
    if not (named := frame.tools.get(call.name)):
        return f"There is no tool named {call.name}.", True
    frame.doing = named.doing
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


def _result(frame: Frame, call: ToolCall, output: Output, failed: bool) -> Json:
    if isinstance(output, str) and len(output) > frame.result_chars:
        note = f"\n(Cut from {len(output):,} characters. Ask for less to see the rest.)"
        output = clip(output, frame.result_chars - len(note)) + note
    result = {"type": "tool_result", "tool_use_id": call.id, "content": output or "Nothing."}
    return result | {"is_error": True} if failed else result
