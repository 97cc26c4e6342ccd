"""`--source`: what a node has of some contracts. It goes to a database of its own, so the lake stays as it is."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sidx.authoring.sampling import Sample, rows_of, selected
from sidx.authoring.toolkits import toolkit_of
from sidx.chains.choosing import chain_of, open_store
from sidx.database import quote
from sidx.errors import DatabaseMissingError, SettingsError
from sidx.lake.state import Lake
from sidx.ranges import Spans
from sidx.sources import SourceOptions
from sidx.store import Store


@dataclass(frozen=True)
class Access:
    """The user's lake, if there is one, and the node, if one is named."""

    network: str
    open_lake: Callable[[], Store]
    close_lake: Callable[[], None]
    source: str | os.PathLike[str] | None = None
    options: SourceOptions | None = None

    @contextmanager
    def reading(self, contracts: Sequence[str]) -> Iterator[tuple[Callable[[], Store], dict[str, Sample]]]:
        """What opens the lake, and what the node has beyond it. Without a lake, the node's database stands in."""
        if self.source is None:
            yield self.open_lake, {}
            return
        toolkit = toolkit_of(chain_of(self.network).name)
        if not toolkit.fetch:
            raise SettingsError(f"--source is for Stellar. On {toolkit.title}, ingest some {toolkit.unit}s instead")
        if not contracts or not all(map(chain_of(self.network).is_contract, contracts)):
            raise SettingsError("--source fetches what a node has of a contract, so it needs a contract's ID")
        try:
            known, has_lake = {contract: _known(self.open_lake(), contract) for contract in contracts}, True
        except DatabaseMissingError:
            known, has_lake = dict.fromkeys(contracts, Spans.between(0)), False
        self.close_lake()  # A process can hold one embedded database.
        with tempfile.TemporaryDirectory(prefix="sidx-source-") as folder, open_store(folder, self.network) as db:
            source, *_ = db.chain.open_sources([self.source], self.network, self.options or SourceOptions())
            fetched = {contract: toolkit.fetch(db, source, contract, known[contract]) for contract in contracts}
            if not has_lake:
                yield lambda: db, fetched
                return
        yield self.open_lake, fetched


def _known(db: Store, contract: str) -> Spans:
    """The ledgers of which the lake already shows the contract's events."""
    lake = Lake.read(db)
    events = selected(lake, db.chain.events.storage, "ledger", f"contract_id = {quote(contract)}")
    return Spans.of(ledger for (ledger,) in rows_of(db, "SELECT DISTINCT ledger FROM {}", events))
