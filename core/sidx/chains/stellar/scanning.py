"""Turns a source's XDR into batches of the lake's rows, or into the times at which its ledgers closed."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from sidx.chain import LEDGERS
from sidx.errors import OTHER_NETWORK, SourceError
from sidx.lake.batches import ArrowBatch, Header, Reader
from sidx.lake.bounds import Timeline
from sidx.ranges import Span, Spans
from sidx.sources.base import FROM_THE_FIRST, EventSource, LedgerGoneError, LedgerObject, LedgerSource, Source
from sidx.store import Store
from sidx_decoders.errors import OtherNetworkError, WireError

if TYPE_CHECKING:
    import pyarrow

    from sidx_decoders.stellar.ledger import Scanner

FLUSH_BYTES = 64 << 20
"""What one thread buffers. Its batch is stored before it reads on, so a slow database slows the reader."""

_FOR_THE_LOG = ["transaction_count", "lacks_asset_events"]


class LedgerReader(Reader):
    def __init__(self, db: Store, datasets: frozenset[str]) -> None:
        self._passphrase, self._datasets = db.passphrase, datasets
        self._idle: SimpleQueue[Scanner] = SimpleQueue()

    def read(self, source: LedgerSource, spans: Spans, on_read: Callable[[int], None]) -> Iterator[ArrowBatch]:
        scanner = self._borrow_scanner()
        origins: dict[int, str] = {}
        try:
            for item, wanted in _objects(source, spans):
                _scan(scanner, item, wanted)
                origins |= dict.fromkeys(range(wanted.first, wanted.last + 1), item.name)
                on_read(wanted.count)
                if scanner.buffered_bytes >= FLUSH_BYTES:
                    # The small tables wait for the end, since each insert costs the same few milliseconds and a part.
                    yield ArrowBatch(
                        [], _by_storage(scanner.take(lent=True, only=scanner.largest_table)), is_ahead=True
                    )
        except SourceError:
            yield _take(scanner, origins)
            raise
        yield _take(scanner, origins)
        # Only now: its last batch was lent, and after an error it may still hold rows.
        self._idle.put(scanner)

    def _borrow_scanner(self) -> "Scanner":
        from sidx_decoders.stellar.ledger import DATASETS, Scanner

        try:
            return self._idle.get_nowait()
        except Empty:
            return Scanner(self._passphrase, self._datasets & set(DATASETS))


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


def _take(scanner: "Scanner", origins: dict[int, str]) -> ArrowBatch:
    import pyarrow

    from sidx.chains.stellar.datasets import declared
    from sidx_decoders.stellar.ledger import ASSET_DATASETS

    tables = {table.storage: pyarrow.table({}) for table in declared()[0]} | _by_storage(scanner.take(lent=True))
    columns = tables[LEDGERS].select(["ledger", "hash_bytes", "previous_hash_bytes", *_FOR_THE_LOG]).to_pydict()
    absent = {True: ASSET_DATASETS, False: frozenset[str]()}
    headers = [
        Header(ledger, own_hash, previous_hash, origins[ledger], absent[lacks] if transactions else None)
        for ledger, own_hash, previous_hash, transactions, lacks in zip(*columns.values(), strict=True)
        if ledger in origins
    ]
    return ArrowBatch(headers, tables | {LEDGERS: tables[LEDGERS].drop_columns(_FOR_THE_LOG)})


def _by_storage(tables: dict[str, "pyarrow.Table"]) -> dict[str, "pyarrow.Table"]:
    return {f"_{name}": rows for name, rows in tables.items()}


def _read_close_time(source: LedgerSource, passphrase: str, ledger: int) -> int:
    from sidx_decoders.stellar.ledger import Scanner

    scanner = Scanner(passphrase, ())
    try:
        for item, wanted in _objects(source, Spans.of([ledger])):
            _scan(scanner, item, wanted)
    except LedgerGoneError:
        return Timeline.GONE
    return _close_times(scanner.take()["ledgers"])[ledger]


def _close_times(table: "pyarrow.Table") -> dict[int, int]:
    return dict(zip(table["ledger"].to_pylist(), table["ledger_close_time"].cast("int64").to_pylist(), strict=True))
