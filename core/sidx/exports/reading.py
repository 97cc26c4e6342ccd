"""An export as a source of whole ledgers. The lake's writer checks their hash chain, and commits them."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from sidx.chain import LEDGERS, Chain, LakeTable
from sidx.errors import SourceError
from sidx.exports import MANIFEST, Fetch
from sidx.exports.layers import load_layer, title_of
from sidx.exports.manifest import File, Manifest, Part, read_manifest, spans_of
from sidx.lake.batches import ArrowBatch, Batch, Header, Reader, RowSource, count_by_ledger, insert_stamped
from sidx.ranges import Span, Spans
from sidx.sources.base import ALL_LEDGERS, require_network
from sidx.store import Store

_HEADERS = LEDGERS.removeprefix("_")


def sources_of(name: str, content: bytes, fetch: Fetch, network: str) -> list["Export"]:
    manifest = read_manifest(f"{name}/{MANIFEST}", content)
    require_network(name, manifest.network, network)
    if not manifest.is_finished:
        raise SourceError(f"{name} is an export that was cut off, or is still being written. Run `sidx export` again")
    in_order = sorted(manifest.parts, key=lambda part: sorted(part.datasets))
    groups = [list(parts) for _, parts in groupby(in_order, lambda part: part.datasets)] or [[]]
    return [Export(name, manifest, parts, fetch, has_layers=parts is groups[0]) for parts in groups]


class Export(RowSource):
    """Those parts of an export that have the same datasets."""

    def __init__(self, name: str, manifest: Manifest, parts: list[Part], fetch: Fetch, has_layers: bool) -> None:
        self.name, self._fetch, self._layers = name, fetch, manifest.layers if has_layers else {}
        self.datasets = parts[0].datasets if parts else frozenset()
        self.parts = [(spans_of(part.ledgers), part) for part in parts]
        self.not_in_source = {dataset: spans_of(ranges) for dataset, ranges in manifest.not_in_source.items()}
        self._times = lru_cache(4)(self._read_times)

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        return Spans.union(spans for spans, _ in self.parts) & Spans([within])

    def pieces(self, ledgers: Spans) -> list[Spans]:
        return [piece for spans, _ in self.parts if (piece := spans & ledgers)]

    def reader(self, chain: Chain, datasets: frozenset[str], tables: Sequence[LakeTable]) -> Reader:
        for table in tables:
            filling = chain.datasets_of(table)
            if (held := filling & self.datasets) != (wanted := filling & datasets):
                raise SourceError(
                    f"{self.name} holds {table.name} for the datasets {_listed(held)}, not for {_listed(wanted)}, and "
                    "a table is loaded whole. Name the export's in --datasets, or load it into a new database"
                )
        return _ExportReader(self, chain.tables, tables)

    def load_rest(self, db: Store, bounds: Span) -> list[str]:
        loaded = [name for name, layer in self._layers.items() if load_layer(db, name, layer, bounds, self._proven)]
        return [title_of(db, name) for name in loaded]

    def close_time(self, ledger: int) -> int:
        return self._times(next(place for place, (spans, _) in enumerate(self.parts) if ledger in spans))[ledger]

    def opened(self, files: Mapping[str, File], table: str) -> ParquetFile:
        if not (file := files.get(table)):
            raise SourceError(f"{self.name}/{MANIFEST} names no file of {table}. Export again")
        return self._proven(file)

    def _proven(self, file: File) -> ParquetFile:
        content = self._fetch(file.path, file.size + (1 << 20))
        if content is None or hashlib.sha256(content).hexdigest() != file.sha256:
            cause = "is missing" if content is None else "is cut off" if len(content) < file.size else "was changed"
            raise SourceError(f"{self.name}/{file.path} {cause} since the export. Copy it again, or export again")
        return ParquetFile(pa.BufferReader(content))

    def _read_times(self, place: int) -> dict[int, int]:
        rows = self.opened(self.parts[place][1].files, _HEADERS).read(["ledger", "ledger_close_time"])
        seconds = rows["ledger_close_time"].cast(pa.timestamp("s", "UTC")).cast(pa.int64())
        return dict(zip(rows["ledger"].to_pylist(), seconds.to_pylist(), strict=True))


@dataclass(frozen=True)
class _ExportReader(Reader):
    export: Export
    known: Sequence[LakeTable]
    tables: Sequence[LakeTable]

    def read(self, source: object, spans: Spans, on_read: Callable[[int], None]) -> Iterator[Batch]:
        for held, part in self.export.parts:
            if wanted := held & spans:
                # Every file is proven before any is stored.
                files = {table.storage: self._opened(part, table) for table in self.tables}
                rows = pa.concat_tables(_row_groups(files.pop(LEDGERS), wanted)).sort_by("ledger")
                if Spans.of(rows["ledger"].to_pylist()) != wanted:
                    raise SourceError(f"{self.export.name}/{MANIFEST} names ledgers that its files lack. Export again")
                on_read(wanted.count)
                yield _PartBatch(list(self._headers(rows)), self._recounted(rows), files, wanted)

    def _opened(self, part: Part, table: LakeTable) -> ParquetFile:
        file = self.export.opened(part.files, table.name)
        if odd := {column.name for column in table.stored_columns} ^ set(file.schema_arrow.names):
            raise SourceError(
                f"{self.export.name} was written by another version of sidx: {table.name} differs in {_listed(odd)}"
            )
        return file

    def _headers(self, rows: pa.Table) -> Iterator[Header]:
        columns = (rows[name].to_pylist() for name in ("ledger", "hash_bytes", "previous_hash_bytes"))
        for ledger, digest, previous in zip(*columns, strict=True):
            absent = frozenset(name for name, spans in self.export.not_in_source.items() if ledger in spans)
            yield Header(ledger, digest, previous, self.export.name, absent)

    def _recounted(self, headers: pa.Table) -> pa.Table:
        """A table that is not loaded has no rows."""
        for name in filter(None, (table.count_column for table in self.known if table not in self.tables)):
            headers = headers.drop_columns(name).append_column(name, pa.nulls(len(headers), pa.uint32()).fill_null(0))
        return headers


@dataclass(frozen=True)
class _PartBatch(Batch):
    headers: Sequence[Header]
    header_rows: pa.Table
    files: Mapping[str, ParquetFile]
    ledgers: Spans

    def store(self, db: Store, storage: str, attempt: int, numbers: Mapping[str, Sequence[int]]) -> dict[int, int]:
        if storage == LEDGERS:
            return ArrowBatch(self.headers, {LEDGERS: self.header_rows}).store(db, storage, attempt, numbers)
        return _insert_file(db, storage, self.files[storage], self.ledgers, attempt)


def _insert_file(db: Store, storage: str, file: ParquetFile, ledgers: Spans, attempt: int) -> dict[int, int]:
    """Returns how many rows each ledger has."""
    counts = Counter[int]()
    for rows in _row_groups(file, ledgers):
        counts.update(count_by_ledger(rows))
        insert_stamped(db, storage, rows, attempt)
    return counts


def _row_groups(file: ParquetFile, ledgers: Spans) -> Iterator[pa.Table]:
    edges = np.array([edge for span in ledgers for edge in (span.first, span.last + 1)])
    for group in range(file.num_row_groups):
        if (rows := file.read_row_group(group, use_threads=False)).num_rows:
            is_wanted = edges.searchsorted(np.from_dlpack(rows["ledger"].combine_chunks()), "right") % 2 == 1
            yield rows if is_wanted.all() else rows.filter(is_wanted)


def _listed(names: frozenset[str] | set[str]) -> str:
    return ",".join(sorted(names)) or "none"
