"""Runs of adjacent commits, held as arrays. Each run of a cron job adds a commit to every line of the log."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count, pairwise
from operator import ne
from typing import Any
from zlib import crc32

from sidx.ranges.commits import COMPLETE, SHARED_FIELDS, UNIQUE_BITS, Commit, Status
from sidx.ranges.spans import Span


class VariesError(AttributeError):
    """A pack was asked for a field in which its commits differ."""


@dataclass(frozen=True, eq=False)
class Pack:
    """Commits that each begin where the one before ends, and differ only in their numbers.

    It answers for the fields that they share, such as `context`, as each of them would.
    """

    kind: Commit
    edges: "array[int]"
    """Each commit's first ledger, and the one after the last commit."""
    attempts: "array[int]"
    source_attempts: "array[int]"
    row_counts: "array[int]"
    entry: Commit | None = field(default=None, kw_only=True)
    """The entry of the log that holds it, once it is stored as one."""

    def __getattr__(self, name: str) -> Any:
        if name not in SHARED_FIELDS:
            raise VariesError(name)
        return getattr(self.kind, name)

    @property
    def columns(self) -> "list[array[int]]":
        return [self.edges, self.attempts, self.source_attempts, self.row_counts]

    @cached_property
    def extent(self) -> Span:
        return Span(self.edges[0], self.edges[-1] - 1)

    @cached_property
    def lowest(self) -> int:
        return min(self.attempts)

    @cached_property
    def highest(self) -> int:
        return max(self.attempts)

    def reaching(self, span: Span) -> slice:
        """The places of the commits that hold any ledger of the span."""
        low, high = bisect_right(self.edges, span.first) - 1, bisect_right(self.edges, span.last)
        return slice(max(low, 0), min(high, len(self.attempts)))

    def commits(self, near: Span) -> Iterator[Commit]:
        places = self.reaching(near)
        return map(self._commit, range(places.start, places.stop))

    def pieces(self, size: int) -> Iterator["Pack"]:
        """As many packs of `size` commits as it has, each with the entry under which it can be stored.

        That entry's attempt is just above the commits', and comes from them, so that packing twice stores one row.
        """
        for low in range(0, len(self.attempts) - size + 1, size):
            numbers = [each[low : low + size] for each in self.columns[1:]]
            piece = Pack(self.kind, self.edges[low : low + size + 1], *numbers)
            checksum = crc32(piece.edges + piece.attempts) % (1 << UNIQUE_BITS)
            attempt = ((piece.highest >> UNIQUE_BITS) + 1) << UNIQUE_BITS | checksum
            yield replace(
                piece, entry=_numbered(self.kind, piece.extent, attempt, piece.source_attempts[0] & COMPLETE, 0)
            )

    def _commit(self, at: int) -> Commit:
        span = Span(self.edges[at], self.edges[at + 1] - 1)
        return _numbered(self.kind, span, self.attempts[at], self.source_attempts[at], self.row_counts[at])


def packed(kind: Commit, firsts: "array[int]", ends: "array[int]", *numbers: "array[int]") -> Iterator[Commit | Pack]:
    """Entries of one kind, with each run of adjacent commits as a pack. `ends` are the ledgers after their last."""
    if kind.status != Status.COMMITTED:
        breaks = list(range(1, len(firsts)))
    else:
        breaks = [] if firsts[1:] == ends[:-1] else list(compress(count(1), map(ne, firsts[1:], ends)))
    for low, high in pairwise([0, *breaks, len(firsts)]):
        if high - low == 1:
            yield _numbered(kind, Span(firsts[low], ends[low] - 1), *(each[low] for each in numbers))
        else:
            yield Pack(kind, firsts[low : low + 1] + ends[low:high], *(each[low:high] for each in numbers))


def _numbered(kind: Commit, span: Span, attempt: int, source_attempt: int, rows: int) -> Commit:
    return replace(kind, span=span, attempt=attempt, source_attempt=source_attempt, rows=rows)
