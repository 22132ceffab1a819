"""`backsoon demo`: a tour in the terminal, then a page to click. Slack is always the sandbox."""

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path
from urllib.request import getproxies_environment

import click

from backsoon.adapters.sandbox.errors import Impossible
from backsoon.bot.demo.stage import staged
from backsoon.bot.demo.tour import Tour
from backsoon.bot.operations.logs import configure_logging
from backsoon.bot.settings import ENV_FILE, Settings, parse_settings, read_env_file
from backsoon.policies.types import Refused

READING_PAUSE = 0.7  # seconds after each message, when someone is watching
# All that the demo takes from the real settings.
MODEL_SETTINGS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "BACKSOON_MODEL",
    "BACKSOON_FAST_MODEL",
    "BACKSOON_DAILY_BUDGET_USD",
    "BACKSOON_RUN_COST_USD",
)


def run_demo(env_file: Path = ENV_FILE, *, tour: bool = True, page: bool | None = None) -> None:
    """By default the page is served only at a terminal."""
    watched = sys.stdout.isatty()
    real = _model_settings(env_file) if (watched if page is None else page) else None
    # A company's proxy could not reach the sandbox, but may be needed to reach Claude.
    os.environ["no_proxy"] = ",".join(filter(None, [getproxies_environment().get("no"), "127.0.0.1"]))
    configure_logging(Settings(log_level="warning"))
    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_play(tour, READING_PAUSE if watched else 0, real))


def _model_settings(env_file: Path) -> Settings:
    variables = {**read_env_file(env_file), **os.environ}
    return parse_settings({name: variables[name] for name in MODEL_SETTINGS if name in variables})


async def _play(tour: bool, pause: float, real: Settings | None) -> None:
    if playing := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, playing.cancel)
    if tour:
        async with staged() as stage:
            try:
                await Tour(stage, pause).play()
            except Impossible as error:
                raise Refused(f"The tour did not go as it should. {error}") from None
    if real is None:
        return
    async with staged(real, lifelike=True) as stage:
        click.secho(f"\nNow try it yourself: {stage.slack.url}", bold=True)
        click.echo(f"{stage.notice}\nPress Ctrl-C to stop. Nothing is kept.")
        await asyncio.Event().wait()
