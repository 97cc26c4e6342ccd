"""A pool of clickhouse-connect's clients. One that was shared would serialise the threads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from queue import Empty, LifoQueue
from typing import TYPE_CHECKING, Any

from sidx.database.engine import Rows, Settings

if TYPE_CHECKING:
    from clickhouse_connect.driver.client import Client


class Clients:
    def __init__(self, connect: "Callable[[], Client]", settings: Settings) -> None:
        self._connect, self._settings = connect, settings
        self._idle: LifoQueue[Client] = LifoQueue()
        self._closed = False

    def rows(self, sql: str, parameters: Mapping[str, Any], formats: dict[str, str]) -> Rows:
        with self.borrowed() as client:
            return [tuple(row) for row in client.query(sql, dict(parameters), query_formats=formats).result_rows]

    @contextmanager
    def borrowed(self) -> Iterator["Client"]:
        try:
            client = self._idle.get_nowait()
        except Empty:
            client = self._new_client()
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

    def _new_client(self) -> "Client":
        client = self._connect()
        for name, value in accepted_by(client, self._settings).items():
            client.set_client_setting(name, value)
        return client


def accepted_by(client: "Client", settings: Settings) -> dict[str, str | int]:
    """Leaves out the settings that this server is too old to know, or does not let this user change."""
    known = client.server_settings
    return {name: value for name, value in settings.items() if name in known and not known[name].readonly}
