"""What the embedded engine and a server have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clickhouse_connect.driver.client import Client

Settings = Mapping[str, str | int]

READ_ONLY: Settings = {"readonly": 2}


class Engine(ABC):
    name: str
    """Appears in messages, so it holds no secret."""
    secrets: tuple[str, ...] = ()
    is_shared: bool
    """Whether other processes may be writing too."""

    @abstractmethod
    def connect(self) -> "Client":
        """A new client, on the database that holds the tables."""

    @abstractmethod
    def stream(self, sql: str, fmt: str, parameters: Mapping[str, str], settings: Settings) -> Iterator[bytes]:
        """A result in a ClickHouse output format, piece by piece."""

    @abstractmethod
    def close(self) -> None:
        """Give up what the engine holds. Its clients are closed by then."""


def accepted_by(client: "Client", settings: Settings) -> dict[str, str | int]:
    """Leaves out the settings that this server is too old to know, or does not let this user change."""
    known = client.server_settings
    return {name: value for name, value in settings.items() if name in known and not known[name].readonly}
