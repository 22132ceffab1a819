"""The `backsoon` program. Each command imports what it needs, so that `--help` is instant."""

import gc
import sys
from contextlib import suppress
from datetime import UTC, datetime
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
    gc.set_threshold(20_000)  # at the default, a sixth of the start goes on searching imported modules for garbage


def _settings() -> "Settings":
    from backsoon.bot.operations.logs import configure_logging
    from backsoon.bot.settings import ENV_FILE, load_settings

    chosen: Path | None = click.get_current_context().obj
    if chosen and not chosen.exists():
        raise Refused(f"{chosen} does not exist. `backsoon --env-file {chosen} setup` writes it.")
    settings = load_settings(chosen or ENV_FILE)
    configure_logging(settings)
    return settings


@main.command()
def serve() -> None:
    """Connect to the workspace and work until stopped."""
    import asyncio

    settings = _settings()
    settings.require_credentials()  # before the slow imports
    from backsoon.bot.cli.serve import serve

    asyncio.run(serve(settings))


@main.command()
@click.option("--tour/--no-tour", default=True, help="Play the scripted tour first.")
@click.option("--page/--no-page", default=None, help="Serve the page. The default is to do so only at a terminal.")
@click.pass_obj
def demo(env_file: Path | None, tour: bool, page: bool | None) -> None:
    """Try it in a local workspace, with no tokens."""
    from backsoon.bot.demo import run_demo
    from backsoon.bot.settings import ENV_FILE

    run_demo(env_file or ENV_FILE, tour=tour, page=page)


@main.command()
@click.option("--url", help="For HTTP mode: the public https:// address of this bot. The default is Socket Mode.")
@click.option("--agent-pane", is_flag=True, help="Use Slack's agent pane. Guests then cannot use the app.")
@click.pass_obj
def setup(env_file: Path | None, url: str | None, agent_pane: bool) -> None:
    """Create the Slack app and write .env."""
    from backsoon.bot.cli.setup import set_up
    from backsoon.bot.settings import ENV_FILE

    set_up(env_file or ENV_FILE, url, agent_pane)


@main.command()
def doctor() -> None:
    """Check the tokens, scopes, socket, models, database, MCP servers and approvers."""
    import asyncio

    from backsoon.bot.cli.doctor import Doctor

    examiner = Doctor(_settings())
    asyncio.run(examiner.examine())
    sys.exit(1 if examiner.failures else 0)


@main.command()
@click.argument("target", type=click.Path(), default=".")
def backup(target: str) -> None:
    """Copy the SQLite database, even while it is in use.

    TARGET is a new file, or a folder in which to make a dated one.
    """
    from backsoon.storage.backup import back_up

    source = _settings().sqlite_path
    if source is None:
        raise Refused("BACKSOON_DATABASE_URL names a Postgres database. Back it up with pg_dump.")
    copy = Path(target)
    if copy.is_dir() or target.endswith("/"):
        with suppress(OSError):  # the backup then fails, and says why
            copy.mkdir(mode=0o700, exist_ok=True)
        copy /= f"backsoon-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.db"
    back_up(source, copy)
    click.echo(copy)


@main.command()
@click.option("--csv", is_flag=True, help="Write CSV in place of JSON Lines.")
@click.option("--since", metavar="TIME", help="From this ISO 8601 date or time; UTC unless it has an offset.")
@click.option("--until", metavar="TIME", help="Up to, but not including, this date or time.")
@click.option("--kind", type=click.Choice(["verdict", "decision", "admin", "effect", "reentry"], case_sensitive=False))
@click.option("--channel", metavar="ID", help="Only this conversation.")
@click.option("--actor", metavar="ID", help="Only what this person did.")
@click.option("--reentry", "reentry_id", type=click.IntRange(1, 2**31 - 1), metavar="ID", help="Only this re-entry.")
def audit(**filters: Any) -> None:
    """Write the audit trail to standard output, oldest first."""
    from backsoon.bot.cli.records import export_audit

    export_audit(_settings(), sys.stdout, **filters)


@main.command()
@click.argument("target", type=FILE, default="backsoon-report.html")
@click.option("--days", type=click.IntRange(1, 3660), default=30, show_default=True, help="How far to look back.")
def report(target: Path, days: int) -> None:
    """Write one HTML page with plots of cost, depth, cache hits, verdicts and trust."""
    from backsoon.bot.cli.records import write_report

    write_report(_settings(), target, days)
    click.echo(target)


@main.command()
@click.argument("target", type=FILE, default="backsoon-calibration.html")
def calibrate(target: Path) -> None:
    """Compare what was predicted of runs with what happened, and propose changes.

    Prints the tables, and writes them with plots to TARGET.
    """
    from backsoon.bot.cli.calibrating import write_calibration

    click.echo(f"{write_calibration(_settings(), target)}\n{target}")
