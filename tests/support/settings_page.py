"""Draws the tables of docs/settings.md from the code. `python -m tests.support.settings_page` rewrites them."""

from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from backsoon.bot.settings import Settings, variable_for

PAGE = Path(__file__).parents[2] / "docs/settings.md"
MARKER = "<!-- The rest is written by `python -m tests.support.settings_page`. -->\n"
TITLES = {
    "ConnectionSettings": "Connections and people",
    "BehaviourSettings": "Conversations, re-entries and trust",
    "DepthSettings": "Depth and tools",
    "MemorySettings": "Memory, instructions and missions",
    "OperationSettings": "Operations",
}


def shown(field):
    default = field.default
    if field.default_factory or isinstance(default, SecretStr) or default in (None, "", (), frozenset()):
        return ""
    return f"`{str(default).lower() if isinstance(default, bool) else default}`"


def current_page():
    lines = [PAGE.read_text().partition(MARKER)[0] + MARKER]
    for group in Settings.__bases__:
        if group is not BaseSettings:
            title = TITLES.get(group.__name__, group.__name__.removesuffix("Settings"))
            lines += [f"## {title}\n", "| Name | Default | Meaning |", "|---|---|---|"]
            for name, field in group.model_fields.items():
                lines.append(f"| `{variable_for(name)}` | {shown(field)} | {field.description} |")
            lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(current_page())
