"""ClickHouse inside this process, through chdb."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from sidx.database.directory import DirectoryLock
from sidx.database.engine import Engine, Settings
from sidx.errors import DatabaseError
from sidx_decoders.sql.expr import quote

if TYPE_CHECKING:
    import pyarrow
    from clickhouse_connect.driver.client import Client

# In chdb's `default` database, a missing table resolves to a file of that name in the working directory.
DATABASE = "sidx"

_LOCK = DirectoryLock()
_NOT_STREAMABLE = re.compile("Streaming query is not supported", re.IGNORECASE)


class Embedded(Engine):
    def __init__(self, directory: str, read_only: bool) -> None:
        self.path = Path(directory).expanduser().resolve()
        self.name = str(self.path)
        if "?" in self.name:
            raise DatabaseError(f"{self.name}: the embedded engine cannot use a path with a question mark")
        try:
            _LOCK.acquire(self.path, read_only)
        except OSError as error:
            raise DatabaseError(f"cannot use {self.name} as a database: {error.strerror}") from None
        self.is_shared = False

    @property
    def is_sole_user(self) -> bool:
        return _LOCK.holders == 1

    def connect(self) -> "Client":
        import clickhouse_connect

        client = clickhouse_connect.get_client(interface="chdb", path=self.name, tz_mode="aware")
        client.command(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
        client.database = DATABASE
        return client

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        """Uses chdb itself, because clickhouse-connect would hold most formats whole in memory."""
        with self._session(settings) as connection:
            try:
                result = connection.send_query(sql, fmt, params=dict(parameters))
            except RuntimeError as error:
                if not _NOT_STREAMABLE.search(str(error)):
                    raise
                yield connection.query(sql, fmt, params=dict(parameters)).bytes()
                return
            with result:
                yield from (chunk.bytes() for chunk in result)

    def insert(self, table: str, rows: "pyarrow.Table", settings: Settings) -> None:
        """Streams the rows in. clickhouse-connect would copy them three times, on their way to a temporary file."""
        import pyarrow

        statement = f"INSERT INTO {table} ({', '.join(f'`{name}`' for name in rows.column_names)})"
        with self._session(settings) as connection, connection.send_insert(statement, "ArrowStream") as inserter:
            sink = SimpleNamespace(write=lambda piece: inserter.append(bytes(piece)), closed=False)
            with pyarrow.ipc.new_stream(sink, rows.schema) as writer:
                writer.write_table(rows)
            inserter.finish()

    def close(self) -> None:
        _LOCK.release()

    @contextmanager
    def _session(self, settings: Settings) -> Iterator[Any]:
        import chdb

        with closing(chdb.connect(self.name)) as connection:
            connection.query(f"USE {DATABASE}")
            connection.query("SET " + ", ".join(f"{name} = {quote(str(value))}" for name, value in settings.items()))
            yield connection
