"""A SEP-54 lake in a bucket. Keys are computed; listings only find its two ends."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial

from sidx.chains.stellar.sources import batches, sep54
from sidx.errors import SourceUnavailableError
from sidx.ranges.spans import Span, Spans
from sidx.sources.base import ALL_LEDGERS, LedgerObject, SourceOptions
from sidx.sources.retrying import Requester
from sidx.sources.rhythm import PolledSource
from sidx.sources.s3_bucket import Bucket, DeniedError, Downloads, TooLargeToWaitError

_FULL_PAGE = 1000
_SHORT_PAGE = 8
_SEARCH_PAGE = 128
_WIDENING = 16
_BEFORE_EVERY_LEDGER = "0"
_ROOM_PER_WAITING_LEDGER = 2 * batches.MIB
_FEWEST_BATCHES_AHEAD = 4
_REFILLED_AT = 0.75


class S3Lake(PolledSource):
    def __init__(self, bucket: Bucket, passphrase: str, options: SourceOptions) -> None:
        super().__init__()
        self.name = bucket.name
        self._bucket, self._passphrase, self._window = bucket, passphrase, options.s3_concurrency
        self._requester = Requester(self.name, options)
        self._downloads = Downloads(bucket, self._requester, options)
        self._layout: sep54.Layout | None = None
        self._is_proven = False
        self._oldest = ALL_LEDGERS.last

    def ask_latest(self) -> int | None:
        held, has_more = self._list(_BEFORE_EVERY_LEDGER, _SHORT_PAGE)
        return max((span.last for span in (held or (self.available() if has_more else ()))), default=None)

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        """Exact if one page lists the whole lake. A larger one is taken to have no holes, and a read finds any."""
        try:
            held, is_larger = self._list(_BEFORE_EVERY_LEDGER, _FULL_PAGE)
        except DeniedError:
            if self._layout and within.last < ALL_LEDGERS.last:
                return Spans([within])
            raise
        if held and is_larger and within.first < held[-1].first:
            held.append(Span(self._oldest_from(max(within.first, ALL_LEDGERS.first), held[-1].first), held[-1].last))
        return Spans(held) & Spans([within])

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        layout = self._known_layout()
        window = min(self._window, max(self._window // layout.naming.batch_size, _FEWEST_BATCHES_AHEAD))
        ahead = _ReadAhead(partial(self._start_download, layout), layout.naming, span, window)
        for batch in layout.naming.batches(span):
            key = layout.key(batch.first)
            yield LedgerObject(f"{self.name}/{key}", batch, partial(self._read, key, batch, ahead))

    def _read(self, key: str, batch: Span, ahead: "_ReadAhead") -> bytes:
        try:
            stored = self._requester.finish(ahead.take(batch))
        except TooLargeToWaitError:
            stored = self._requester.finish(self._downloads.start_with_boto3(key, batches.size_limit(batch)))
        if stored is None:
            raise SourceUnavailableError(f"{self.name}/{key}: no such object, so the lake has a hole at ledger {batch}")
        return batches.unpack(f"{self.name}/{key}", stored, batch)

    def _start_download(self, layout: sep54.Layout, batch: Span) -> Future[bytes | None]:
        limit = batches.size_limit(batch)
        return self._downloads.start(layout.key(batch.first), min(batch.count * _ROOM_PER_WAITING_LEDGER, limit), limit)

    def _known_layout(self) -> sep54.Layout:
        if self._layout is None:
            self.available()
        if self._layout is None:
            raise SourceUnavailableError(f"{self.name}: holds no SEP-54 ledgers")
        return self._layout

    def _prove_network(self) -> None:
        if not self._is_proven:
            if content := self._requester.call(partial(self._bucket.get, sep54.MANIFEST, batches.MIB)):
                self._layout = sep54.read_manifest(self.name, content, self._passphrase).layout
            self._is_proven = True

    def _list(self, after: str, count: int) -> tuple[list[Span], bool]:
        """The batches in one page, newest first. Their keys teach the layout, which an old lake tells no other way."""
        self._prove_network()
        keys, has_more = self._requester.call(partial(self._bucket.keys_after, after, count))
        found = [parsed for key in keys if (parsed := sep54.parse_key(key))]
        if found:
            self._layout = found[0][0]
        return [span for _, span in found], has_more

    def _oldest_from(self, floor: int, held: int) -> int:
        """Bisects for the oldest ledger from `floor` on, given one that is held.

        A lake that lacks the start of history mostly lacks nearly all of it, so the search widens from its newer end.
        """
        held, probe, reach = min(held, self._oldest), floor, _FULL_PAGE
        while floor < held:
            older, has_more = self._list(self._known_layout().key(probe)[:-1], _SEARCH_PAGE)
            if older and not has_more:
                floor = held = older[-1].first
            else:
                floor, held = (floor, older[-1].first) if older else (probe + 1, held)
            reach *= _WIDENING
            probe = held - 1 if held == self._oldest else max((floor + held) // 2, held - reach)
        self._oldest = held
        return held


class _ReadAhead:
    """Reading a batch starts the downloads of the next few, in groups: each start alone would wake three threads."""

    def __init__(
        self, start: Callable[[Span], Future[bytes | None]], naming: sep54.Naming, span: Span, window: int
    ) -> None:
        self._start, self._naming, self._span, self._window = start, naming, span, window
        self._waiting: dict[Span, Future[bytes | None]] = {}
        self._first_unstarted = 0
        self._lock = threading.Lock()

    def take(self, batch: Span) -> Future[bytes | None]:
        with self._lock:
            first = max(batch.first, self._first_unstarted)
            last = min(batch.last + (self._window - 1) * self._naming.batch_size, self._span.last)
            is_due = batch not in self._waiting or len(self._waiting) <= self._window * _REFILLED_AT
            for later in self._naming.batches(Span(first, last)) if is_due and first <= last else ():
                self._waiting[later], self._first_unstarted = self._start(later), later.last + 1
            return self._waiting.pop(batch, None) or self._start(batch)
