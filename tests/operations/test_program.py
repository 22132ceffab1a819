"""Commands as they are typed."""

import json
import os
import subprocess

import pytest

from tests.support.deployment import PROGRAM, ROOT
from tests.support.postgres import free_port


@pytest.fixture
def run(tmp_path, empty_database):
    (tmp_path / "bot.db").write_bytes(empty_database.read_bytes())

    def run(line, *saved):
        (tmp_path / "chosen.env").write_text("\n".join(["BACKSOON_DATABASE_URL=sqlite:///bot.db", *saved]))
        env = {"PATH": os.defpath, "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
        command = [*PROGRAM, "--env-file", "chosen.env", *line.split()]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


def test_the_mcp_file_may_be_under_a_tilde_and_use_the_chosen_files_variables(run, tmp_path):
    entry = {"url": "http://127.0.0.1:${TICKETS_PORT}/mcp"}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"tickets": entry}}))
    assert "ok   MCP file" in run("doctor", "BACKSOON_MCP_CONFIG=~/mcp.json", f"TICKETS_PORT={free_port()}")


def test_a_backup_makes_its_folder(run, tmp_path):
    assert (tmp_path / run("backup nightly/").strip()).parent == tmp_path / "nightly"
    assert len(list(tmp_path.glob("nightly/*.db"))) == 1


def test_calibrate_prints_its_tables_and_writes_its_page(run, tmp_path):
    assert "No change is proposed" in run("calibrate")
    assert (tmp_path / "backsoon-calibration.html").exists()
