"""Pools of connections. One that was shared would serialise the threads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from sidx.database.engine import Rows, Settings

if TYPE_CHECKING:
    from clickhouse_connect.driver.client import Client


MOST_IDLE = 32


class _Closable(Protocol):
    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Closable)


class Pool(Generic[Connection]):
    """Keeps connections between statements. Only those that were made with the same arguments stand in for another."""

    survives_errors = False
    """Whether a connection is fit for use after an error. One of chdb may be in the middle of an insert."""

    def __init__(self, connect: Callable[..., Connection]) -> None:
        self._connect = connect
        self._idle: list[tuple[object, Connection]] = []
        self._guard = threading.Lock()
        self._closed = False

    @contextmanager
    def borrowed(self, *arguments: object) -> Iterator[Connection]:
        with self._guard:
            places = [place for place, (made_with, _) in enumerate(self._idle) if made_with == arguments]
            connection = self._idle.pop(places[-1])[1] if places else None
        if connection is None:
            connection = self._connect(*arguments)
        try:
            yield connection
        except BaseException:
            if self.survives_errors:
                self._give_back(arguments, connection)
            else:
                connection.close()
            raise
        self._give_back(arguments, connection)

    def close(self) -> None:
        """A connection that is in use is closed when it comes back."""
        self._closed = True
        self._trim()

    def _give_back(self, arguments: object, connection: Connection) -> None:
        with self._guard:
            self._idle.append((arguments, connection))
        self._trim()

    def _trim(self) -> None:
        with self._guard:
            while len(self._idle) > (0 if self._closed else MOST_IDLE):
                self._idle.pop(0)[1].close()


class Clients(Pool["Client"]):
    survives_errors = True

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        with self.borrowed() as client:
            if sql.startswith("CHECK"):  # The driver would take it for a command, and give one row of text.
                native = client.raw_query(sql, dict(parameters), dict(settings), fmt="Native")
                return native_rows([native], formats)
            result = client.query(sql, dict(parameters), dict(settings), query_formats=formats)
            return [tuple(row) for row in result.result_rows]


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
