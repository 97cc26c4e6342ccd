"""Runs fixtures through the real ingest and a plugin's generated SQL, in a temporary database."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sidx.errors import PluginError

# pytest imports this module on every run, in any project, so the rest is imported where it is used.
if TYPE_CHECKING:
    from sidx.database import Database
    from sidx.language import Protocol
    from sidx.language.contracts import ByVersion
    from sidx.registry import Registry
    from sidx.testing.builders import Effect, Ledger, Operation, Transaction

Plugin: TypeAlias = "str | Protocol"
Fixture: TypeAlias = "str | os.PathLike[str] | Ledger | Transaction | Operation | Effect | Iterable[Fixture]"
Record: TypeAlias = dict[str, Any]

FAILURES = "decode_failures"

observers: "list[Callable[[Database, Protocol], None]]" = []
"""Each is shown every database after its backfill. `sidx plugin check` learns from them what the fixtures reach."""


class Decoded(Mapping[str, list[Record]]):
    """The rows of the plugins' tables and views, by name, in the order of the chain.

    The database is open only during a query, because a process can hold one at a time.
    """

    def __init__(self, protocols: "list[Protocol]") -> None:
        self.protocols = protocols
        self.folder = Path(tempfile.mkdtemp(prefix="sidx-test-"))
        self.location = str(self.folder / "db")
        """For `sidx.Indexer` or `--db`, while this object lives."""
        self._rows: dict[str, list[Record]] = {}
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def __getitem__(self, name: str) -> list[Record]:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def failures(self) -> list[Record]:
        return self[FAILURES]

    @property
    def text(self) -> str:
        """What a snapshot holds."""
        from sidx.testing.snapshots import snapshot_text

        return snapshot_text(self)

    def pick(self, name: str, *columns: str) -> list[Any]:
        """A tuple of some columns for each row of a table, or the plain values of one column."""
        return list(map(itemgetter(*columns), self[name]))

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """Named tuples, as from `Indexer.query`."""
        with self._opened() as db:
            return list(_result(db, sql, parameters).rows())

    @contextmanager
    def _opened(self, passphrase: str | None = None) -> "Iterator[Database]":
        from sidx.database import Database

        with Database.open(self.location, passphrase) as db:
            yield db

    def _load(self, paths: list[Path], passphrase: str) -> None:
        from sidx.lake import ingest
        from sidx.projector import Projector
        from sidx.sources import SourceOptions, open_sources

        with self._opened(passphrase) as db:
            ingest(db, open_sources(paths, passphrase, SourceOptions()))
            reports = [Projector(db, protocol).catch_up() for protocol in self.protocols]
            for observer, protocol in product(observers, self.protocols):
                observer(db, protocol)
            empty = {
                table.name
                for protocol, report in zip(self.protocols, reports, strict=True)
                for table in protocol.tables
                if not report.rows.get(table.name) and not any(seeds.table is table for seeds in protocol.seeds)
            }
            self._rows = {name: [] if name in empty else _records(db, name) for name in _shown(self.protocols)}


def decode(
    plugins: "Plugin | Iterable[Plugin]",
    *fixtures: Fixture,
    contracts: "Mapping[str, ByVersion] | None" = None,
    wasm: "Mapping[str, ByVersion] | None" = None,
    network: str | None = None,
) -> Decoded:
    """Ingest the fixtures and backfill the plugins: names of installed ones, or `Protocol` objects.

    A fixture is a path that `sidx ingest` reads, or anything from the builders. Events, operations and transactions
    that are in no ledger share ledger 1000. `contracts` and `wasm` add to roles, as `sidx.toml` does; where several
    plugins have the role, write `plugin.role`. The network is that of the built ledgers, else pubnet.
    """
    from sidx.testing.fixtures import write_fixtures

    decoded = Decoded(_protocols(plugins, {"contracts": contracts or {}, "wasm": wasm or {}}))
    decoded._load(*write_fixtures(fixtures, decoded.folder, network))
    return decoded


def _protocols(plugins: "Plugin | Iterable[Plugin]", added: Mapping[str, Mapping[str, Any]]) -> "list[Protocol]":
    from sidx.language import Protocol
    from sidx.registry import Registry

    registry = Registry()
    for plugin in [plugins] if isinstance(plugins, str | Protocol) else plugins:
        registry.add(_installed().get(plugin) if isinstance(plugin, str) else plugin)
    additions: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in registry.protocols}
    for kind, by_role in added.items():
        for role, items in by_role.items():
            owner = _owner_of(role, registry.protocols.values())
            additions[owner.name].setdefault(role.rpartition(".")[2], {})[kind] = items
    return [protocol.extended(additions[name]) for name, protocol in registry.protocols.items()]


def _owner_of(role: str, protocols: "Iterable[Protocol]") -> "Protocol":
    owners = {f"{protocol.name}.{name}": protocol for protocol in protocols for name in protocol.roles}
    found = [protocol for name, protocol in owners.items() if role in (name, name.partition(".")[2])]
    if len(found) != 1:
        raise PluginError(f"expected one role among {', '.join(owners)}, found {role}")
    return found[0]


@cache
def _installed() -> "Registry":
    from sidx.registry import Registry

    return Registry.load()


def _shown(protocols: "list[Protocol]") -> list[str]:
    from sidx.language.views import View

    names = [table.name for protocol in protocols for table in protocol.tables]
    views = [view for protocol in protocols for view in protocol.views]
    names += [view.name if isinstance(view, View) else view.row.__table__.name for view in views]
    return [*dict.fromkeys(names), FAILURES]


def _result(db: "Database", sql: str, parameters: Mapping[str, Any] | None = None) -> Any:
    from sidx.results.result import Result
    from sidx.results.statement import Statement

    return Result(Statement.prepare(db, sql, parameters or {}))


def _records(db: "Database", name: str) -> list[Record]:
    result = _result(db, f"SELECT * FROM `{name}`")
    records = [dict(zip(result.columns, row, strict=True)) for row in result.rows()]
    order = ("ledger", "tx_index", "op_index", "event_index", "item_index")
    return sorted(records, key=lambda record: ([record.get(column) or 0 for column in order], repr(record)))
