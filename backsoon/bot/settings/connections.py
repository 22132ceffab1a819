"""Settings that say where Slack, the models and the database are, and who is in charge."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qs, unquote, urlsplit

from platformdirs import user_data_path
from pydantic import BaseModel, BeforeValidator, Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import NoDecode

from backsoon.policies.types import Feature

SQLITE = "sqlite:///"
TOKEN_PREFIXES = {"slack_bot_token": "xoxb-", "slack_app_token": "xapp-"}


def _words(value: Any) -> Any:
    return re.findall(r"[^\s,;]+", value) if isinstance(value, str) else value


def _features(value: Any) -> list[Feature]:
    names = [name.lower() for name in _words(value)]
    if unknown := [name for name in names if name not in list(Feature)]:
        raise ValueError(f"{unknown[0]!r} is not a feature; choose from {', '.join(Feature)}")
    return [Feature(name) for name in names]


def _user_ids(value: Any) -> list[str]:
    ids = list(dict.fromkeys(_words(value)))
    if wrong := [name for name in ids if not re.fullmatch(r"[UW][A-Z0-9_]+", name)]:
        raise ValueError(f"{wrong[0]!r} is not a user id; use 'Copy member ID' in the person's Slack profile")
    return ids


Features = Annotated[frozenset[Feature], NoDecode, BeforeValidator(_features)]
UserIds = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_user_ids)]


def _unprefixed(name: str, default: Any, description: str) -> Any:
    """A setting that keeps the name by which its vendor knows it."""
    return Field(default, validation_alias=name, description=description)


class ConnectionSettings(BaseModel):
    slack_bot_token: SecretStr = _unprefixed("slack_bot_token", SecretStr(""), "The bot token, `xoxb-…`")
    slack_app_token: SecretStr = _unprefixed(
        "slack_app_token", SecretStr(""), "The app-level token, `xapp-…`, for Socket Mode"
    )
    slack_signing_secret: SecretStr = _unprefixed(
        "slack_signing_secret", SecretStr(""), "Without an app token: HTTP mode, at `/slack/events`"
    )
    slack_api_url: str = _unprefixed("slack_api_url", "https://slack.com/api/", "Slack's Web API")
    anthropic_api_key: SecretStr = _unprefixed("anthropic_api_key", SecretStr(""), "The key for the Anthropic API")
    anthropic_base_url: str = _unprefixed(
        "anthropic_base_url", "https://api.anthropic.com", "The Anthropic API, or a gateway to it"
    )
    model: str = Field("claude-sonnet-5-6", description="The model for runs")
    fast_model: str = Field("claude-haiku-5-5", description="The model for classifying and extracting")
    database_url: str = Field(
        default_factory=lambda: f"{SQLITE}{user_data_path('backsoon', appauthor=False) / 'backsoon.db'}",
        repr=False,
        description="`sqlite:///PATH` or `postgresql://…`; by default a SQLite file in the user's data folder",
    )
    features: Features = Field(frozenset(), description=f"Comma-separated opt-ins: {', '.join(Feature)}")
    admins: UserIds = Field((), description="Comma-separated user ids, besides the workspace's admins and owners")
    approvers: UserIds = Field((), description="Comma-separated user ids of those who get approval cards")

    @field_validator("slack_bot_token", "slack_app_token", "slack_signing_secret", "anthropic_api_key")
    @classmethod
    def _check_token(cls, secret: SecretStr, info: ValidationInfo) -> SecretStr:
        token = secret.get_secret_value()
        if not re.fullmatch(r"[!-~]*", token):
            raise ValueError("it holds a space or a typographic character; paste it again")
        prefix = TOKEN_PREFIXES.get(info.field_name or "", "")
        if token and not token.startswith(prefix):
            raise ValueError(f"it should start with {prefix}")
        return secret

    @field_validator("slack_api_url", "anthropic_base_url")
    @classmethod
    def _check_endpoint(cls, url: str, info: ValidationInfo) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it should start with https:// and name a host")
        return url.rstrip("/") + ("/" if info.field_name == "slack_api_url" else "")

    @field_validator("database_url")
    @classmethod
    def _resolve_database(cls, url: str) -> str:
        if url.startswith(SQLITE) and (path := url.removeprefix(SQLITE)) not in ("", ":memory:"):
            return f"{SQLITE}{Path(path).expanduser().absolute()}"
        scheme, _, rest = url.partition("://")
        if scheme in ("postgres", "postgresql", "postgresql+psycopg") and rest:
            try:
                _ = urlsplit(url).port
            except ValueError:
                raise ValueError("its port is not a number; in a password, write / ? # as %2F %3F %23") from None
            return f"postgresql+psycopg://{rest}"
        raise ValueError("it should be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE")

    @property
    def sqlite_path(self) -> Path | None:
        """The database file, or None on Postgres."""
        return Path(self.database_url.removeprefix(SQLITE)) if self.database_url.startswith(SQLITE) else None

    @property
    def secrets(self) -> tuple[str, ...]:
        """The exact strings that must appear in no post, card, log or audit entry."""
        tokens = [value.get_secret_value() for _, value in self if isinstance(value, SecretStr)]
        urls = [urlsplit(url) for url in (self.database_url, self.slack_api_url, self.anthropic_base_url)]
        for url in urls:
            if password := url.password or parse_qs(url.query).get("password", [""])[0]:
                # A password such as "backsoon" is also a word, so it is hidden only where it stands as a password.
                is_word = password.isalpha() and len(password) < 16
                tokens += [f":{password}@", f"password={password}"] if is_word else [password, unquote(password)]
        return tuple(dict.fromkeys(filter(None, tokens)))
