"""Writes ledgers to the lake and commits them. `ingest` and `follow` both write through this."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from sidx.database import Database
from sidx.errors import DatabaseError, SidxError, SourceError
from sidx.lake.chain import sound_prefix, stored_links, with_neighbours
from sidx.lake.scanning import Scan, WrittenLedger
from sidx.lake.tables import EVENTS, LAKE, STORAGE, choose_datasets
from sidx.ranges import Attempt, Commit, CommitLog, Ownership, Span, Spans, Status, discard, owners_among, require_rows
from sidx.sources.base import LedgerSource, SourceStoppedError

if TYPE_CHECKING:
    from sidx_decoders.stellar.ledger import Scanner


class LakeWriter:
    """Keeps one attempt and one growing commit between calls, and takes a fresh attempt when it must.

    Threads may share one. Stored ledgers within `replacing` are on their way out, so new ones may contradict them.
    """

    def __init__(
        self,
        db: Database,
        datasets: Iterable[str] | None = None,
        stop: threading.Event | None = None,
        replacing: Spans | None = None,
    ) -> None:
        self._db = db
        self._log = CommitLog(db)
        self._datasets = choose_datasets(datasets)
        self._stop = stop or threading.Event()
        self._replacing = replacing or Spans()
        self._guard = threading.Lock()
        self._attempt: Attempt | None = None
        self._idle_scanners: list[Scanner] = []
        self._lacks_asset_events = False
        self.committed = Spans()
        self.events = 0
        """How many events the committed ledgers hold."""

    def write(
        self,
        source: LedgerSource,
        ledgers: Span | Spans,
        *,
        tries: int = 1,
        announce: bool = False,
        on_read: Callable[[int], None] = lambda ledgers: None,
    ) -> None:
        """Load and commit the ledgers. If the source fails, commit those before the failure and raise.

        `announce` records them as `processing` first, which tells other workers to do something else.
        """
        spans = Spans([ledgers]) if isinstance(ledgers, Span) else ledgers
        attempt = self._claim(spans)
        entry = Commit(LAKE, attempt.id, Span(spans.first, spans.last), parts=self._datasets, tries=tries)
        try:
            if announce:
                self._log.record(replace(entry, span=span, status=Status.PROCESSING) for span in spans)
            self._load(source, spans, attempt, entry, on_read)
        except SourceStoppedError:
            raise
        except SidxError as error:
            self._record_failure(replace(entry, status=Status.FAILED, error=str(error)), spans - self.committed)
            raise

    def _claim(self, spans: Spans) -> Attempt:
        with self._guard:
            while self._attempt is None or not self._attempt.claim(spans, self._owners_near(spans)):
                self._attempt = Attempt(self._log)
            return self._attempt

    def _load(
        self, source: LedgerSource, spans: Spans, attempt: Attempt, entry: Commit, on_read: Callable[[int], None]
    ) -> None:
        scanner = self._borrow_scanner()
        scan = Scan(self._db, attempt.id, scanner, self._stop)
        try:
            scan.run(source, spans, on_read)
        except SourceError:
            self._commit(scan.written, attempt, entry)
            raise
        # Only now: after an error it may still hold rows.
        self._idle_scanners.append(scanner)
        self._commit(scan.written, attempt, entry)

    def _borrow_scanner(self) -> "Scanner":
        from sidx_decoders.stellar.ledger import Scanner

        with self._guard:
            return self._idle_scanners.pop() if self._idle_scanners else Scanner(self._db.passphrase, self._datasets)

    def _commit(self, written: Sequence[WrittenLedger], attempt: Attempt, entry: Commit) -> None:
        if not written:
            return
        spans = Spans.of(ledger.sequence for ledger in written)
        expected = {name: sum(ledger.rows[name] for ledger in written) for name in STORAGE}
        require_rows(self._db, expected, f"{spans.sql_filter()} AND _attempt = {attempt.id}")
        # Under the lock, so that of two adjacent chunks the later one is checked against the earlier.
        with self._guard:
            sound, refusal = sound_prefix(written, stored_links(self._db, self._trusted_near(spans)))
            attempt.commit(self._commits(sound, entry))
            self.committed |= Spans.of(ledger.sequence for ledger in sound)
            self.events += sum(ledger.rows[EVENTS] for ledger in sound)
        if refusal:
            # Nothing may ever outrank these rows, so clean-up would not find them.
            discard(self._db, STORAGE, attempt.id, Spans.of(ledger.sequence for ledger in written[len(sound) :]))
            raise refusal

    def _commits(self, ledgers: Sequence[WrittenLedger], entry: Commit) -> list[Commit]:
        """Each says what its source could not give. An empty ledger goes with the one before, to keep commits few."""
        from sidx_decoders.stellar.ledger import ASSET_DATASETS

        groups: dict[str, list[WrittenLedger]] = {}
        for ledger in ledgers:
            if ledger.lacks_asset_events is not None:
                self._lacks_asset_events = ledger.lacks_asset_events
            absent = sorted(ASSET_DATASETS & self._datasets) if self._lacks_asset_events else []
            groups.setdefault(",".join(absent), []).append(ledger)
        return [
            replace(entry, span=span, rows=_rows_in(span, group), context=absent)
            for absent, group in groups.items()
            for span in Spans.of(ledger.sequence for ledger in group)
        ]

    def _owners_near(self, spans: Spans) -> Ownership:
        near = with_neighbours(spans)
        return owners_among(self._log.entries([LAKE], Span(near.first, near.last))).within(near)

    def _trusted_near(self, spans: Spans) -> Ownership:
        owners = self._owners_near(spans)
        return owners.within(owners.complete - (self._replacing - self.committed))

    def _record_failure(self, entry: Commit, spans: Spans) -> None:
        # The database may be what failed, and the first error is the one to report.
        with suppress(DatabaseError):
            self._log.record(replace(entry, span=span) for span in spans)


def _rows_in(span: Span, ledgers: Sequence[WrittenLedger]) -> int:
    return sum(sum(ledger.rows.values()) for ledger in ledgers if ledger.sequence in span)
