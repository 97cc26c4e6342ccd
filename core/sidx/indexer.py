"""The public API: everything that the command line does."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidx.chains.choosing import network_name, parse_address
from sidx.errors import BoundsError, DatabaseMissingError, SettingsError, SidxError, SourceError
from sidx.lake.bounds import Bound, bounds_in_lake, bounds_in_sources, parse_bound
from sidx.ranges.spans import Progress
from sidx.session import PathText, Session

if TYPE_CHECKING:
    from sidx.audit.repair import RepairReport
    from sidx.audit.status import Status
    from sidx.audit.validation import Validation
    from sidx.authoring.capture import Capture
    from sidx.authoring.checking import Check
    from sidx.authoring.fetching import Access
    from sidx.authoring.inspection import Inspection
    from sidx.authoring.overview import Overview
    from sidx.authoring.scaffold.project import NewPlugin
    from sidx.authoring.toolkits import Account
    from sidx.chains.stellar.history.loading import SnapshotReport
    from sidx.exports.writing import ExportReport
    from sidx.lake import IngestReport
    from sidx.live import AfterCommit, Monitor
    from sidx.projector import BackfillReport
    from sidx.results.result import Result
    from sidx.server.stream.changes import Change
    from sidx.sources import Source
    from sidx.store import Store

log = logging.getLogger(__name__)


class Indexer(Session):
    """One database, and the jobs that run on it.

    `db`, `network` and any other setting override the `SIDX_*` variables, which override `sidx.toml` or the file named
    by `config`. The database is opened on first use, and for writing only by a job that writes.
    """

    def ingest(
        self,
        sources: PathText | Iterable[PathText],
        first: Bound = None,
        last: Bound = None,
        *,
        force: bool = False,
        datasets: Iterable[str] | None = None,
        progress: Progress | None = None,
        threads: int | None = None,
        only: str | Iterable[str] | None = None,
    ) -> "IngestReport":
        """Load what the sources hold and the lake does not.

        `progress` is given the ledgers done and their total. `threads` chunks are read at a time, or one for each core.
        `only` names plugins and contracts, and loads just their events, from an RPC.
        """
        from sidx.lake import ingest

        if only is not None:
            selecting = self._selecting(sources, self._choice(only, datasets), progress)
            return selecting.ingest(*selecting.bounds(first, last), force)
        db, opened = self.writer(), self.sources(sources)
        bounds = bounds_in_sources(db, opened, first, last)
        report = ingest(db, opened, bounds.first, bounds.last, force, datasets, progress, threads=threads)
        self._search(db, opened)
        return report

    def snapshot(
        self, archive: PathText, at: int | str | None = None, *, force: bool = False, progress: Progress | None = None
    ) -> "SnapshotReport":
        """Load the whole state at a checkpoint of a Stellar history archive, which is a folder or a URL.

        By default that is the last that the lake's ledgers join on to. `progress` is given MB read and their total.
        """
        from sidx.chains.stellar.history.loading import snapshot
        from sidx.sources import SourceOptions

        if not isinstance(ledger := parse_bound(at), int | None):
            raise BoundsError(f"{at} is not a ledger. A snapshot is taken at the number of a checkpoint")
        options = SourceOptions.of(self.settings, self.stop)
        return snapshot(self.writer(), os.fspath(archive), ledger, force, options, progress)

    def _search(self, db: "Store", sources: "list[Source]") -> None:
        """Find the contracts older than the lake, for the plugins that are active or that the settings name."""
        from sidx.sources import LedgerSource

        for source in (each for each in sources if isinstance(each, LedgerSource) and each.can_search):
            from sidx.projector import active_plugins
            from sidx.projector.searching import search

            names = {*active_plugins(db), *self.settings.plugins}
            try:
                search(db, source, filter(None, map(self._extended_registry(db).find, names) if names else ()))
            except SourceError as error:
                log.warning("contracts older than the lake are not known yet, because the search failed: %s", error)

    def backfill(
        self,
        plugin: str,
        first: Bound = None,
        last: Bound = None,
        *,
        force: bool = False,
        progress: Progress | None = None,
    ) -> "BackfillReport":
        """Create or migrate a plugin's tables, and decode what is missing or stale.

        `force` decodes everything within the bounds again, and switches to changed tables even if they lose rows.
        """
        outcome = self.backfill_all([plugin], first, last, force=force, progress=progress)[plugin]
        if isinstance(outcome, SidxError):
            raise outcome
        return outcome

    def backfill_all(
        self,
        plugins: Iterable[str],
        first: Bound = None,
        last: Bound = None,
        *,
        force: bool = False,
        progress: Progress | None = None,
    ) -> "dict[str, BackfillReport | SidxError]":
        """Backfill several plugins, two at a time, and those that they depend on, which `force` does not reach.

        One that fails has its error for a report, and stops only those that depend on it.
        """
        from sidx.projector.backfills import backfill_all
        from sidx.projector.searching import warn_of_unsearched

        names = [self.protocol(name).name for name in plugins]  # A wrong name must not leave a new database behind.
        db = self.writer()
        needed = self.registry.with_dependencies(names)
        registry, span = self._extended_registry(db, needed), bounds_in_lake(db, first, last).span
        protocols = [registry.get(name) for name in needed]
        reports = backfill_all(db, protocols, span, names if force else (), progress, self.require_members)
        warn_of_unsearched(db, protocols)
        return reports

    def drop_plugin(self, plugin: str) -> list[str]:
        """Delete a plugin's tables and views, whose names it returns. The plugin need not be installed."""
        from sidx.projector import drop_plugin

        return drop_plugin(self.writer(), plugin)

    def follow(
        self,
        source: PathText,
        first: Bound = None,
        last: Bound = None,
        *,
        plugins: Iterable[str] | None = None,
        keep: int | None = None,
        force: bool = False,
        datasets: Iterable[str] | None = None,
        after_commit: "AfterCommit | None" = None,
        monitor: "Monitor | None" = None,
        only: str | Iterable[str] | None = None,
    ) -> None:
        """Load and decode each new ledger, and heal what lies behind, until `last` is reached or `stop` is set.

        With `keep`, only so many of the latest ledgers stay, and `force` lets it delete history that was loaded without
        it. `after_commit` is given the plugin, or None for the lake, and the first and last ledger that became visible.
        `only` is as for `ingest`, and the plugins that it names are followed.
        """
        from sidx.live.follower import follow
        from sidx.live.monitoring import Monitor
        from sidx.live.run import Run
        from sidx.projector import active_plugins

        if keep is not None and keep < 1:
            raise SettingsError(f"keep must be at least 1 ledger, not {keep}")
        named = None if plugins is None else list(self.registry.with_dependencies(plugins))
        monitor = self.health = monitor or Monitor()

        def prepare() -> Run:
            from sidx.lake.tables import datasets_to_load

            choice = None if only is None else self._choice(only, datasets)
            selecting = self._selecting(source, choice, None) if choice else None
            db, (opened, *others) = self.writer(), [selecting.source] if selecting else self._ledger_sources(source)
            if others:
                raise SourceError(f"{opened.name} is one of {len(others) + 1} sources, and only one can be followed")
            run = Run(
                db,
                opened,
                [],
                *(selecting.bounds(first, last) if selecting else bounds_in_sources(db, [opened], first, last)),
                keep=keep,
                force=force,
                datasets=datasets_to_load(db, datasets),
                only=choice,
                rate_limit=self.settings.rpc_rate_limit,
                listeners=[self._call_hooks, *filter(None, [after_commit])],
                monitor=monitor,
                stop=self.stop,
            )
            registry = self._extended_registry(db, active_plugins(db) if named is None else named)
            for name in named or ():
                self.require_members(name)
            return run.with_plugins(registry, named)

        follow(prepare, monitor, self.stop)

    def _call_hooks(self, plugin: str | None, first: int, last: int) -> None:
        from sidx.registry import plugin_manager

        plugin_manager().hook.after_commit(indexer=self, plugin=plugin, first=first, last=last)

    def serve(self, port: int = 8080, host: str = "127.0.0.1", *, public: bool = False) -> None:
        """Serve the tables over HTTP until `stop` is set."""
        from sidx.ranges import CommitLog

        with self.serving(port, host, public=public):
            CommitLog(self.reader())  # Refuses a database that is absent, or of an older format.
            self.stop.wait()

    def serving(
        self, port: int = 8080, host: str = "127.0.0.1", *, public: bool = False
    ) -> AbstractContextManager[str]:
        """Serve the tables during a `with` block, which is given the URL and may run any job. Port 0 takes a free one.

        Any address but loopback needs the setting `serve_token`, or else `public`.
        """
        from sidx.server.listening import serving

        self._is_serving = True
        return serving(self._service(), self.settings, host, port, public)

    def serving_metrics(self, port: int, host: str = "127.0.0.1") -> AbstractContextManager[str]:
        """The same for `/health` and `/metrics` alone, with no token."""
        from sidx.server.listening import serving_metrics

        return serving_metrics(self._service(), self.settings, host, port)

    def status(self) -> "Status":
        """Coverage, lag and failures, from the commit log."""
        from sidx.audit.status import status

        db = self.reader()
        return status(db, self._extended_registry(db), network_name(db.passphrase))

    def validate(self, first: Bound = None, last: Bound = None) -> "Validation":
        """Check the lake and the active plugins' tables. It writes nothing."""
        from sidx.audit.validation import validate

        db = self.reader()
        return validate(db, self._extended_registry(db), *bounds_in_lake(db, first, last))

    def repair(
        self,
        sources: PathText | Iterable[PathText],
        first: Bound = None,
        last: Bound = None,
        *,
        force: bool = False,
        progress: Progress | None = None,
        only: str | Iterable[str] | None = None,
    ) -> "RepairReport":
        """Load and decode again what `validate` finds, or with `force` everything within the bounds.

        With `only`, as for `ingest`, the ledgers that are not whole get just those events.
        """
        from sidx.audit.repair import Repair
        from sidx.projector import active_plugins

        selecting = None if only is None else self._selecting(sources, self._choice(only), progress)
        db, opened = self.writer(), [selecting.source] if selecting else self._ledger_sources(sources)
        registry = self._extended_registry(db, active_plugins(db))
        bounds = bounds_in_sources(db, opened, first, last)
        return Repair(db, registry, opened, progress, selecting).run(bounds.first, bounds.last, force)

    def query(self, sql: str, parameters: Mapping[str, Any] | None = None) -> "Result":
        """One statement that reads. Each `{name:Type}` in it takes its value from `parameters`."""
        from sidx.results.result import Result
        from sidx.results.statement import Statement

        return Result(Statement.prepare(self.reader(), sql, parameters or {}))

    def changes(
        self,
        tables: str | Iterable[str],
        after: str | None = None,
        *,
        first: int | str | None = None,
        wait: bool = True,
    ) -> "Iterator[Change]":
        """The rows to add and the ledgers to take back, for a copy of the tables to equal them, until `stop` is set.

        It goes on `after` a change's cursor. Without one it starts at the ledger `first`, at `now`, or at the
        beginning. Without `wait` it ends once it has given all there is.
        """
        from sidx.server.stream.changes import changes

        self._is_serving = self._is_serving or wait
        names = tables.split(",") if isinstance(tables, str) else tables
        return changes(self.reader, names, after, first, self.settings.serve_timeout, wait, self.stop)

    def export(
        self, folder: PathText, first: Bound = None, last: Bound = None, *, progress: Progress | None = None
    ) -> "ExportReport":
        """Write the lake to a new folder, as Parquet files that `ingest` reads."""
        from sidx.exports.writing import export

        db = self.reader()
        return export(db, Path(folder).expanduser(), bounds_in_lake(db, first, last).span, progress)

    def plugin_sql(self, plugin: str, table: str | None = None, *, ddl: bool = False) -> str:
        """The statements that fill a plugin's tables, or one of them. With `ddl`, those that create them come first."""
        from sidx.compiler import script

        return script(self.protocol(plugin), self.passphrase, table, ddl)

    def new_plugin(
        self,
        name: str,
        directory: PathText | None = None,
        *,
        wasm: PathText | Iterable[PathText] | None = None,
        abi: PathText | Iterable[PathText] | None = None,
        contracts: Iterable[str] = (),
        source: PathText | None = None,
    ) -> "NewPlugin":
        """Write a plugin's project, from the specs in `wasm`, what the lake holds of `contracts`, or a starter.

        `wasm` is a contract's code or its saved interface. Several files of code become as many versions. On an
        EVM chain, `abi` takes its place: an ABI, or a Foundry or Hardhat artifact. `source` is as for `inspect`.
        The database is closed first, since the fixtures are decoded in one of their own. It reopens when next used.
        """
        from sidx.authoring.scaffold.project import new_plugin

        return new_plugin(name, directory, wasm, contracts, self._access(source), abi)

    def plugin_docs(self, out: PathText, plugins: Iterable[str] = ()) -> list[Path]:
        """Write `NAME.md` in `out` for the plugins, or for all. The database is closed first, as by `new_plugin`."""
        from sidx.authoring.pages import write_pages

        self.close()
        return write_pages([plugins] if isinstance(plugins, str) else plugins, Path(out).expanduser())

    def inspect(
        self, contract: str | None = None, *, source: PathText | None = None
    ) -> "Inspection | Account | Overview":
        """A contract's code, calls, storage and events, and what each plugin makes of them.

        For an account it gives its activity, and for no address the busiest contracts. `source` is an RPC node that
        adds a contract's code, instance and recent events. The lake is not changed.
        """
        from sidx.authoring.inspection import inspect
        from sidx.authoring.overview import overview

        addresses = [] if contract is None else [parse_address(contract)]
        with self._access(source).reading(addresses) as (open_lake, fetched):
            protocols = self._extended_registry(db := open_lake()).protocols.values()
            if not addresses:
                return overview(db, protocols)
            return inspect(db, protocols, addresses[0], fetched.get(addresses[0]))

    def _access(self, source: PathText | None) -> "Access":
        from sidx.authoring.fetching import Access
        from sidx.sources import SourceOptions

        return Access(self.passphrase, self.reader, self.close, source, SourceOptions.of(self.settings, self.stop))

    def check_plugin(self, plugin: str) -> "Check":
        """Parsers that overlap or have no fixture and, if there is a lake, what the plugin misses in it."""
        from sidx.authoring.checking import check

        protocol = self.protocol(plugin)
        try:
            return check(protocol, self.reader())
        except DatabaseMissingError:
            return check(protocol, None)

    def capture_fixtures(self, plugin: str, folder: PathText | None = None, *, force: bool = False) -> "Capture":
        """Write real fixtures for each parser and version, by default to `fixtures` in the plugin's package."""
        from sidx.authoring.capture import capture, fixtures_folder

        protocol = self.protocol(plugin)
        chosen = Path(folder).expanduser() if folder else fixtures_folder(self.registry.modules[plugin])
        return capture(self.reader(), protocol, chosen, force)
