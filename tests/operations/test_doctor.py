import json
import sys
from pathlib import Path

import pytest

from backsoon.adapters.sandbox import Sandbox
from backsoon.adapters.sandbox.model import SimulatedModel
from backsoon.adapters.slack.manifest import read_manifest
from backsoon.bot.cli.doctor import Doctor
from backsoon.bot.settings import parse_settings
from tests.support.postgres import free_port

MCP_SERVER = str(Path(__file__).parents[1] / "support/mcp_server.py")


@pytest.fixture
def examine(tmp_path, capsys):
    async def examine(slack, **variables):
        """Each check's line, by its name."""
        usual = {"ANTHROPIC_API_KEY": "made-up", "ANTHROPIC_BASE_URL": slack.url}
        usual["BACKSOON_DATABASE_URL"] = f"sqlite:///{tmp_path}/data/bot.db"
        doctor = Doctor(parse_settings(slack.env | usual | variables))
        await doctor.examine()
        lines = {line[5:16].strip(): line for line in capsys.readouterr().out.splitlines()}
        assert doctor.failures == sum(line.startswith("FAIL") for line in lines.values())
        return lines

    return examine


async def test_a_sound_installation_passes_and_is_left_as_it_was(examine, tmp_path):
    model = SimulatedModel()
    async with Sandbox(routes=model.routes()) as slack:
        lines = await examine(slack, BACKSOON_APPROVERS=slack.approver.id)
        assert not slack.said and not model.requests and not (tmp_path / "data").exists()
    assert lines.keys() >= {"database", "bot token", "scopes", "socket", "approvers", "model", "fast model"}
    assert all(line.startswith("ok") for line in lines.values())


async def test_each_fault_is_named_with_its_fix_and_no_secret(examine, tmp_path):
    manifest = read_manifest()
    manifest["oauth_config"]["scopes"]["bot"].remove("files:read")
    servers = {
        "typo": {"command": sys.executable, "args": [MCP_SERVER], "read": ["look_up"]},
        "absent": {"command": str(tmp_path / "nothing")},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    async with Sandbox(routes=SimulatedModel().routes(), manifest=manifest) as slack:
        lines = await examine(
            slack,
            SLACK_APP_TOKEN="xapp-hunter2",
            BACKSOON_ADMINS="U0NOBODY",
            BACKSOON_APPROVERS=f"{slack.approver.id},{slack.guest.id}",
            BACKSOON_FAST_MODEL="haiku",
            BACKSOON_DATABASE_URL=f"postgresql://bot:hunter2@127.0.0.1:{free_port()}/bot",
            BACKSOON_MCP_CONFIG=str(tmp_path / "mcp.json"),
        )
    expected = {
        "database": ("refused", "BACKSOON_DATABASE_URL"),
        "scopes": ("files:read", "reinstall"),
        "admins": ("U0NOBODY", "BACKSOON_ADMINS"),
        "approvers": (f": {slack.guest.id}.", "BACKSOON_APPROVERS"),
        "socket": ("SLACK_APP_TOKEN", "connections:write"),
        "fast model": ("haiku", "BACKSOON_FAST_MODEL"),
        "MCP typo": ('no tool "look_up"', "lookup"),
        "MCP absent": ("mcp.json",),
    }
    assert {name for name, line in lines.items() if line.startswith("FAIL")} == expected.keys()
    for name, words in expected.items():
        assert all(word in lines[name] for word in words), lines[name]
    assert "hunter2" not in str(lines)


async def test_a_wrong_bot_token_a_missing_key_and_a_file_that_is_no_database_are_told_apart(examine, tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    async with Sandbox() as slack:
        lines = await examine(
            slack,
            SLACK_BOT_TOKEN="xoxb-wrong",
            ANTHROPIC_API_KEY="",
            BACKSOON_DATABASE_URL=f"sqlite:///{tmp_path}/notes.txt",
        )
    assert "Not set: ANTHROPIC_API_KEY" in lines["settings"] and "not a database" in lines["database"]
    assert "refused SLACK_BOT_TOKEN (invalid_auth)" in lines["bot token"] and lines["socket"].startswith("ok")
