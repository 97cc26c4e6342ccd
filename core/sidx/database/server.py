"""A ClickHouse server, over HTTP."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from sidx.database.clients import Clients, configured
from sidx.database.engine import Engine, Lines, Rows, Settings, session_settings
from sidx.database.failures import code_in
from sidx.database.profile import STOCK_BEHAVIOUR, Profile, Setting
from sidx.database.replication import QUORUM, Turns, once_caught_up
from sidx.database.url import ServerUrl
from sidx.errors import DatabaseError, DatabaseMissingError

if TYPE_CHECKING:
    import pyarrow
    from clickhouse_connect.driver.client import Client

LOWEST_VERSION = "26.3"
LOWEST_BUILDS = {"26.3": "26.3.14", "26.4": "26.4.5", "26.5": "26.5.3"}
"""Earlier builds of these releases take minutes to plan some of sidx's statements."""

# One row, so that a profile's limit on rows cannot hide a setting.
_FACTS = """
SELECT
    (SELECT any(engine) FROM system.databases WHERE name = currentDatabase()),
    groupArray((name, value, min, max, readonly))
FROM system.settings
"""
_REPLICAS = "SELECT uniqExact(shard_num), count() FROM system.clusters WHERE cluster = currentDatabase()"
_INSERT = re.compile(r"\s*INSERT INTO `?(\w+)")
_NOT_CLICKHOUSE = "Unexpected response to server version query"
_PIECE_BYTES = 1 << 20
_LONGEST_ERROR_BYTES = 32 << 10
_LATE_ERROR = re.compile(rb".*__exception__\r\n\w+\r\n(Code: .*?)\n\d+ \w+\r\n__exception__\r\n", re.DOTALL)


class _Terms(NamedTuple):
    """What this user may set, and the settings of every statement."""

    profile: Profile
    session: Settings
    has_quorum: bool


class Server(Engine):
    def __init__(self, url: str, read_only: bool) -> None:
        self._url, self._read_only = ServerUrl.parse(url), read_only
        self.name, self.secrets = self._url.public_name, self._url.secrets
        self._has_answered = False
        self._clients = Clients(self._connect)
        self._turns = Turns(self._is_replacing)
        self._known_terms: _Terms | None = None

    def command(self, sql: str, settings: Settings) -> None:
        sent = {**self._terms.profile.permitted(settings), "wait_end_of_query": 1}
        insert = _INSERT.match(sql)
        self._write(insert and insert[1], lambda client: client.command(sql, settings=sent))

    def insert(self, table: str, rows: "pyarrow.Table", on_copied: Callable[[], None]) -> None:
        """Arrow, because after a lost reply the driver silently repeats the other kinds of insert."""
        self._write(table, lambda client: client.insert_arrow(table, rows))

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str], settings: Settings) -> Rows:
        sent = self._terms.profile.permitted(settings)
        return once_caught_up(lambda: self._clients.rows(sql, parameters, formats, sent))

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        sent = self._terms.profile.permitted(settings)
        with self._clients.borrowed() as client, _with_parameters(client, parameters):
            reply = once_caught_up(lambda: client.raw_stream(sql, settings=sent, fmt=fmt))
        with reply:
            yield from _pieces(reply)

    def transform(self, sql: str, structure: str, lines: Lines, settings: Settings) -> "pyarrow.Table":
        import pyarrow
        from clickhouse_connect.driver.external import ExternalData

        given = ExternalData(file_name="_given", data=b"".join(lines), fmt="JSONEachRow", structure=structure)
        sent = {**self._terms.profile.permitted(settings), "wait_end_of_query": 1}
        with self._clients.borrowed() as client, _in_form(client):
            stream = client.raw_query(sql, settings=sent, fmt="ArrowStream", external_data=given)
        return pyarrow.ipc.open_stream(stream).read_all()

    def close(self) -> None:
        self._clients.close()

    def _write(self, table: str | None, send: "Callable[[Client], object]") -> None:
        with self._clients.borrowed() as client:
            if table and self._terms.has_quorum:
                self._turns.take(table, lambda: send(client))
            else:
                send(client)

    def _is_replacing(self, table: str) -> bool:
        engine = "SELECT engine FROM system.tables WHERE database = currentDatabase() AND name = {table:String}"
        return any("Replacing" in name for (name,) in self.rows(engine, {"table": table}, {}, {}))

    @property
    def _terms(self) -> _Terms:
        """The first connection learns them."""
        if self._known_terms is None:
            with self._clients.borrowed():
                pass
        assert self._known_terms
        return self._known_terms

    def _connect(self) -> "Client":
        from clickhouse_connect.driver import exceptions

        try:
            client = self._client()
        except exceptions.DatabaseError as error:
            if _NOT_CLICKHOUSE in str(error) and not self._has_answered:
                raise DatabaseError(f"{self.name}: what answers at this URL is not a ClickHouse server") from None
            if code_in(str(error)) != "UNKNOWN_DATABASE" or not self._url.database:
                raise
            self._create_database()
            client = self._client()
        self._has_answered = True
        self._known_terms = self._known_terms or self._agree(client)
        return configured(client, self._known_terms.session)

    def _agree(self, client: "Client") -> _Terms:
        """Refuses a server or a user with which sidx could give wrong rows."""
        release = ".".join(str(client.server_version).split(".")[:2])
        if not client.min_version(needed := LOWEST_BUILDS.get(release, LOWEST_BUILDS[LOWEST_VERSION])):
            raise DatabaseError(
                f"{self.name} runs ClickHouse {client.server_version}, and sidx needs {needed} or later"
            )
        [(engine, rows)] = client.query(_FACTS).result_rows
        settings = {name: Setting(*rest) for name, *rest in rows}
        if not self._read_only and settings["readonly"].value != "0":
            raise DatabaseError(f"{self.name}: this user is read-only, and the command writes", "READONLY")
        dispensable = [] if engine in ("Replicated", "Shared") else ["select_sequential_consistency"]
        if self._read_only or client.command("SELECT timezone()") in ("UTC", "Etc/UTC"):
            dispensable.append("session_timezone")
        profile = Profile(self.name, settings, dispensable, logging.DEBUG if self._read_only else logging.INFO)
        has_quorum = engine == "Replicated" and not self._read_only and self._has_other_replicas(client)
        wanted = {**STOCK_BEHAVIOUR, **session_settings(self._read_only), **(QUORUM if has_quorum else {})}
        return _Terms(
            profile, profile.permitted({**wanted, "cancel_http_readonly_queries_on_client_close": 1}), has_quorum
        )

    def _has_other_replicas(self, client: "Client") -> bool:
        """Only a second replica can confirm a quorum, so a lone one would wait for ever."""
        try:
            [(shards, replicas)] = client.query(_REPLICAS).result_rows
        except Exception as error:
            if code_in(str(error)) != "ACCESS_DENIED":
                raise
            return True
        if shards > 1:
            raise DatabaseError(f"{self.name} has {shards} shards, and sidx needs all its rows on one")
        return bool(replicas != 1)

    def _create_database(self) -> None:
        from clickhouse_connect.driver.binding import quote_identifier

        if self._read_only:
            raise DatabaseMissingError(f"there is no database at {self.name}. Make one with `sidx ingest`")
        with closing(self._client("system")) as client:
            self._agree(client)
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


@contextmanager
def _in_form(client: Any) -> Iterator[None]:
    """Beside data, the driver would put the statement in the URL, of which proxies take only a few kilobytes."""
    client.form_encode_query_params = True
    try:
        yield
    finally:
        client.form_encode_query_params = False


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
