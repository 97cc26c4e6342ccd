"""The bounds of a job, given as ledgers, as UTC dates and times, or as ages such as `7d`. Both ends are included."""

import logging
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from typing import ClassVar, NamedTuple

from sidx.chain import LEDGERS
from sidx.errors import BoundsError
from sidx.lake.batches import RowSource
from sidx.lake.state import Lake
from sidx.ranges import LAST_LEDGER, Span, Spans
from sidx.sources.base import FROM_THE_FIRST, Oldest, Source
from sidx.store import Store

Bound = int | str | date | timedelta | None
"""A ledger; a date or a time, in UTC unless it has a zone; an age, counted back from the newest ledger there is; the
text of any of these; or None for no bound."""

LEDGER_NUMBER = re.compile(r"[0-9]{1,20}|[0-9]{1,3}([,_][0-9]{3}){1,5}")
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
AGE = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(s|m|min|h|d|w)")
_AGE_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONGEST_LEDGER_SECONDS = 60

_log = logging.getLogger(__name__)


class _Finder(NamedTuple):
    first_from: Callable[[int], int | None]
    last_until: Callable[[int], int | None]
    newest_time: Callable[[], int]


class Bounds(NamedTuple):
    first: int | None
    last: int | None

    @property
    def span(self) -> Span:
        return Span(self.first or 0, LAST_LEDGER if self.last is None else self.last)


@dataclass(frozen=True)
class Timeline:
    """A source's ledgers, and the way to learn when one closed. Moments are seconds since the epoch."""

    GONE: ClassVar[int] = -(2**63)
    """Stands for the close time of a ledger that the source let go during the search."""

    ledgers: Spans
    close_time: Callable[[int], int]

    def first_from(self, moment: int) -> int | None:
        edge = self._edge(moment)
        if not self.ledgers or edge > self.ledgers.last:
            return None
        is_oldest = edge == self.ledgers.first or self.close_time(edge - 1) == self.GONE
        return Oldest(self._next_ledger(edge)) if is_oldest else self._next_ledger(edge)

    def last_until(self, moment: int) -> int | None:
        edge = self._edge(moment + 1)
        return edge - 1 if self.ledgers and edge > self.ledgers.first else None

    def _edge(self, moment: int) -> int:
        """The number that follows the last ledger which closed before the moment."""
        if not self.ledgers:
            return 0
        numbers = range(self.ledgers.first, self.ledgers.last + 1)
        return numbers.start + bisect_left(numbers, moment, key=lambda n: self.close_time(self._next_ledger(n)))

    def _next_ledger(self, number: int) -> int:
        return next(self.ledgers.clip(Span(number, self.ledgers.last))).first


def window(first: int | None, last: int | None, known: Spans, lowest: int) -> Spans:
    """The ledgers within the bounds, where an open end reaches as far as the known ones do."""
    ends = [bound for bound in (first, last) if bound is not None] + ([known.first, known.last] if known else [])
    return Spans.between(min(ends), max(ends)) & Spans.between(first, last) & Spans.between(lowest) if ends else Spans()


def parse_bound(bound: Bound) -> int | date | timedelta | None:
    parsed = _parse_text(bound.strip()) if isinstance(bound, str) else bound
    if isinstance(parsed, int) and not 0 <= parsed <= LAST_LEDGER:
        raise BoundsError(f"{parsed} is not a ledger: they are numbered up to {LAST_LEDGER}")
    if isinstance(parsed, timedelta) and parsed < timedelta():
        raise BoundsError(f"an age counts back from the newest ledger, and {parsed} is negative")
    return parsed


def bounds_in_lake(db: Store, first: Bound, last: Bound) -> Bounds:
    """A gap in which a date may fall is included whole, so that an audit reports it.

    For the same reason a date well beyond an end of the lake includes the ledger beyond that end.
    """
    find = _Finder(partial(_first_in_lake, db), partial(_last_in_lake, db), lambda: _ledgers_around(db, 2**40)[1])
    return _resolve(first, last, find, "the lake", db.chain.unit)


