"""Inclusive ranges of ledger numbers, and sets of them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

LAST_LEDGER = 2**32 - 1


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """The ledgers from `first` to `last`, both included. It is never empty."""

    first: int
    last: int

    def __post_init__(self) -> None:
        if not 0 <= self.first <= self.last <= LAST_LEDGER:
            raise ValueError(f"{self.first} to {self.last} is not a range of ledgers")

    @property
    def count(self) -> int:
        return self.last - self.first + 1

    def __contains__(self, ledger: int) -> bool:
        return self.first <= ledger <= self.last

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


class Spans:
    """An immutable set of ledgers. It iterates as ascending spans that neither overlap nor touch."""

    __slots__ = ("_spans",)

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        merged: list[Span] = []
        for span in sorted(spans, key=attrgetter("first")):
            if not merged or span.first > merged[-1].last + 1:
                merged.append(span)
            elif span.last > merged[-1].last:
                merged[-1] = Span(merged[-1].first, span.last)
        self._spans = tuple(merged)

    @classmethod
    def of(cls, ledgers: Iterable[int]) -> "Spans":
        return cls(Span(ledger, ledger) for ledger in ledgers)

    @classmethod
    def union(cls, sets: Iterable["Spans"]) -> "Spans":
        return cls(span for spans in sets for span in spans)

    @classmethod
    def between(cls, first: int | None = None, last: int | None = None) -> "Spans":
        """The ledgers within the bounds. A missing bound is open, and crossed bounds hold nothing."""
        first, last = max(first or 0, 0), LAST_LEDGER if last is None else min(last, LAST_LEDGER)
        return cls([Span(first, last)] if first <= last else [])

    @property
    def count(self) -> int:
        return sum(span.count for span in self)

    @property
    def first(self) -> int:
        return self._spans[0].first

    @property
    def last(self) -> int:
        return self._spans[-1].last

    def clip(self, bounds: Span) -> Iterator[Span]:
        """The parts of this set that lie within `bounds`."""
        for index in range(bisect_left(self._spans, bounds.first, key=attrgetter("last")), len(self._spans)):
            span = self._spans[index]
            if span.first > bounds.last:
                return
            yield Span(max(span.first, bounds.first), min(span.last, bounds.last))

    def chunks(self, size: int) -> Iterator[Span]:
        """The spans, cut at every multiple of `size`, so that all workers cut alike."""
        for span in self:
            for start in range(span.first - span.first % size, span.last + 1, size):
                yield Span(max(start, span.first), min(start + size - 1, span.last))

    def cut_before(self, ledgers: Iterable[int]) -> list["Spans"]:
        """One piece more than there are ledgers, which ascend."""
        edges = [0, *ledgers, LAST_LEDGER + 1]
        return [Spans.between(first, beyond - 1) & self for first, beyond in pairwise(edges)]

    def sql_filter(self) -> str:
        """A literal predicate on `ledger` that holds in exactly these spans."""
        if not self:
            return "0"
        bounds = f"ledger BETWEEN {self.first} AND {self.last}"
        if len(self) == 1:
            return f"({bounds})"
        firsts = [span.first for span in self]
        edges = sorted([*firsts, *(span.last + 1 for span in self._spans[:-1])])
        return f"({bounds} AND roundDown(ledger, {edges}) IN {firsts})"

    def __or__(self, other: "Spans") -> "Spans":
        return Spans([*self, *other])

    def __and__(self, other: "Spans") -> "Spans":
        return Spans(part for span in self for part in other.clip(span))

    def __sub__(self, other: "Spans") -> "Spans":
        firsts = [0, *(span.last + 1 for span in other)]
        lasts = [*(span.first - 1 for span in other), LAST_LEDGER]
        return self & Spans(Span(first, last) for first, last in zip(firsts, lasts, strict=True) if first <= last)

    def __contains__(self, ledger: int) -> bool:
        return 0 <= ledger <= LAST_LEDGER and any(self.clip(Span(ledger, ledger)))

    def __iter__(self) -> Iterator[Span]:
        return iter(self._spans)

    def __len__(self) -> int:
        return len(self._spans)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spans) and self._spans == other._spans

    def __hash__(self) -> int:
        return hash(self._spans)

    def __repr__(self) -> str:
        return f"Spans({self})"

    def __str__(self) -> str:
        return ", ".join(map(str, self))
