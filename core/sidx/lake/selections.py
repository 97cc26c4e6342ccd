"""Writes the ledgers of `--only`. Whoever adds to one carries along what it held, under a new attempt."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from sidx.chain import LAKE, LEDGERS, LakeTable
from sidx.database import quote, quote_all
from sidx.errors import SourceError
from sidx.lake.batches import insert_stamped
from sidx.lake.coverage import ONLY, SOME, Coverage, Lists, is_selection, read_lists
from sidx.lake.state import Lake
from sidx.ranges import COUNTING, Attempt, Commit, CommitLog, Span, Spans, Status, discard, require_count
from sidx.sources.base import LedgerSource
from sidx.store import Store

if TYPE_CHECKING:
    import pyarrow


class Selector(ABC):
    """A chain's way to load some contracts from a node."""

    scan_ledgers: int
    """How many ledgers one request can look through."""
    source: LedgerSource
    writer: "SelectionWriter"

    @abstractmethod
    def window(self) -> Span:
        """The ledgers whose events the node has now."""

    @abstractmethod
    def requests_per_scan(self, contracts: int) -> int: ...

    @abstractmethod
    def load_events(self, spans: Spans, contracts: frozenset[str], force: bool = False) -> None:
        """Commit all events of the contracts there, or none. Raises `LedgerGoneError` if the window has moved on."""

    @abstractmethod
    def load_operations(self, ledgers: Spans, datasets: frozenset[str], contracts: frozenset[str]) -> None:
        """Read whole ledgers, for more datasets of the operations that have events, and the contracts' versions."""

    @abstractmethod
    def load_code(self, spans: Spans, contracts: frozenset[str]) -> None:
        """Store what proves which code the contracts ran there, as far as the node can tell."""

    @abstractmethod
    def never_made(self, contracts: frozenset[str]) -> frozenset[str]:
        """Those that do not exist yet."""


class Draft:
    """Rows of one attempt, which nobody sees yet."""

    def __init__(self, db: Store, attempt: int, spans: Spans) -> None:
        self._db, self._attempt = db, attempt
        self.spans = spans
        """Where rows may go: the ledgers that were asked for, unless they are whole or dropped."""
        self.own = f"_attempt = {attempt} AND {spans.sql_filter()}"
        self.rows: Counter[LakeTable] = Counter()
        self.close_times: dict[int, int] = {}
        """Of ledgers that get a header even if they have no row."""

    def insert(self, table: LakeTable, rows: "pyarrow.Table") -> None:
        self.rows += {table: rows.num_rows}
        insert_stamped(self._db, table.storage, rows, self._attempt)

    def copy(self, table: LakeTable, source: str, columns: str = "") -> None:
        """`source` is what follows FROM."""
        columns = columns or ", ".join(column.name for column in table.stored_columns)
        query = f"SELECT {columns}, {self._attempt} FROM {source}"
        [(count,)] = self._db.rows(f"SELECT count() FROM ({query})")
        if count:
            self.rows[table] += count
            self._db.command(f"INSERT INTO {table.storage} ({columns}, _attempt) {query}")


class _Label(NamedTuple):
    contracts: frozenset[str]
    parts: frozenset[str]


