"""ClickHouse inside this process, through chdb."""

import mmap
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, BinaryIO

from sidx.database.clients import Clients, Pool, configured
from sidx.database.directory import LOCK, directory_at, require_room
from sidx.database.engine import CORES, READING, WHOLE_RESULT, Engine, Lines, Rows, Settings, session_settings
from sidx.database.failures import explained
from sidx.database.memory import SoleWritersMemory
from sidx.errors import DatabaseError
from sidx_decoders.sql.expr import quote

if TYPE_CHECKING:
    import pyarrow
    from clickhouse_connect.driver.client import Client

# In chdb's `default` database, a missing table resolves to a file of that name in the working directory.
DATABASE = "sidx"

# Unless it is given a file to look for, the engine obeys any config.xml in the working directory, and may then log.
_NO_CONFIGURATION = "config-file=/dev/null/none"
# The allocator reads this as it loads. Pages that one arena has freed are of no use to another, and new ones are slow.
_ALLOCATOR = f"percpu_arena:disabled,narenas:{-(-CORES // 4)},lg_extent_max_active_fit:20,dirty_decay_ms:30000"
_ALLOCATOR += ",thp:always" if hasattr(mmap, "MADV_HUGEPAGE") else ""
_FAILED_WRITES = (
    "SELECT value FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed' "
    "SETTINGS output_format_parallel_formatting = 0"
)
_NOT_STREAMABLE = re.compile("Streaming query is not supported", re.IGNORECASE)


class Embedded(Engine):
    """Only `rows` goes through clickhouse-connect, which would copy inserts to a file and hold streams in memory."""

    memory: SoleWritersMemory

    def __init__(self, directory: str, read_only: bool) -> None:
        self.path = directory_at(directory)
        self.name = str(self.path)
        self._settings = session_settings(read_only)
        with ExitStack() as opened:
            opened.enter_context(LOCK.holding(self.path, read_only))
            self.memory = LOCK.memory
            with explained(self):
                # The engine runs until its last connection is closed.
                first = opened.enter_context(closing(_start_engine(self.name)))
                first.query(f"CREATE DATABASE IF NOT EXISTS {DATABASE}")
                self._failed_before = _failed_writes(first)
            self._clients = opened.enter_context(closing(Clients(self._client)))
            self._writers = opened.enter_context(closing(Pool(self._connect)))
            self._opened = opened.pop_all()

    @property
    def is_shared(self) -> bool:
        return time.monotonic() < self.memory.shared_until

    @property
    def is_sole_user(self) -> bool:
        return LOCK.holders == 1

    def command(self, sql: str, settings: Settings) -> None:
        with self._writing(sql, settings) as connection:
            connection.query(sql)

    def insert(self, table: str, rows: "pyarrow.Table", on_copied: Callable[[], None]) -> None:
        import pyarrow

        statement = f"INSERT INTO {table} ({', '.join(f'`{name}`' for name in rows.column_names)})"
        with self._writing(statement, {}) as connection, connection.send_insert(statement, "ArrowStream") as inserter:
            sink = SimpleNamespace(write=lambda piece: inserter.append(bytes(piece)), closed=False)
            with pyarrow.ipc.new_stream(sink, rows.schema) as writer:
                writer.write_table(rows)
            on_copied()
            inserter.finish()

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        return self._clients.rows(sql, parameters, formats, settings)

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        with self._session({**self._settings, **settings}) as connection:
            # A stream would lack the totals and the extremes.
            result = None if fmt == WHOLE_RESULT else _streamed(connection, sql, fmt, parameters)
            if result is None:
                yield connection.query(sql, fmt, params=dict(parameters)).bytes()
                return
            with result:
                yield from (chunk.bytes() for chunk in result)

    def transform(self, sql: str, structure: str, lines: Lines, settings: Settings) -> "pyarrow.Table":
        """The lines go through a pipe, so that neither side ever holds them all."""
        import pyarrow

        outlet, inlet = _wide_pipe()
        given = f"WITH _given AS (SELECT * FROM file('/dev/fd/{outlet.fileno()}', JSONEachRow, {quote(structure)}))"

        def run() -> list[pyarrow.Table]:
            with (
                outlet,
                self._writers.borrowed(*{**self._settings, **settings}.items()) as connection,
                connection.send_query(f"{given} {sql}", "ArrowStream") as result,
            ):
                return [_arrow_in(chunk) for chunk in result]

        with ThreadPoolExecutor(1) as engine:
            pieces = engine.submit(run)
            try:
                with inlet:
                    inlet.writelines(lines)
            except BrokenPipeError:
                # A query that fails stops reading.
                if not pieces.exception():
                    raise
        return pyarrow.concat_tables(pieces.result())

    def cancel(self, tag: str | None = None) -> None:
        condition = f"Settings['log_comment'] = {quote(tag or '')}"
        with self._session({**READING, "kill_throw_if_noop": 0}) as connection:
            connection.query(f"KILL QUERY WHERE {condition}")

    def close(self) -> None:
        self._opened.close()

    def _client(self) -> "Client":
        import clickhouse_connect

        client = clickhouse_connect.get_client(interface="chdb", path=self.name, tz_mode="aware")
        client.database = DATABASE
        return configured(client, self._settings)

    @contextmanager
    def _writing(self, sql: str, settings: Settings) -> Iterator[Any]:
        """The engine reports success for a write that failed, but it does count it.

        The count does not say whose write it was, a merge's maybe, so from then on no write is trusted.
        """
        if is_definition := sql.lstrip().startswith("CREATE"):
            require_room(self.path)
        wanted = {**self._settings, **settings}
        with self.memory.changing("" if is_definition else sql), self._writers.borrowed(*wanted.items()) as connection:
            yield connection
            if _failed_writes(connection) > self._failed_before:
                raise DatabaseError(
                    f"{self.name}: a write failed, as when the disk is full. What was committed is safe. "
                    "Make room, and start again"
                )

    def _session(self, settings: Settings) -> "closing[Any]":
        return closing(self._connect(*settings.items()))

    def _connect(self, *settings: tuple[str, str | int]) -> Any:
        import chdb

        with ExitStack() as opened:
            connection = opened.enter_context(closing(chdb.connect(self.name)))
            connection.query(f"USE {DATABASE}")
            connection.query("SET " + ", ".join(f"{name} = {quote(str(value))}" for name, value in settings))
            opened.pop_all()
        return connection


