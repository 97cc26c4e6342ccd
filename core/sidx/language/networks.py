"""Constants and rows that differ between networks. A chain's subclasses take them by the networks' names."""

from collections.abc import Iterable, Mapping, Sequence

from sidx.language.rows import Table, table_of
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.forms import Call, Declared


class PerNetwork(Declared):
    """A constant that differs by network, and is NULL on any other."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = dict(values)

    def form(self) -> object:
        return Call("PerNetwork", {network: value for network, value in self.values.items() if value is not None})


def on_network(value: object, passphrase: str) -> object:
    return value.values.get(passphrase) if isinstance(value, PerNetwork) else value


class Seeds:
    """Rows that a table ships, for lakes that start after they were emitted."""

    def __init__(self, columns: Sequence[Column], rows: Mapping[str, Iterable[Sequence[object]]]) -> None:
        self.columns = tuple(columns)
        self.rows = {network: list(each) for network, each in rows.items()}

    def shown(self, column: Column, value: object) -> object:
        """A value as a decoded row would have it."""
        return value.hex() if isinstance(value, bytes) else value

    @property
    def table(self) -> Table:
        return table_of(self.columns[0])
