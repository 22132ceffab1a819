"""`backsoon doctor`: tries everything that serving needs, changes nothing, and gives each failure its fix.

A check returns what it found, or raises `Refused` with the cause and the fix.
"""

import asyncio
import os
from collections.abc import Awaitable
from contextlib import AsyncExitStack, closing
from fnmatch import fnmatchcase

import click
from sqlalchemy.exc import DBAPIError

from backsoon.adapters.claude import Claude
from backsoon.adapters.slack.api import Api, SlackError
from backsoon.adapters.slack.client import identify
from backsoon.adapters.slack.directory import Directory
from backsoon.adapters.slack.manifest import EVENTS_PATH, bot_scopes, read_manifest
from backsoon.adapters.slack.probes import granted_scopes, open_sockets
from backsoon.bot.operations.diagnosis import database_trouble, slack_trouble
from backsoon.bot.settings import Settings
from backsoon.bot.settings.mcp_config import read_servers
from backsoon.policies.model import ModelError
from backsoon.policies.outside import Server
from backsoon.policies.redaction import redact
from backsoon.policies.types import Feature, Refused
from backsoon.storage import migrations
from backsoon.storage.database import Database


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.secrets = settings, settings.secrets
        self.failures = 0
        self.directory: Directory | None = None  # once the bot token has worked
        self.servers: list[Server] = []

    async def examine(self) -> None:
        settings = self.settings
        await self._check("settings", self._settings())
        await self._check("database", asyncio.to_thread(self._database))
        async with AsyncExitStack() as stack:
            if token := settings.slack_bot_token.get_secret_value():
                api = Api(token, settings.slack_api_url)
                stack.push_async_callback(api.close)
                await self._check("bot token", self._bot_token(api))
            if self.directory:
                await self._check("scopes", self._scopes(api))
                await self._check("admins", self._people(self.directory, "BACKSOON_ADMINS", settings.admins))
                await self._check("approvers", self._people(self.directory, "BACKSOON_APPROVERS", settings.approvers))
            if settings.socket_mode:
                await self._check("socket", self._socket())
            if key := settings.anthropic_api_key.get_secret_value():
                claude = Claude(key, settings.anthropic_base_url)
                stack.push_async_callback(claude.close)
                await self._check("model", self._model(claude, "BACKSOON_MODEL", settings.model))
                await self._check("fast model", self._model(claude, "BACKSOON_FAST_MODEL", settings.fast_model))
            if Feature.MEMORY in settings.features:
                await self._check("embeddings", self._embeddings())
            if settings.mcp_config:
                await self._check("MCP file", self._mcp_file())
            for server in self.servers:
                await self._check(f"MCP {server.name}", self._mcp_server(server))

    async def _check(self, name: str, finding: Awaitable[str]) -> None:
        try:
            verdict, said = click.style("ok  ", fg="green"), await finding
        except (Refused, SlackError) as error:
            self.failures += 1
            verdict = click.style("FAIL", fg="red")
            said = slack_trouble(error, "SLACK_BOT_TOKEN") if isinstance(error, SlackError) else str(error)
        click.echo(f"{verdict} {name:<11} {redact(said, self.secrets)}")

    async def _settings(self) -> str:
        settings = self.settings
        settings.require_credentials()
        mode = "Socket Mode" if settings.socket_mode else f"HTTP mode at {settings.host}:{settings.port}{EVENTS_PATH}"
        return f"{mode}; features: {', '.join(sorted(settings.features)) or 'none'}"

    def _database(self) -> str:
        path = self.settings.sqlite_path
        if path and not path.exists():
            folder = next(parent for parent in path.parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise Refused(f"Cannot create {path}. Choose a writable place in BACKSOON_DATABASE_URL.")
            return f"{path} will be created at the first start"
        try:
            with closing(Database(self.settings.database_url)) as db:
                db.try_writing()
                with db.sql.connect() as connection:
                    current = migrations.is_current(connection)
        except (DBAPIError, OSError) as error:
            raise Refused(database_trouble(error)) from None
        return f"{path or 'Postgres'} is writable, and {'up to date' if current else 'will be migrated at the start'}"

    async def _bot_token(self, api: Api) -> str:
        me = await identify(api)
        self.directory = Directory(api, me)
        return f"bot {me.user} in {me.url}"

    async def _scopes(self, api: Api) -> str:
        needed = bot_scopes(read_manifest(agent_pane=self.settings.agent_view))
        if missing := sorted(needed - await granted_scopes(api)):
            raise Refused(f"The app lacks {', '.join(missing)}. Add under OAuth & Permissions, then reinstall the app.")
        return f"all {len(needed)} that the manifest asks for"

    async def _people(self, directory: Directory, variable: str, users: tuple[str, ...]) -> str:
        people = [await directory.person(user) for user in users]
        if unfit := [person.id for person in people if not person.full_member]:
            raise Refused(f"Not an active full member of this workspace: {', '.join(unfit)}. Correct {variable}.")
        return ", ".join(person.name for person in people) or "none named, so the workspace's admins and owners act"

    async def _socket(self) -> str:
        api = Api(self.settings.slack_app_token.get_secret_value(), self.settings.slack_api_url)
        try:
            others = await open_sockets(api)
        except SlackError as error:
            raise Refused(slack_trouble(error, "SLACK_APP_TOKEN")) from None
        finally:
            await api.close()
        return "Slack said hello" + (f"; other open connections, which share the events: {others}" if others else "")

    async def _model(self, claude: Claude, variable: str, name: str) -> str:
        try:
            model = await claude.describe(name)
        except ModelError as error:
            fix = " Check the network and ANTHROPIC_BASE_URL, then try again." if error.retryable else ""
            raise Refused(str(error).replace("BACKSOON_MODEL", variable) + fix) from None
        return name + (f", which retires on {model['retires_at'][:10]}" if model.get("retires_at") else "")

    async def _embeddings(self) -> str:
        from backsoon.adapters.embeddings import Embedder

        with closing(Embedder(self.settings.embedding_model)) as embedder:
            await embedder.embed(["Is this thing on?"])
        return embedder.name

    async def _mcp_file(self) -> str:
        assert self.settings.mcp_config
        self.servers = read_servers(self.settings.mcp_config, self.settings.variables)
        self.secrets += tuple(secret for server in self.servers for secret in server.secrets)
        return ", ".join(server.name for server in self.servers) or "no servers"

    async def _mcp_server(self, server: Server) -> str:
        from backsoon.adapters.mcp_servers import list_tools  # slow to import

        fix = f"Correct its entry in {self.settings.mcp_config}"
        try:
            names = [tool.own_name for tool in await list_tools(server, self.settings.mcp_timeout_seconds)]
        except Refused as refusal:
            raise Refused(f"{str(refusal).rstrip('.')}. {fix}, or start the server.") from None
        for pattern in [*server.read, *server.write]:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise Refused(f'It has no tool "{pattern}". {fix}; its tools are {", ".join(names[:50])}.')
        if self.directory and server.channels:
            joined = {name for each in await self.directory.joined() for name in (each.id, f"#{each.name}")}
            if absent := [channel for channel in server.channels if channel not in joined]:
                raise Refused(f"The bot is not in {', '.join(absent)}. {fix}, or /invite the bot.")
        return f"{len(names)} tools"
