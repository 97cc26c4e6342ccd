"""What the front page shows. Its statements are few, however many tables there are."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import and_
from typing import Self

from sidx.audit.coverage import LakeCoverage
from sidx.audit.state import StateCoverage
from sidx.chain import LEDGERS
from sidx.compiler.schema import FAILURES
from sidx.ranges import Spans
from sidx.server.catalogue import Snapshot, Table
from sidx.server.page.reading import Excerpt, Reader, stored_rows

PREVIEWS = 3


@dataclass(frozen=True)
class Plugin:
    name: str
    tables: list[Table]
    whole: Spans
    """The ledgers in which all its tables are complete. One that no loaded dataset feeds is left out."""
    decoded: Spans
    """Those of which any table has been decoded."""


@dataclass(frozen=True)
class Overview:
    snapshot: Snapshot
    lake: LakeCoverage
    state: StateCoverage | None
    last_close_time: datetime | None
    plugins: list[Plugin]
    failures: list[tuple[str, str, int]] | None
    """Counted by plugin and reason, unless that was too costly."""
    latest: list[Excerpt]

    @classmethod
    def read(cls, reader: Reader) -> Self:
        snapshot, db = reader.snapshot, reader.snapshot.db
        lake, plugins = LakeCoverage.read(db), plugins_of(snapshot)
        last = lake.owners.within(Spans.between(lake.owners.spans.last if lake.owners else 0))
        closed = reader.rows(f"SELECT maxOrNull(ledger_close_time) FROM {LEDGERS} WHERE {last.sql_filter()}")
        counting = f"SELECT plugin, reason, count() AS n FROM {FAILURES} GROUP BY ALL ORDER BY n DESC, plugin, reason"
        failures = reader.rows(counting) if plugins and FAILURES in snapshot.tables else []
        sizes = Counter({table: stored_rows(snapshot, table) or 0 for each in plugins for table in each.tables})
        busiest = [table for table, size in sizes.most_common(PREVIEWS) if size]
        if not busiest and lake.owners:
            busiest = [snapshot.table(db.chain.events.name)]
        latest = [reader.preview(table) for table in busiest]
        return cls(snapshot, lake, StateCoverage.read(db), closed[0][0] if closed else None, plugins, failures, latest)


def plugins_of(snapshot: Snapshot) -> list[Plugin]:
    tables: dict[str, list[Table]] = defaultdict(list)
    for table in sorted(snapshot.tables.values(), key=lambda table: table.kind == "view"):
        if table.plugin:
            tables[table.plugin].append(table)
    plugins = {name: _plugin(snapshot, name, own) for name, own in tables.items()}
    # One that only adds to shared views has no table. Its line of failures says which ledgers were checked.
    for line in snapshot.tables[FAILURES].lines if FAILURES in snapshot.tables else ():
        name, checked = line.partition("_failures@")[0], snapshot.owners[line].spans
        plugins.setdefault(name, Plugin(name, [], Spans(list(checked)[:1]), checked))
    return [plugins[name] for name in sorted(plugins)]


def _plugin(snapshot: Snapshot, name: str, tables: list[Table]) -> Plugin:
    counted = [table for table in tables if table.kind == "table"] or tables
    wholes = [Spans([whole]) for table in counted if (whole := snapshot.whole(table))]
    decoded = Spans.union(snapshot.owners[line].spans for table in counted for line in table.lines)
    return Plugin(name, tables, reduce(and_, wholes) if wholes else Spans(), decoded)
