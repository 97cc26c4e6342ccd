"""What can happen to a database below its rows: a table or a view is dropped, or a data part is damaged or detached."""

from collections.abc import Iterator
from dataclasses import dataclass

from sidx.audit.problems import Kind, Problem
from sidx.compiler.schema import FAILURES, PRICES, TOKENS, TRADES
from sidx.database import quote
from sidx.database.failures import without_trace
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.lake import LAKE
from sidx.lake.base import state_tables
from sidx.lake.keeping import kept_tables
from sidx.lake.state import Lake
from sidx.projector import stored_tables
from sidx.projector.releases import active_releases, run_for
from sidx.projector.shared import ALL_SHARED
from sidx.ranges import Span, Spans
from sidx.ranges.storage import PARTITION_LEDGERS
from sidx.store import Store
from sidx.store.schema import table_names
from sidx.store.tables import base_name, kept_name
from sidx_decoders.sql.expr import identifier

IRREPLACEABLE = ("_commits", "_plugins")
"""No source holds what these do."""

_BOOKKEEPING = (*IRREPLACEABLE, "_contexts", "_lists", "_lookalikes")
_BY_PART = {"check_query_single_value_result": 0}
_LONGEST_CAUSE = 160


@dataclass(frozen=True)
class CorruptPart:
    subject: str
    table: str
    name: str
    """Empty where this user may not ask which part it is."""
    ledgers: Span | None
    cause: str

    def __str__(self) -> str:
        return f"{f'the part {self.name}' if self.name else 'a part'} of {self.table} is damaged ({self.cause})"


def absent_objects(db: Store, has_kept_rows: bool) -> list[Problem]:
    # A table that has never had a commit may be newer than the database, and the next writer makes it.
    lines = Lake.read(db).lines
    tables = [table for table in db.chain.tables if table.line in lines]
    expected = {LAKE: [name for table in tables for name in (table.storage, table.name, table.staging) if name]}
    expected[LAKE] += ["_contexts", "_entries", "indexing_state", "complete_through"]
    expected[LAKE] += [kept_name(table.storage) for table in tables if table.kept and has_kept_rows]
    expected[LAKE] += _base_tables(db) if Lake.read(db).base else []
    for plugin, release in active_releases(db).items():
        # A plugin that has not run since format 1 has not made the newer ones.
        shared = sorted(ALL_SHARED) if release.reads else [FAILURES, TRADES, PRICES, TOKENS]
        expected[plugin] = [*sorted(release.storages), *release.views, *shared]
    existing = table_names(db)
    return _unfit_views(db, existing) + [
        Problem(Kind.SCHEMA, subject, detail=f"these tables or views have been dropped: {', '.join(absent)}")
        for subject, names in expected.items()
        if (absent := [name for name in names if name not in existing])
    ]


def _unfit_views(db: Store, existing: set[str]) -> list[Problem]:
    """Those that a change in a plugin which they read has broken."""
    problems = []
    for plugin, release in active_releases(db).items():
        for view in filter(existing.__contains__, release.views if release.depends_on else ()):
            try:
                run_for(db, f"read the view {view}", f"EXPLAIN SELECT * FROM {view}")
            except DatabaseUnavailableError:
                raise
            except DatabaseError as error:
                problems.append(Problem(Kind.SCHEMA, plugin, detail=str(error)))
    return problems


def corrupt_parts(db: Store, bounds: Spans) -> list[CorruptPart]:
    """The parts whose files do not match their checksums, in the partitions that the bounds reach into."""
    kept = [kept_name(table.storage) for table in kept_tables(db)]
    subjects = dict.fromkeys(
        [*(table.storage for table in db.chain.tables), *kept, *_base_tables(db), *_BOOKKEEPING], LAKE
    )
    subjects |= {table.storage: table.plugin for table in stored_tables(db)}
    filled = db.rows(
        "SELECT name FROM system.tables WHERE database = currentDatabase() AND total_rows > 0 ORDER BY name"
    )
    parts = [
        CorruptPart(subjects[table], table, name, _ledgers_in(db, table, name), _shortened(cause))
        for (table,) in filled
        if table in subjects
        for name, cause in _failed_checks(db, table, bounds)
    ]
    return [part for part in parts if not part.ledgers or any(bounds.clip(part.ledgers))]


