"""What a client holds of one table. Its cursor says all of it, and so outlives the server that gave it.

A cursor cuts the ledgers into segments, each with the digest of what the client was sent there. They double in length
behind the newest ledger, and a gap is one of its own. A segment whose digest is no longer the table's is retracted,
unless the client holds nothing of it, and is then sent.
"""

import base64
import hashlib
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from sidx.ranges import LAST_LEDGER, Span, Spans
from sidx.server.errors import RequestError
from sidx.server.stream.holdings import NOTHING, Holdings

KEPT, STALE = 1, 2
"""In the place of a digest: `--keep` has dropped these ledgers; or they are about to be retracted."""

MOST_SEGMENTS = 58
"""So that a cursor is under 1,000 characters."""
_USUAL_SEGMENTS = 46
"""The rest are room for the cuts that later changes force."""

_HEAD, _SEGMENT = struct.Struct("<4sQII"), struct.Struct("<IQ")
_CHECK_BYTES = 4


class Cursor(NamedTuple):
    database: bytes
    reorg: int
    """The attempt of the latest reorg that it knows of."""
    split: int
    sent: int
    """Unless this is 0, only so many rows of the ledger `split` were sent."""
    segments: list[tuple[int, int]]
    """The first ledger and the digest of each. The last has no end."""

    def text(self, table: str) -> str:
        packed = _HEAD.pack(*self[:4]) + b"".join(_SEGMENT.pack(*each) for each in self.segments)
        return base64.urlsafe_b64encode(_check(packed, table) + packed).decode()

    @classmethod
    def parse(cls, text: str, table: str, database: bytes) -> Self:
        try:
            data = base64.b64decode(text, b"-_", validate=True)
            check, packed = data[:_CHECK_BYTES], data[_CHECK_BYTES:]
            origin, reorg, split, sent = _HEAD.unpack_from(packed)
            segments = list(_SEGMENT.iter_unpack(packed[_HEAD.size :]))
        except (ValueError, struct.error):
            raise bad_cursor() from None
        is_ascending = all(one[0] < other[0] for one, other in pairwise(segments))
        if check != _check(packed, table) or not (0 < len(segments) <= MOST_SEGMENTS and is_ascending):
            raise bad_cursor()
        if sent and not segments[0][0] <= split < LAST_LEDGER:
            raise bad_cursor()
        if origin != database:
            raise bad_cursor("the cursor is of another database")
        return cls(origin, reorg, split, sent, segments)


