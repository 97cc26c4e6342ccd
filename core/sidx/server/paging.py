"""One page of a listing: the rows whose key follows the cursor's."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple

from clickhouse_connect.driver.binding import format_str

from sidx.database.engine import CORES
from sidx.errors import DatabaseError
from sidx.ranges import LAST_LEDGER, Span, Spans
from sidx.results.columns import Column, unwrapped
from sidx.server.catalogue import Snapshot, as_completeness
from sidx.server.cursors import Cursor, bad_cursor
from sidx.server.errors import RequestError
from sidx.server.filters import Listing, family, require_addresses
from sidx_decoders.sql.render import UNMERGED

PAGE_BYTES = 8 << 20
QUERY_BYTES = 512 << 20
LIMITS: dict[str, str | int] = {
    "max_memory_usage": QUERY_BYTES,
    "max_threads": min(CORES, 4),
    "max_block_size": 8192,
    "compile_expressions": 0,
    # A page reads a little of many parts, and each of these would add to the cost of every part.
    "use_skip_indexes_on_data_read": 0,
    "use_statistics": 0,
    "enable_multiple_prewhere_read_steps": 0,
    "local_filesystem_read_method": "pread",
    "output_format_parallel_formatting": 0,
}

SLICE_ROWS = 16_000_000
"""What the first statement of a lookup goes through. For any other listing it is a few pages' worth."""
TOO_SLOW = ("TIMEOUT_EXCEEDED", "TOO_SLOW")
BEYOND_LIMITS = ("MEMORY_LIMIT_EXCEEDED", *TOO_SLOW)
"""The engine's codes for a statement that has met one of the limits."""
_GROWTH = 16
_THROWN = re.compile(r"([^:]+): while executing .*FUNCTION_THROW_IF", re.DOTALL)


class Page(NamedTuple):
    rows: list[bytes]
    """The JSON of each."""
    next: str | None
    whole: Span | None

    def as_json(self) -> bytes:
        rest = json.dumps({"next": self.next} | as_completeness(self.whole), separators=(",", ":"))
        return b'{"rows":[%b],%b' % (b",".join(self.rows), rest[1:].encode())


class _Row(NamedTuple):
    key: tuple[bytes, ...]
    json: bytes


class _TooLargeError(Exception):
    """Its argument is how many rows may fit."""


def read_page(snapshot: Snapshot, listing: Listing, seconds: float) -> Page:
    """It has fewer rows than the limit if it is the last, or if more would take too much memory or time."""
    pager = _Pager(snapshot, listing, Cursor.of(listing, snapshot), seconds, time.monotonic())
    while True:
        try:
            page = pager.page()
        except _TooLargeError as error:
            if pager.listing.limit == 1:
                raise _too_costly(f"needs more than {QUERY_BYTES >> 20} MiB") from None
            pager = replace(pager, listing=replace(listing, limit=max(min(error.args[0], pager.listing.limit - 1), 1)))
        else:
            if not page.rows and not listing.after:
                require_addresses(listing, snapshot.db.chain)
            return page


