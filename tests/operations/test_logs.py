import io
import json
import logging

import pytest
import sqlalchemy
import structlog

from backsoon.bot.operations.logs import configure_logging
from backsoon.bot.settings import Settings

PRIVATE = "the merger closes on Friday"


@pytest.fixture
def logged():
    stream = io.StringIO()
    loggers = [logging.getLogger(), logging.getLogger("dbos")]
    before = [(logger.handlers[:], logger.level) for logger in loggers]
    configure_logging(Settings(slack_signing_secret="made-up-signing-secret", log_level="debug"), stream)
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    structlog.reset_defaults()
    for logger, (handlers, level) in zip(loggers, before, strict=True):
        logger.handlers = handlers
        logger.setLevel(level)


def test_a_line_carries_the_bound_ids_and_no_secret(logged):
    with structlog.contextvars.bound_contextvars(task="t1", run="r1"):
        structlog.get_logger().info("run ended", steps=3, detail="sent made-up-signing-secret")
    [line] = logged()
    assert (line["event"], line["task"], line["run"], line["steps"]) == ("run ended", "t1", "r1", 3)
    assert "made-up-signing-secret" not in line["detail"]


def test_an_exception_is_logged_by_type_and_place_without_the_text_that_it_quotes(logged):
    engine = sqlalchemy.create_engine("sqlite://")
    try:
        with engine.connect() as connection:
            connection.execute(sqlalchemy.text("insert into missing values (:text)"), {"text": PRIVATE})
    except sqlalchemy.exc.OperationalError as error:
        assert PRIVATE in str(error)
        structlog.get_logger().exception("write failed", cause=error)
    engine.dispose()
    [line] = logged()
    assert "OperationalError(SQLITE_ERROR)" in line["exception_type"]
    assert any("test_logs.py" in frame for frame in line["frames"])
    assert PRIVATE not in str(line)


def test_a_library_line_keeps_its_opening_words_and_loses_the_payload(logged):
    logging.getLogger("slack_bolt.AsyncApp").error(f"Unhandled request ({{'text': '{PRIVATE}'}})")
    logging.getLogger("dbos").error("Step failed: %s", PRIVATE, exc_info=ValueError(PRIVATE))
    logging.getLogger("mcp.client").error(PRIVATE)
    logging.getLogger("anthropic").debug(PRIVATE)
    assert [line["event"] for line in logged()] == ["Unhandled request", "Step failed", "library message"]
    assert PRIVATE not in str(logged())
