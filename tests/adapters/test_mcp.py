import asyncio
import json
import sys

import pytest
from aiohttp.test_utils import unused_port

from backsoon.adapters import mcp_servers
from backsoon.adapters.mcp_servers import McpServers, list_tools
from backsoon.bot.settings.mcp_config import read_servers
from backsoon.policies.outside import Access, OutsideTool, Server, find
from backsoon.policies.types import Channel, Refused
from tests.support.mcp_process import SCRIPT, serving


@pytest.fixture
def configured(tmp_path):
    def read(entry, encoding="utf-8", **variables):
        text = entry if isinstance(entry, str) else json.dumps({"mcpServers": {"tickets": entry}}, indent=1)
        (tmp_path / "mcp.json").write_text(text, encoding=encoding, newline="\r\n")
        return read_servers(tmp_path / "mcp.json", variables)

    return read


async def endure_faults(servers):
    """Slow, huge and failing calls are one error each, and the next call works. Ends with the server dead."""

    async def call(tool, **arguments):
        return await servers.call("tickets", f"tickets__{tool}", arguments)

    assert (await call("lookup", query="é")).text == "Ticket about é\n"
    link = servers._links["tickets"]
    patience, link.timeout = link.timeout, 0.05
    slow = await call("lookup", query="x", seconds=60)
    link.timeout = patience
    assert slow.failed and slow.unknown and "did not answer within" in slow.text
    huge = await call("lookup", query="x", times=200_000)
    assert huge.failed and "too large" in huge.text and len(huge.text) < 200
    wrong = await call("lookup")
    assert wrong.failed and not wrong.unknown
    assert "no longer has" in (await call("missing")).text
    assert (await call("create", title="one")).text == "Opened one"
    died = await call("crash")
    assert died.failed and died.unknown


async def test_a_stdio_server_costs_one_error_a_fault_and_sees_none_of_our_secrets(configured, tmp_path, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "made-up-for-slack")
    env = {"EFFECTS": str(tmp_path / "effects"), "API_KEY": "${TICKETS}"}
    entry = {"command": sys.executable, "args": [SCRIPT], "env": env, "read": ["look*"], "write": ["create"]}
    servers = McpServers(configured(entry, TICKETS="made-up-for-tickets"), timeout=60)
    await endure_faults(servers)
    access = {tool.name: tool.access for tool in await servers.tools(servers.servers)}
    assert [access[f"tickets__{name}"] for name in ("lookup", "create", "purge")] == list(Access)
    shown = await servers.call("tickets", "tickets__environment", {})
    await servers.close()
    assert "API_KEY" in shown.text and "made-up-for" not in shown.text
    assert (tmp_path / "effects").read_text() == "create one\n"


async def test_an_http_server_is_picked_up_when_it_comes_and_keeps_its_tools_when_it_goes(tmp_path, monkeypatch):
    port = unused_port()
    servers = McpServers([Server("tickets", url=f"http://127.0.0.1:{port}/mcp")], timeout=60)
    down = await servers.call("tickets", "tickets__lookup", {"query": "x"})
    assert down.failed and not down.unknown and await servers.tools(servers.servers) == []
    with serving(port, tmp_path / "effects"):
        monkeypatch.setattr(mcp_servers, "RETRY_SECONDS", 0)
        while not (tools := await servers.tools(servers.servers)):
            await asyncio.sleep(0.02)
        await endure_faults(servers)
        assert (await servers.call("tickets", "tickets__lookup", {"query": "x"})).failed
        assert await servers.tools(servers.servers) == tools
    await servers.close()


@pytest.mark.parametrize(
    ("command", "args", "timeout", "cause"),
    [
        ("/no/such/program", [], 60, "No such file"),
        (sys.executable, ["-c", "print('hello')"], 60, "closed"),
        (sys.executable, ["-c", "import sys; sys.stdin.read()"], 0.2, "did not answer within 0.2 seconds"),
    ],
)
async def test_checking_a_broken_server_names_the_cause(command, args, timeout, cause):
    with pytest.raises(Refused, match=cause):
        await list_tools(Server("tickets", command, args), timeout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_shared_with_other_clients_is_read(configured, encoding):
    entry = {"type": "http", "url": "${AT:-http://127.0.0.1}/mcp", "headers": {"Authorization": "Bearer ${T}"}}
    (server,) = configured(entry | {"autoApprove": ["purge"]}, encoding, T="made-up-token")
    assert (server.url, server.headers) == ("http://127.0.0.1/mcp", {"Authorization": "Bearer made-up-token"})
    assert server.secrets == ["made-up-token"] and "made-up" not in repr(server)
    assert server.access_to("purge") is Access.DESTRUCTIVE and configured(entry | {"disabled": True}) == []


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('{"mcpServers": {\n"a": {},}}', "line 2"),
        ("[]", "mcpServers"),
        ("[" * 200_000, "nested too deeply"),
        ('{"mcpServers": {"a": {"read": [], "read": []}}}', '"read" appears twice'),
        ('{"mcpServers": {"a__b": {"command": "x"}}}', "single underscores"),
        ({}, 'either "command" or "url"'),
        ({"url": "localhost"}, "https://"),
        ({"url": "http://127.0.0.1", "type": "sse"}, "'http'"),
        ({"command": "x", "chanels": []}, 'nearest is "channels"'),
        ({"command": "x", "read": "lookup"}, '"read" of server "tickets" should be a valid list'),
        ({"command": "x", "channels": ["ops"]}, "name with its #"),
        ({"command": "${MISSING}"}, "MISSING.*not set"),
    ],
    ids=range(12),
)
def test_a_wrong_file_is_refused_with_its_cause(configured, entry, cause):
    with pytest.raises(Refused, match=f"mcp.json.*{cause}"):
        configured(entry)


def test_a_server_is_offered_in_its_channels_or_else_only_among_staff():
    ops, other = Channel("C1", "ops"), Channel("C2", "other")
    assert Server("s").offered_in(ops, staff_only=True) and not Server("s").offered_in(ops, staff_only=False)
    for listed in (Server("s", channels=["C1"]), Server("s", channels=["#ops"])):
        assert listed.offered_in(ops, staff_only=False) and not listed.offered_in(other, staff_only=True)
    assert not Server("s", channels=[]).offered_in(ops, staff_only=True)


def test_names_that_the_api_would_reject_stay_distinct():
    names = {OutsideTool(Server("s"), name, "", {}).name for name in ("a.b", "a_b", "a/b", "x" * 99, "x" * 98, "é")}
    assert len(names) == 6 and all(len(name) <= 64 and name.isascii() and name.isidentifier() for name in names)


def test_tools_are_found_by_the_words_of_their_names_and_descriptions():
    described = {"gh__listIssues": "List them.", "gh__create_issue": "Open a bug.", "db__query": "Run SQL."}
    tools = [{"name": name, "description": description} for name, description in described.items()]
    assert find(tools, "list issue", 5) == ["gh__listIssues", "gh__create_issue"]
    assert (find(tools, "sql", 5), find(tools, "bugs", 1), find(tools, "x", 5)) == (
        ["db__query"],
        ["gh__create_issue"],
        [],
    )


def test_a_key_that_is_a_word_is_no_secret(configured):
    env = {"PROJECT_KEY": "PLATFORM", "API_KEY": "k3y-made-up", "DB_PASSWORD": "swordfish"}
    assert list(configured({"command": "serve", "env": env})[0].secrets) == ["k3y-made-up", "swordfish"]
