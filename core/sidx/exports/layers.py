"""What a lake holds beside whole ledgers. Each such layer is copied with its commits, whole or not at all."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile, write_table

from sidx.chain import LAKE, LakeTable
from sidx.database import quote, quote_all
from sidx.errors import SourceError
from sidx.exports.manifest import Entry, File, Layer, LayerName, writing_file
from sidx.lake.base import create_base, state_tables
from sidx.lake.coverage import SILENT
from sidx.lake.keeping import create_tables, kept_tables
from sidx.lake.state import BASE, KEPT, Lake, base_line, kept_line
from sidx.ranges import Commit, CommitLog, Ownership, Span, Spans, count_by_span, require_rows
from sidx.ranges.commits import COMPLETE
from sidx.results.arrow import batches, gathered
from sidx.results.statement import Statement
from sidx.store import Store
from sidx.store.tables import base_name, kept_name

FILE_ROWS = 1_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Kind:
    title: str
    line: str
    """The line that says which ledgers it spans."""
    tables: Mapping[str, tuple[str, LakeTable]]
    """By storage name, each with its line."""
    create: Callable[[Store], None] = lambda db: None


def _kinds(db: Store) -> dict[LayerName, _Kind]:
    base = {base_name(table.storage): (base_line(table.line), table) for table in state_tables(db)}
    kept = {kept_name(table.storage): (kept_line(table.line), table) for table in kept_tables(db)}
    lake = {table.storage: (table.line, table) for table in db.chain.tables}
    return {
        "state": _Kind("the base of state", BASE, base, create_base),
        "kept": _Kind("the rows kept of earlier ledgers", KEPT, kept, create_tables),
        "excerpts": _Kind("the ledgers of --only and of event files", LAKE, lake),
    }


def title_of(db: Store, layer: LayerName) -> str:
    return _kinds(db)[layer].title


def write_layers(db: Store, lines: Mapping[str, Ownership], bounds: Span, folder: Path) -> dict[LayerName, Layer]:
    layers = {}
    for name, kind in _kinds(db).items():
        owners = {line: lines[line] for line in [kind.line, *(line for line, _ in kind.tables.values())]}
        if kind.line == LAKE:
            spans = lines[LAKE].where(lambda commit: commit.is_excerpt).spans & Spans([bounds])
            owners |= {line: owned for line, owned in lines.items() if line.startswith(SILENT)}
            owners = {line: owned.within(spans) for line, owned in owners.items()}
        if owners[kind.line] and _is_within(kind, owners[kind.line].spans, bounds):
            files = {
                storage: list(_write_rows(db, storage, table, owners[line], folder))
                for storage, (line, table) in kind.tables.items()
                if owners[line]
            }
            commits = list(_cut_commits(db, kind, owners) if kind.line == LAKE else _whole_commits(owners))
            layers[name] = Layer([Entry.of(commit) for commit in commits], files, _lists(db, commits))
    return layers


def load_layer(db: Store, name: LayerName, layer: Layer, bounds: Span, opened: Callable[[File], ParquetFile]) -> bool:
    """Tells whether it was loaded."""
    kind, commit_log, commits = _kinds(db)[name], CommitLog(db), [entry.commit() for entry in layer.commits]
    lines = {kind.line, *(line for line, _ in kind.tables.values())}
    strange = {each.dataset for each in commits if not each.dataset.startswith(SILENT)} - lines
    if strange := strange | (layer.files.keys() - kind.tables.keys()):
        raise SourceError(f"the export was written by another version of sidx: {min(strange)} is unknown here")
    theirs = Ownership.of(commit for commit in commits if commit.dataset == kind.line)
    if not _is_within(kind, theirs.spans, bounds) or _is_taken(db, kind, theirs):
        return False
    kind.create(db)
    # Fresh attempts, in the same order, so that what a killed job left behind is never shown.
    attempts = {old: commit_log.new_attempt(old < COMPLETE) for old in sorted({each.attempt for each in commits})}
    olds, news = (np.array(list(each), np.uint64) for each in (attempts.keys(), attempts.values()))
    for storage, files in layer.files.items():
        for file in files:
            rows = opened(file).read(use_threads=False)
            stamps = news[olds.searchsorted(np.from_dlpack(rows["_attempt"].combine_chunks()))]
            db.insert(storage, rows.drop_columns("_attempt").append_column("_attempt", pa.array(stamps)))
    expected = {storage: sum(file.rows for file in files) for storage, files in layer.files.items()}
    require_rows(db, expected, f"_attempt IN {list(attempts.values())}")
    if layer.lists:
        values = ", ".join(f"({quote(digest)}, {quote(body)})" for digest, body in layer.lists.items())
        db.command(f"INSERT INTO _contexts VALUES {values}")
    commit_log.record(replace(commit, attempt=attempts[commit.attempt]) for commit in commits)
    return True


def _is_within(kind: _Kind, spans: Spans, bounds: Span) -> bool:
    """What stands for earlier ledgers goes with the first ledger after it."""
    first = spans.first if kind.line == LAKE else spans.last + 1
    if not (is_within := bounds.first <= first and spans.last <= bounds.last) and kind.line != KEPT:
        log.warning("left out, since the bounds cut it off: %s (%s)", kind.title, spans)
    return is_within


def _is_taken(db: Store, kind: _Kind, theirs: Ownership) -> bool:
    """Two layers of a kind cannot be merged. Whole ledgers simply outrank excerpts."""
    lake = Lake.read(db)
    ours = {BASE: lake.base, KEPT: lake.kept, LAKE: lake.headers.where(lambda commit: commit.is_excerpt)}[kind.line]
    theirs = theirs if kind.line == BASE else theirs.within(~lake.headers.complete)
    if theirs and not (ours := ours.within(theirs.spans)):
        return False
    if theirs and _claims(ours) != _claims(theirs):
        log.warning("left out, since %s has its own: %s (%s). Use a new database", db.name, kind.title, theirs.spans)
    return True


def _claims(owners: Ownership) -> dict[str, Spans]:
    return {context: owned.spans for context, owned in owners.by_context().items()}


def _write_rows(db: Store, storage: str, table: LakeTable, owners: Ownership, folder: Path) -> Iterator[File]:
    columns = [column.name for column in table.stored_columns]
    final = " FINAL" if storage == kept_name(table.storage) else ""
    sql = f"SELECT {', '.join(columns)}, _attempt FROM {storage}{final} WHERE {owners.sql_filter()}"
    for number, rows in enumerate(gathered(batches(Statement.prepare(db, sql, {}), columns), FILE_ROWS)):
        if rows.num_rows:
            write = partial(write_table, pa.Table.from_batches([rows]), compression="zstd")
            yield writing_file(folder, f"{storage}/{number:06}.parquet", write)


def _whole_commits(owners: Mapping[str, Ownership]) -> Iterator[Commit]:
    for owned in owners.values():
        yield from dict.fromkeys(commit for _, commit in owned.with_tombstones)


def _cut_commits(db: Store, kind: _Kind, owners: Mapping[str, Ownership]) -> Iterator[Commit]:
    """An excerpt's commit may reach under whole ledgers, and must not claim those where they are not loaded."""
    storages = {line: storage for storage, (line, _) in kind.tables.items()}
    for line, owned in owners.items():
        ledgers = f"SELECT ledger FROM {storages.get(line)} WHERE {owned.sql_filter()}"
        counts = count_by_span(db, ledgers, owned) if owned and line in storages else {}
        for span, commit in owned:
            yield replace(commit, span=span, rows=commit.rows if span == commit.span else counts.get(span.first, 0))


def _lists(db: Store, commits: list[Commit]) -> dict[str, str]:
    """The lists of contracts that the commits of `--only` name by digest."""
    digests = sorted({name for each in commits for name in (each.context, each.dataset.removeprefix(SILENT))})
    return dict(db.rows(f"SELECT digest, body FROM _contexts WHERE digest IN {quote_all(digests)}"))
