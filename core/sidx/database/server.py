"""A ClickHouse server, over HTTP."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from sidx.database.clients import Clients, accepted_by
from sidx.database.engine import Engine, Rows, Settings, session_settings
from sidx.database.url import ServerUrl
from sidx.errors import DatabaseError, DatabaseMissingError

if TYPE_CHECKING:
    import pyarrow
    from clickhouse_connect.driver.client import Client

UNKNOWN_DATABASE = 81
HTTP_SETTINGS: Settings = {
    # Otherwise an error in the middle of a JSON result is one more row, in a reply that ends well.
    "http_write_exception_in_output_format": 0,
    "cancel_http_readonly_queries_on_client_close": 1,
}

_NOT_CLICKHOUSE = "Unexpected response to server version query"
_PIECE_BYTES = 1 << 20
_LONGEST_ERROR_BYTES = 32 << 10
_LATE_ERROR = re.compile(rb".*__exception__\r\n\w+\r\n(Code: .*?)\n\d+ \w+\r\n__exception__\r\n", re.DOTALL)


class Server(Engine):
    is_shared = True

    def __init__(self, url: str, read_only: bool) -> None:
        self._url, self._read_only = ServerUrl.parse(url), read_only
        self.name, self.secrets = self._url.public_name, self._url.secrets
        self._has_answered = False
        self._clients = Clients(self._connect, {**HTTP_SETTINGS, **session_settings(read_only)})

    def command(self, sql: str, settings: Settings) -> None:
        with self._clients.borrowed() as client:
            client.command(sql, settings={**accepted_by(client, settings), "wait_end_of_query": 1})

    def insert(self, table: str, rows: "pyarrow.Table") -> None:
        """Arrow, because after a lost reply the driver silently repeats the other kinds of insert."""
        with self._clients.borrowed() as client:
            client.insert_arrow(table, rows)

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str]) -> Rows:
        return self._clients.rows(sql, parameters, formats)

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        with self._clients.borrowed() as client, _with_parameters(client, parameters):
            reply = client.raw_stream(sql, settings=accepted_by(client, settings), fmt=fmt)
        with reply:
            yield from _pieces(reply)

    def close(self) -> None:
        self._clients.close()

    def _connect(self) -> "Client":
        from clickhouse_connect.driver import exceptions

        try:
            client = self._client()
        except exceptions.DatabaseError as error:
            if _NOT_CLICKHOUSE in str(error) and not self._has_answered:
                raise DatabaseError(f"{self.name}: what answers at this URL is not a ClickHouse server") from None
            if error.code != UNKNOWN_DATABASE or not self._url.database:
                raise
            self._create_database()
            client = self._client()
        self._has_answered = True
        return client

    def _create_database(self) -> None:
        from clickhouse_connect.driver.binding import quote_identifier

        if self._read_only:
            raise DatabaseMissingError(f"there is no database at {self.name}. Make one with `sidx ingest`")
        with closing(self._client("system")) as client:
            client.command(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(self._url.database)}")

    def _client(self, database: str | None = None) -> "Client":
        import clickhouse_connect

        return clickhouse_connect.get_client(
            database=database or self._url.database or None,
            autogenerate_session_id=False,
            query_retries=0,
            show_clickhouse_errors=True,
            tz_mode="aware",
            **self._url.client_arguments,
        )


@contextmanager
def _with_parameters(client: Any, parameters: Mapping[str, str]) -> Iterator[None]:
    """They are text already, which the driver's own `parameters` would escape again."""
    named = {f"param_{name}": value for name, value in parameters.items()}
    client.params.update(named)
    try:
        yield
    finally:
        for name in named:
            del client.params[name]


def _pieces(reply: Any) -> Iterator[bytes]:
    """A server that fails after its first rows appends the error and hangs up, so the end is held back."""
    from urllib3.exceptions import ProtocolError

    held = b""
    try:
        for piece in reply.stream(_PIECE_BYTES):
            held += piece
            if len(held) > _LONGEST_ERROR_BYTES:
                yield held[:-_LONGEST_ERROR_BYTES]
                held = held[-_LONGEST_ERROR_BYTES:]
    except ProtocolError:
        if error := _LATE_ERROR.fullmatch(held):
            raise RuntimeError(error[1].decode(errors="replace")) from None
        raise
    yield held
