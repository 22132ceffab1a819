"""A scratch Postgres: a server of our own from the installed binaries, or databases on `TEST_POSTGRES_URL`.

Tests ask for the `postgres_url` fixture. Benchmarks, and tests that restart the server, use `ScratchPostgres`.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

GIVEN_URL = os.environ.get("TEST_POSTGRES_URL")


def binaries():
    """The folder with `initdb`, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


def need_binaries():
    if not binaries():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed (apt install postgresql)")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class ScratchPostgres:
    """A server on loopback that is deleted on exit."""

    def __init__(self):
        self.port = free_port()
        self.url = f"postgresql://backsoon@127.0.0.1:{self.port}/postgres"
        self.user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="backsoon-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=backsoon", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200"
        self._run("pg_ctl", "start", "--wait", "--log=server.log", "-o", options)

    def stop(self):
        """Stops without a checkpoint, as in a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [binaries() / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def scratch_database(server_url):
    """Yields the URL of a new, empty database on the server."""
    name = f"backsoon_{uuid.uuid4().hex}"

    def execute(statement):
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(statement)

    execute(f"create database {name}")
    try:
        yield make_url(server_url).set(drivername="postgresql+psycopg", database=name).render_as_string(False)
    finally:
        execute(f"drop database {name} with (force)")


@pytest.fixture(scope="session")
def postgres_server():
    if GIVEN_URL:
        yield GIVEN_URL
        return
    need_binaries()
    with ScratchPostgres() as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    with scratch_database(postgres_server) as url:
        yield url
