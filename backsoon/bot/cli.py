"""The `backsoon` program. Each command imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backsoon.policies.types import Refused

if TYPE_CHECKING:
    from backsoon.bot.settings import Settings

FILE = click.Path(dir_okay=False, path_type=Path)


class Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refused as refusal:
            raise click.ClickException(str(refusal)) from None


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--env-file", type=FILE, help="Read settings from this file in place of .env.")
@click.version_option(package_name="backsoon")
@click.pass_context
def main(context: click.Context, env_file: Path | None) -> None:
    """A self-hosted Slack agent that keeps its promises."""
    context.obj = env_file


def _settings() -> "Settings":
    from backsoon.bot.logs import configure_logging
    from backsoon.bot.settings import ENV_FILE, load_settings

    chosen: Path | None = click.get_current_context().obj
    if chosen and not chosen.exists():
        raise Refused(f"{chosen} does not exist. `backsoon --env-file {chosen} setup` writes it.")
    settings = load_settings(chosen or ENV_FILE)
    configure_logging(settings)
    return settings
