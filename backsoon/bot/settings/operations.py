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
