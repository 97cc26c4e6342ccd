"""One open database, for any number of threads."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from queue import Empty, LifoQueue
from typing import TYPE_CHECKING, Any, Self

from sidx.database.embedded import Embedded
from sidx.database.engine import READ_ONLY, Engine, Settings, accepted_by
from sidx.database.failures import explained
from sidx.database.schema import bind
from sidx.database.server import Server
from sidx.errors import DatabaseError

if TYPE_CHECKING:
    import pyarrow
    from clickhouse_connect.driver.client import Client

# Statements inline lists of contracts and of owners.
STATEMENT_LIMITS: Settings = {
    "max_query_size": 1 << 28,
    "max_ast_elements": 50_000_000,
    "max_expanded_ast_elements": 50_000_000,
}
SESSION: Settings = {
    # An insert is on disk when it returns, and the commit log alone decides what is a duplicate.
    "async_insert": 0,
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
    "deduplicate_insert_select": "disable",
    "select_sequential_consistency": 1,
    **STATEMENT_LIMITS,
    "max_partitions_per_insert_block": 0,
    "session_timezone": "UTC",
}

_BINARY = {"String": "bytes"}


class Database:
    """Every call borrows a client of its own, because a shared one would serialise the threads."""

    passphrase: str

    def __init__(self, engine: Engine, read_only: bool) -> None:
        self.engine = engine
        self.read_only = read_only
        self._settings = {**SESSION, **(READ_ONLY if read_only else {})}
        self._idle: LifoQueue[Client] = LifoQueue()
        self._closed = False

    @classmethod
    def open(cls, location: str, network: str | None, read_only: bool = False) -> Self:
        """Open a directory or a URL, creating the lake if need be. With no `network`, keep the database's own."""
        engine = Server(location, read_only) if "://" in location else Embedded(location, read_only)
        db = cls(engine, read_only)
        try:
            may_rebind = isinstance(engine, Embedded) and engine.is_sole_user and not read_only
            db.passphrase = bind(db, network, may_rebind)
        except BaseException:
            db.close()
            raise
        return db

    @property
    def name(self) -> str:
        return self.engine.name

    @cached_property
    def engine_prefix(self) -> str:
        """What goes before `MergeTree`. A Replicated database copies the rows of Replicated tables only."""
        [(engine,)] = self.rows("SELECT engine FROM system.databases WHERE name = currentDatabase()")
        return "Replicated" if engine == "Replicated" else ""

    def command(self, sql: str, settings: Settings | None = None) -> None:
        with self._client() as client:
            client.command(sql, settings=dict(settings or {}))

    def rows(
        self, sql: str, parameters: Mapping[str, Any] | None = None, binary: bool = False
    ) -> list[tuple[Any, ...]]:
        """A small result. Read XDR with `binary`: otherwise a String that is not UTF-8 comes back as hex text."""
        with self._client() as client:
            result = client.query(sql, dict(parameters or {}), query_formats=_BINARY if binary else None)
            return [tuple(row) for row in result.result_rows]

    def insert(self, table: str, rows: "pyarrow.Table") -> None:
        """Arrow, because after a lost reply the driver silently repeats the other kinds of insert."""
        if isinstance(self.engine, Embedded):
            with self._usable():
                self.engine.insert(table, rows, self._settings)
        else:
            with self._client() as client:
                client.insert_arrow(table, rows)

    def stream(
        self, sql: str, fmt: str, parameters: Mapping[str, str] | None = None, settings: Settings | None = None
    ) -> Generator[bytes, None, None]:
        """A result of any size in a ClickHouse output format, always read-only. Parameters are escaped text."""
        with self._usable():
            yield from self.engine.stream(sql, fmt, parameters or {}, {**SESSION, **(settings or {}), **READ_ONLY})

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._close_idle()
            self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _client(self) -> Iterator["Client"]:
        with self._usable():
            try:
                client = self._idle.get_nowait()
            except Empty:
                client = self._connect()
            try:
                yield client
            finally:
                self._idle.put(client)
                if self._closed:
                    self._close_idle()

    def _connect(self) -> "Client":
        client = self.engine.connect()
        for name, value in accepted_by(client, self._settings).items():
            client.set_client_setting(name, value)
        return client

    def _close_idle(self) -> None:
        while not self._idle.empty():
            self._idle.get_nowait().close()

    @contextmanager
    def _usable(self) -> Iterator[None]:
        if self._closed:
            raise DatabaseError(f"{self.name} has been closed")
        with explained(self.engine):
            yield