def bounds_in_sources(db: Store, sources: Sequence[Source], first: Bound, last: Bound) -> Bounds:
    """A date costs a bisection of each source."""
    timelines: Callable[[], list[Timeline]] = cache(lambda: [_timeline(db, source) for source in sources])

    def first_from(moment: int) -> int | None:
        starts = {ledger: timeline for timeline in timelines() if (ledger := timeline.first_from(moment)) is not None}
        start = min(starts, default=None)
        if isinstance(start, Oldest) and starts[start].close_time(start) - moment > _LONGEST_LEDGER_SECONDS:
            _log.warning(
                "the sources do not reach back to %s: they start later, with %s %d", first, db.chain.unit, start
            )
        return start

    def last_until(moment: int) -> int | None:
        ends = (timeline.last_until(moment) for timeline in timelines())
        return max((ledger for ledger in ends if ledger is not None), default=None)

    def newest_time() -> int:
        return max((each.close_time(each.ledgers.last) for each in timelines() if each.ledgers), default=0)

    place = ", ".join(dict.fromkeys(source.name for source in sources))
    return _resolve(first, last, _Finder(first_from, last_until, newest_time), place, db.chain.unit)


def _timeline(db: Store, source: Source) -> Timeline:
    if isinstance(source, RowSource):
        return Timeline(source.available(FROM_THE_FIRST), source.close_time)
    timeline: Timeline = db.chain.timeline(db, source)
    return timeline


def _parse_text(text: str) -> int | date | timedelta:
    if age := AGE.fullmatch(text):
        return timedelta(seconds=float(age[1]) * _AGE_SECONDS[age[2]])
    if LEDGER_NUMBER.fullmatch(text):
        return int(text.replace(",", ""))
    if not ISO_DATE.match(text):
        raise BoundsError(
            f"{text!r} is not a ledger, a date like 2025-06-30, a time like 2025-06-30T12:00, or an age like 7d or 12h"
        )
    try:
        return date.fromisoformat(text) if ISO_DATE.fullmatch(text) else datetime.fromisoformat(text)
    except ValueError as error:
        raise BoundsError(f"{text!r} is not a date or time: {error}") from None


def _resolve(first: Bound, last: Bound, find: _Finder, place: str, unit: str) -> Bounds:
    def absolute(bound: int | date | timedelta | None) -> int | date | None:
        if isinstance(bound, timedelta):
            return datetime.fromtimestamp(max(find.newest_time() - bound.total_seconds(), 0), UTC)
        return bound

    start, end = absolute(parse_bound(first)), absolute(parse_bound(last))
    if isinstance(start, date) and (start := find.first_from(_seconds(start, time.min))) is None:
        raise BoundsError(f"no {unit} in {place} closed at or after {first}")
    if isinstance(end, date) and (end := find.last_until(_seconds(end, time.max))) is None:
        raise BoundsError(f"no {unit} in {place} closed at or before {last}")
    if start is not None and end is not None and start > end:
        raise BoundsError(f"there is no {unit} from {first} to {last}")
    return Bounds(start, end)


def _seconds(moment: date, time_of_day: time) -> int:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time_of_day)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def _first_in_lake(db: Store, moment: int) -> int | None:
    before, _, since, close_time = _ledgers_around(db, moment)
    if since is None:
        return None
    if before is not None:
        return before + 1
    return since - (since > db.chain.first_ledger and close_time - moment > _LONGEST_LEDGER_SECONDS)


def _last_in_lake(db: Store, moment: int) -> int | None:
    until, close_time, after, _ = _ledgers_around(db, moment + 1)
    if until is None:
        return None
    if after is not None:
        return after - 1
    return until + (close_time + _LONGEST_LEDGER_SECONDS < moment < datetime.now(UTC).timestamp())


def _ledgers_around(db: Store, moment: int) -> tuple[int | None, int, int | None, int]:
    """The last ledger that closed before the moment and the first that did not, each with its close time."""
    headers = Lake.read(db).select(LEDGERS, f"ledger, toInt64(ledger_close_time) AS closed, closed < {moment} AS early")
    [row] = db.rows(
        "SELECT maxOrNullIf(ledger, early), maxIf(closed, early), minOrNullIf(ledger, NOT early), "
        f"minIf(closed, NOT early) FROM ({headers})"
    )
    return row
