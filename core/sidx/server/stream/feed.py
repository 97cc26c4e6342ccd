"""All that streams read from the database. They share it, so those at the tip cost one read for each commit."""

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from contextlib import closing
from typing import NamedTuple, TypeVar, cast

from sidx.errors import DatabaseError
from sidx.ranges import LAST_LEDGER, Span, Spans
from sidx.server.catalogue import Catalogue, Snapshot
from sidx.server.errors import RequestError
from sidx.server.paging import BEYOND_LIMITS, LIMITS
from sidx.server.stream.holdings import Holdings
from sidx.store import Store
from sidx_decoders.sql.expr import identifier

EVENT_BYTES = 1 << 20
"""Of rows. One that is larger has an event to itself."""
EVENT_ROWS = 10_000
SHARED_READS = 32
"""How many of the latest are held for other streams."""
NEAR_LEDGERS = 16
SETTLE_SECONDS = 2.0
"""How long a new ledger of `dex_trades` waits for the plugins that are near it. Each would otherwise retract it."""

_SHRINKING = 16
_IDENTITY = "SELECT toString(uuid) FROM system.tables WHERE database = currentDatabase() AND name = '_commits'"

Value = TypeVar("Value")


class Batch(NamedTuple):
    rows: bytes
    """A JSON array."""
    last: int
    sent: int
    """Unless this is 0, the ledger `last` goes on after so many rows."""


class UnreadError(Exception):
    """A stream cannot go on until its caller has run `read`, which blocks."""

    def __init__(self, key: Hashable, read: Callable[[], None], is_history: bool = False) -> None:
        self.key, self.read, self.is_history = key, read, is_history


