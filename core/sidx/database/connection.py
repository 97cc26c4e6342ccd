"""One open database, for any number of threads."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from sidx.database.embedded import Embedded
from sidx.database.engine import READ_ONLY, Engine, Lines, Settings
from sidx.database.failures import explained
from sidx.database.format import FORMAT_VERSION
from sidx.database.server import Server
from sidx.errors import DatabaseError

if TYPE_CHECKING:
    import pyarrow


def open_engine(location: str, read_only: bool) -> Engine:
    """That of a directory or a URL."""
    return Server(location, read_only) if "://" in location else Embedded(location, read_only)


class Database:
    """An engine whose every failure is a `DatabaseError`."""

    format = FORMAT_VERSION
    """Older only for a reader that may not migrate the database."""

    def __init__(self, engine: Engine, read_only: bool) -> None:
        self.engine, self.name, self.read_only = engine, engine.name, read_only
        self._closed = False

    @cached_property
    def engine_prefix(self) -> str:
        """What goes before `MergeTree`. A Replicated database copies the rows of Replicated tables only."""
        [(engine,)] = self.rows("SELECT engine FROM system.databases WHERE name = currentDatabase()")
        return "Replicated" if engine == "Replicated" else ""

    @cached_property
    def has_array_indexes(self) -> bool:
        """Whether an array can be indexed by an array of places."""
        [(version,)] = self.rows("SELECT version()")
        return tuple(map(int, version.split(".")[:2])) >= (26, 12)

    def command(self, sql: str, settings: Settings | None = None) -> None:
        with self._usable():
            self.engine.command(sql, settings or {})

    def insert(self, table: str, rows: "pyarrow.Table", on_copied: Callable[[], None] = lambda: None) -> None:
        with self._usable():
            self.engine.insert(table, rows, on_copied)

    def rows(
        self,
        sql: str,
        parameters: Mapping[str, Any] | None = None,
        binary: bool = False,
        settings: Settings | None = None,
    ) -> list[tuple[Any, ...]]:
        """A small result. Read XDR with `binary`: otherwise a String that is not UTF-8 comes back as hex text.

        Give limits in `settings`: a server refuses a read-only user's statement that has a SETTINGS clause.
        """
        with self._usable():
            return self.engine.rows(sql, parameters or {}, {"String": "bytes"} if binary else {}, settings or {})

    def stream(
        self, sql: str, fmt: str, parameters: Mapping[str, str] | None = None, settings: Settings | None = None
    ) -> Generator[bytes, None, None]:
        """A result of any size in a ClickHouse output format, always read-only. Parameters are escaped text."""
        with self._usable():
            yield from self.engine.stream(sql, fmt, parameters or {}, {**(settings or {}), **READ_ONLY})

    def transform(self, sql: str, structure: str, lines: Lines, settings: Settings) -> "pyarrow.Table":
        """The result of a query of `_given`: JSON lines, in pieces of any length, read with this structure."""
        with self._usable():
            return self.engine.transform(sql, structure, lines, settings)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _usable(self) -> Iterator[None]:
        if self._closed:
            raise DatabaseError(f"{self.name} has been closed")
        with explained(self.engine):
            yield
