"""Fixtures for the HTTP path: a fresh database on the test server, or on the one at SIDX_TEST_CLICKHOUSE_URL."""

import os
import resource
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support import clickhouse_server
from tests.support.clickhouse_proxy import Proxy

REAL_SERVER = os.environ.get("SIDX_TEST_CLICKHOUSE_URL")
START_SECONDS = 120


class ServerProcess:
    """The server has a process of its own, because the engine admits one directory in a process."""

    def __init__(self, directory):
        self.directory = directory
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, "-P", clickhouse_server.__file__, self.directory, str(self.port)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE)
        deadline = time.monotonic() + START_SECONDS
        while not self._is_listening():
            assert self.process.poll() is None, "the test server ended"
            assert time.monotonic() < deadline, "the test server does not listen"
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def as_user(url, user):
    """The URL for one of `clickhouse_server.USERS`, who exist on the test server only."""
    return url.replace("://", f"://{user}@")


@contextmanager
def failing_writes():
    """No file can grow past 300 bytes. The embedded engine's check for free space does not see that coming."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@contextmanager
def scratch_database(server_url):
    """The URL of a new database, dropped after the block."""
    import clickhouse_connect

    name = f"sidx_test_{uuid.uuid4().hex}"
    server = urlsplit(server_url)
    with clickhouse_connect.get_client(dsn=server_url, interface=server.scheme) as client:
        client.command(f"CREATE DATABASE {name}")
        try:
            yield server._replace(path=f"/{name}").geturl()
        finally:
            client.command(f"DROP DATABASE {name}")


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    server = ServerProcess(tmp_path_factory.mktemp("clickhouse"))
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def front(clickhouse):
    """A proxy to the test server. `faults` makes it misbehave; `kill` and `start` act on the server."""
    with Proxy(clickhouse) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="session")
def server_url(request):
    return REAL_SERVER or request.getfixturevalue("clickhouse").url


@pytest.fixture
def server_database(server_url):
    """The URL of an empty database, on the real server if one is named."""
    with scratch_database(server_url) as url:
        yield url


@pytest.fixture
def front_database(front):
    """The URL of an empty database behind the proxy, for tests that inject faults or need `as_user`."""
    with scratch_database(front.url) as url:
        yield url
