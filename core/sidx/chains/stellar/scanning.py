"""Turns a source's XDR into batches of the lake's rows, or into the times at which its ledgers closed."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from sidx.chain import LEDGERS
from sidx.errors import OTHER_NETWORK, SourceError
from sidx.lake.batches import ArrowBatch, Header, Reader, RowsAhead
from sidx.lake.bounds import Timeline
from sidx.ranges import Span, Spans
from sidx.sources.base import FROM_THE_FIRST, EventSource, LedgerGoneError, LedgerObject, LedgerSource, Source
from sidx.store import Store
from sidx_decoders.errors import OtherNetworkError, WireError

if TYPE_CHECKING:
    import pyarrow

    from sidx_decoders.stellar.ledger import Scanner

FLUSH_BYTES = 64 << 20
"""What one thread buffers of a table. One such batch is stored at a time, so a slow database slows the reader."""

MOST_BYTES = 160 << 20
"""The same, of all tables together."""

_OF_HEADERS = ("ledger", "hash_bytes", "previous_hash_bytes", "invocation_count")
_INVOCATIONS = frozenset({"invocations"})


class LedgerReader(Reader):
    def __init__(self, db: Store, datasets: frozenset[str]) -> None:
        self._passphrase, self._datasets = db.passphrase, datasets
        self._order = {table.name: table.order_by for table in db.chain.tables}
        self._idle: SimpleQueue[Scanner] = SimpleQueue()
        self._lacks_invocations = False

    def read(
        self, source: LedgerSource, spans: Spans, on_read: Callable[[int], None]
    ) -> Iterator[ArrowBatch | RowsAhead]:
        scanner = self._borrow_scanner()
        origins: dict[int, str] = {}
        try:
            for item, wanted in _objects(source, spans):
                _scan(scanner, item, wanted)
                origins |= dict.fromkeys(range(wanted.first, wanted.last + 1), item.name)
                on_read(wanted.count)
                if scanner.largest_bytes >= FLUSH_BYTES or scanner.buffered_bytes >= MOST_BYTES:
                    # The small tables wait for the end, since each insert costs the same few milliseconds and a part.
                    [largest] = _by_storage(scanner.take(lent=True, only=scanner.largest_table)).items()
                    yield RowsAhead(*largest)
        except SourceError:
            yield self._take(scanner, origins)
            raise
        yield self._take(scanner, origins)
        # Only now: its last batch was lent, and after an error it may still hold rows.
        self._idle.put(scanner)

    def _take(self, scanner: "Scanner", origins: dict[int, str]) -> ArrowBatch:
        from sidx_decoders.stellar.ledger import ASSET_DATASETS, FOR_THE_LOG

        tables, headers, lacks_invocations = _by_storage(scanner.take(lent=True)), [], self._lacks_invocations
        for row in tables[LEDGERS].select([*_OF_HEADERS, *FOR_THE_LOG]).to_pylist():
            # A ledger that shows nothing of diagnostics goes with the one before, for fewer commits.
            lacks_invocations = row["lacks_invocations"] or (lacks_invocations and not row["invocation_count"])
            absent = ASSET_DATASETS if row["lacks_asset_events"] else frozenset[str]()
            absent |= _INVOCATIONS if lacks_invocations else frozenset()
            if (ledger := row["ledger"]) in origins:
                hashes = row["hash_bytes"], row["previous_hash_bytes"]
                headers.append(Header(ledger, *hashes, origins[ledger], absent if row["transaction_count"] else None))
        self._lacks_invocations = lacks_invocations
        return ArrowBatch(headers, tables | {LEDGERS: tables[LEDGERS].drop_columns([*FOR_THE_LOG])})

    def _borrow_scanner(self) -> "Scanner":
        from sidx_decoders.stellar.ledger import Scanner

        try:
            return self._idle.get_nowait()
        except Empty:
            return Scanner(self._passphrase, self._datasets, self._order)


def timeline(db: Store, source: Source) -> Timeline:
    if isinstance(source, EventSource):
        times = {ledger: moment for batch in source.batches() for ledger, moment in _close_times(batch).items()}
        return Timeline(Spans.of(times), times.__getitem__)
    return Timeline(source.available(FROM_THE_FIRST), cache(partial(_read_close_time, source, db.passphrase)))


def _objects(source: LedgerSource, spans: Spans) -> Iterator[tuple[LedgerObject, Span]]:
    """The objects that hold the spans, each with the ledgers that are wanted of it."""
    for span in spans:
        due = span.first
        for item in source.objects(span):
            if due not in item.span:
                break
            yield item, Span(due, min(item.span.last, span.last))
            if (due := item.span.last + 1) > span.last:
                break
        if due <= span.last:
            raise SourceError(f"{source.name} does not hold ledger {due}")


def _scan(scanner: "Scanner", item: LedgerObject, wanted: Span) -> None:
    try:
        found = scanner.add(item.read(), item.is_batch, wanted.first, wanted.last)
    except WireError as error:
        code = OTHER_NETWORK if isinstance(error, OtherNetworkError) else None
        raise SourceError(f"{item.name}: {error}", code) from error
    if len(found) < wanted.count:
        absent = found.stop if wanted.first in found else wanted.first
        raise SourceError(f"{item.name} should hold ledger {absent}, and does not")


def _by_storage(tables: dict[str, "pyarrow.Table"]) -> dict[str, "pyarrow.Table"]:
    return {f"_{name}": rows for name, rows in tables.items()}


def _read_close_time(source: LedgerSource, passphrase: str, ledger: int) -> int:
    try:
        if told := source.told_close_time(ledger):
            return told
        from sidx_decoders.stellar.ledger import Scanner

        scanner = Scanner(passphrase, ())
        for item, wanted in _objects(source, Spans.of([ledger])):
            _scan(scanner, item, wanted)
    except LedgerGoneError:
        return Timeline.GONE
    return _close_times(scanner.take()["ledgers"])[ledger]


def _close_times(table: "pyarrow.Table") -> dict[int, int]:
    return dict(zip(table["ledger"].to_pylist(), table["ledger_close_time"].cast("int64").to_pylist(), strict=True))
