"""Fixtures for the HTTP path: a fresh database on the test front, or on the server at SIDX_TEST_CLICKHOUSE_URL."""

import json
import os
import resource
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import urllib3

REAL_SERVER = os.environ.get("SIDX_TEST_CLICKHOUSE_URL")


class FrontProcess:
    """The front has a process of its own, because the engine admits one directory in a process."""

    def __init__(self, directory):
        self.directory = directory
        self.port = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        script = Path(__file__).with_name("clickhouse_front.py")
        command = [sys.executable, "-P", script, self.directory, str(self.port)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def kill(self):
        self.process.kill()
        self.process.communicate()

    @contextmanager
    def faults(self, **faults):
        """Misbehave inside the block. The keywords are the fields of `clickhouse_front.Faults`."""
        urllib3.request("POST", f"{self.url}/faults", body=json.dumps(faults))
        try:
            yield
        finally:
            urllib3.request("POST", f"{self.url}/faults", body="{}")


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
def front(tmp_path_factory):
    process = FrontProcess(tmp_path_factory.mktemp("front"))
    process.start()
    yield process
    process.kill()


@pytest.fixture(scope="session")
def server_url(request):
    return REAL_SERVER or request.getfixturevalue("front").url


@pytest.fixture
def server_database(server_url):
    """The URL of an empty database, on the real server if one is named."""
    with scratch_database(server_url) as url:
        yield url


@pytest.fixture
def front_database(front):
    """The URL of an empty database on the front, for tests that inject faults."""
    with scratch_database(front.url) as url:
        yield url
