"""Who may ask, and for how long. Nothing here listens anywhere but on loopback."""

import socket
from contextlib import contextmanager

import pytest
from starlette.responses import Response
from starlette.routing import Route

from sidx import Indexer
from sidx.errors import SettingsError
from sidx.live import Monitor
from sidx.server import listening
from tests.operations.histories import eventually
from tests.support.api import served

LARGE = 24 << 20


@contextmanager
def server(**settings):
    indexer = Indexer(**settings)
    indexer.health = Monitor()
    with served(indexer) as api:
        yield api


@pytest.fixture
def addresses(workdir, monkeypatch):
    """Those that were asked for. Whichever it is, loopback is what gets bound."""
    asked, create = [], socket.create_server

    def on_loopback(address, **_):
        asked.append(address[0])
        return create(("127.0.0.1", 0))

    monkeypatch.setattr(socket, "create_server", on_loopback)
    return asked


def test_it_listens_on_loopback_and_refuses_a_foreign_host(addresses):
    with server(serve_hosts=["Api.example"]) as api:
        for host in ("localhost", "localhost:1", "127.0.0.1:80", "[::1]:8080", "api.example"):
            assert api.get("/metrics", headers={"Host": host}).status_code == 200
        for host in ("other.example", "localhost.other.example", "127.0.0.1.example", "localhost@other.example", ""):
            assert api.refusal("/metrics", headers={"Host": host})[:2] == (403, "foreign_host")
    assert addresses == ["127.0.0.1"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_another_address_is_refused_before_anything_is_bound(sidx, addresses, host):
    for command in (["serve"], ["follow", ".", "--serve", 0]):
        assert "Set a token in SIDX_SERVE_TOKEN, or say --public" in sidx(*command, "--host", host, code=1).stderr
    assert addresses == []


def test_a_token_or_public_allows_another_address(addresses):
    with Indexer(serve_token="sesame").serving(0, "192.0.2.1"), Indexer().serving(0, "192.0.2.2", public=True):
        assert addresses == ["192.0.2.1", "192.0.2.2"]
    with pytest.raises(SettingsError, match="serve_token"):
        Indexer(serve_token="")


def test_a_token_guards_every_path(workdir, monkeypatch):
    monkeypatch.setenv("SIDX_SERVE_TOKEN", "sesame")
    with server() as api:
        for path in ("/tables", "/tables/ledgers", "/openapi.json", "/health", "/metrics", "/other"):
            assert api.refusal(path)[:2] == (401, "bad_token")
        for header in ("Bearer", "Bearer sesam", "sesame", "Basic sesame", b"Bearer \xff", b"Basic \xff"):
            assert api.get("/metrics", headers={"Authorization": header}).status_code == 401
        assert api.get("/metrics", headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert api.get("/metrics", auth=("anyone", "sesame")).status_code == 200


def test_other_origins_are_let_in_only_by_the_setting(workdir):
    app, other = {"Origin": "https://app.example"}, {"Origin": "https://other.example"}
    preflight = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "authorization"}
    with server() as api:
        assert api.refusal("/metrics", headers=app)[:2] == (403, "foreign_origin")
        assert api.get("/metrics", headers={"Origin": str(api.base_url).rstrip("/")}).status_code == 200
    with server(serve_origins=["https://app.example"], serve_token="sesame") as api:
        api.auth = ("", "sesame")
        assert api.get("/metrics", headers=app).headers["Access-Control-Allow-Origin"] == "https://app.example"
        assert api.options("/metrics", headers=app | preflight, auth=None).status_code == 200
        refused = api.get("/metrics", headers=other)
        assert (refused.status_code, "Access-Control-Allow-Origin" in refused.headers) == (403, False)


def test_serve_says_when_there_is_no_database(sidx):
    assert "there is no database" in sidx("serve", "--port", 0, code=1).stderr


@pytest.fixture
def connect(workdir, monkeypatch):
    """Opens a connection to a server with one large reply, and sends it some bytes."""
    large = Route("/large", lambda _: Response(bytes(LARGE)))
    monkeypatch.setattr(listening, "ROUTES", [*listening.ROUTES, large])
    opened = []

    def start(text):
        opened.append(socket.create_connection((api.base_url.host, api.base_url.port), timeout=60))
        opened[-1].sendall(text)
        return opened[-1]

    with server() as api:
        start.api = api
        yield start
        for connection in opened:
            connection.close()


def received(connection):
    size = 0
    try:
        while piece := connection.recv(1 << 20):
            size += len(piece)
    except ConnectionResetError:
        pass
    return size


ASKING = b"GET /large HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


def test_a_client_that_is_slow_to_ask_or_to_read_is_dropped(connect, monkeypatch):
    monkeypatch.setattr(listening, "SLOW_SECONDS", 0.3)
    deaf = connect(ASKING)
    assert deaf.recv(12) == b"HTTP/1.1 200"
    assert received(connect(b"GET /tables HTTP/1.1\r\nHo")) == 0
    assert received(deaf) < LARGE


def test_replies_that_nobody_reads_cannot_fill_the_memory(connect, monkeypatch):
    monkeypatch.setattr(listening, "WAITING_BYTES", LARGE)
    connections = []
    for _ in range(3):
        connections.append(connect(ASKING))
        eventually(lambda: len(connections[-1].recv(4096, socket.MSG_PEEK)) == 4096)
    assert connect.api.get("/metrics").status_code == 200
    assert [received(each) > LARGE for each in connections] == [False, True, True]