def detached_parts(db: Store) -> list[tuple[str, str, str]]:
    """Table, part and reason. A replica sets aside as `ignored` or `clone` what it holds elsewhere too."""
    try:
        return db.rows(
            "SELECT table, name, ifNull(reason, '') AS why FROM system.detached_parts "
            "WHERE database = currentDatabase() AND why NOT IN ('ignored', 'clone') ORDER BY table, name"
        )
    except DatabaseError as error:
        if error.code != "ACCESS_DENIED":
            raise
        return []  # The counts still show any row that went with one.


def detach_part(db: Store, table: str, part: str) -> None:
    db.command(f"ALTER TABLE {identifier(table)} DETACH PART {quote(part)}")


def drop_detached_part(db: Store, table: str, part: str) -> None:
    db.command(f"ALTER TABLE {identifier(table)} DROP DETACHED PART {quote(part)}", {"allow_drop_detached": 1})


def is_irreplaceable(db: Store, table: str) -> bool:
    return table in (*IRREPLACEABLE, *_base_tables(db))


def _base_tables(db: Store) -> list[str]:
    return [base_name(table.storage) for table in state_tables(db)]


def _is_by_ledger(db: Store, table: str) -> bool:
    return table not in (*_BOOKKEEPING, *_base_tables(db))


def _failed_checks(db: Store, table: str, bounds: Spans) -> Iterator[tuple[str, str]]:
    is_bounded = bounds != Spans.between() and _is_by_ledger(db, table)
    within = bounds.sql_filter() if is_bounded else "1"
    try:
        for clause in _partitions(db, table, bounds) if is_bounded else [""]:
            results = db.rows(f"CHECK TABLE {table} {clause}", settings=_BY_PART)
            yield from ((part, cause) for part, is_sound, cause in results if not is_sound)
    except DatabaseError as error:
        if error.code != "ACCESS_DENIED":
            raise
        yield from _failed_read(db, table, within)


def _partitions(db: Store, table: str, bounds: Spans) -> list[str]:
    """A clause for each partition within the bounds. It reads only indexes, since a column may be damaged."""
    [(lowest, highest)] = db.rows(f"SELECT min(ledger), max(ledger) FROM {table}")
    first, last = max(lowest, bounds.first) // PARTITION_LEDGERS, min(highest, bounds.last) // PARTITION_LEDGERS
    return [f"PARTITION {number}" for number in range(first, last + 1)]


def _failed_read(db: Store, table: str, within: str) -> Iterator[tuple[str, str]]:
    """Checks a table by reading it, which verifies each block's checksum. A read-only user can do no more."""
    try:
        db.rows(f"SELECT count() FROM {table} WHERE {within} AND NOT ignore(*)")
    except DatabaseUnavailableError:
        raise
    except DatabaseError as error:
        yield "", str(error).removeprefix(f"{db.name}: ")


def _ledgers_in(db: Store, table: str, part: str) -> Span | None:
    """The ledgers that a part may hold: all of its partition's, where even its index cannot be read."""
    if not part or not _is_by_ledger(db, table):
        return None
    try:
        [edges] = db.rows(f"SELECT min(ledger), max(ledger) FROM {table} WHERE _part = {quote(part)}")
    except DatabaseError:
        first = int(part.partition("_")[0]) * PARTITION_LEDGERS
        edges = (first, first + PARTITION_LEDGERS - 1)
    return Span(*edges)


def _shortened(cause: str) -> str:
    text = without_trace(cause).rpartition("Exception: ")[2].partition("\n")[0]
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:_LONGEST_CAUSE]}..."
