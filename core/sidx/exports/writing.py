"""`export`: writes the lake's committed rows, part by part, and then the manifest."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sidx.chain import LEDGERS, Column, LakeTable
from sidx.database.engine import CORES
from sidx.errors import DatabaseError, SettingsError
from sidx.exports import MANIFEST
from sidx.exports.layers import title_of, write_layers
from sidx.exports.manifest import FORMAT, File, Manifest, Part, ranges_of, read_manifest, writing_file
from sidx.lake.state import Lake
from sidx.lake.tables import not_in_source
from sidx.ranges import CommitLog, Span, Spans
from sidx.ranges.spans import Progress
from sidx.results.arrow import write_parquet
from sidx.results.statement import Statement
from sidx.store import Store

PART_ROWS = 2_000_000
"""A reader holds one part's files in memory, and pays for one insert into each table."""
ROWS_FOR_A_HEADER = 20
"""What a ledger weighs by itself, since a reader keeps a Python object for each."""


@dataclass(frozen=True)
class ExportReport:
    ledgers: Spans
    rows: int
    size: int
    """Of all files, in bytes."""
    missing: Spans
    """The gaps between the first ledger and the last."""
    layers: list[str]
    """What else it holds, in words."""


def export(db: Store, folder: Path, span: Span, progress: Progress | None = None) -> ExportReport:
    lake = Lake(lines := CommitLog(db).read()).within(Spans([span]))
    if not (lake.headers or lake.base):
        raise DatabaseError(f"{db.name} holds no {db.chain.unit} to export")
    ledgers = lake.headers.complete
    try:
        _begin(db, folder)
        parts, done = [], 0
        with ThreadPoolExecutor(min(CORES, 4), "sidx-export") as pool:
            for datasets, spans in _plan(db, lake):
                tables, source = db.chain.tables_of(datasets), lake.within(spans)
                files = pool.map(partial(_write_table, db, source, folder), tables)
                parts.append(Part(ranges_of(spans), datasets, {t.name: f for t, f in zip(tables, files, strict=True)}))
                _require_whole(db, source, parts[-1])
                done += spans.count
                if progress:
                    progress(done, ledgers.count)
        manifest = Manifest(FORMAT, db.passphrase, True, parts, _absences(lake), write_layers(db, lines, span, folder))
        _write_manifest(folder, manifest)
    except OSError as error:
        raise SettingsError(f"cannot export to {folder}: {error.strerror}") from None
    rows, size = sum(file.rows for file in manifest.files), sum(file.size for file in manifest.files)
    missing = Spans.between(ledgers.first, ledgers.last) - ledgers if ledgers else ledgers
    return ExportReport(ledgers, rows, size, missing, [title_of(db, name) for name in manifest.layers])


def _begin(db: Store, folder: Path) -> None:
    """Only what an unfinished export left is ever deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / MANIFEST
    if path.exists() and not read_manifest(str(path), path.read_bytes()).is_finished:
        for leftover in folder.glob("*/[0-9]*.parquet"):
            leftover.unlink()
    elif any(folder.iterdir()):
        raise SettingsError(f"{folder} is not empty. Export to a new folder")
    _write_manifest(folder, Manifest(FORMAT, db.passphrase, False))


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    draft = folder / f".{MANIFEST}"
    with draft.open("wb") as file:
        file.write(manifest.encoded())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / MANIFEST)


def _plan(db: Store, lake: Lake) -> Iterator[tuple[frozenset[str], Spans]]:
    """The ledgers with the same datasets, in pieces of about `PART_ROWS` rows."""
    alike: dict[frozenset[str], list[Span]] = defaultdict(list)
    for span, commit in lake.headers.within(lake.headers.complete):
        alike[commit.parts].append(span)
    weight = " + ".join([str(ROWS_FOR_A_HEADER), *(each.count_column for each in db.chain.tables if each.count_column)])
    for datasets, group in alike.items():
        spans = Spans(group)
        headers = lake.within(spans).select(LEDGERS, f"ledger, {weight} AS weight")
        numbered = f"SELECT ledger, intDiv(sum(weight) OVER (ORDER BY ledger), {PART_ROWS}) AS part FROM ({headers})"
        starts = [start for (start,) in db.rows(f"SELECT min(ledger) FROM ({numbered}) GROUP BY part ORDER BY part")]
        for first, beyond in zip([0, *starts[1:]], [*starts[1:], spans.last + 1], strict=True):
            yield datasets, spans & Spans.between(first, beyond - 1)


def _write_table(db: Store, lake: Lake, folder: Path, table: LakeTable) -> File:
    spans = lake.headers.spans
    name = f"{table.name}/{spans.first:010}-{spans.last:010}.parquet"
    columns = ", ".join(map(_exported, table.stored_columns))
    statement = Statement.prepare(db, f"SELECT {columns} FROM ({lake.select(table.storage, '*')})", {})
    binary = [column.name for column in table.columns if column.holds_bytes]
    return writing_file(folder, name, lambda file: write_parquet(statement, file, binary))


def _exported(column: Column) -> str:
    """Parquet has no integer of 256 bits, and as digits it has the same type in every file."""
    return f"toString({column.name}) AS {column.name}" if "Int256" in str(column.type) else column.name


def _require_whole(db: Store, lake: Lake, part: Part) -> None:
    """Checksums would vouch for a damaged lake, or for one whose rows a writer has just deleted."""
    spans, counted = lake.headers.spans, [t for t in db.chain.tables if t.count_column and t.name in part.files]
    sums = ", ".join(["count()", *(f"sum({table.count_column})" for table in counted)])
    [expected] = db.rows(f"SELECT {sums} FROM ({lake.select(LEDGERS, '*')})")
    now = Lake.read(db).within(spans)
    if any(now.owners(table.storage).unlike(lake.owners(table.storage)) for table in db.chain.tables_of(part.datasets)):
        raise DatabaseError(f"{db.chain.unit}s {spans} changed during the export. Run it again, or narrow its bounds")
    if (spans.count, *(part.files[table.name].rows for table in counted)) != tuple(expected):
        raise DatabaseError(f"{db.name} lacks rows of {db.chain.unit}s {spans}, or has too many. Run `sidx validate`")


def _absences(lake: Lake) -> dict[str, list[tuple[int, int]]]:
    absent: dict[str, list[Span]] = defaultdict(list)
    for span, commit in lake.headers.within(lake.headers.complete):
        for dataset in not_in_source(commit):
            absent[dataset].append(span)
    return {dataset: ranges_of(Spans(spans)) for dataset, spans in absent.items()}
