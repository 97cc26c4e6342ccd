"""Imports event files. An import commits once, and carries along what earlier ones left in its span."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sidx.chain import LAKE, LEDGERS, line_of
from sidx.chains.stellar.datasets.events import TABLE
from sidx.database import quote_all
from sidx.errors import DatabaseError, SourceError
from sidx.lake import ExcerptReport
from sidx.lake.batches import insert_stamped
from sidx.lake.coverage import Coverage, is_selection
from sidx.lake.selections import SelectionWriter
from sidx.lake.state import Lake
from sidx.ranges import Commit, CommitLog, Span, Spans, Status, owners_among, require_rows
from sidx.ranges.positions import event_id
from sidx.sources.base import EventSource
from sidx.store import Store

EVENTS, INCOMING = TABLE.storage, str(TABLE.staging)
WINDOW_EVENTS = 100_000

_ID = "ledger, tx_index, op_index, event_index"
_CONTENT = "contract_id, topic_0_xdr, topic_1_xdr, topic_2_xdr, topic_3_xdr, later_topics_xdr, body_xdr"
_COLUMNS = ", ".join(column.name for column in TABLE.columns if not column.alias)


class _News(NamedTuple):
    """The events that no earlier import holds, and their first and last ledger."""

    events: int
    first: int
    last: int


def import_excerpts(db: Store, sources: Sequence[EventSource], bounds: Spans) -> ExcerptReport:
    """A file goes in whole or not at all. If one is malformed, those before it are still imported."""
    work = _Import(db, bounds)
    try:
        for source in sources:
            work.stage(source)
    except SourceError:
        work.merge()
        raise
    else:
        return ExcerptReport(sum(work.rows.values()), work.merge())
    finally:
        work.discard()


class _Import:
    """Each file, and the earlier excerpts, wait in a partition of their own, named by an attempt."""

    def __init__(self, db: Store, bounds: Spans) -> None:
        self._db = db
        self._log = CommitLog(db)
        self._bounds = bounds
        self._names: dict[int, str] = {}
        self._earlier: set[int] = set()
        self._carried: list[int] = []
        self._selected = Spans()
        self.rows: dict[int, int] = {}
        """Of each file that was read to its end."""

    def stage(self, source: EventSource) -> None:
        partition, rows = self._new_partition(source.name), 0
        for batch in source.batches():
            insert_stamped(self._db, INCOMING, batch, partition)
            rows += batch.num_rows
        require_rows(self._db, {INCOMING: rows}, f"_attempt = {partition}")
        self.rows[partition] = rows

    def merge(self) -> int:
        """Commit the new events, and return how many there were."""
        if not any(self.rows.values()):
            return 0
        [(first, last)] = self._db.rows(f"SELECT min(ledger), max(ledger) FROM {self._staged(Spans.between())}")
        owners = owners_among(self._log.entries([LAKE], Span(first, last)))
        open_ = (Spans.between(first, last) & self._bounds) - owners.complete - owners.dropped
        self._selected = owners.where(is_selection).spans
        joining, open_ = open_ & self._selected, open_ - self._selected
        self._carry(open_)
        news = [found for found in map(self._compare, self._windows(open_)) if found.events]
        joined = self._join_selections(joining) if joining else 0
        if news:
            open_ &= Spans.between(news[0].first, news[-1].last)
            self._write(open_)
            # Another import may have committed meanwhile, and one of the two would hide the other's events.
            while self._carry(open_):
                self._write(open_)
        return joined + sum(found.events for found in news)

    def _join_selections(self, spans: Spans) -> int:
        """Ledgers of `--only` take the events of the contracts that they are not complete for."""
        for window in self._windows(spans):
            self._compare(window)
        lake, writer = Lake.read(self._db).within(spans), SelectionWriter(self._db)
        emitters = [
            contract for (contract,) in self._db.rows(f"SELECT DISTINCT contract_id FROM {self._staged(spans)}")
        ]
        is_open = [
            f"contract_id IN {quote_all(sorted(group))} AND NOT {covered.sql_filter()}"
            for covered, group in Coverage(self._db, lake).by_spans(emitters).items()
        ]
        is_new = f"({' OR '.join(is_open) or '0'}) AND ({_ID}) NOT IN ({lake.select(EVENTS, _ID)})"
        with writer.writing(spans) as draft:
            draft.copy(TABLE, f"{self._staged(draft.spans)} AND {is_new} LIMIT 1 BY {_ID}")
        return writer.events

    def discard(self) -> None:
        # What cannot be dropped now expires by itself.
        with suppress(DatabaseError):
            for partition in self._names:
                self._db.command(
                    f"ALTER TABLE {INCOMING} DROP PARTITION {partition} SETTINGS max_partition_size_to_drop = 0"
                )

    def _new_partition(self, name: str) -> int:
        partition = self._log.new_attempt(excerpt=True)
        self._names[partition] = name
        return partition

    def _staged(self, spans: Spans) -> str:
        return f"{INCOMING} WHERE _attempt IN {[*self._carried, *self.rows]} AND {spans.sql_filter()}"

    def _carry(self, spans: Spans) -> bool:
        """Stage the events of the excerpts not met before, and say whether there were any."""
        entries = self._log.entries([LAKE], Span(spans.first, spans.last)) if spans else []
        attempts = {each.attempt for each in entries if each.is_excerpt and each.status == Status.COMMITTED}
        if unmet := sorted(attempts - self._earlier):
            self._earlier |= attempts
            self._carried.append(self._new_partition("an earlier import"))
            rows = f"{EVENTS} WHERE _attempt IN {unmet} AND {spans.sql_filter()}"
            self._db.command(
                f"INSERT INTO {INCOMING} ({_COLUMNS}, _attempt) SELECT {_COLUMNS}, {self._carried[-1]} FROM {rows}"
            )
        return bool(unmet)

    def _windows(self, spans: Spans) -> list[Spans]:
        """Cuts the spans so that a statement over one piece needs little memory, however large the files are."""
        last_row = "sum(count()) OVER (ORDER BY ledger) - 1"
        running = f"SELECT ledger, {last_row} AS n FROM {self._staged(spans)} GROUP BY ledger"
        pieces = self._db.rows(f"SELECT min(ledger), max(ledger) FROM ({running}) GROUP BY intDiv(n, {WINDOW_EVENTS})")
        return [spans & Spans.between(first, last) for first, last in sorted(pieces)]

    def _compare(self, window: Spans) -> _News:
        """Refuses an id that names two different events."""
        by_id = (
            f"SELECT {_ID}, min(_attempt) AS one, max(_attempt) AS other, "
            f"NOT max(_attempt IN {self._carried}) AS is_new, "
            f"min(cityHash64({_CONTENT}) AS digest) != max(digest) AS differs "
            f"FROM {self._staged(window)} GROUP BY {_ID}"
        )
        [(*news, conflicts)] = self._db.rows(
            "SELECT countIf(is_new), minIf(ledger, is_new), maxIf(ledger, is_new), "
            f"groupArrayIf(1)(({_ID}, one, other), differs) FROM ({by_id})"
        )
        if conflicts:
            [(*position, one, other)] = conflicts
            raise SourceError(
                f"{self._names[one]}: event {event_id(*position)} differs from the event "
                f"with the same id in {self._names[other]}. No event file of this run was imported"
            )
        return _News(*news)

    def _write(self, spans: Spans) -> None:
        attempt = self._log.new_attempt(excerpt=True)
        self._earlier.add(attempt)
        for window in self._windows(spans):
            self._write_window(window, attempt)
        self._log.record(
            Commit(line_of(table), attempt, span, rows=rows)
            for span in Spans.between(spans.first, spans.last) - self._selected
            for table, rows in self._count_written(spans & Spans([span]), attempt).items()
        )

    def _write_window(self, window: Spans, attempt: int) -> None:
        staged = self._staged(window)
        self._db.command(
            f"INSERT INTO {LEDGERS} (ledger, ledger_close_time, event_count, _attempt) "
            f"SELECT ledger, min(ledger_close_time), uniqExact({_ID}), {attempt} FROM {staged} GROUP BY ledger"
        )
        self._db.command(
            f"INSERT INTO {EVENTS} ({_COLUMNS}, _attempt) SELECT {_COLUMNS}, {attempt} FROM {staged} LIMIT 1 BY {_ID}"
        )

    def _count_written(self, spans: Spans, attempt: int) -> dict[str, int]:
        """The rows written, once checked: one for each staged ledger, and as many events as those say."""
        own = f"{spans.sql_filter()} AND _attempt = {attempt}"
        [(ledgers,)] = self._db.rows(f"SELECT uniqExact(ledger) FROM {self._staged(spans)}")
        [(events,)] = self._db.rows(f"SELECT sum(event_count) FROM {LEDGERS} WHERE {own}")
        require_rows(self._db, rows := {LEDGERS: ledgers, EVENTS: events}, own)
        return rows
