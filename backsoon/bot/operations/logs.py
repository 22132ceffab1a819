"""Structured logs that hold ids and outcomes, and never what people wrote.

Exceptions and libraries quote whatever they were handling: a Slack payload, a query's parameters. So an exception is
logged by its type, its code and its frames, and a library's line by its place and its fixed opening words.
"""

import logging
import re
import sys
import traceback
from pathlib import PurePath
from typing import Any, TextIO

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from backsoon.bot.settings import Settings
from backsoon.policies.redaction import redact

# These libraries open each line with fixed words, and put the particulars after a colon, bracket or quote.
PLAIN_SPOKEN = {"aiohttp", "alembic", "asyncio", "dbos", "psycopg", "slack_bolt", "slack_sdk", "sqlalchemy"}
OPENING_WORDS = re.compile(r"[A-Za-z_ ,.-]{0,80}")
ERROR_CODES = ("sqlite_errorname", "sqlstate", "errno", "status_code", "status", "code")
MOST_FRAMES = 12


def configure_logging(settings: Settings, stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and stream.isatty())
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    secrets = settings.secrets
    render = structlog.dev.ConsoleRenderer(colors=stream.isatty()) if as_text else structlog.processors.JSONRenderer()
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _describe_exceptions,
        lambda _, __, event: {name: _redacted(value, secrets) for name, value in event.items()},
        render,
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )
    handler = _LibraryHandler(max(level, logging.WARNING))
    logging.basicConfig(handlers=[handler], level=handler.level, force=True)
    # DBOS prints by itself unless it finds a handler.
    logging.getLogger("dbos").handlers = [handler]
    logging.getLogger("dbos").propagate = False


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        plain = record.name.partition(".")[0] in PLAIN_SPOKEN and isinstance(record.msg, str)
        opening = OPENING_WORDS.match(record.msg) if plain else None
        structlog.get_logger().log(
            logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING,
            (opening and opening.group().strip()) or "library message",
            logger=record.name,
            at=f"{record.filename}:{record.lineno}",
            exc_info=record.exc_info,
        )


def _describe_exceptions(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    error = event.pop("exc_info", None)
    if error is True:
        error = sys.exception()
    elif isinstance(error, tuple):
        error = error[1]
    if isinstance(error, BaseException):
        frames = list(traceback.walk_tb(error.__traceback__))[-MOST_FRAMES:]
        event["exception_type"] = describe_error(error)
        event["frames"] = [
            f"{'/'.join(PurePath(frame.f_code.co_filename).parts[-2:])}:{line} {frame.f_code.co_name}"
            for frame, line in frames
        ]
    return event


def describe_error(error: BaseException) -> str:
    """The types and codes of an error and its causes: `OperationalError <- OperationalError(SQLITE_FULL)`."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.exceptions[0] if isinstance(link, BaseExceptionGroup) else link.__cause__
    return " <- ".join(type(link).__name__ + _code(link) for link in chain)


def _code(error: BaseException) -> str:
    codes = (getattr(error, name, None) for name in ERROR_CODES)
    return next((f"({code})" for code in codes if code and re.fullmatch(r"\w{1,40}", str(code))), "")


def _redacted(value: Any, secrets: tuple[str, ...]) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, BaseException):
        return describe_error(value)
    if isinstance(value, list | tuple):
        return [_redacted(item, secrets) for item in value]
    return redact(str(value), secrets)