class SelectionWriter:
    """Keeps its attempt for as long as it can, so that a live run makes one growing commit."""

    def __init__(self, db: Store) -> None:
        self._db, self._log, self._lists = db, CommitLog(db), Lists(db)
        self._headers, self._events = db.chain.tables[0], db.chain.events
        self._attempt: Attempt | None = None
        self.events = 0
        """How many events it has been given."""
        self.displaced: list[tuple[frozenset[str], Spans]] = []
        """What other writers committed at the same moment, and its own commits hide. The caller loads that again."""

    def note_silence(self, contracts: frozenset[str], spans: Spans) -> None:
        self._log.record(self._lists.silence(contracts, spans))

    @contextmanager
    def writing(
        self,
        spans: Spans,
        contracts: frozenset[str] = frozenset(),
        parts: frozenset[str] = frozenset(),
        force: bool = False,
    ) -> Iterator[Draft]:
        """The block gives every event that the contracts have in the spans, and any other rows.

        Selections that gain no row stay as they are, unless they gain `parts` or the write is forced.
        """
        attempt, old = self._claim(spans)
        draft = Draft(self._db, attempt.id, spans - old.headers.complete - old.headers.dropped)
        old = old.within(draft.spans)
        try:
            yield draft
        except SourceError:
            # Nothing may ever outrank these rows, so clean-up would not find them.
            discard(self._db, [table.storage for table in draft.rows], attempt.id, draft.spans)
            raise
        events, untouched = (
            draft.rows[self._events],
            Spans() if force or parts else self._untouched(old, draft, contracts),
        )
        old = old.within(written := draft.spans - untouched)
        labels = self._labels(old, draft, written, _Label(contracts, parts))
        self._carry(old, draft, contracts)
        self._write_headers(old, draft, written)
        commits = attempt.stage(list(self._commits(old, draft, attempt.id, labels)))
        self._attempt = None  # Until it is sure that the log has what was staged.
        self._log.record(commits | self._lists.silence(contracts, untouched))
        self._attempt = attempt
        self.events += events
        if self._db.engine.is_shared and written:
            self._note_displaced(old, written, attempt.id)

    def _claim(self, spans: Spans) -> tuple[Attempt, Lake]:
        while True:
            attempt = self._attempt = self._attempt or Attempt(self._log, excerpt=True)
            lake = Lake.read(self._db).within(spans)
            if attempt.claim(spans, lake.headers.where(lambda commit: commit.is_excerpt)):
                return attempt, lake
            self._attempt = None

    def _untouched(self, old: Lake, draft: Draft, contracts: frozenset[str]) -> Spans:
        """The selections before the first row that comes or goes, and after the last."""
        if not (selected := old.headers.where(is_selection).spans):
            return selected
        changes = [f"SELECT ledger FROM {table.storage} WHERE {draft.own}" for table in draft.rows]
        changes.append(old.select(self._events.storage, "ledger", _is_among(contracts)))
        [(first, last)] = self._db.rows(
            f"SELECT minOrNull(ledger), max(ledger) FROM ({' UNION ALL '.join(changes)}) WHERE {selected.sql_filter()}"
        )
        return selected if first is None else selected - Spans.between(first, last)

    def _labels(self, old: Lake, draft: Draft, written: Spans, new: _Label) -> list[tuple[Span, _Label]]:
        """What each span is complete for. A damaged ledger loses its earlier claims, or a new count would hide that."""
        parts = new.parts | self._db.chain.datasets_of(self._events) | {ONLY}
        sound = Coverage(self._db, old).selections
        sound = sound.within(~self._miscounted(old)) if sound else sound
        detailed = sound.where(lambda commit: any(part.startswith(SOME) for part in commit.parts)).spans
        outdated = self._with_events(draft, detailed)
        lists = read_lists(self._db, sound.by_context())
        labels: dict[_Label, list[Span]] = defaultdict(list)
        labels[_Label(new.contracts, parts)] += written - sound.spans
        for span, commit in sound.within(~outdated):
            labels[_Label(new.contracts | lists[commit.context], parts | commit.parts)].append(span)
        for span, commit in sound.within(outdated):
            labels[_Label(new.contracts | lists[commit.context], parts)].append(span)
        return sorted((span, label) for label, spans in labels.items() for span in Spans(spans))

    def _miscounted(self, old: Lake) -> Spans:
        claimed = old.select(LEDGERS, f"ledger, toInt64({self._events.count_column}) AS rows")
        signed = f"{claimed} UNION ALL {old.select(self._events.storage, 'ledger, -1')}"
        return Spans.of(
            row[0] for row in self._db.rows(f"SELECT ledger FROM ({signed}) GROUP BY 1 HAVING sum(rows) != 0")
        )

    def _with_events(self, draft: Draft, spans: Spans) -> Spans:
        query = f"SELECT DISTINCT ledger FROM {self._events.storage} WHERE {draft.own} AND {spans.sql_filter()}"
        return Spans.of(row[0] for row in self._db.rows(query)) if spans and draft.rows[self._events] else Spans()

    def _carry(self, old: Lake, draft: Draft, contracts: frozenset[str]) -> None:
        for table in self._db.chain.tables[1:]:
            if owners := old.owners(table.storage):
                key = ", ".join(["ledger", *table.key])
                stays = [owners.sql_filter(), f"({key}) NOT IN (SELECT {key} FROM {table.storage} WHERE {draft.own})"]
                stays += [f"NOT {_is_among(contracts)}"] if table is self._events else []
                draft.copy(table, f"{table.storage} WHERE {' AND '.join(stays)} LIMIT 1 BY {key}")

    def _write_headers(self, old: Lake, draft: Draft, written: Spans) -> None:
        """A ledger has one if it has a row, or if its close time is known anyway."""
        both = "ledger, ledger_close_time"
        sources = [
            f"SELECT {both}, {quote(each.name)} AS _of FROM {each.storage} WHERE {draft.own}" for each in draft.rows
        ]
        sources += [old.select(LEDGERS, f"{both}, '' AS _of")] if old.headers else []
        sources += [
            f"SELECT toUInt32({ledger}) AS ledger, toDateTime({moment}, 'UTC') AS ledger_close_time, '' AS _of"
            for ledger, moment in draft.close_times.items()
            if ledger in written
        ]
        counts = {table.count_column: table.name for table in draft.rows if table.count_column}
        values = ["ledger", "max(ledger_close_time) AS _time"]
        values += [f"countIf(_of = {quote(table)}) AS {column}" for column, table in counts.items()]
        if sources:
            grouped = f"SELECT {', '.join(values)} FROM ({' UNION ALL '.join(sources)}) GROUP BY ledger"
            named = f"(SELECT *, _time AS ledger_close_time FROM ({grouped}))"
            draft.copy(self._headers, named, ", ".join([both, *counts]))

    def _commits(self, old: Lake, draft: Draft, attempt: int, labels: list[tuple[Span, _Label]]) -> Iterator[Commit]:
        """Other tables than the events get a commit only where they have rows, or had."""
        counts = self._count(draft, [span.first for span, _ in labels])
        for span, label in labels:
            digest, rows = self._lists.digest(label.contracts), counts[LEDGERS, span.first]
            yield Commit(LAKE, attempt, span, rows=rows, context=digest, parts=label.parts)
            for table in self._db.chain.tables[1:]:
                rows = counts[table.storage, span.first]
                if rows or table is self._events or any(old.owners(table.storage).spans.clip(span)):
                    yield Commit(table.line, attempt, span, rows=rows)

    def _count(self, draft: Draft, firsts: list[int]) -> Mapping[tuple[str, int], int]:
        """An insert may have been lost or repeated, or not have reached this replica yet."""
        queries = [
            f"SELECT {quote(table.storage)}, roundDown(ledger, {firsts}) AS _first, count() FROM {table.storage} "
            f"WHERE {draft.own} GROUP BY _first"
            for table in draft.rows
        ]
        rows = self._db.rows(" UNION ALL ".join(queries), settings=COUNTING) if queries else []
        for table, written in draft.rows.items():
            found = sum(count for storage, _, count in rows if storage == table.storage)
            require_count(self._db, table.storage, written, found)
        return Counter({(storage, first): count for storage, first, count in rows})

    def _note_displaced(self, old: Lake, written: Spans, attempt: int) -> None:
        """Of two writers at once, whoever commits last sees both."""
        for entry in self._log.entries([LAKE], Span(written.first, written.last)):
            if entry.status == Status.COMMITTED and is_selection(entry) and entry.attempt < attempt:
                carried = old.headers.where(lambda commit, entry=entry: commit.attempt >= entry.attempt).spans  # type: ignore[misc]
                if spans := (written & Spans([entry.span])) - carried:
                    self.displaced.append((read_lists(self._db, [entry.context])[entry.context], spans))


def _is_among(contracts: frozenset[str]) -> str:
    return f"(contract_id IN {quote_all(sorted(contracts))})" if contracts else "0"
