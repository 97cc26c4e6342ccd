"""One client's stream. It never waits, so the server's event loop and `Indexer.changes` can both drive it."""

import json
import threading
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

from sidx.chain import LAKE
from sidx.ranges import LAST_LEDGER, Span
from sidx.server.catalogue import Catalogue, as_completeness
from sidx.server.errors import RequestError, echo
from sidx.server.stream.copies import Copy, Cursor, bad_cursor
from sidx.server.stream.feed import Feed, UnreadError
from sidx.store import Store

MOST_TABLES = 32
NOW = "now"
POLL_SECONDS = 0.02
"""Between looks at the count of this process's own writes."""
SHARED_POLL_SECONDS = 0.15
"""Between looks at a database that another process writes, each of which is a query."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class Change:
    """One event. Apply it, and store its cursor, in one transaction."""

    kind: Literal["rows", "retract"]
    table: str
    ledger_column: str
    """The column of the ledger or block, which `first` and `last` bound."""
    first: int | None
    last: int | None
    """The ledgers to delete, or those that the rows are of. None in an event that only reports progress."""
    complete_from: int | None
    complete_through: int | None
    """Once it is applied, the copy lacks no row of these ledgers."""
    cursor: str = field(repr=False)
    rows_json: bytes = field(default=b"[]", repr=False)

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """To add. Values are as in a page of the API."""
        rows: list[dict[str, Any]] = json.loads(self.rows_json)
        return rows

    def as_event(self) -> bytes:
        shown = ("table", "ledger_column", "first", "last", "complete_from", "complete_through")
        data = json.dumps({name: getattr(self, name) for name in shown}, separators=(",", ":"))
        head = f"event: {self.kind}\nid: {self.cursor}\ndata: {data[:-1]}".encode()
        return b'%b,"rows":%b}\n\n' % (head, self.rows_json) if self.kind == "rows" else head + b"}\n\n"


@dataclass
class _Place:
    cursor: Cursor
    text: str
    copy: Copy | None = None
    told: tuple[str, Span | None] | None = None
    """The cursor and the whole ledgers of the last event."""
    is_level: bool = False
    """Whether there is nothing to say until the table changes."""


class Stream:
    """Making one blocks. It starts after a cursor, or else at a ledger, at `now`, or at the beginning."""

    def __init__(self, feed: Feed, tables: Iterable[str], after: str | None, first: int | str | None) -> None:
        names, start = sorted(set(tables)), _start_of(first)
        if not 0 < len(names) <= MOST_TABLES:
            raise RequestError(400, "bad_parameter", f"`tables` takes 1 to {MOST_TABLES} names, with commas between")
        self._feed, self._places = feed, dict[str, _Place]()
        lake = feed.refresh(names).owners[LAKE].spans
        if after and len(texts := after.split(".")) != len(names):
            raise bad_cursor()
        if first == NOW:
            start = lake.last + 1 if lake else None
        for at, name in enumerate(names):
            if after:
                cursor = Cursor.parse(texts[at], name, feed.identity)
            else:
                cursor = Copy.empty(waited_for(partial(feed.holdings, name)), start).cursor(feed.identity)
            self._places[name] = _Place(cursor, cursor.text(name))
            waited_for(partial(self._compared, name))
        self._turns = names
        self.is_settling = False
        """Whether it holds back a ledger for a moment."""

    def next(self) -> Change | None:
        """None if the client holds the tables as the feed last saw them. May raise `UnreadError`."""
        self.is_settling = False
        for at, name in enumerate(self._turns):
            if change := self._next_of(name):
                self._turns = self._turns[at + 1 :] + self._turns[: at + 1]
                return change
        return None

    def _compared(self, name: str) -> Copy:
        place, holdings = self._places[name], self._feed.holdings(name)
        if not place.copy or place.copy.holdings is not holdings:
            place.copy = Copy.at(place.cursor, holdings, partial(self._feed.dropped_sum, holdings))
            place.is_level = False
        return place.copy

    def _next_of(self, name: str) -> Change | None:
        feed, place, table = self._feed, self._places[name], self._feed.holdings(name).table
        if table.kind == "table" and not table.lines:  # It is in the middle of a switch to its next definition.
            return None
        copy, rows = self._compared(name), b"[]"
        if place.is_level:
            return None
        if span := (retracted := next(iter(copy.stale), None)):
            copy = copy.after_retracting(span)
        elif due := copy.due(feed.horizon(copy.holdings)):
            rows, last, sent = feed.batch(copy.holdings, due, copy.sent)
            span, copy = Span(due.first, last), copy.after_sending(last, sent)
        elif copy.owed:
            self.is_settling = True
        cursor, whole = copy.cursor(feed.identity), copy.whole
        place.copy, place.cursor, place.text = copy, cursor, cursor.text(name)
        place.is_level = not (copy.stale or copy.owed or copy.sent)
        if not span and place.told == (place.text, whole):
            return None
        place.told = place.text, whole
        return Change(
            "retract" if retracted else "rows",
            name,
            table.ledger or "",
            span.first if span else None,
            span.last if span else None,
            **as_completeness(whole),
            cursor=".".join(each.text for each in self._places.values()),
            rows_json=rows,
        )


def _start_of(first: int | str | None) -> int | None:
    if first is None or first == NOW:
        return None
    if not ((text := str(first)).isascii() and text.isdigit() and len(text) <= 10 and int(text) <= LAST_LEDGER):
        raise RequestError(400, "bad_parameter", f"a stream starts at a ledger's number or at `now`, not {echo(text)}")
    return int(text)


def waited_for(step: Callable[[], Value]) -> Value:
    while True:
        try:
            return step()
        except UnreadError as error:
            error.read()


def changes(
    database: Callable[[], Store],
    tables: Iterable[str],
    after: str | None,
    first: int | str | None,
    seconds: float,
    wait: bool,
    stop: threading.Event,
) -> Generator[Change, None, None]:
    """The arguments are checked, and `now` is taken, before the first change is asked for."""
    feed = Feed(Catalogue(), database, seconds)
    stream = Stream(feed, tables, after, first)

    def following() -> Generator[Change, None, None]:
        while not stop.is_set():
            memory = feed.refresh().db.engine.memory
            if change := waited_for(stream.next):
                yield change
            elif wait or stream.is_settling:
                stop.wait(SHARED_POLL_SECONDS if memory.writes is None else POLL_SECONDS)
            else:
                return

    return following()
