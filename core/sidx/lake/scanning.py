"""Reads ledgers from a source into the lake's tables, where they stay invisible until they are committed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sidx.database import Database
from sidx.errors import SourceError
from sidx.lake.tables import COUNT_COLUMNS, LEDGERS, STORAGE, insert_stamped
from sidx.ranges import Span, Spans
from sidx.sources.base import LedgerObject, LedgerSource, SourceStoppedError
from sidx_decoders.errors import WireError

if TYPE_CHECKING:
    from sidx_decoders.stellar.ledger import Scanner

FLUSH_BYTES = 64 << 20
"""What one thread buffers. It inserts before it reads on, so a slow database slows the reader."""


@dataclass(frozen=True, slots=True)
class WrittenLedger:
    sequence: int
    hash: bytes
    previous_hash: bytes
    rows: dict[str, int]
    origin: str
    lacks_asset_events: bool | None
    """Whether its meta is without classic and fee events. None if it has no transaction to show that."""


class Scan:
    """One thread's pass over some spans, under one attempt."""

    def __init__(self, db: Database, attempt: int, scanner: "Scanner", stop: threading.Event) -> None:
        self._db = db
        self._attempt = attempt
        self._stop = stop
        self._scanner = scanner
        self._buffered: list[tuple[int, str]] = []
        self.written: list[WrittenLedger] = []
        """The ledgers asked for, in order, as far as the scan got."""

    def run(self, source: LedgerSource, spans: Spans, on_read: Callable[[int], None]) -> None:
        """Writes what was read before the source failed, too."""
        try:
            for span in spans:
                self._read(source, span, on_read)
        except SourceError:
            self._flush()
            raise
        self._flush()

    def _read(self, source: LedgerSource, span: Span, on_read: Callable[[int], None]) -> None:
        due = span.first
        for item in source.objects(span):
            if self._stop.is_set():
                raise SourceStoppedError(f"stopped while reading {source.name}")
            if due not in item.span:
                break
            wanted = Span(due, min(item.span.last, span.last))
            self._add(item, wanted)
            on_read(wanted.count)
            if wanted.last == span.last:
                return
            due = wanted.last + 1
        raise SourceError(f"{source.name} does not hold ledger {due}")

    def _add(self, item: LedgerObject, wanted: Span) -> None:
        try:
            self._scanner.add(item.read(), item.is_batch, wanted.first, wanted.last)
        except WireError as error:
            raise SourceError(f"{item.name}: {error}") from error
        self._buffered += [(ledger, item.name) for ledger in range(wanted.first, wanted.last + 1)]
        if self._scanner.buffered_bytes >= FLUSH_BYTES:
            self._flush()

    def _flush(self) -> None:
        expected, self._buffered = self._buffered, []
        if not expected:
            return
        tables = {f"_{name}": rows for name, rows in self._scanner.take().items()}
        headers = {row["ledger"]: row for row in tables[LEDGERS].drop_columns("ledger_close_time").to_pylist()}
        tables[LEDGERS] = tables[LEDGERS].drop_columns(["transaction_count", "lacks_asset_events"])
        for name in STORAGE:
            insert_stamped(self._db, name, tables[name], self._attempt)
        for ledger, origin in expected:
            if (header := headers.get(ledger)) is None:
                raise SourceError(f"{origin} should hold ledger {ledger}, and does not")
            rows = {LEDGERS: 1} | {name: header[column] for name, column in COUNT_COLUMNS.items()}
            lacks = header["lacks_asset_events"] if header["transaction_count"] else None
            self.written.append(
                WrittenLedger(ledger, header["hash_bytes"], header["previous_hash_bytes"], rows, origin, lacks)
            )
