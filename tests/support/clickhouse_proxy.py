"""A proxy in front of the test server, which passes requests on unless it is told to misbehave."""

import re
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote_plus

import urllib3

FULL_DISK = b"Code: 243. DB::Exception: Cannot reserve 1.00 MiB. (NOT_ENOUGH_SPACE)"
FRAMING = {"connection", "content-length", "keep-alive", "transfer-encoding"}


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes

    def matches(self, pattern):
        """The statement is in the URL or at the start of the body."""
        return re.search(pattern, f"{unquote_plus(self.path)}\n{self.body[:2000].decode('latin-1')}") is not None


@dataclass
class Faults:
    down: bool = False
    web_page: bool = False
    # Patterns of statements, which are struck so many `times`.
    drop_reply_to: str | None = None
    refuse: str | None = None
    refusal: bytes = FULL_DISK
    times: int = sys.maxsize
    # Old and new text in statements, to have the server describe itself as another.
    rewrite: dict[bytes, bytes] = field(default_factory=dict)
    # A replica that lags: an insert shows only after the next read, unless that read asks for sequential consistency.
    lag: bool = False
    honour_consistency: bool = True
    unreplicated: list = field(default_factory=list)

    def strike(self, pattern, request):
        struck = pattern is not None and self.times > 0 and request.matches(pattern)
        self.times -= struck
        return struck


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.url = self.server_port, f"http://127.0.0.1:{self.server_port}"
        self.kill, self.start = server.kill, server.start
        self.active = Faults()
        self._upstream = urllib3.HTTPConnectionPool("127.0.0.1", server.port, maxsize=16, retries=False)
        self._replication = threading.Lock()

    @contextmanager
    def faults(self, **faults):
        """Misbehave inside the block. The keywords are the fields of `Faults`."""
        self.active = Faults(**faults)
        try:
            yield
        finally:
            with self._replication:
                self._replicate()
                self.active = Faults()

    def answer(self, request):
        if not self.active.lag:
            return self._forward(request)
        with self._replication:
            if self.active.honour_consistency and request.matches("select_sequential_consistency=1"):
                self._replicate()
            if request.matches("INSERT INTO"):
                self.active.unreplicated.append(request)
                return 200, b"", {}
            reply = self._forward(request)
            self._replicate()
            return reply

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError | urllib3.exceptions.HTTPError):
            super().handle_error(request, client_address)

    def _replicate(self):
        while self.active.unreplicated:
            self._forward(self.active.unreplicated.pop(0))

    def _forward(self, request):
        method, path, headers, body = request
        reply = self._upstream.urlopen(method, path, body, headers, decode_content=False)
        return reply.status, reply.data, unframed(reply.headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        faults, body = self.server.active, self.read_body()
        for old, new in faults.rewrite.items():
            body = body.replace(old, new)
        request = Request(self.command, self.path, unframed(self.headers), body)
        if faults.down:
            self.close_connection = True
        elif faults.web_page:
            self.reply(200, b"<html></html>", {})
        elif faults.strike(faults.refuse, request):
            self.reply(500, faults.refusal, {"X-ClickHouse-Exception-Code": int(re.search(rb"\d+", faults.refusal)[0])})
        elif faults.strike(faults.drop_reply_to, request):
            self.server.answer(request)
            self.close_connection = True
        else:
            self.reply(*self.server.answer(request))

    do_POST = do_GET

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.read_exactly(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            size = int(self.rfile.readline().strip() or b"0", 16)
            chunks.append(self.read_exactly(size + 2)[:-2])
        return b"".join(chunks)

    def read_exactly(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionResetError("the client left in the middle of its request")
        return data

    def reply(self, status, body, headers):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Requests are not logged."""


def unframed(headers):
    return {name: value for name, value in headers.items() if name.lower() not in FRAMING}
