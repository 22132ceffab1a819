import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from click.testing import CliRunner

from backsoon.bot.cli import main
from backsoon.bot.cli.setup import OPT_INS
from backsoon.bot.settings import load_settings
from backsoon.policies.types import Feature

ROOT = Path(__file__).parents[2]


@pytest.fixture
def env_file(tmp_path):
    return tmp_path / ".env"


def set_up(env_file, *answers, options=()):
    return CliRunner().invoke(main, ["--env-file", str(env_file), "setup", *options], input="\n".join(answers) + "\n")


def linked_manifest(output):
    link = next(line for line in output.splitlines() if line.startswith("https://api.slack.com/apps"))
    return json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0])


def test_setup_links_to_the_manifest_and_writes_a_private_file_that_can_serve(env_file):
    result = set_up(env_file, "xapp-swapped", ' "xoxb-made-up" ', "xapp-made-up", "sk-ant-made'up", "", "U01, U02")
    assert result.exit_code == 0
    assert linked_manifest(result.output) == yaml.safe_load((ROOT / "manifest.yml").read_text())
    assert "should start with xoxb-" in result.output and "made-up" not in result.output
    assert env_file.stat().st_mode & 0o777 == 0o600
    settings = load_settings(env_file, {})
    assert settings.missing() == [] and settings.secrets == ("xoxb-made-up", "xapp-made-up", "sk-ant-made'up")
    assert (settings.features, settings.approvers) == ({Feature.REENTRY, Feature.DELIVERY}, ("U01", "U02"))
    assert set(OPT_INS) == set(Feature)


def test_setup_run_again_keeps_what_was_saved_and_can_switch_to_http_mode(env_file):
    env_file.write_text("# ours\nBACKSOON_TRUST_AFTER=5\nSLACK_BOT_TOKEN=xoxb-old\nSLACK_APP_TOKEN=xapp-old", "utf-16")
    result = set_up(env_file, "", "signing", "", "key", "none", "", options=["--url", "https://bot.example/"])
    assert linked_manifest(result.output)["settings"]["interactivity"]["request_url"] == (
        "https://bot.example/slack/events"
    )
    settings = load_settings(env_file, {})
    assert (settings.trust_after, settings.port, settings.socket_mode, settings.features) == (5, 3000, False, set())
    assert settings.secrets == ("xoxb-old", "signing", "key") and env_file.read_text().startswith("# ours\n")


def test_setup_run_again_leaves_features_off(env_file):
    set_up(env_file, "xoxb-made-up", "xapp-made-up", "key", "none", "")
    assert set_up(env_file, *[""] * 5).exit_code == 0
    assert not load_settings(env_file, {}).features


def test_the_agent_pane_goes_into_both_the_manifest_and_the_settings(env_file):
    result = set_up(env_file, "xoxb-made-up", "xapp-made-up", "key", "", "", options=["--agent-pane"])
    assert "agent_view" in linked_manifest(result.output)["features"]
    assert load_settings(env_file, {}).agent_view


def test_the_program_has_every_documented_command():
    assert set(main.commands) == {"serve", "demo", "setup", "doctor", "report", "audit", "backup", "calibrate"}


def test_setup_given_up_halfway_changes_nothing(env_file):
    env_file.write_text("SLACK_BOT_TOKEN=xoxb-old\n")
    assert set_up(env_file, "xoxb-new").exit_code == 1
    assert env_file.read_text() == "SLACK_BOT_TOKEN=xoxb-old\n"


def test_the_example_env_file_loads_and_names_the_two_main_features():
    assert load_settings(ROOT / ".env.example", {}).features == {Feature.REENTRY, Feature.DELIVERY}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "backsoon", "--help"]
    result = subprocess.run(command, cwd=ROOT, env={"PATH": os.defpath}, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "setup" in result.stdout and "click" in imported
    assert not imported & {"pydantic", "sqlalchemy", "anthropic", "slack_sdk", "aiohttp", "structlog"}
