"""Runs fixtures through the real ingest and a plugin's generated SQL, in a temporary database."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import Any

from sidx.chains.choosing import open_store
from sidx.compiler.schema import TRADES
from sidx.lake import ingest
from sidx.language import Protocol, View
from sidx.language.contracts import ByVersion
from sidx.projector import Projector
from sidx.results.result import Result
from sidx.results.statement import Statement
from sidx.sources import SourceOptions
from sidx.store import Store
from sidx.store.trades import PLAIN_TRADES
from sidx.testing.fixtures import Fixture, network_for, write_fixtures
from sidx.testing.kits import kit_of
from sidx.testing.protocols import Plugin, chosen_protocols
from sidx.testing.snapshots import FAILURES, Record, position_columns, snapshot_text

observers: list[Callable[[Store, Protocol], None]] = []
"""Each is shown every database after its backfill. `sidx plugin check` learns from them what the fixtures reach."""


class Decoded(Mapping[str, list[Record]]):
    """The rows of the plugins' tables and views, by name, in the order of the chain.

    The database is open only during a query, because a process can hold one at a time. Views of state take long to
    plan, so each is read when it is first asked for, which is such a query.
    """

    def __init__(self, protocols: list[Protocol], fixtures: Iterable[Fixture], network: str | None) -> None:
        self.protocols = protocols
        self.folder = Path(tempfile.mkdtemp(prefix="sidx-test-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.location = str(self.folder / "db")
        """For `sidx.Indexer` or `--db`, while this object lives."""
        paths, network = write_fixtures(protocols, fixtures, self.folder, network)
        with open_store(self.location, network) as db:
            ingest(db, db.chain.open_sources(paths, network, SourceOptions()), datasets=_datasets(db, protocols))
            self._rows = _backfilled(db, protocols)
        self._names = _shown(protocols)

    def __getitem__(self, name: str) -> list[Record]:
        self._read([name] if name in self._names else [])
        return self._rows[name]

    def _read(self, names: list[str]) -> None:
        if unread := [name for name in names if name not in self._rows]:
            with open_store(self.location, None) as db:
                self._rows |= _all_records(db, unread)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def failures(self) -> list[Record]:
        return self[FAILURES]

    @property
    def text(self) -> str:
        """What a snapshot holds. A plugin that another depends on has snapshots of its own."""
        read = {name for protocol in self.protocols for name in protocol.depends_on}
        self._read(names := _shown([protocol for protocol in self.protocols if protocol.name not in read]))
        return snapshot_text({name: self[name] for name in names}, self.protocols[0].language.naming)

    def pick(self, name: str, *columns: str) -> list[Any]:
        """A tuple of some columns for each row of a table, or the plain values of one column."""
        return list(map(itemgetter(*columns), self[name]))

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """Named tuples, as from `Indexer.query`."""
        with open_store(self.location, None) as db:
            return list(Result(Statement.prepare(db, sql, parameters or {})))


def decode(
    plugins: Plugin | Iterable[Plugin],
    *fixtures: Fixture,
    contracts: Mapping[str, ByVersion] | None = None,
    wasm: Mapping[str, ByVersion] | None = None,
    network: str | None = None,
) -> Decoded:
    """Ingest the fixtures and backfill the plugins: names of installed ones, or `Protocol` objects.

    A fixture is a path that `sidx ingest` reads, or anything from the builders. Events, operations and transactions
    that are in no ledger share ledger 1000. `contracts` and `wasm` add to roles, as `sidx.toml` does; where several
    plugins have the role, write `plugin.role`. The network is that of the built ledgers, else the first on which a
    plugin has members.
    """
    return Decoded(chosen_protocols(plugins, {"contracts": contracts or {}, "wasm": wasm or {}}), fixtures, network)


def decode_cases(plugin: Plugin, cases: Mapping[str, Iterable[Fixture]], **options: Any) -> Callable[..., list[Any]]:
    """Decode each case as one operation, in a ledger of its own. The options are those of `decode`.

    The result is called with a case's name, a table and columns, and picks among that case's rows.
    """
    protocols = chosen_protocols(plugin, {kind: options.get(kind) or {} for kind in ("contracts", "wasm")})
    language = protocols[0].language
    kit, column = kit_of(language.chain), language.naming.name("ledger")
    chain = kit.new_chain(network_for(protocols, options.get("network")))
    ledgers = {case: kit.number_of(chain.add(kit.builders.transaction(*effects))) for case, effects in cases.items()}
    decoded = decode(plugin, chain, **options)

    def pick(case: str, table: str, *columns: str) -> list[Any]:
        ledger = ledgers[case]
        return [itemgetter(*columns)(row) for row in decoded[table] if row[column] == ledger]

    return pick


def _datasets(db: Store, protocols: list[Protocol]) -> set[str]:
    """Those of a new database, and any other that a step reads."""
    steps = [step for protocol in protocols for parser in protocol.parsers for step in parser.steps]
    read = {step.emitters.language.datasets[step.input] for step in steps}
    return read | {dataset.name for dataset in db.chain.datasets if dataset.is_default}


def _backfilled(db: Store, protocols: list[Protocol]) -> dict[str, list[Record]]:
    empty = {name for protocol in protocols for name in _left_empty(protocol, Projector(db, protocol).catch_up().rows)}
    for observer, protocol in product(observers, protocols):
        observer(db, protocol)
    unread = empty.union(*map(_of_state, protocols))
    return {name: [] for name in empty} | _all_records(db, [name for name in _shown(protocols) if name not in unread])


def _of_state(protocol: Protocol) -> set[str]:
    """The `Latest` views, and those that read one."""
    names = {view.name for view in protocol.latest}
    for view in protocol.views:
        if names.intersection(re.findall(r"\w+", view.sql)):
            names.add(view.name if isinstance(view, View) else view.row.__table__.name)
    return names


def _all_records(db: Store, names: list[str]) -> dict[str, list[Record]]:
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(names, pool.map(partial(_records, db), names), strict=True))


def _left_empty(protocol: Protocol, written: Mapping[str, int]) -> list[str]:
    """The tables that need no query, which would cost more to plan than to run."""
    seeded = [seeds.table for seeds in protocol.seeds]
    return [table.name for table in protocol.tables if not written.get(table.name) and table not in seeded]


def _shown(protocols: list[Protocol]) -> list[str]:
    names = [table.name for protocol in protocols for table in protocol.tables]
    views = [view for protocol in protocols for view in protocol.views]
    names += [view.name if isinstance(view, View) else view.row.__table__.name for view in views]
    return [*dict.fromkeys(names), FAILURES]


def _records(db: Store, name: str) -> list[Record]:
    """Trades are as the plugins give them, so that a snapshot does not change with what sidx looks up."""
    result = Result(Statement.prepare(db, f"SELECT * FROM `{PLAIN_TRADES if name == TRADES else name}`", {}))
    columns = result.columns
    records = [dict(zip(columns, row, strict=True)) for row in result]
    position = position_columns(db.chain.naming)
    return sorted(records, key=lambda record: ([record.get(column) or 0 for column in position], repr(record)))
