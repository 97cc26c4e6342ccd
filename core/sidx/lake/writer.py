"""Writes ledgers to the lake and commits them. `ingest` and `follow` both write through this."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

from sidx.chain import LAKE, LEDGERS, LakeTable
from sidx.database.engine import CORES
from sidx.errors import DatabaseError, SidxError, SourceError
from sidx.lake.batches import (
    Batch,
    Header,
    Reader,
    RowsAhead,
    RowSource,
    count_by_ledger,
    datasets_from,
    insert_stamped,
)
from sidx.lake.coverage import is_selection
from sidx.lake.hash_chain import BrokenChainError, Link, sound_prefix, with_neighbours
from sidx.lake.snapshots import snapshot_of
from sidx.lake.state import BASE
from sidx.lake.tables import datasets_to_load, holding, not_in_source
from sidx.ranges import (
    COUNTING,
    Attempt,
    Commit,
    CommitLog,
    Ownership,
    Span,
    Spans,
    Status,
    discard,
    owners_among,
    require_count,
    require_rows,
)
from sidx.sources.base import LedgerSource, SourceStoppedError
from sidx.store import Store

_FEW_LEDGERS = 100


class _Stored(NamedTuple):
    """What the lake has of a ledger that is only given more datasets."""

    datasets: frozenset[str]
    not_in_source: frozenset[str]


@dataclass
class _Load:
    """One read of ledgers that lack the same datasets, and what it has written so far."""

    attempt: Attempt
    tries: int
    datasets: frozenset[str]
    tables: list[LakeTable]
    stored: _Stored | None
    owners: Ownership
    """Those of the headers, before the read."""
    headers: list[Header] = field(default_factory=list)
    rows: dict[str, dict[int, int]] = field(default_factory=lambda: defaultdict(dict))
    """By storage name and ledger."""

    @property
    def own(self) -> str:
        """The condition that those rows meet."""
        return f"{Spans.of(header.ledger for header in self.headers).sql_filter()} AND _attempt = {self.attempt.id}"


class LakeWriter:
    """Keeps one attempt and one growing commit a line between calls, and takes a fresh attempt when it must.

    Threads may share one. Stored ledgers within `replacing` are on their way out, so new ones may contradict them.
    Other stored ledgers keep what they have, and gain the datasets that they lack.
    """

    def __init__(
        self,
        db: Store,
        datasets: Iterable[str] | None = None,
        stop: threading.Event | None = None,
        replacing: Spans | None = None,
    ) -> None:
        self._db, self._chain, self._log = db, db.chain, CommitLog(db)
        self._datasets = datasets_to_load(db, datasets)
        self._stop = stop or threading.Event()
        self._replacing = replacing or Spans()
        self._snapshot = list(filter(None, [snapshot_of(self._log.owners([BASE])[BASE])]))
        self._guard = threading.Lock()
        self._attempt: Attempt | None = None
        self._reader = cache(partial(self._chain.reader, db))
        self._not_in_source: frozenset[str] = frozenset()
        self.committed = Spans()
        self.events = 0
        """How many events it has committed."""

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
        attempt, entries, owners = self._claim(spans)
        entry = Commit(LAKE, attempt.id, Span(spans.first, spans.last), parts=self._datasets, tries=tries)
        wanted = datasets_from(source, self._datasets)
        loads = [
            (alike, _Load(attempt, tries, *self._to_write(stored, wanted), stored, owners))
            for stored, alike in self._by_stored(spans, owners, wanted)
        ]
        for _, load in loads:
            self._reader_of(source, load)  # A refusal must leave no gap behind.
        try:
            if announce:
                self._log.record(replace(entry, span=span, status=Status.PROCESSING) for span in spans)
            for alike, load in loads:
                self._load(source, alike, load, on_read)
        except SourceStoppedError:
            raise
        except SidxError as error:
            failure = replace(entry, status=Status.FAILED, error=str(error), error_code=error.code or "")
            # The database may be what failed, and the first error is the one to report.
            with suppress(DatabaseError):
                self._log.record(replace(failure, span=span) for span in spans - self.committed)
            raise
        if self._db.engine.is_shared:
            self._unite_with_rivals(source, spans, entries)

    def _unite_with_rivals(self, source: LedgerSource, spans: Spans, before: list[Commit]) -> None:
        """Of two workers that load a ledger at once with different datasets, one's header hides the other's datasets.

        Whoever commits last sees both, and adds what is hidden.
        """
        entries = self._entries_near(spans)
        owners = owners_among(entries).within(spans)
        for entry in entries:
            if entry.status == Status.COMMITTED and (hidden := owners.complete - holding(owners, entry.parts)):
                old = Spans(
                    each.span for each in before if (each.attempt, each.status) == (entry.attempt, entry.status)
                )
                if hidden := (hidden & Spans([entry.span])) - old:
                    LakeWriter(self._db, entry.parts, self._stop).write(source, hidden)

    def _claim(self, spans: Spans) -> tuple[Attempt, list[Commit], Ownership]:
        """Every read commits its headers, so an attempt that outranks those outranks every line."""
        with self._guard:
            while True:
                attempt = self._attempt = self._attempt or Attempt(self._log)
                owners = owners_among(entries := self._entries_near(spans)).within(with_neighbours(spans))
                if attempt.claim(spans, owners):
                    return attempt, entries, owners
                self._attempt = None

    def _by_stored(
        self, spans: Spans, owners: Ownership, wanted: frozenset[str]
    ) -> Iterator[tuple[_Stored | None, Spans]]:
        staying = owners.within(spans & self._staying(owners))
        groups: dict[_Stored, list[Span]] = defaultdict(list)
        for span, commit in staying:
            if not wanted <= commit.parts:
                groups[_Stored(commit.parts, not_in_source(commit))].append(span)
        if new := spans - staying.spans:
            yield None, new
        yield from ((stored, Spans(group)) for stored, group in groups.items())

    def _to_write(self, stored: _Stored | None, wanted: frozenset[str]) -> tuple[frozenset[str], list[LakeTable]]:
        """The datasets to read and the tables to fill. A table that gains a dataset keeps those that it had."""
        if stored is None:
            return wanted, self._chain.tables_of(wanted)
        headers, *others = self._chain.tables
        tables = [table for table in others if self._chain.datasets_of(table) & (wanted - stored.datasets)]
        filling = frozenset().union(*map(self._chain.datasets_of, tables))
        return filling & (wanted | stored.datasets), [headers, *tables]

    def _load(self, source: LedgerSource, spans: Spans, load: _Load, on_read: Callable[[int], None]) -> None:
        def count_or_stop(ledgers: int) -> None:
            if self._stop.is_set():
                raise SourceStoppedError(f"stopped while reading {source.name}")
            on_read(ledgers)

        try:
            with ThreadPoolExecutor(1) as behind, ExitStack() as under_way:
                for batch in self._reader_of(source, load).read(source, spans, count_or_stop):
                    under_way.close()
                    if isinstance(batch, RowsAhead):
                        under_way.callback(self._start_insert(behind, batch, load).result)
                    elif batch.headers:
                        self._store(batch, load)
        except SourceError:
            self._commit(load)
            raise
        self._commit(load)

    def _reader_of(self, source: LedgerSource, load: _Load) -> Reader:
        if isinstance(source, RowSource):
            return source.reader(self._chain, load.datasets, load.tables)
        reader: Reader = self._reader(load.datasets)
        return reader

    def _start_insert(self, behind: ThreadPoolExecutor, ahead: RowsAhead, load: _Load) -> Future[None]:
        """Returns once the reader may reuse its memory. It then reads on while the engine sorts and writes."""
        load.rows[ahead.storage] |= count_by_ledger(ahead.rows)
        copied = threading.Event()
        insert = behind.submit(insert_stamped, self._db, ahead.storage, ahead.rows, load.attempt.id, copied.set)
        insert.add_done_callback(lambda _: copied.set())
        copied.wait()
        return insert

    def _store(self, batch: Batch, load: _Load) -> None:
        def store(table: LakeTable) -> dict[int, int]:
            is_recounted = load.stored and table.storage == LEDGERS
            numbers = self._earlier_counts(batch, load) if is_recounted else {}
            return batch.store(self._db, table.storage, load.attempt.id, numbers)

        # A small insert mostly waits for the disk. Large ones, all at once, would only take more memory.
        with ThreadPoolExecutor(len(load.tables) if len(batch.headers) <= _FEW_LEDGERS else CORES) as pool:
            for table, rows in zip(load.tables, pool.map(store, load.tables), strict=True):
                load.rows[table.storage] |= rows
        load.headers += batch.headers

    def _earlier_counts(self, batch: Batch, load: _Load) -> dict[str, list[int]]:
        """The headers' columns that count the rows of the tables which stay as they are."""
        columns = [table.count_column for table in self._chain.tables if table not in load.tables]
        names, ledgers = list(filter(None, columns)), [header.ledger for header in batch.headers]
        owned = load.owners.within(Spans.of(ledgers)).sql_filter()
        found = {
            row[0]: row for row in self._db.rows(f"SELECT {', '.join(['ledger', *names])} FROM {LEDGERS} WHERE {owned}")
        }
        if lost := Spans.of(set(ledgers) - set(found)):
            raise DatabaseError(
                f"{self._db.name} has lost the headers of {self._chain.unit}s {lost}. Run `sidx repair`"
            )
        return {name: [found[ledger][place] for ledger in ledgers] for place, name in enumerate(names, start=1)}

    def _commit(self, load: _Load) -> None:
        if not load.headers:
            return
        filled = {storage: sum(rows.values()) for storage, rows in load.rows.items() if rows and storage != LEDGERS}
        require_rows(self._db, filled, load.own)
        # Under the lock, so that of two adjacent chunks the later one is checked against the earlier.
        with self._guard:
            sound, refusal = self._verify(load)
            load.attempt.commit(list(self._commits(sound, load)))
            self.committed |= Spans.of(header.ledger for header in sound)
            self.events += sum(load.rows[self._chain.events.storage].get(header.ledger, 0) for header in sound)
        if refusal:
            # Nothing may ever outrank these rows, so clean-up would not find them.
            refused = Spans.of(header.ledger for header in load.headers[len(sound) :])
            discard(self._db, [table.storage for table in load.tables], load.attempt.id, refused)
            raise refusal

    def _verify(self, load: _Load) -> tuple[Sequence[Header], BrokenChainError | None]:
        """Check the new headers against the stored ones. Their own count shows that the reply is not a stale one."""
        spans = Spans.of(header.ledger for header in load.headers)
        [(found, rows)] = self._db.rows(
            f"SELECT countIf({load.own}), groupArrayIf((ledger, _attempt, hash_bytes, previous_hash_bytes), "
            f"NOT ({load.own})) FROM {LEDGERS} WHERE {with_neighbours(spans).sql_filter()}",
            settings=COUNTING,
        )
        require_count(self._db, LEDGERS, sum(load.rows[LEDGERS].values()), found)
        links = [Link(*row) for row in rows] + self._snapshot
        # Only where some row disagrees, committed or not, does it matter which ones count.
        if sound_prefix(load.headers, links, self._chain.unit)[1]:
            owners = owners_among(self._entries_near(spans)).within(with_neighbours(spans))
            trusted = owners.within(self._staying(owners))
            owned = {(ledger, each.attempt) for span, each in trusted for ledger in range(span.first, span.last + 1)}
            links = [link for link in links if (link.ledger, link.attempt) in owned] + self._snapshot
            return sound_prefix(load.headers, links, self._chain.unit)
        return load.headers, None

    def _commits(self, headers: Sequence[Header], load: _Load) -> Iterator[Commit]:
        """The header's commit names all the datasets of its ledger, and a table's those that fill it."""
        stored, attempt = load.stored or _Stored(frozenset(), frozenset()), load.attempt.id
        selected = load.owners.where(is_selection).spans
        for absent, span in self._by_absence(headers, load.datasets):
            for table in load.tables:
                if table.line == LAKE:
                    parts, lacking = load.datasets | stored.datasets, absent | (stored.not_in_source - load.datasets)
                else:
                    parts = load.datasets & self._chain.datasets_of(table)
                    lacking = absent & parts
                rows = sum(load.rows[table.storage].get(ledger, 0) for ledger in range(span.first, span.last + 1))
                context = ",".join(sorted(lacking))
                yield Commit(table.line, attempt, span, rows=rows, context=context, parts=parts, tries=load.tries)
            # What was read with the header that is replaced may be of another history.
            for replaced in () if load.stored else (load.owners.complete | selected).clip(span):
                unwritten = (table.line for table in self._chain.tables if table not in load.tables)
                yield from (Commit(line, attempt, replaced, Status.RETRACTED) for line in unwritten)

    def _by_absence(self, headers: Sequence[Header], datasets: frozenset[str]) -> list[tuple[frozenset[str], Span]]:
        """Runs of ledgers, with what their source lacked. An empty one goes with the one before, for fewer commits."""
        groups: dict[frozenset[str], list[int]] = defaultdict(list)
        for header in headers:
            if header.not_in_source is not None:
                self._not_in_source = header.not_in_source
            groups[self._not_in_source & datasets].append(header.ledger)
        return [(absent, span) for absent, ledgers in groups.items() for span in Spans.of(ledgers)]

    def _entries_near(self, spans: Spans) -> list[Commit]:
        near = with_neighbours(spans)
        return self._log.entries([LAKE], Span(near.first, near.last))

    def _staying(self, owners: Ownership) -> Spans:
        return owners.complete - (self._replacing - self.committed)
