"""The builders of each chain, as what serves every chain uses them. Each is imported when it is asked for."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple


class Kit(NamedTuple):
    builders: Any
    """The module. Each has `contract`, `transaction`, and a `Chain` that takes its first number and its network."""
    ledger: type
    parts: Any
    """The types of what a ledger can be made of."""
    number_of: Callable[[Any], int]
    network_of: Callable[[Any], str]
    write: Callable[[Path, Iterable[Any]], Path]
    """Writes ledgers as a directory that `sidx ingest` reads."""

    def new_chain(self, network: str) -> Any:
        return self.builders.Chain(1000, network)


def kit_of(chain: str) -> Kit:
    if chain == "evm":
        from sidx.testing import evm

        parts: Any = evm.Transaction | evm.Withdrawal | evm.Effect
        return Kit(evm, evm.Block, parts, attrgetter("number"), attrgetter("network"), evm.write_recordings)
    from sidx.testing import builders as b

    parts = b.Transaction | b.Operation | b.Effect
    return Kit(b, b.Ledger, parts, attrgetter("sequence"), attrgetter("passphrase"), b.write_lake)
