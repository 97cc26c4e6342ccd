"""A pool of clickhouse-connect's clients. One that was shared would serialise the threads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC
from queue import Empty, LifoQueue
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from sidx.database.engine import Rows, Settings

if TYPE_CHECKING:
    from clickhouse_connect.driver.client import Client


class Clients:
    def __init__(self, connect: "Callable[[], Client]") -> None:
        self._connect = connect
        self._idle: LifoQueue[Client] = LifoQueue()
        self._closed = False

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        with self.borrowed() as client:
            if sql.startswith("CHECK"):  # The driver would take it for a command, and give one row of text.
                native = client.raw_query(sql, dict(parameters), dict(settings), fmt="Native")
                return native_rows([native], formats)
            result = client.query(sql, dict(parameters), dict(settings), query_formats=formats)
            return [tuple(row) for row in result.result_rows]

    @contextmanager
    def borrowed(self) -> Iterator["Client"]:
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = self._connect()
        try:
            yield client
        finally:
            self._idle.put(client)
            if self._closed:
                self.close()

    def close(self) -> None:
        """A client that is in use is closed when it comes back."""
        self._closed = True
        with suppress(Empty):
            while True:
                self._idle.get_nowait().close()


def native_rows(chunks: Iterable[bytes], formats: dict[str, str]) -> Rows:
    """A result in the Native format, decoded by the driver, so that the values are the same as from a client."""
    from clickhouse_connect.driver.ctypes import RespBuffCls
    from clickhouse_connect.driver.query import QueryContext
    from clickhouse_connect.driver.transform import NativeTransform

    query = QueryContext("", query_formats=formats, server_tz=UTC, tz_mode="aware")
    held = [chunk for chunk in chunks if chunk]
    reply = SimpleNamespace(gen=iter(held), close=held.clear, exception_tag=None)
    result: Any = NativeTransform.parse_response(RespBuffCls(reply), query)  # type: ignore[no-untyped-call]
    return [tuple(row) for row in result.result_rows]


def configured(client: "Client", settings: Settings) -> "Client":
    for name, value in settings.items():
        client.set_client_setting(name, value)
    return client
