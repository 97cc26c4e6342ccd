"""The side of a process that finds the directory held."""

import json
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import UTC
from typing import TYPE_CHECKING, Any

from sidx.database.clients import native_rows
from sidx.database.directory import directory_at
from sidx.database.embedded import Embedded
from sidx.database.engine import READ_ONLY, Engine, Rows, Settings
from sidx.database.relay.wire import PATIENCE_SECONDS, RETRY_SECONDS, Frame, address_of, receive, send, socket_path
from sidx.errors import DatabaseError, DatabaseLockedError, DatabaseUnavailableError

if TYPE_CHECKING:
    import pyarrow


class Relay(Engine):
    """Has the holder of a directory run each statement. Once nobody holds it, runs the statement itself."""

    is_shared = True

    def __init__(self, directory: str) -> None:
        self._path = directory_at(directory)
        self.name = str(self._path)

    def command(self, sql: str, settings: Settings) -> None:
        raise DatabaseLockedError(f"{self.name} is held by another process, so this one can only read")

    def insert(self, table: str, rows: "pyarrow.Table") -> None:
        self.command(f"INSERT INTO {table}", {})

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        from clickhouse_connect.driver.binding import bind_query

        text, bound = bind_query(sql, dict(parameters), UTC)
        named = {name.removeprefix("param_"): value for name, value in bound.items()}
        return native_rows(self.stream(str(text), "Native", named, {**settings, **READ_ONLY}), formats)

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return (yield from self._ask_host(sql, fmt, parameters, settings))
            except (FileNotFoundError, ConnectionError):
                pass
            try:
                return (yield from self._run_here(sql, fmt, parameters, settings))
            except DatabaseLockedError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(RETRY_SECONDS)

    def close(self) -> None:
        """Nothing is held between statements."""

    def _ask_host(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        """Raises an OSError only before the first data, while it is still safe to ask again."""
        request = {"sql": sql, "format": fmt, "parameters": dict(parameters), "settings": dict(settings)}
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as file:
            with address_of(socket_path(self._path)) as address:
                connection.connect(address)
            send(connection, Frame.REQUEST, json.dumps(request).encode())
            frame, payload = receive(file)
            try:
                while frame == Frame.DATA:
                    yield payload
                    frame, payload = receive(file)
            except ConnectionError:
                cause = "the process that held it ended in the middle of this result. Run the query again"
                raise DatabaseUnavailableError(f"{self.name}: {cause}") from None
        if frame != Frame.END:
            raise DatabaseError(*json.loads(payload))

    def _run_here(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        with closing(Embedded(self.name, read_only=True)) as engine:
            yield from engine.stream(sql, fmt, parameters, settings)
