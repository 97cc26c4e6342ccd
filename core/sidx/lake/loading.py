"""Works through chunks on threads, beside any other workers on the same database."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sidx.chain import LAKE
from sidx.errors import DatabaseUnavailableError, SidxError, SourceError
from sidx.lake.batches import datasets_from
from sidx.lake.hash_chain import BrokenChainError, with_neighbours
from sidx.lake.tables import holding
from sidx.lake.writer import LakeWriter
from sidx.ranges import Commit, CommitLog, Span, Spans, Status, owners_among
from sidx.ranges.spans import Progress
from sidx.sources import LedgerSource, is_worth_retrying
from sidx.store import Store

TRIES = 3
FIRST_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Chunk(NamedTuple):
    source: LedgerSource
    spans: Spans


class Loading:
    """After a failure no new chunk starts, and those under way are finished."""

    def __init__(
        self, db: Store, chunks: Sequence[Chunk], datasets: frozenset[str], force: bool, progress: Progress | None
    ) -> None:
        self._log, self._unit = CommitLog(db), db.chain.unit
        self._chunks, self._datasets = chunks, datasets
        self._waiting = deque(chunks)
        self._deferred: deque[Chunk] = deque()
        self._failures: list[tuple[int, SidxError]] = []
        self._stop = threading.Event()
        self.expired: list[Spans] = []
        """The ledgers that their source let go before their turn came."""
        self._meter = _Meter(sum(chunk.spans.count for chunk in chunks), progress)
        self._outdated_below = self._log.new_attempt() if force else 0
        replacing = Spans.union(chunk.spans for chunk in chunks) if force else None
        self.writer = LakeWriter(db, datasets, self._stop, replacing)

    def run(self, stored: Spans, threads: int) -> None:
        if len(self._chunks) > 1:
            self._load_boundaries(stored)
        with ThreadPoolExecutor(threads, "sidx-ingest") as pool:
            try:
                for worker in [pool.submit(self._work) for _ in range(threads)]:
                    worker.result()
            finally:
                self._stop.set()
        if self._failures:
            raise min(self._failures, key=lambda failure: failure[0])[1]

    def _load_boundaries(self, stored: Spans) -> None:
        """The ledgers next to stored ones go first, so that another history is refused before any of it is in."""
        boundaries = with_neighbours(stored) - stored
        for chunk in self._chunks:
            if spans := chunk.spans & boundaries:
                try:
                    if spans := chunk.source.reserve(spans):
                        self.writer.write(chunk.source, spans)
                except BrokenChainError:
                    raise
                except (SourceError, DatabaseUnavailableError) as error:
                    logger.debug("ledgers %s are left to their chunk: %s", spans, error)

    def _work(self) -> None:
        for queue in (self._waiting, self._deferred):
            while not self._failures and not self._stop.is_set() and (chunk := _next(queue)):
                try:
                    self._load(chunk, may_defer=queue is self._waiting and self._log.db.engine.is_shared)
                except SidxError as error:
                    self._failures.append((chunk.spans.first, error))

    def _load(self, chunk: Chunk, may_defer: bool) -> None:
        from tenacity import Retrying, retry_if_exception, sleep_using_event, stop_after_attempt, wait_exponential

        retrying = Retrying(
            retry=retry_if_exception(is_worth_retrying),
            stop=stop_after_attempt(TRIES),
            wait=wait_exponential(FIRST_RETRY_SECONDS),
            sleep=sleep_using_event(self._stop),
            before_sleep=lambda state: logger.warning(
                "retrying %ss %s after try %d", self._unit, chunk.spans, state.attempt_number
            ),
            reraise=True,
        )
        for turn in retrying:
            with turn:
                tries = turn.retry_state.attempt_number
                self._try(chunk, tries, may_defer and tries == 1)

    def _try(self, chunk: Chunk, tries: int, may_defer: bool) -> None:
        entries = self._log.entries([LAKE], Span(chunk.spans.first, chunk.spans.last))
        current = owners_among(entry for entry in entries if entry.attempt > self._outdated_below)
        missing = chunk.spans - holding(current, datasets_from(chunk.source, self._datasets))
        self._meter.set(chunk, chunk.spans.count - missing.count)
        if may_defer and _taken(entries) & missing:
            # Only a hint. Its worker may be dead, so whatever is still missing at the end is done here.
            self._deferred.append(chunk)
        elif missing:
            self._write(chunk, missing, tries)

    def _write(self, chunk: Chunk, missing: Spans, tries: int) -> None:
        """Only what the source still has is announced, since an announced ledger is a gap until it is loaded."""
        reserved = chunk.source.reserve(missing)
        if expired := missing - reserved:
            self.expired.append(expired)
            self._meter.add(chunk, expired.count)
        if reserved:
            on_read = partial(self._meter.add, chunk)
            self.writer.write(chunk.source, reserved, tries=tries, announce=True, on_read=on_read)


class _Meter:
    """Counts by chunk, so that a retry does not count its ledgers twice."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self._total = total
        self._progress = progress
        self._guard = threading.Lock()
        self._by_chunk: dict[int, int] = {}
        self._done = 0

    def set(self, chunk: Chunk, ledgers: int) -> None:
        self.add(chunk, ledgers - self._by_chunk.get(chunk.spans.first, 0))

    def add(self, chunk: Chunk, ledgers: int) -> None:
        with self._guard:
            self._by_chunk[chunk.spans.first] = self._by_chunk.get(chunk.spans.first, 0) + ledgers
            self._done += ledgers
            if self._progress:
                self._progress(self._done, self._total)


def _next(queue: deque[Chunk]) -> Chunk | None:
    with suppress(IndexError):
        return queue.popleft()
    return None


def _taken(entries: list[Commit]) -> Spans:
    return Spans(entry.span for entry in entries if entry.status == Status.PROCESSING)
