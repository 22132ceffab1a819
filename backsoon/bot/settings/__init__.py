"""Typed settings. `load_settings()` reads the environment and `.env`; `Settings(...)` takes only what it is given."""

import io
import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import PrivateAttr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from backsoon.bot.settings.behaviour import BehaviourSettings
from backsoon.bot.settings.connections import ConnectionSettings
from backsoon.bot.settings.depth import DepthSettings
from backsoon.bot.settings.memory import MemorySettings
from backsoon.bot.settings.operations import OperationSettings
from backsoon.bot.settings.textfiles import read_text_file
from backsoon.policies.types import Refused

PREFIX = "BACKSOON_"
ENV_FILE = Path(".env")


class Settings(BaseSettings, ConnectionSettings, BehaviourSettings, DepthSettings, MemorySettings, OperationSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, frozen=True, str_strip_whitespace=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    _variables: Mapping[str, str] = PrivateAttr(default_factory=dict)

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Tests and the demo build Settings too, and must never pick up a real workspace's tokens.
        return (init_settings,)

    @property
    def variables(self) -> Mapping[str, str]:
        """All that these were read from, for the MCP file to refer to."""
        return self._variables

    @property
    def socket_mode(self) -> bool:
        return bool(self.slack_app_token)

    def missing(self) -> list[str]:
        """The variables that serving a workspace needs and does not have."""
        needed = {
            "SLACK_BOT_TOKEN": self.slack_bot_token,
            "SLACK_APP_TOKEN (or SLACK_SIGNING_SECRET for HTTP mode)": self.socket_mode or self.slack_signing_secret,
            "BACKSOON_PORT (for HTTP mode)": self.socket_mode or not self.slack_signing_secret or self.port,
            "ANTHROPIC_API_KEY": self.anthropic_api_key,
        }
        return [name for name, value in needed.items() if not value]

    def require_credentials(self) -> None:
        if missing := self.missing():
            raise Refused(f"Not set: {', '.join(missing)}. Run `backsoon setup`, or see .env.example.")


def variable_for(field: str) -> str:
    """The name under which a field is set."""
    return (field if Settings.model_fields[field].validation_alias else PREFIX + field).upper()


def load_settings(env_file: Path = ENV_FILE, environ: Mapping[str, str] = os.environ) -> Settings:
    """Settings from the environment, then from the file if there is one. An empty value means the default."""
    saved = read_env_file(env_file)
    _refuse_unknown(saved, likeness=0)
    # Platforms add variables of their own, such as BACKSOON_SERVICE_HOST, so here only a near miss is an error.
    _refuse_unknown(environ, likeness=0.85)
    return parse_settings({**saved, **environ})


def parse_settings(variables: Mapping[str, str]) -> Settings:
    source = EnvSettingsSource(Settings)
    source.env_vars = {name.lower(): value.strip() or None for name, value in variables.items()}
    try:
        settings = Settings(**source())
    except ValidationError as error:
        problems = [
            (f"{variable_for(str(problem['loc'][0]))} is wrong: " if problem["loc"] else "")
            + problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            for problem in error.errors()
        ]
        raise Refused(". ".join(problems) + ".") from None
    settings._variables = variables
    return settings


def read_env_file(path: Path) -> dict[str, str]:
    if not path.exists() or path.is_dir():  # a folder named .env is someone's virtual environment
        return {}
    text = read_text_file(path)
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            skipped = binding.original.string.removesuffix(binding.original.string.lstrip()).count("\n")
            raise Refused(f"{path}, line {binding.original.line + skipped}: write NAME=value, and close any quote.")
    return {name.upper(): value or "" for name, value in dotenv_values(stream=io.StringIO(text)).items()}


def _refuse_unknown(names: Iterable[str], likeness: float) -> None:
    """A misspelt budget or approver list would otherwise fall back to its default unnoticed."""
    known = {field.upper(): variable_for(field) for field in Settings.model_fields}
    for name in names:
        if not name.startswith(PREFIX) or name in known.values():
            continue
        if nearest := get_close_matches(name.removeprefix(PREFIX), known, n=1, cutoff=likeness):
            raise Refused(f"{name} is not a setting. The nearest is {known[nearest[0]]}.")
