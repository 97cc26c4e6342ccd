"""What runs a database's statements, and the settings that they run with."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from sidx.database.memory import Memory

if TYPE_CHECKING:
    import pyarrow

Settings = Mapping[str, str | int]
Rows = list[tuple[Any, ...]]
Lines = Iterable[bytes | memoryview]

WHOLE_RESULT = "JSONCompactStringsEachRowWithProgress"
"""The format for a result with its names, types, totals and extremes. The embedded engine holds it in memory."""

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
"""Those that this process may use."""

READ_ONLY: Settings = {"readonly": 2}
# Statements inline lists of contracts and of owners.
STATEMENT_LIMITS: Settings = {
    "max_query_size": 1 << 28,
    "max_ast_elements": 50_000_000,
    "max_expanded_ast_elements": 50_000_000,
}
READING: Settings = {**STATEMENT_LIMITS, "select_sequential_consistency": 1, "session_timezone": "UTC"}
WRITING: Settings = {
    # An insert is on disk when it returns, and the commit log alone decides what is a duplicate.
    "async_insert": 0,
    "insert_deduplicate": 0,
    "deduplicate_insert": "disable",
    "deduplicate_insert_select": "disable",
    "data_type_default_nullable": 0,
    "max_partitions_per_insert_block": 0,
    # A malformed line must fail its statement, and never be passed over.
    "input_format_allow_errors_num": 0,
    "input_format_allow_errors_ratio": 0,
}


def session_settings(read_only: bool) -> Settings:
    return {**READING, **(READ_ONLY if read_only else WRITING)}


class Engine(ABC):
    """Any number of threads may use one. It raises its libraries' errors, which `Database` explains."""

    name: str
    """Appears in messages, so it holds no secret."""
    secrets: tuple[str, ...] = ()
    memory = Memory()

    @property
    def is_shared(self) -> bool:
        """Whether other processes may be writing too."""
        return True

    @abstractmethod
    def command(self, sql: str, settings: Settings) -> None:
        """A statement with no result. It is sent once, whatever becomes of its reply."""

    @abstractmethod
    def insert(self, table: str, rows: "pyarrow.Table", on_copied: Callable[[], None]) -> None:
        """Sent once, like a command. It may call `on_copied` once it has no more use for the memory of the rows."""

    @abstractmethod
    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        """A small result. `formats` are clickhouse-connect's read formats, by type."""

    @abstractmethod
    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        """A result in a ClickHouse output format, piece by piece."""

    def transform(self, sql: str, structure: str, lines: Lines, settings: Settings) -> "pyarrow.Table":
        """The result of a query of `_given`, a table of JSON lines that lasts for this statement alone."""
        raise NotImplementedError

    def cancel(self, tag: str | None = None) -> None:  # noqa: B027 (an engine in another process is left alone)
        """End this process's own statements, or those that it runs for another with `tag` as their `log_comment`."""

    @abstractmethod
    def close(self) -> None:
        """Give up the connections, and whatever else is held."""
