"""A ClickHouse server, over HTTP."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, BinaryIO, cast
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from sidx.database.engine import Engine, Settings, accepted_by
from sidx.errors import DatabaseError, DatabaseMissingError

if TYPE_CHECKING:
    from clickhouse_connect.driver.client import Client

UNKNOWN_DATABASE = 81
URL_OPTIONS = ("user", "password", "database", "verify", "ca_cert", "client_cert", "client_cert_key")
STREAM_PIECE_BYTES = 1 << 20


class Server(Engine):
    def __init__(self, url: str, read_only: bool) -> None:
        parts = _split(url)
        self._address = parts._replace(query="").geturl()
        self._options = _options(parts.query)
        self._read_only = read_only
        self._database = self._options.pop("database", unquote(parts.path.strip("/")))
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{self._database}"
        passwords = [parts.password, unquote(parts.password or ""), self._options.get("password")]
        self.secrets = tuple(filter(None, passwords))
        self.is_shared = True

    def connect(self) -> "Client":
        from clickhouse_connect.driver import exceptions

        try:
            return self._client()
        except exceptions.DatabaseError as error:
            if error.code != UNKNOWN_DATABASE or not self._database:
                raise
        self._create_database()
        return self._client()

    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        with closing(self.connect()) as client:
            given = accepted_by(client, settings)
            client.params.update({f"param_{name}": value for name, value in parameters.items()})  # type: ignore[attr-defined]
            with cast("BinaryIO", client.raw_stream(sql, settings=given, fmt=fmt)) as reply:
                yield from iter(lambda: reply.read(STREAM_PIECE_BYTES), b"")

    def close(self) -> None:
        """The connections belong to the clients."""

    def _create_database(self) -> None:
        from clickhouse_connect.driver.binding import quote_identifier

        if self._read_only:
            raise DatabaseMissingError(f"there is no database at {self.name}. Make one with `sidx ingest`")
        with closing(self._client("system")) as client:
            client.command(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(self._database)}")

    def _client(self, database: str | None = None) -> "Client":
        import clickhouse_connect

        return clickhouse_connect.get_client(
            dsn=self._address,
            database=database or self._database or None,
            autogenerate_session_id=False,
            query_retries=0,
            show_clickhouse_errors=True,
            tz_mode="aware",
            **self._options,
        )


def _options(query: str) -> dict[str, Any]:
    options = dict(parse_qsl(query))
    if not options.keys() <= set(URL_OPTIONS):
        raise DatabaseError(f"the database URL may have only these options: {', '.join(URL_OPTIONS)}")
    return {"username" if name == "user" else name: value for name, value in options.items()}


def _split(url: str) -> SplitResult:
    """Refuses without repeating the URL: where it is malformed, any part of it may be the password."""
    try:
        parts = urlsplit(url)
        well_formed = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
    except ValueError:
        well_formed = False
    if not well_formed or parts.scheme not in ("http", "https"):
        raise DatabaseError(
            "the database URL must be http:// or https:// followed by [USER:PASSWORD@]HOST[:PORT][/NAME], "
            "with special characters in the password percent-encoded"
        )
    return parts
