"""The rows that a page shows. All its reads share the time of one request."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from more_itertools import collapse, constrained_batches

from sidx.errors import DatabaseError
from sidx.ranges import Span
from sidx.results.statement import LITERAL_BYTES
from sidx.server.catalogue import Snapshot, Table
from sidx.server.errors import RequestError
from sidx.server.filters import listing_of
from sidx.server.paging import BEYOND_LIMITS, LIMITS, read_page
from sidx.store.helpers import with_helpers

Filters = Sequence[tuple[str, str]]
"""Parameters of the API."""
Row = dict[str, Any]

PREVIEW_ROWS = 5
_XDR = re.compile(r"\\x[0-9a-f]{8,4000}")


@dataclass(frozen=True)
class Excerpt:
    table: Table
    filters: Filters
    whole: Span | None
    rows: list[Row] = field(default_factory=list)
    next: str | None = None
    refusal: str = ""
    """Why it was not read. Then having no rows says nothing."""


class Reader:
    def __init__(self, snapshot: Snapshot, seconds: float) -> None:
        self.snapshot, self._deadline = snapshot, time.monotonic() + seconds

    @property
    def _left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    def page(self, table: Table, filters: Filters, limit: int, share: float = 1) -> Excerpt:
        """The latest rows first, unless the filters say otherwise. It may take a `share` of the time that is left."""
        given = dict(filters)
        defaults = {"order": order_of(self.snapshot, table), "limit": str(limit)}
        # Rows may share a key, so any column will do for a view that declares none.
        keyed = table if table.key else replace(table, key=tuple(table.columns)[:1])
        listing = listing_of(keyed, [*filters, *(each for each in defaults.items() if each[0] not in given)])
        page = read_page(self.snapshot, listing, round(self._left * share, 3) or 0.001)
        rows = [json.loads(row.decode(errors="backslashreplace"), parse_float=str) for row in page.rows]
        return Excerpt(table, filters, page.whole, self._decoded(rows), page.next)

    def _decoded(self, rows: list[Row]) -> list[Row]:
        """With the values of their XDR. What is too much for one statement stays as hex."""
        cells = [value for row in rows for name, value in row.items() if name.endswith("_xdr")]
        texts = {text for text in collapse(cells) if isinstance(text, str) and _XDR.fullmatch(text)}
        if not texts or "scval_json" not in self.snapshot.db.chain.sql_helpers(self.snapshot.db.passphrase):
            return rows
        batch = next(constrained_batches(sorted(texts, key=len), LITERAL_BYTES, get_len=lambda text: len(text) + 3))
        listed = ", ".join(f"x'{text[2:]}'" for text in batch)
        sql = f"SELECT lower(hex(xdr)), scval_json(xdr) FROM (SELECT arrayJoin([{listed}]) AS xdr)"
        found = self.rows(with_helpers(self.snapshot.db, sql)) or []
        values = {rf"\x{digits}": as_object(text) for digits, text in found if text}

        def decoded(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(decoded, value))
            return values.get(value, value) if isinstance(value, str) else value

        return [row | {name: decoded(row[name]) for name in row if name.endswith("_xdr")} for row in rows]

    def preview(self, table: Table, filters: Filters = (), limit: int = PREVIEW_ROWS) -> Excerpt:
        """One of several on a page, which a costly one must not take with it."""
        blank = Excerpt(table, filters, self.snapshot.whole(table))
        if stored_rows(self.snapshot, table) == 0:
            return blank
        try:
            return self.page(table, filters, limit, share=0.7)
        except RequestError:
            return replace(blank, refusal="it takes more time or memory than this page has left")

    def rows(self, sql: str) -> list[tuple[Any, ...]] | None:
        """None if that is beyond the limits."""
        limits = {**LIMITS, "max_execution_time": f"{max(self._left / 2, 0.001):.3f}"}
        try:
            return self.snapshot.db.rows(sql, settings=limits)
        except DatabaseError as error:
            if error.code not in BEYOND_LIMITS:
                raise
            return None


def as_object(text: str) -> Any:
    """The value of JSON. Other text is left as it is."""
    try:
        return json.loads(text, parse_float=str)
    except (ValueError, RecursionError):
        return text


def order_of(snapshot: Snapshot, table: Table) -> str:
    in_time = {"ledger", snapshot.db.chain.naming.name("ledger")}
    return "desc" if table.key and table.key[0] in in_time else "asc"


def stored_rows(snapshot: Snapshot, table: Table) -> int | None:
    """The commit log's count, which may be too high. None for a view."""
    return sum(snapshot.owners[line].rows for line in table.lines) if table.stored else None