def _start_engine(directory: str) -> Any:
    """The engine starts without the GIL, so the driver is imported meanwhile."""
    os.environ.setdefault("JE_MALLOC_CONF", _ALLOCATOR)
    import chdb.state

    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(import_module, "clickhouse_connect")
        try:
            return chdb.connect(f"{directory}?{_NO_CONFIGURATION}")
        except ValueError as error:
            raise RuntimeError(error) from None


def _wide_pipe() -> tuple[BinaryIO, BinaryIO]:
    """Its two ends. Only Linux lets it hold more than the usual 64 KiB, which saves switches between threads."""
    import fcntl

    outlet, inlet = os.pipe()
    with suppress(AttributeError, OSError):
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, 1 << 20)
    return os.fdopen(outlet, "rb"), os.fdopen(inlet, "wb")


def _arrow_in(result: Any) -> "pyarrow.Table":
    """Without a copy, since fresh pages are slow. The table keeps the result alive."""
    import pyarrow

    memory = pyarrow.py_buffer(result.get_memview().view())
    return pyarrow.ipc.open_stream(pyarrow.foreign_buffer(memory.address, memory.size, base=result)).read_all()


def _streamed(connection: Any, sql: str, fmt: str, parameters: Mapping[str, str]) -> Any:
    """None for a statement that cannot stream, such as SHOW."""
    try:
        return connection.send_query(sql, fmt, params=dict(parameters))
    except RuntimeError as error:
        if not _NOT_STREAMABLE.search(str(error)):
            raise
        return None


def _failed_writes(connection: Any) -> int:
    return int(connection.query(_FAILED_WRITES).bytes() or 0)
