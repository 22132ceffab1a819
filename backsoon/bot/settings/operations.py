"""Settings for running the process: its port, its logs, its peers, and what it keeps."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

AnyCase = BeforeValidator(lambda value: str(value).lower())


class OperationSettings(BaseModel):
    port: int | None = Field(
        None, ge=1, le=65535, description="Port for `/healthz`, `/metrics` and, in HTTP mode, `/slack/events`"
    )
    host: str = Field("127.0.0.1", description="Address on which that port listens")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = Field(
        "info", description="`debug`, `info`, `warning` or `error`"
    )
    log_format: Annotated[Literal["auto", "json", "text"], AnyCase] = Field(
        "auto", description="`json`, `text`, or `auto`: text at a terminal and JSON elsewhere"
    )
    ping_seconds: float = Field(5, gt=0, description="Gap between pings on the socket; one without an answer ends it")
    lease_seconds: float = Field(12, ge=1, description="On Postgres, a worker silent this long loses its jobs")
    retention_days: float = Field(30, ge=1, description="Transcripts and message text are kept this long")
    asks_per_minute: int = Field(300, ge=1, description="Requests that one person may make in any minute")
    commands_per_minute: int = Field(300, ge=1, description="Commands that one worker takes from one person a minute")
