"""cryo-indexer's metrics and the fields of its /health, beside sidx's own."""

import threading
from collections.abc import Iterator
from math import ceil

from prometheus_client import Counter, Gauge, Metric

from sidx.chain import LAKE
from sidx.cryo.variables import Variables
from sidx.errors import DatabaseError
from sidx.live import Monitor
from sidx.ranges import CommitLog, Status
from sidx.store import Store
from sidx.text import public_name


class CryoMonitor(Monitor):
    """The datasets' figures are read from the commit log for each request, and so serve every operation."""

    def __init__(self, db: Store, variables: Variables) -> None:
        super().__init__()
        self._db, self._variables, registry = db, variables, self.registry
        self._lines = {dataset.name: dataset.tables[0].line for dataset in db.chain.datasets}
        self._indexed, self._failed, self._rows = (
            Counter(f"cryo_{name}", doc, ["dataset"], registry=registry)
            for name, doc in (
                ("blocks_indexed", "Blocks that were committed, in units of BATCH_SIZE."),
                ("blocks_failed", "Ranges that failed."),
                ("rows_inserted", "Rows that were committed."),
            )
        )
        self._highest, self._in_progress, self._lag = (
            Gauge(f"cryo_{name}", doc, ["dataset"], registry=registry)
            for name, doc in (
                ("highest_completed_block", "The number after the newest committed block."),
                ("ranges_in_progress", "Ranges that were begun and not finished."),
                ("chain_lag_blocks", "Blocks between the newest committed one and the node's head."),
            )
        )
        self._head = Gauge("cryo_chain_head_block", "The node's head.", registry=registry)
        self._reading = threading.Lock()
        self._totals: dict[tuple[Counter, str], float] = {}
        self._position = {"current_block": 0, "chain_head": 0, "lag_blocks": 0}
        registry.register(self)
        self._refresh()

    def collect(self) -> Iterator[Metric]:
        """The rounds' durations once more, under cryo-indexer's name."""
        durations = Metric("cryo_range_duration_seconds", "From seeing a block to its rows being visible.", "histogram")
        for rounds in self.round_seconds.collect():
            for sample in (each for each in rounds.samples if not each.name.endswith("_created")):
                labels = sample.labels | {"dataset": "all", "operation": "extract_and_load"}
                durations.add_sample(sample.name.replace(rounds.name, durations.name), labels, sample.value)
        yield durations

    def problems(self) -> dict[str, str]:
        problems = super().problems()
        if self._variables.operation != "continuous":
            del problems["follow"]  # A job has no rounds.
        return problems

    def metrics(self) -> bytes:
        self._refresh()
        return super().metrics()

    def health(self) -> dict[str, object]:
        self._refresh()
        problems, variables = self.problems(), self._variables
        return super().health() | {
            "status": "error" if problems else "ok",
            "clickhouse_connected": "database" not in problems,
            "rpc_connected": not problems.get("tip", "").startswith(f"{public_name(variables.eth_rpc_url)}:"),
            **self._position,
            "operation": variables.operation,
            "datasets": sorted(variables.chosen - {"withdrawals"}),
        }

    def _refresh(self) -> None:
        with self._reading:
            try:
                self._read_log()
            except DatabaseError as error:
                self.failed("database", str(error))
            else:
                self.succeeded("database")

    def _read_log(self) -> None:
        variables, size, ends = self._variables, self._variables.batch_size, []
        lines = CommitLog(self._db).lines([LAKE, *(self._lines[name] for name in variables.chosen)])
        failed, begun = (
            sum(ceil(span.count / size) for span, entry in lines[LAKE].unfinished if entry.status == status)
            for status in (Status.FAILED, Status.PROCESSING)
        )
        for name in variables.chosen - {"withdrawals"}:
            owners = lines[self._lines[name]].owners
            ends.append(owners.complete.last + 1 if owners.complete else 0)
            self._highest.labels(name).set(ends[-1])
            self._in_progress.labels(name).set(begun)
            totals = {self._indexed: owners.complete.count / size, self._failed: failed, self._rows: owners.rows}
            for counter, total in totals.items():
                # A total falls in a reorg, which a counter must not.
                counter.labels(name).inc(max(total - self._totals.get((counter, name), total), 0))
                self._totals[counter, name] = total
        self._position["current_block"] = max(min(ends) - 1, 0)
        if confirmed := next(iter(self.source_ledger.collect())).samples[0].value:
            head = self._position["chain_head"] = int(confirmed) + variables.confirmation_blocks
            lag = self._position["lag_blocks"] = max(head + 1 - min(ends), 0)
            self._head.set(head)
            self._lag.labels("all").set(lag)
