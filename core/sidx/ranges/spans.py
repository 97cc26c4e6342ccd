"""Inclusive ranges of ledger numbers, and sets of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, pairwise, starmap
from typing import TypeVar

LAST_LEDGER = 2**32 - 1

Key = TypeVar("Key")
Value = TypeVar("Value")

Progress = Callable[[int, int], None]
"""How a long job reports to its caller: it takes the ledgers done and their total."""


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

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last

    def __contains__(self, ledger: int) -> bool:
        return self.first <= ledger <= self.last

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


class Spans:
    """An immutable set of ledgers. It iterates as ascending spans that neither overlap nor touch."""

    __slots__ = ("_edges",)

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        # Each span's first ledger and the one after its last. An excerpt can make hundreds of thousands of spans, and
        # a flat list is searched and sliced with no Python step for each.
        self._edges = _merged((span.first, span.last + 1) for span in spans)

    @classmethod
    def _from_edges(cls, edges: list[int]) -> "Spans":
        spans = cls.__new__(cls)
        spans._edges = edges
        return spans

    @classmethod
    def of(cls, ledgers: Iterable[int]) -> "Spans":
        return cls._from_edges(_merged((ledger, ledger + 1) for ledger in ledgers))

    @classmethod
    def union(cls, sets: Iterable["Spans"]) -> "Spans":
        return cls._from_edges(_merged(pair for spans in sets for pair in spans._pairs()))

    @classmethod
    def between(cls, first: int | None = None, last: int | None = None) -> "Spans":
        """The ledgers within the bounds. A missing bound is open, and crossed bounds hold nothing."""
        first, last = max(first or 0, 0), LAST_LEDGER if last is None else min(last, LAST_LEDGER)
        return cls._from_edges([first, last + 1] if first <= last else [])

    @property
    def count(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    @property
    def first(self) -> int:
        return self._edges[0]

    @property
    def last(self) -> int:
        return self._edges[-1] - 1

    def clip(self, bounds: Span) -> Iterator[Span]:
        """The parts of this set that lie within `bounds`."""
        edges = self._edges_within(bounds.first, bounds.last + 1)
        return iter([bounds] if edges == [bounds.first, bounds.last + 1] else self._from_edges(edges))

    def around(self, ledger: int) -> Span | None:
        """The span that holds the ledger."""
        at = bisect_right(self._edges, ledger)
        return Span(self._edges[at - 1], self._edges[at] - 1) if at % 2 else None

    def chunks(self, size: int) -> Iterator[Span]:
        """The spans, cut at every multiple of `size`, so that all workers cut alike."""
        for span in self:
            for start in range(span.first - span.first % size, span.last + 1, size):
                yield Span(max(start, span.first), min(start + size - 1, span.last))

    def batches(self, weights: Mapping[int, int], limit: int) -> list[tuple["Spans", tuple[int, ...]]]:
        """Pieces that weigh about `limit`, each with its buckets. `weights` is by their first ledgers, ascending."""
        from more_itertools import constrained_batches

        groups: list[tuple[int, ...]] = list(
            constrained_batches(weights, limit, get_len=weights.__getitem__, strict=False)
        )
        edges = [0, *(group[0] for group in groups[1:]), LAST_LEDGER + 1]
        pieces = (Spans.between(first, beyond - 1) & self for first, beyond in pairwise(edges))
        return list(zip(pieces, groups or [()], strict=True))

    def sql_filter(self) -> str:
        """A literal predicate on `ledger` that holds in exactly these spans."""
        if not self:
            return "0"
        bounds = f"ledger BETWEEN {self.first} AND {self.last}"
        if len(self) == 1:
            return f"({bounds})"
        return f"({bounds} AND roundDown(ledger, {self._edges[:-1]}) IN {self._edges[::2]})"

    def _pairs(self) -> Iterator[tuple[int, int]]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def _edges_within(self, first: int, beyond: int) -> list[int]:
        """The edges of the part from `first` on. A ledger is in a set if an odd number lie at or before it."""
        low, high = bisect_right(self._edges, first), bisect_left(self._edges, beyond)
        return [first] * (low % 2) + self._edges[low:high] + [beyond] * (high % 2)

    def __invert__(self) -> "Spans":
        edges = self._edges[1:] if self._edges[:1] == [0] else [0, *self._edges]
        return self._from_edges(edges[:-1] if edges[-1] > LAST_LEDGER else [*edges, LAST_LEDGER + 1])

    def __and__(self, other: "Spans") -> "Spans":
        fewer, more = (self, other) if len(self) < len(other) else (other, self)
        return self._from_edges(list(chain.from_iterable(starmap(more._edges_within, fewer._pairs()))))

    def __or__(self, other: "Spans") -> "Spans":
        return ~(~self & ~other)

    def __sub__(self, other: "Spans") -> "Spans":
        return self & ~other

    def __contains__(self, ledger: int) -> bool:
        return bisect_right(self._edges, ledger) % 2 == 1

    def __iter__(self) -> Iterator[Span]:
        return (Span(first, beyond - 1) for first, beyond in self._pairs())

    def __len__(self) -> int:
        return len(self._edges) // 2

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spans) and self._edges == other._edges

    def __hash__(self) -> int:
        return hash(tuple(self._edges))

    def __repr__(self) -> str:
        return f"Spans({self})"

    def __str__(self) -> str:
        return ", ".join(map(str, self))


def changes_in(steps: Iterable[tuple[Key, Value]], initial: object = None) -> list[tuple[Key, Value]]:
    """The steps of a step function that change its value, which starts as `initial`. At one key, the last counts."""
    kept: list[tuple[Key, Value]] = []
    for key, value in dict(steps).items():
        if value != (kept[-1][1] if kept else initial):
            kept.append((key, value))
    return kept


def _merged(pairs: Iterable[tuple[int, int]]) -> list[int]:
    edges: list[int] = []
    for first, beyond in sorted(pairs):
        if not edges or first > edges[-1]:
            edges += first, beyond
        elif beyond > edges[-1]:
            edges[-1] = beyond
    return edges
