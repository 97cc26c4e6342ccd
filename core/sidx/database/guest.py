"""The engine of a process that finds the directory held. To it, the holder is a ClickHouse server."""

import json
import secrets
import socket
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from datetime import UTC
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import TYPE_CHECKING, Any

from sidx.database.clients import native_rows
from sidx.database.directory import directory_at
from sidx.database.engine import READ_ONLY, Engine, Lines, Rows, Settings
from sidx.database.memory import Memory
from sidx.database.wire import HEADER, PATH, PATIENCE_SECONDS, Frame, address_of, socket_path
from sidx.errors import DatabaseError, DatabaseLockedError, DatabaseUnavailableError

if TYPE_CHECKING:
    import pyarrow

_RETRY_SECONDS = 0.05


class _CutShortError(DatabaseUnavailableError):
    """The holder ended while it ran the statement."""


class Guest(Engine):
    """Has the holder run each statement. Once nobody holds the directory, this process does.

    `hold` opens it. A guest that `stays` then keeps it, and any other lets go after each statement.
    """

    def __init__(
        self, directory: str, read_only: bool, hold: Callable[[], AbstractContextManager[Engine]], stays: bool
    ) -> None:
        self._path, self._hold, self._stays = directory_at(directory), hold, stays
        self.name = str(self._path)
        self._job = None if read_only else secrets.token_hex(8)
        self._own: Engine | None = None
        self._opened, self._guard = ExitStack(), threading.Lock()
        self._connections: set[socket.socket] = set()

    @property
    def is_shared(self) -> bool:
        return not self._own or self._own.is_shared

    @property
    def memory(self) -> Memory:  # type: ignore[override]
        return self._own.memory if self._own else Memory()

    def command(self, sql: str, settings: Settings) -> None:
        with self._turn("command", sql, settings) as answer:
            if isinstance(answer, Engine):
                answer.command(sql, settings)
            else:
                list(answer)

    def insert(self, table: str, rows: "pyarrow.Table", on_copied: Callable[[], None]) -> None:
        with self._turn("insert", table, {}, () if self._own else [arrow_stream(rows)]) as answer:
            if isinstance(answer, Engine):
                answer.insert(table, rows, on_copied)
            else:
                list(answer)

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        from clickhouse_connect.driver.binding import bind_query

        if self._own:
            return self._own.rows(sql, parameters, formats, settings)
        text, bound = bind_query(sql, dict(parameters), UTC)
        named = {name.removeprefix("param_"): value for name, value in bound.items()}
        try:
            return native_rows(self.stream(str(text), "Native", named, {**settings, **READ_ONLY}), formats)
        except _CutShortError:
            return native_rows(self.stream(str(text), "Native", named, {**settings, **READ_ONLY}), formats)

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        has_begun = False
        for may_repeat in (True, False):
            try:
                with self._turn("read", sql, settings, format=fmt, parameters=dict(parameters)) as answer:
                    for chunk in (
                        answer.stream(sql, fmt, parameters, settings) if isinstance(answer, Engine) else answer
                    ):
                        has_begun = True
                        yield chunk
                return
            except _CutShortError:
                if has_begun or not may_repeat:
                    raise

    def transform(self, sql: str, structure: str, lines: Lines, settings: Settings) -> "pyarrow.Table":
        import pyarrow

        if self._own:
            return self._own.transform(sql, structure, lines, settings)
        pieces = list(lines)
        with self._turn("transform", sql, settings, pieces, structure=structure) as answer:
            if isinstance(answer, Engine):
                return answer.transform(sql, structure, pieces, settings)
            return pyarrow.ipc.open_stream(b"".join(answer)).read_all()

    def cancel(self, tag: str | None = None) -> None:
        """The holder cancels a statement whose connection has ended."""
        if self._own:
            self._own.cancel(tag)
        for connection in list(self._connections):
            self._connections.discard(connection)
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def _turn(
        self, kind: str, sql: str, settings: Settings, data: Sequence[bytes | memoryview] = (), **rest: Any
    ) -> Iterator[Engine | Iterator[bytes]]:
        """The holder's reply, or else an engine of this process to run the statement on."""
        request = {"kind": kind, "job": self._job, "sql": sql, "settings": dict(settings), **rest}
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._own:
            with socket.socket(socket.AF_UNIX) as connection, ExitStack() as held:
                self._connections.add(connection)
                held.callback(self._connections.discard, connection)
                if reply := self._ask(connection, [json.dumps(request).encode() + b"\n", *data]):
                    held.enter_context(reply)
                    if reply.status == HTTPStatus.OK:
                        yield held.enter_context(closing(self._frames(reply, connection)))
                        return
                    if reply.status != HTTPStatus.SERVICE_UNAVAILABLE:
                        raise DatabaseError(f"{self.name}: the process that holds it answers {reply.status}")
                    deadline = time.monotonic() + PATIENCE_SECONDS  # It is about to end.
                elif engine := self._take_over(held, deadline):
                    yield engine
                    return
            time.sleep(_RETRY_SECONDS)
        yield self._own

    def _ask(self, connection: socket.socket, body: Sequence[bytes | memoryview]) -> HTTPResponse | None:
        """The holder sends the status before it starts. So with no reply nothing was run, and it is safe to repeat."""
        try:
            with address_of(socket_path(self._path)) as address:
                connection.connect(address)
            client = HTTPConnection("localhost")
            client.sock = connection
            client.request("POST", PATH, body, {"Content-Length": str(sum(map(len, body)))})
            return client.getresponse()
        except (FileNotFoundError, ConnectionError, HTTPException):
            return None

    def _take_over(self, held: ExitStack, deadline: float) -> Engine | None:
        try:
            if not self._stays:
                return held.enter_context(self._hold())
            with self._guard:
                self._own = self._own or self._opened.enter_context(self._hold())
                return self._own
        except DatabaseLockedError:
            if time.monotonic() > deadline:
                raise
            return None

    def _frames(self, reply: HTTPResponse, connection: socket.socket) -> Generator[bytes, None, None]:
        def read(size: int) -> bytes:
            with suppress(ConnectionError, HTTPException):
                if len(data := reply.read(size)) == size:
                    return data
            if connection not in self._connections:
                raise DatabaseError(f"{self.name}: the statement was cancelled", "QUERY_WAS_CANCELLED")
            raise _CutShortError(
                f"{self.name}: the process that held it ended in the middle of this statement. Run it again"
            )

        while True:
            frame, size = HEADER.unpack(read(HEADER.size))
            if frame == Frame.END:
                return
            if frame != Frame.DATA:
                raise (DatabaseUnavailableError if frame == Frame.OUTAGE else DatabaseError)(*json.loads(read(size)))
            yield read(size)


def arrow_stream(rows: "pyarrow.Table") -> memoryview:
    import pyarrow

    with pyarrow.ipc.new_stream(sink := pyarrow.BufferOutputStream(), rows.schema) as writer:
        writer.write_table(rows)
    return memoryview(sink.getvalue())
