"""Gives each of the lake's tables its own line in the log, and withdraws the claims that format 1 cannot prove.

Format 1 had one line for five tables of Stellar, and named `classic` and `fees` also where the meta had no such events.
Every piece keeps its attempt, so no decoded table goes stale.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sidx.chain import LAKE, LEDGERS, LakeTable
from sidx.ranges import Commit, CommitLog, Span, Spans, Status
from sidx.store.schema import table_names
from sidx.store.store import Store
from sidx.store.tables import view_select

_UNPROVEN = frozenset({"classic", "fees"})

_Piece = tuple[Span, frozenset[str]]


def migrate(db: Store) -> None:
    existing = table_names(db)
    tables = [table for table in db.chain.tables if table.storage in existing]
    if LEDGERS in existing:
        later = [table.count_column for table in db.chain.tables if table.count_column and table not in tables]
        if counts := ", ".join(f"ADD COLUMN IF NOT EXISTS {name} UInt32 CODEC(ZSTD(1))" for name in later):
            db.command(f"ALTER TABLE {LEDGERS} {counts}")
        _split(db, [table for table in tables if table.count_column])
    for table in tables:
        if table.indexes:
            indexes = ", ".join(f"ADD INDEX IF NOT EXISTS {index}" for index in table.indexes)
            db.command(f"ALTER TABLE {table.storage} {indexes}")
        if table.staging in existing:
            db.command(f"ALTER TABLE {table.staging} DROP COLUMN IF EXISTS tx_hash")
        if table.name in existing:
            db.command(f"CREATE OR REPLACE VIEW {table.name} AS\n{view_select(table)}")


def _split(db: Store, tables: list[LakeTable]) -> None:
    """Split the entries whose attempt is in no table's line yet. One insert does so for all the commits."""
    log = CommitLog(db)
    entries = log.entries([LAKE, *(table.line for table in tables)])
    done = {entry.attempt for entry in entries if entry.dataset != LAKE}
    old = [entry for entry in entries if entry.attempt not in done]
    log.record(replace(each, dataset=table.line) for each in old if each.status == Status.DROPPED for table in tables)
    cuts = _cut(db, [entry for entry in old if entry.status == Status.COMMITTED], tables)
    counts = _Counts(db, tables, [span for pieces in cuts.values() for span, _ in pieces])

    def by_table(commit: Commit, span: Span, absent: frozenset[str]) -> Iterator[Commit]:
        headers, *rows = counts.of(commit.attempt, span)
        yield replace(commit, span=span, rows=headers, context=",".join(sorted(absent)))
        # An event file has headers and events alone.
        written = [db.chain.events] if commit.is_excerpt else db.chain.tables_of(commit.parts)
        for table, count in zip(tables, rows, strict=True):
            if table in written:
                parts = commit.parts & db.chain.datasets_of(table)
                context = ",".join(sorted(absent & parts))
                yield replace(commit, dataset=table.line, span=span, rows=count, parts=parts, context=context)

    log.recut(
        {commit: [new for piece in pieces for new in by_table(commit, *piece)] for commit, pieces in cuts.items()}
    )


def _cut(db: Store, commits: list[Commit], counted: list[LakeTable]) -> dict[Commit, list[_Piece]]:
    """Each commit's pieces, with the datasets that are not proven to have been in their source.

    Only meta with asset events has fee charges, which stand at transaction 0. A ledger without transactions has none
    in any meta, so one that has no rows at all, and lies between proven ones, goes with them.
    """
    is_claimed = any(commit.parts & _UNPROVEN for commit in commits) and db.chain.events in counted
    charged = _runs(db, db.chain.events.storage, "tx_index = 0") if is_claimed else {}
    rows = " + ".join(str(table.count_column) for table in counted)
    filled = _runs(db, LEDGERS, f"{rows} > 0") if is_claimed else {}
    anywhere = Spans.union(charged.values())
    cuts = {}
    for commit in commits:
        whole, claimed = Spans([commit.span]), commit.parts & _UNPROVEN
        doubted = whole - charged.get(commit.attempt, Spans()) if claimed else Spans()
        if doubted != whole:
            doubted = Spans(
                gap
                for gap in doubted
                if any(filled[commit.attempt].clip(gap)) or not (gap.first - 1 in anywhere and gap.last + 1 in anywhere)
            )
        cuts[commit] = [*((span, frozenset[str]()) for span in whole - doubted), *((span, claimed) for span in doubted)]
    return cuts


def _runs(db: Store, storage: str, condition: str) -> dict[int, Spans]:
    """By attempt, the ledgers that have such a row. In a run of ledgers, each is equally far above its rank."""
    found: dict[int, list[Span]] = defaultdict(list)
    for attempt, first, last in db.rows(
        "SELECT _attempt, min(ledger), max(ledger) FROM ("
        "SELECT _attempt, ledger, ledger - row_number() OVER (PARTITION BY _attempt ORDER BY ledger) AS run "
        f"FROM (SELECT DISTINCT _attempt, ledger FROM {storage} WHERE {condition})) GROUP BY _attempt, run"
    ):
        found[attempt].append(Span(first, last))
    return defaultdict(Spans, {attempt: Spans(spans) for attempt, spans in found.items()})


class _Counts:
    """The headers of some spans, and the rows that those say each table has."""

    def __init__(self, db: Store, tables: list[LakeTable], spans: list[Span]) -> None:
        edges = sorted({0, *(edge for span in spans for edge in (span.first, span.last + 1))})
        sums = ", ".join(["count()", *(f"sum({table.count_column})" for table in tables)])
        self._width = len(tables) + 1
        self._rows = db.rows(
            f"SELECT _attempt, roundDown(toUInt64(ledger), {edges}) AS first, {sums} FROM {LEDGERS} "
            "GROUP BY _attempt, first ORDER BY _attempt, first"
        )

    def of(self, attempt: int, span: Span) -> list[int]:
        low = bisect_left(self._rows, (attempt, span.first), key=lambda row: row[:2])
        high = bisect_right(self._rows, (attempt, span.last), key=lambda row: row[:2])
        return [sum(row[2 + column] for row in self._rows[low:high]) for column in range(self._width)]