@dataclass(frozen=True)
class Copy:
    """A client's copy, beside the table. From `first` on, they are equal in all ledgers but those named here."""

    holdings: Holdings
    first: int
    kept: Spans
    """Dropped from the table. The client keeps what it has."""
    owed: Spans
    """The client has nothing of these."""
    stale: Spans = Spans()  # noqa: RUF009
    split: int = 0
    sent: int = 0

    @classmethod
    def empty(cls, holdings: Holdings, first: int | None) -> "Copy":
        wanted = Spans.between(first)
        if first is not None and (lost := holdings.dropped & wanted):
            cause = f"--keep has dropped {holdings.name} up to {holdings.snapshot.db.chain.unit} {lost.last}"
            raise RequestError(410, "cursor_too_old", f"{cause}. Start after that, or from the beginning")
        return cls(holdings, first or 0, holdings.dropped, wanted - holdings.dropped)._settled()

    @classmethod
    def at(cls, cursor: Cursor, holdings: Holdings, dropped_sum: Callable[[Spans], int]) -> "Copy":
        """Raises if `--keep` has dropped what it would take to make the two equal."""
        owed: list[Span] = []
        stale: list[Span] = []
        first, ends = cursor.segments[0][0], [*(start - 1 for start, _ in cursor.segments[1:]), LAST_LEDGER]
        kept = holdings.dropped & Spans.between(first)
        for (start, digest), end in zip(cursor.segments, ends, strict=True):
            span = Span(start, end)
            if not (kept and start <= kept.last and (lost := kept & Spans([span]))):
                is_equal = digest == holdings.digest(span)
            elif digest == NOTHING:
                is_passed = end == LAST_LEDGER and holdings.spans & Spans.between(lost.last)
                if is_passed or dropped_sum(lost):
                    raise _too_old(holdings, "that had not been sent yet")
                is_equal = False
            elif digest == STALE or (cursor.sent and cursor.split in lost):
                raise _too_old(holdings, "that had not been sent yet")
            elif any(each.attempt > cursor.reorg and each.first <= lost.last for each in holdings.snapshot.retractions):
                raise _too_old(holdings, "that a reorg had replaced")
            else:
                is_equal = digest != KEPT and digest == holdings.digest(span, dropped_sum(lost))
            if not is_equal:
                (owed if digest == NOTHING else stale).append(span)
        copy = cls(holdings, first, kept, Spans(owed) - kept, Spans(stale) - kept)._settled()
        is_split = cursor.sent and cursor.split not in copy.stale | copy.owed
        return replace(copy, split=cursor.split, sent=cursor.sent) if is_split else copy

    def cursor(self, database: bytes) -> Cursor:
        holdings, split = self.holdings, Spans.of([self.split] * bool(self.sent))
        unequal = self.kept | self.owed | self.stale
        equal = holdings.spans - unequal
        beyond = equal.last + 1 if equal else 0
        cuts = {self.first, beyond}.union(*map(_edges, (self.kept, self.owed, self.stale, split)))
        cuts = {cut for cut in cuts if self.first <= cut <= LAST_LEDGER}
        if len(cuts) > MOST_SEGMENTS:
            raise RequestError(410, "cursor_too_old", f"{holdings.name} has changed in too many places. {_START_AGAIN}")
        doubling = (beyond - (1 << power) for power in range((beyond - equal.first).bit_length() if equal else 0))
        for cut in (*_edges(Spans(holdings.gaps)), *doubling):
            if len(cuts) < _USUAL_SEGMENTS and self.first < cut < beyond and cut not in unequal:
                cuts.add(cut)

        def digest(start: int, end: int) -> int:
            if start not in unequal:
                return holdings.digest(Span(start, end - 1))
            return KEPT if start in self.kept else STALE if start in self.stale else NOTHING

        segments = [(start, digest(start, end)) for start, end in pairwise([*sorted(cuts), LAST_LEDGER + 1])]
        return Cursor(database, holdings.reorg, self.split, self.sent, segments)

    @property
    def whole(self) -> Span | None:
        """The ledgers of which the client lacks no row."""
        if not (table := self.holdings.whole):
            return None
        first = max(table.first, self.first)
        lacking = (self.stale | self.owed & self.holdings.spans | Spans.of([self.split] * bool(self.sent))) & (
            Spans.between(first)
        )
        last = min(table.last, lacking.first - 1) if lacking else table.last
        return Span(first, last) if first <= last else None

    def due(self, horizon: int) -> Span | None:
        """The ledgers to send next, of those up to the horizon."""
        if self.sent:
            return Span(self.split, self.split)
        run = next(iter(self.owed), None)
        held = self.holdings.spans & Spans.between(run.first, min(run.last, horizon)) if run else None
        return Span(held.first, held.last) if held else None

    def after_retracting(self, span: Span) -> "Copy":
        return replace(self, stale=self.stale - Spans([span]), owed=self.owed | Spans([span]))._settled()

    def after_sending(self, last: int, sent: int) -> "Copy":
        """All that was due up to `last`, or of that ledger only so many rows."""
        done = Spans() if self.sent else Spans.between(last=last)
        return replace(self, owed=self.owed - done, split=last if sent else 0, sent=sent)._settled()

    def _settled(self) -> "Copy":
        """Nothing is owed where the table has nothing."""
        return replace(self, owed=Spans(span for span in self.owed if self.holdings.digest(span) != NOTHING))


def _edges(spans: Spans) -> list[int]:
    return [edge for span in spans for edge in (span.first, span.last + 1)]


def _check(packed: bytes, table: str) -> bytes:
    """Catches mistakes, and need be no secret: a made-up cursor only gets its client other rows of the same table."""
    return hashlib.sha256(packed + table.encode()).digest()[:_CHECK_BYTES]


_START_AGAIN = "Start again, with no cursor and an empty copy"


def bad_cursor(cause: str = "the cursor is damaged, or is not of a stream of these tables") -> RequestError:
    return RequestError(400, "bad_cursor", f"{cause}. {_START_AGAIN}")


def _too_old(holdings: Holdings, which: str) -> RequestError:
    cause = f"--keep has dropped {holdings.snapshot.db.chain.unit}s of {holdings.name} {which}"
    return RequestError(410, "cursor_too_old", f"the cursor is too old: {cause}. {_START_AGAIN}")
