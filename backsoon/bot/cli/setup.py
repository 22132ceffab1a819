"""`backsoon setup`: leads an admin from no Slack app to a private `.env`."""

import io
import re
import tempfile
from pathlib import Path

import click
from dotenv.parser import parse_stream

from backsoon.adapters.slack.manifest import creation_link, read_manifest
from backsoon.bot.settings import parse_settings, read_env_file
from backsoon.bot.settings.textfiles import read_text_file
from backsoon.policies.types import Feature, Refused

OPT_INS = {
    Feature.REENTRY: "come back later: reminders, waits for an event, checks for silence",
    Feature.DELIVERY: "post what it finds when it comes back, with approval until it has earned trust",
    Feature.SUBAGENTS: "split a large job among runs that work side by side",
    Feature.BREADTH: "weigh several next steps when a background run is unsure",
    Feature.MEMORY: "keep notes between threads (needs the package extra `memory`)",
    Feature.INSTRUCTIONS: "propose changes to its own standing instructions, for an admin to approve",
    Feature.CALIBRATION: "tune its depth from its own record",
    Feature.WEB: "search and fetch the web",
    Feature.RESIDENT: "take a standing mission in a channel",
}


def set_up(path: Path, public_url: str | None = None, agent_pane: bool = False) -> None:
    if public_url and not public_url.startswith("https://"):
        raise Refused("--url should start with https://, because Slack sends events nowhere else.")
    if path.is_dir() or not path.parent.is_dir():
        raise Refused(f"Cannot write a file at {path}. Name another with `backsoon --env-file FILE setup`.")
    saved = read_env_file(path)
    answers = {"BACKSOON_AGENT_VIEW": "true"} if agent_pane else {}

    def ask(name: str, question: str, *, secret: bool = False, default: str | None = None) -> None:
        answers[name] = _prompt(name, question, secret, saved.get(name) or default)

    link = creation_link(read_manifest(public_url, agent_pane=agent_pane))
    click.echo(f"1. Open this link, choose your workspace and create the app:\n\n{link}\n")
    click.echo("2. Under Install App, install it and copy the Bot User OAuth Token.")
    ask("SLACK_BOT_TOKEN", "Bot token (xoxb-...)", secret=True)
    if public_url:
        click.echo("\n3. Under Basic Information, copy the Signing Secret.")
        ask("SLACK_SIGNING_SECRET", "Signing secret", secret=True)
        ask("BACKSOON_PORT", f"Port to which your proxy sends {public_url}", default="3000")
        answers["SLACK_APP_TOKEN"] = ""
    else:
        click.echo("\n3. Under Basic Information > App-Level Tokens, generate one with the scope connections:write.")
        ask("SLACK_APP_TOKEN", "App-level token (xapp-...)", secret=True)
    click.echo("\n4. Create an API key in the Anthropic Console.")
    ask("ANTHROPIC_API_KEY", "Anthropic API key", secret=True)
    click.echo("\n5. Every feature is off until you name it. Backsoon can:")
    for feature, meaning in OPT_INS.items():
        click.echo(f"   {feature:<13}{meaning}")
    ask(
        "BACKSOON_FEATURES", "Features, or none", default="none" if "BACKSOON_FEATURES" in saved else "reentry,delivery"
    )
    click.echo("\n6. With no approvers, people approve replies to their own requests and admins approve the rest.")
    ask("BACKSOON_APPROVERS", "Approvers' member ids, or none", default="none")

    _save(path, answers)
    click.echo(f"\nSaved {path}, readable only by you. Check it with `backsoon doctor`, and start `backsoon serve`")
    click.echo("(in a clone: `make doctor` and `make run`). Then type `/invite @Backsoon` in a channel.")


def _prompt(name: str, question: str, secret: bool, default: str | None) -> str:
    while True:
        hint = " [Enter keeps the saved one]" if secret and default else ""
        typed: str = click.prompt(f"   {question}{hint}", default, hide_input=secret, show_default=not secret)
        answer = typed.strip(" \t\"'")
        if not secret and answer.lower() == "none":
            return ""
        try:
            parse_settings({name: answer})
        except Refused as refusal:
            click.echo(f"   {refusal}")
        else:
            if answer:
                return answer


def _save(path: Path, answers: dict[str, str]) -> None:
    """Replaces these variables and keeps every other line. The tokens are never in a file that others can read."""
    bindings = parse_stream(io.StringIO(read_text_file(path) if path.exists() else ""))
    kept = "".join(binding.original.string for binding in bindings if (binding.key or "").upper() not in answers)
    lines = [*kept.splitlines(), *(f"{name}={_quoted(value)}" for name, value in answers.items())]
    target = path.resolve()
    try:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=target.parent, delete=False) as draft:
            draft.write("\n".join(lines) + "\n")
        Path(draft.name).replace(target)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from None


def _quoted(value: str) -> str:
    # Bare where possible, because `docker run --env-file` takes quotes literally.
    return value if re.fullmatch(r"[\w,. /+=:-]*", value) else "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"
