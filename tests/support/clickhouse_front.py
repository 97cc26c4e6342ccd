"""ClickHouse's HTTP interface on the embedded engine, for tests: `python clickhouse_front.py DIRECTORY PORT`.

It prints its port once it listens on loopback, and ends when its standard input closes. A POST to `/faults` sets
what goes wrong from then on.
"""

import base64
import gzip
import json
import os
import re
import sys
import tempfile
import threading
from dataclasses import dataclass, field
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb
import lz4.frame
import zstandard

TRANSPORT_OPTIONS = re.compile(
    r"database|query|query_id|session_\w+|buffer_size|wait_end_of_query|client_protocol_version|param_.*"
)
INSERT_OF_DATA = re.compile(rb"\s*(INSERT INTO \S+(?: \([^)]*\))?) FORMAT (\w+)\n", re.IGNORECASE)
TRAILING_FORMAT = re.compile(rb"\sFORMAT\s+(\w+)\s*;?\s*$")
DECOMPRESSORS = {
    None: bytes,
    "gzip": gzip.decompress,
    "lz4": lambda data: b"".join(lz4_frames(data)),
    "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(data),
}


def lz4_frames(data):
    while data:
        frame, used = lz4.frame.decompress(data, return_bytes_read=True)
        yield frame
        data = data[used:]


def quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


@dataclass
class Statement:
    text: bytes
    options: dict

    @property
    def settings(self):
        return {name: value for name, value in self.options.items() if not TRANSPORT_OPTIONS.fullmatch(name)}

    @property
    def parameters(self):
        return {name.removeprefix("param_"): value for name, value in self.options.items() if name.startswith("param_")}

    @property
    def is_insert(self):
        return self.text.lstrip()[:6].upper() == b"INSERT"

    def matches(self, pattern):
        return pattern is not None and re.search(pattern.encode(), self.text[:2000]) is not None


@dataclass
class Faults:
    down: bool = False
    web_page: bool = False
    password: str | None = None
    drop_reply_to: str | None = None
    refuse: str | None = None
    # The result is followed by an error, which servers mark with a tag from version 25.11 on.
    fail_late: str | None = None
    error_tag: str = ""
    times: int = sys.maxsize
    # A replica that lags: an insert shows only after the next read, unless that read asks for sequential consistency.
    lag: bool = False
    honour_consistency: bool = True
    unreplicated: list = field(default_factory=list)

    def strike(self, pattern, statement):
        struck = self.times > 0 and statement.matches(pattern)
        self.times -= struck
        return struck


class Front(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, directory, port):
        self.directory = directory
        self.faults = Faults()
        self.replication = threading.Lock()
        # The engine shuts down with its last connection.
        self.engine = chdb.connect(directory)
        super().__init__(("127.0.0.1", port), Handler)

    def answer(self, statement):
        if not self.faults.lag:
            return self.execute(statement)
        with self.replication:
            return self.answer_as_lagging_replica(statement)

    def answer_as_lagging_replica(self, statement):
        if self.faults.honour_consistency and statement.options.get("select_sequential_consistency") == "1":
            self.replicate()
        if statement.is_insert:
            self.faults.unreplicated.append(statement)
            return b""
        try:
            return self.execute(statement)
        finally:
            self.replicate()

    def replicate(self):
        while self.faults.unreplicated:
            self.execute(self.faults.unreplicated.pop(0))

    def execute(self, statement):
        connection = chdb.connect(self.directory)
        try:
            if database := statement.options.get("database"):
                connection.query(f"USE `{database}`")
            if settings := statement.settings:
                connection.query("SET " + ", ".join(f"{name} = {quoted(value)}" for name, value in settings.items()))
            return run(connection, statement)
        finally:
            connection.close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


def run(connection, statement):
    if insert := INSERT_OF_DATA.match(statement.text):
        with tempfile.NamedTemporaryFile() as file:
            file.write(statement.text[insert.end() :])
            file.flush()
            connection.query(f"{insert[1].decode()} FROM INFILE {quoted(file.name)} FORMAT {insert[2].decode()}")
        return b""
    named = TRAILING_FORMAT.search(statement.text)
    output_format = named[1].decode() if named else "TabSeparated"
    return connection.query(statement.text, output_format, params=statement.parameters).bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.read_body()
        if self.path == "/faults":
            self.server.replicate()
            self.server.faults = Faults(**json.loads(body))
            self.reply(200, b"")
        elif self.server.faults.down:
            self.close_connection = True
        elif self.server.faults.web_page:
            self.reply(200, b"<html></html>")
        elif not self.is_authorised():
            self.reply_with_error("Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)", 403)
        else:
            self.serve(self.parse_statement(body))

    do_POST = do_GET

    def serve(self, statement):
        faults = self.server.faults
        try:
            if faults.strike(faults.refuse, statement):
                raise RuntimeError("Code: 243. DB::Exception: Cannot reserve 1.00 MiB. (NOT_ENOUGH_SPACE)")
            result = self.server.answer(statement)
        except RuntimeError as error:
            self.reply_with_error(str(error), 500)
            return
        if faults.strike(faults.drop_reply_to, statement):
            self.close_connection = True
        elif faults.strike(faults.fail_late, statement):
            self.reply_and_fail(result, faults.error_tag)
        elif statement.options.get("enable_http_compression") == "1" and "zstd" in self.headers["Accept-Encoding"]:
            self.reply(200, zstandard.compress(result), {"Content-Encoding": "zstd"})
        else:
            self.reply(200, result)

    def is_authorised(self):
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        return self.server.faults.password in (None, credentials.partition(":")[2], self.headers["X-ClickHouse-Key"])

    def parse_statement(self, body):
        options = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        if self.headers.get_content_type() == "multipart/form-data":
            form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body)
            for part in form.get_payload():
                options[part.get_param("name", header="Content-Disposition")] = part.get_payload(decode=True).decode()
            body = b""
        body = DECOMPRESSORS[self.headers["Content-Encoding"]](body)
        prefix = f"{options['query']}\n".encode() if "query" in options else b""
        return Statement(prefix + body, options)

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

    def reply_with_error(self, message, status):
        code = re.search(r"Code: (\d+)", message)
        self.reply(status, message.encode(), {"X-ClickHouse-Exception-Code": code[1] if code else "1001"})

    def reply_and_fail(self, result, tag):
        message = "Code: 241. DB::Exception: Memory limit exceeded. (MEMORY_LIMIT_EXCEEDED)\n"
        error = f"{tag}\r\n{message}{len(message)} {tag}\r\n__exception__\r\n" if tag else message
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in (result, f"\r\n__exception__\r\n{error}".encode()):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.close_connection = True

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Requests are not logged."""


def main(directory, port):
    front = Front(directory, int(port))
    print(front.server_port, flush=True)
    threading.Thread(target=front.serve_forever, daemon=True).start()
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
