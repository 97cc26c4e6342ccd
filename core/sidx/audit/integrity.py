"""Compares the stored rows with what was committed. Owners are passed as literals, so writers may go on meanwhile."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sidx.audit.problems import Kind, Problem, problems_in
from sidx.chain import LAKE, LEDGERS, LakeTable
from sidx.lake.hash_chain import with_neighbours
from sidx.lake.keeping import count_kept, kept_tables
from sidx.lake.state import Lake
from sidx.projector import StoredTable
from sidx.ranges import Commit, Ownership, Spans
from sidx.store import Store

CHUNK_ROWS = 2_000_000
BUCKET_LEDGERS = 1000
_LEDGER_WEIGHT = 40
"""In rows. A ledger's tallies are held in Python, even where it is empty."""
_BOUNDED_MEMORY = {"max_bytes_before_external_group_by": 300_000_000}


@dataclass
class Tally:
    """The rows of one table, by ledger."""

    rows: Counter[int] = field(default_factory=Counter)
    repeated: set[int] = field(default_factory=set)


def lake_damage(db: Store, headers: Ownership, window: Spans) -> list[Problem]:
    lake = Lake.read(db).within(window & headers.spans)
    tables = [table for table in db.chain.tables if table.line in lake.lines]
    weight = " + ".join([str(_LEDGER_WEIGHT), *(table.count_column for table in tables if table.count_column)])
    found: dict[tuple[Kind, str], Spans] = {}
    totals: Counter[Commit] = Counter()
    for chunk in _chunks(db, LEDGERS, lake.headers, weight):
        piece = lake.within(chunk.spans)
        tallies = {each: _tally(db, each.storage, ", ".join(each.key), piece.owners(each.storage)) for each in tables}
        for cause, ledgers in _lake_faults(db, piece, tallies):
            found[cause] = found.get(cause, Spans()) | ledgers
        for table, tally in tallies.items():
            totals += _by_commit(tally, piece.owners(table.storage))
    problems = [each for (kind, detail), spans in found.items() for each in problems_in(spans, kind, LAKE, detail)]
    # Where single ledgers are to blame, naming their whole commit would only make the repair longer.
    blamed = Spans.union(found.values())
    return problems + [
        problem
        for table in tables
        for problem in _wrong_totals(LAKE, table.name, lake.owners(table.storage), totals)
        if not (problem.span and any(blamed.clip(problem.span)))
    ]


def table_damage(db: Store, table: StoredTable, owners: Ownership) -> list[Problem]:
    repeated: set[int] = set()
    totals: Counter[Commit] = Counter()
    for chunk in _chunks(db, table.storage, owners):
        tally = _tally(db, table.storage, table.key, chunk)
        repeated |= tally.repeated
        totals += _by_commit(tally, chunk)
    duplicates = problems_in(Spans.of(repeated), Kind.DUPLICATES, table.plugin, f"in {table.name}")
    return duplicates + _wrong_totals(table.plugin, table.name, owners, totals)


def broken_links(db: Store, lake: Ownership, window: Spans) -> list[Problem]:
    """The ledgers whose hashes do not link up. Both of a link are named, since either may be the wrong one."""
    later: list[int] = []
    for chunk in _chunks(db, LEDGERS, lake.within(lake.complete & window)):
        later += _contradicting(db, lake.within(lake.complete & with_neighbours(chunk.spans)))
    pairs = Spans.of([*later, *(ledger - 1 for ledger in later)])
    return problems_in(pairs, Kind.BROKEN_CHAIN, LAKE, f"a {db.chain.unit} does not name the hash of the one before it")


def kept_damage(db: Store, kept: Ownership) -> list[Problem]:
    lake, totals = Lake.read(db).within(kept.spans), Counter[Commit]()
    counts = count_kept(db, lake.kept, {table: lake.kept_owners(table.storage) for table in kept_tables(db)})
    for span, commit in lake.kept:
        totals[commit] += counts.get(span.first, 0)
    return _wrong_totals(LAKE, "what --keep has kept", lake.kept, totals)


def _chunks(db: Store, storage: str, owners: Ownership, weight: str = "1") -> list[Ownership]:
    """Cuts the owners into chunks of about equal rows: each chunk costs a query, and each of its rows memory."""
    buckets = db.rows(
        f"SELECT ledger - ledger % {BUCKET_LEDGERS} AS first, sum({weight}) FROM {storage} "
        f"WHERE {owners.sql_filter()} GROUP BY first ORDER BY first"
    )
    return [owners.within(piece) for piece, _ in owners.spans.batches(dict(buckets), CHUNK_ROWS) if piece]


def _tally(db: Store, storage: str, key: str, owners: Ownership) -> Tally:
    rows = db.rows(
        f"SELECT ledger, count(), uniqExact(cityHash64(tuple({key}))) FROM {storage} WHERE {owners.sql_filter()} "
        "GROUP BY ledger",
        settings=_BOUNDED_MEMORY,
    )
    counts = Counter({ledger: count for ledger, count, _ in rows})
    return Tally(counts, {ledger for ledger, count, distinct in rows if distinct < count})


def _by_commit(tally: Tally, owners: Ownership) -> Counter[Commit]:
    totals: Counter[Commit] = Counter()
    ledgers = sorted(tally.rows)
    for span, commit in owners:
        owned = ledgers[bisect_left(ledgers, span.first) : bisect_right(ledgers, span.last)]
        totals[commit] += sum(tally.rows[ledger] for ledger in owned)
    return totals


def _lake_faults(db: Store, lake: Lake, tallies: Mapping[LakeTable, Tally]) -> Iterator[tuple[tuple[Kind, str], Spans]]:
    """The ledgers that have no header, repeated rows, or another number of rows than their header says."""
    counted = {table: table.count_column for table in tallies if table.count_column}
    headers = db.rows(lake.select(LEDGERS, ", ".join(["ledger", *counted.values()])))
    stored = Spans.of(header[0] for header in headers)
    yield (Kind.WRONG_COUNT, "committed, but absent from ledgers"), lake.headers.complete - stored
    for table, tally in tallies.items():
        yield (Kind.DUPLICATES, f"in {table.name}"), Spans.of(tally.repeated)
    for column, table in enumerate(counted, start=1):
        wrong = {header[0] for header in headers if header[column] != tallies[table].rows[header[0]]}
        detail = f"{table.name} does not hold as many rows as were written"
        yield (Kind.WRONG_COUNT, detail), Spans.of(wrong - tallies[table].repeated)


def _wrong_totals(subject: str, place: str, owners: Ownership, totals: Counter[Commit]) -> list[Problem]:
    """The commits that have other rows than they wrote. One that is seen only in part may have fewer."""
    return [
        Problem(Kind.WRONG_COUNT, subject, span, f"{commit.rows} rows were committed, and {place} has {totals[commit]}")
        for span, commit in owners
        if totals[commit] > commit.rows or (span == commit.span and totals[commit] < commit.rows)
    ]


def _contradicting(db: Store, owners: Ownership) -> list[int]:
    rows = db.rows(
        "SELECT ledger FROM (SELECT ledger, previous_hash_bytes, lagInFrame(ledger) OVER chain AS before, "
        f"lagInFrame(hash_bytes) OVER chain AS hash_before FROM {LEDGERS} WHERE {owners.sql_filter()} "
        "WINDOW chain AS (ORDER BY ledger ROWS 1 PRECEDING)) "
        "WHERE before + 1 = ledger AND hash_before != previous_hash_bytes"
    )
    return [ledger for (ledger,) in rows]