class Feed:
    """Only `refresh`, and the `read` of an `UnreadError`, ever wait for the database."""

    def __init__(self, catalogue: Catalogue, database: Callable[[], Store], seconds: float) -> None:
        self._catalogue, self._database, self._seconds = catalogue, database, seconds
        self._refreshing, self._guard = threading.Lock(), threading.Lock()
        self._snapshot: Snapshot | None = None
        self._holdings: dict[str, Holdings] = {}
        self._earlier: dict[str, Holdings] = {}
        """Of the snapshot before. Where the table is unchanged they serve on, and no stream compares its cursor."""
        self._tips: dict[str, tuple[int, float]] = {}
        self._row_bytes: dict[str, float] = {}
        self._reads: OrderedDict[Hashable, object] = OrderedDict()
        self.identity = b""
        """Of the database."""

    def refresh(self, names: Iterable[str] = ()) -> Snapshot:
        """Look at the database as it is now. Raises unless these tables stream."""
        with self._refreshing:
            snapshot = self._catalogue.read(db := self._database())
            if snapshot is not self._snapshot:
                if not self._snapshot or snapshot.tables is not self._snapshot.tables:
                    self.identity = hashlib.sha256(repr((db.rows(_IDENTITY), db.passphrase)).encode()).digest()[:4]
                self._snapshot, self._holdings, self._earlier = snapshot, {}, self._holdings
            for name in (name for name in names if name not in self._holdings):
                holdings = Holdings(snapshot, name)
                if (before := self._earlier.get(name)) and before.summary == holdings.summary:
                    holdings = before
                tip, known = max(holdings.ends, default=0), self._tips.get(name)
                if not known or tip != known[0]:
                    self._tips[name] = tip, time.monotonic() + SETTLE_SECONDS if known else 0
                self._holdings[name] = holdings
            return snapshot

    def holdings(self, name: str) -> Holdings:
        def read() -> None:
            self.refresh([name])

        if not (holdings := self._holdings.get(name)):
            raise UnreadError(name, read)
        return holdings

    def horizon(self, holdings: Holdings) -> int:
        """The last ledger that is ready to be sent."""
        tip, settled_at = self._tips[holdings.name]
        behind = (end for end in holdings.ends if tip - NEAR_LEDGERS <= end < tip)
        return min(behind, default=LAST_LEDGER) if time.monotonic() < settled_at else LAST_LEDGER

    def dropped_sum(self, holdings: Holdings, spans: Spans) -> int:
        return self._once((holdings.moment, spans), lambda: holdings.read_dropped_sum(spans))

    def batch(self, holdings: Holdings, due: Span, skipped: int) -> Batch:
        """The first rows of these ledgers, after some that were sent."""

        def is_current(span: Span) -> bool:
            self.refresh([holdings.name])
            now = self._holdings.get(holdings.name)
            return bool(now and now.digest(span) == holdings.digest(span))

        def read() -> Batch | None:
            if not is_current(due):
                return None
            batch = self._read(holdings, due, skipped)
            # A view shows the latest commits, and not those that the cursor is to name.
            return batch if holdings.table.stored or is_current(Span(due.first, batch.last)) else None

        return self._once((holdings.name, due, holdings.digest(due), skipped), read, due.count > NEAR_LEDGERS)

    def _once(self, key: Hashable, read: Callable[[], Value | None], is_history: bool = False) -> Value:
        def remember() -> None:
            if (value := read()) is not None:
                with self._guard:
                    self._reads[key] = value
                    if len(self._reads) > SHARED_READS:
                        self._reads.popitem(last=False)

        if (known := self._reads.get(key)) is None:
            raise UnreadError(key, remember, is_history)
        return cast("Value", known)

    def _read(self, holdings: Holdings, due: Span, skipped: int) -> Batch:
        count = max(min(int(EVENT_BYTES / self._row_bytes.get(holdings.name, 1)), EVENT_ROWS), 1)
        expected = holdings.rows_per_ledger * (holdings.spans & Spans([due])).count
        ledgers = int(due.count * count / max(expected, count))
        while True:
            span = Span(due.first, due.first + max(ledgers, 1) - 1)
            try:
                rows, following = self._rows(holdings, span, count, skipped)
                break
            except DatabaseError as error:
                if error.code not in BEYOND_LIMITS:
                    raise
                if count == 1 and span.count == 1:
                    cause = f"one row of {holdings.name} in {span.first} takes more time or memory than a request has"
                    raise RequestError(422, "too_costly", cause) from None
                count, ledgers = max(count // _SHRINKING, 1), ledgers // _SHRINKING
        if rows:
            self._row_bytes[holdings.name] = sum(len(row) + 1 for _, row in rows) / len(rows)
        if following is None:
            last, sent = span.last, 0
        elif following > rows[0][0]:
            rows, last, sent = [each for each in rows if each[0] < following], following - 1, 0
        else:
            last, sent = following, skipped + len(rows)
        return Batch(b"[%b]" % b",".join(row for _, row in rows), last, sent)

    def _rows(
        self, holdings: Holdings, span: Span, count: int, skipped: int
    ) -> tuple[list[tuple[int, bytes]], int | None]:
        """As many as fit an event, each with its ledger, and the ledger of the next. Their order never varies."""
        table, snapshot = holdings.table, holdings.snapshot
        sql = (
            rf"SELECT concat(toString({table.ledger}), ' ', {table.json_sql}, '\n') AS _line "
            f"FROM ({snapshot.select(table, Spans([span]))}) "
            f"ORDER BY {', '.join(map(identifier, table.key))}, _line LIMIT {count + 1} OFFSET {skipped}"
        )
        rows: list[tuple[int, bytes]] = []
        size, rest, settings = 0, b"", {**LIMITS, "max_execution_time": f"{self._seconds:.3f}"}
        with closing(snapshot.db.stream(sql, "RawBLOB", settings=settings)) as chunks:
            for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    ledger, _, row = line.partition(b" ")
                    size += len(row) + 1
                    if rows and (size > EVENT_BYTES or len(rows) == count):
                        return rows, int(ledger)
                    rows.append((int(ledger), row))
        return rows, None
