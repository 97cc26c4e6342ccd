"""cryo-indexer's five operations, each as jobs of an `Indexer`."""

import logging
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sidx.audit.coverage import LakeCoverage
from sidx.audit.problems import Kind, problems_in
from sidx.audit.repair import RepairReport
from sidx.audit.validation import Validation
from sidx.cryo.variables import Variables
from sidx.cryo.views import create_views
from sidx.database.engine import CORES
from sidx.errors import FOREIGN_DATABASE, OTHER_NETWORK, DatabaseError, SourceError
from sidx.indexer import Indexer
from sidx.lake import IngestReport
from sidx.lake.bounds import bounds_in_lake
from sidx.lake.tables import holding
from sidx.live import Monitor
from sidx.ranges import Spans
from sidx.ranges.spans import Progress
from sidx.sources import SourceOptions
from sidx.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Operations:
    indexer: Indexer
    variables: Variables
    progress: Progress | None = None

    def open(self) -> Store:
        """The database. Unless the operation only reads, it is created if need be, and given the views."""
        variables = self.variables
        try:
            if variables.operation == "validate":
                return self.indexer.reader()
            self._check_node()
            db = self.indexer.writer()
        except DatabaseError as error:
            if error.code != FOREIGN_DATABASE:
                raise
            raise DatabaseError(
                f"{error} in CLICKHOUSE_DATABASE. Nothing was changed. sidx does not take over cryo-indexer's tables: "
                "load a second database beside them, and then point their readers at it"
            ) from None
        # A job with another BATCH_SIZE must not move the ranges that the follower's alerts count on.
        create_views(db, variables.batch_size, renew=variables.operation == "continuous")
        return db

    def _check_node(self) -> None:
        """Before a new database is bound to a network for good."""
        indexer = self.indexer
        options = SourceOptions.of(indexer.settings, indexer.stop)
        try:
            indexer.chain.open_sources([self.variables.eth_rpc_url], indexer.passphrase, options)[0].latest()
        except SourceError as error:
            if error.code != OTHER_NETWORK:
                raise
            raise SourceError(str(error).replace("--network", "NETWORK_NAME")) from None

    def continuous(self, monitor: Monitor, keep: int | None = None) -> None:
        """Without a START_BLOCK it looks after all that was begun, or in a new database after the whole chain."""
        variables, lake = self.variables, LakeCoverage.read(self.indexer.writer())
        begun = lake.window.first if lake.window else 0
        # With no first block, a dataset that began later than the others is not loaded for the blocks before it.
        first = variables.start_block or (None if begun in lake.complete else begun)
        self.indexer.follow(variables.eth_rpc_url, first, keep=keep, datasets=variables.chosen, monitor=monitor)

    def historical(self) -> IngestReport:
        return self._ingest(self.variables.start_block, self.variables.end_block - 1, self.variables.chosen)

    def maintain(self) -> RepairReport:
        return self._mend(*self.variables.bounds)

    def auto_maintain(self) -> RepairReport:
        """The hours are counted back from the newest block's time."""
        db = self.indexer.writer()
        [(newest,)] = db.rows("SELECT toUInt32(max(ledger_close_time)) FROM ledgers")
        since = datetime.fromtimestamp(max(newest - 3600 * self.variables.auto_maintain_lookback_hours, 0), UTC)
        return self._mend(None, None, floor=bounds_in_lake(db, since, None).span.first if newest else 0)

    def validate(self) -> Validation:
        first, last = self.variables.bounds
        return self._with_datasets(self.indexer.validate(first, last), first)

    def _mend(self, first: int | None, last: int | None, floor: int = 0) -> RepairReport:
        """Load what the datasets lack, and then repair. A gap that cannot be filled stops no other."""
        lake = LakeCoverage.read(self.indexer.writer(), first, last)
        window, loaded = lake.window & Spans.between(floor), Spans()
        gaps = self._gaps(lake, first)
        for span in Spans.union(gaps.values()) & window:
            datasets = frozenset(name for name, lacking in gaps.items() if any(lacking.clip(span)))
            try:
                loaded |= self._ingest(span.first, span.last, datasets).loaded
            except SourceError as error:
                log.warning("%s", error)
        bounds = (window.first, window.last) if window else (first, last)
        report = self.indexer.repair(self.variables.eth_rpc_url, *bounds, progress=self.progress)
        return replace(
            report, reloaded=report.reloaded | loaded, remaining=self._with_datasets(report.remaining, first)
        )

    def _with_datasets(self, found: Validation, first: int | None) -> Validation:
        """To sidx itself, a dataset lacks only the blocks between its own first and last."""
        lake = LakeCoverage.read(self.indexer.reader(), first)
        lacking = [
            problem
            for name, gaps in self._gaps(lake, first).items()
            for problem in problems_in((gaps & lake.complete & found.ledgers) - lake.holes(name), Kind.MISSING, name)
        ]
        return replace(found, problems=found.problems + lacking)

    def _gaps(self, lake: LakeCoverage, first: int | None) -> dict[str, Spans]:
        """By dataset. Without `first`, one that began later than the others does not lack their blocks before it."""
        gaps = {}
        for name in sorted(self.variables.chosen):
            held = holding(lake.owners, frozenset([name]))
            earlier = lake.complete & Spans.between(last=held.first) if held and first is None else Spans()
            gaps[name] = lake.window - held - earlier
        return gaps

    def _ingest(self, first: int, last: int, datasets: frozenset[str]) -> IngestReport:
        variables = self.variables
        threads = min(variables.workers * variables.max_concurrent_requests, CORES)
        return self.indexer.ingest(
            variables.eth_rpc_url, first, last, datasets=datasets, progress=self.progress, threads=threads
        )