@dataclass(frozen=True)
class _Pager:
    snapshot: Snapshot
    listing: Listing
    cursor: Cursor
    seconds: float
    started: float

    def page(self) -> Page:
        """One row more than the limit shows whether any is left, and whether the page ends among rows of one key."""
        listing, cursor, limit = self.listing, self.cursor, self.listing.limit
        rows = self._sharing(cursor.key, limit + 1, cursor.sent) if cursor.sent else []
        following = [self._compared(cursor.key, "<" if listing.is_descending else ">")] if cursor.key else []
        for ledgers in self._slices():
            if len(rows) > limit:
                break
            rows += self._in_order(self._select(following, ledgers, limit + 1 - len(rows)))
            end = ledgers and (ledgers.first if listing.is_descending else ledgers.last)
            if len(rows) <= limit and end not in (None, 0, LAST_LEDGER) and self._elapsed > self.seconds / 4:
                return self._page(rows, cursor.moved(listing, (str(end).encode(),)))
        if len(rows) <= limit:
            return self._page(rows, None)
        if not listing.table.key:
            cause = f"{listing.table.name} declares no key, so it has one page, and more than {limit} rows match"
            raise RequestError(422, "no_key", f"{cause}. Add filters or raise `limit`, or have its plugin give a `key`")
        key, sent = rows[limit - 1].key, 0
        if rows[limit].key == key:
            before = [row for row in rows if row.key != key]
            sent = limit - len(before)
            if cursor.sent and key == cursor.key:
                sent += cursor.sent
            else:
                rows = before + self._sharing(key, sent)
        return self._page(rows[:limit], cursor.moved(listing, key, sent))

    def _page(self, rows: list[_Row], following: str | None) -> Page:
        return Page([row.json for row in rows], following, self.cursor.span)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def _key(self) -> list[Column]:
        return [self.listing.table.columns[name] for name in self.listing.table.key]

    def _slices(self) -> Iterator[Span | None]:
        """Runs of ledgers, in the listing's order. Storage is sorted by contract, so a page sorts all that it reads."""
        listing = self.listing
        lines = [self.snapshot.owners[line] for line in listing.table.lines]
        if not listing.table.ledger or not (total := sum(owners.rows for owners in lines)):
            yield None
            return
        held = Spans.union(owners.spans for owners in lines)
        # A view takes longer to plan than to read that many rows.
        wanted = SLICE_ROWS if listing.is_lookup else 4 * listing.limit + (4000 if listing.table.stored else 200_000)
        size = max(wanted * held.count // total, 2)
        left = Spans.between() if listing.ledgers is None else listing.ledgers
        if self.cursor.key:
            left &= self._from(int(self.cursor.key[0]))
        while left:
            began, end = time.monotonic(), _after(held & left, size, listing.is_descending)
            rest = Spans() if end is None else left & self._from(end)
            yield Span((left - rest).first, (left - rest).last)
            # The next is to take about a quarter of the time that a page has.
            growth = int(self.seconds / 4 / (time.monotonic() - began))
            left, size = rest, size * min(max(growth, 1), _GROWTH)

    def _from(self, ledger: int) -> Spans:
        return Spans.between(last=ledger) if self.listing.is_descending else Spans.between(ledger)

    def _sharing(self, key: tuple[bytes, ...], count: int, skipped: int = 0) -> list[_Row]:
        """The rows of one key go by their JSON, which is the same for every request."""
        ledgers = Span(int(key[0]), int(key[0])) if self.listing.table.ledger else None
        return self._select([self._compared(key, "=")], ledgers, count, skipped, by_json=True)

    def _in_order(self, rows: list[_Row]) -> list[_Row]:
        groups = groupby(rows, attrgetter("key"))
        return list(chain.from_iterable(sorted(group, reverse=self.listing.is_descending) for _, group in groups))

    def _compared(self, key: tuple[bytes, ...], operator: str) -> str:
        """The first column is also compared by itself, which an index can serve."""
        own = [sql for column in self._key[: len(key)] for sql in _sorted_by(column)]
        given = [sql for column, text in zip(self._key, key, strict=False) for sql in _place(column, text)]
        first = f"{own[0]} {operator.rstrip('=')}= {given[0]}"
        return f"{first} AND tuple({', '.join(own)}) {operator} tuple({', '.join(given)})"

    def _select(
        self, conditions: Sequence[str], ledgers: Span | None, count: int, skipped: int = 0, by_json: bool = False
    ) -> list[_Row]:
        table, direction = self.listing.table, " DESC" if self.listing.is_descending else ""
        keys = [table.json_sql] if by_json else [sql for column in self._key for sql in _sorted_by(column)]
        order = f" ORDER BY {', '.join(sql + direction for sql in keys)}" if keys else ""
        rows = self.snapshot.select(table, Spans([ledgers]) if ledgers else Spans.between(), self.listing.arguments)
        chosen = f"{' AND '.join([rows, *self.listing.conditions, *conditions])}{order}"
        chosen += f" LIMIT {count} OFFSET {skipped}"
        line = ", ".join([*(f"hex({_spelt(column)}), ' '" for column in self._key), table.json_sql, r"'\n'"])
        lines = self._lines(f"SELECT concat({line}) FROM ({chosen})")
        fields = (line.split(b" ", len(table.key)) for line in lines)
        return [_Row(tuple(bytes.fromhex(text.decode()) for text in key), row) for *key, row in fields]

    def _lines(self, sql: str) -> list[bytes]:
        if (left := self.seconds - self._elapsed) <= 0:
            raise _too_costly(f"takes more than {self.seconds:g} s")
        settings = {**LIMITS, "max_execution_time": f"{max(left, 0.001):.3f}"}
        # Merging the steps that spell a row's JSON takes longer than it saves on one page.
        settings |= UNMERGED if self.listing.table.stored else {}
        text = bytearray()
        try:
            with closing(self.snapshot.db.stream(sql, "RawBLOB", settings=settings)) as chunks:
                for chunk in chunks:
                    text += chunk
                    if len(text) > PAGE_BYTES and self.listing.limit > 1:
                        raise _TooLargeError(text.count(b"\n", 0, PAGE_BYTES) - 1)
        except DatabaseError as error:
            if error.code == "MEMORY_LIMIT_EXCEEDED":
                raise _TooLargeError(self.listing.limit // _GROWTH) from None
            if error.code in TOO_SLOW:
                raise _too_costly(f"takes more than {self.seconds:g} s") from None
            if self.listing.arguments and (said := _THROWN.search(str(error))):
                raise RequestError(400, "bad_parameter", said[1].strip()) from None
            if self.cursor.key and (error.code or "").startswith(("CANNOT_PARSE", "UNKNOWN_ELEMENT", "TOO_LARGE_STR")):
                raise bad_cursor() from None
            raise
        return bytes(text).split(b"\n")[:-1]


def _after(spans: Spans, count: int, backwards: bool) -> int | None:
    """The ledger that follows the first `count` of these, if there are more."""
    for span in reversed(list(spans)) if backwards else spans:
        if count < span.count:
            return span.last - count if backwards else span.first + count
        count -= span.count
    return None


def _is_plain(column: Column) -> bool:
    """Whether its text parses back to the same value. Any other column is sorted as text."""
    return family(unwrapped(column.type)) not in (None, "float", "label")


def _sorted_by(column: Column) -> list[str]:
    """None of these is ever NULL, which would compare with nothing."""
    sql = column.reference if _is_plain(column) else f"toString({column.reference})"
    return [f"isNotNull({column.reference})", f"ifNull({sql}, {_value(column, None)})"] if column.may_be_null else [sql]


def _spelt(column: Column) -> str:
    text = f"toString({column.reference})"
    return f"ifNull(concat('=', {text}), '')" if column.may_be_null else text


def _place(column: Column, text: bytes) -> list[str]:
    """What `_sorted_by` gives for a value that `_spelt` gave."""
    if not column.may_be_null:
        return [_value(column, text)]
    return ["1", _value(column, text[1:])] if text else ["0", _value(column, None)]


def _value(column: Column, text: bytes | None) -> str:
    kind = unwrapped(column.type)
    name = format_str(f"{kind.base_type}{kind.type_def.arg_str}" if _is_plain(column) else "String")
    return f"defaultValueOfTypeName({name})" if text is None else f"CAST(x'{text.hex()}', {name})"


def _too_costly(cause: str) -> RequestError:
    return RequestError(422, "too_costly", f"this page {cause}. Narrow it with filters, best on the ledger")
