"""Runs the test MCP server over HTTP, on loopback."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


@contextmanager
def serving(port, effects, more_tools=0):
    env = {"EFFECTS": str(effects), "MORE_TOOLS": str(more_tools)}
    with subprocess.Popen([sys.executable, SCRIPT, str(port)], env=env) as process:
        try:
            while not _is_open(port):
                assert process.poll() is None, "the MCP server did not start"
                time.sleep(0.05)
            yield
        finally:
            process.kill()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
