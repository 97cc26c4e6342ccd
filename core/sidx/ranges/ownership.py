"""Which commit owns which ledger."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from heapq import heappop, heappush
from itertools import pairwise

from sidx.ranges.commits import Commit, Status
from sidx.ranges.spans import Span, Spans, changes_in

Segment = tuple[Span, Commit]


class Ownership:
    """Ascending, disjoint spans, each with the commit that owns it. Tombstones are set apart."""

    def __init__(self, segments: Iterable[Segment] = ()) -> None:
        self._segments = list(segments)

    @classmethod
    def of(cls, commits: Iterable[Commit]) -> "Ownership":
        """A ledger goes to the highest attempt that holds it."""
        segments: list[Segment] = []
        for span, commit in _sweep(list(commits)):
            if segments and segments[-1][1] is commit:
                span = Span(segments.pop()[0].first, span.last)
            segments.append((span, commit))
        return cls(segments)

    def __iter__(self) -> Iterator[Segment]:
        return (segment for segment in self._segments if segment[1].status not in (Status.DROPPED, Status.RETRACTED))

    def __bool__(self) -> bool:
        return any(self)

    @property
    def with_tombstones(self) -> list[Segment]:
        return self._segments

    @cached_property
    def spans(self) -> Spans:
        return Spans(span for span, _ in self)

    @cached_property
    def complete(self) -> Spans:
        """The spans that no mere excerpt owns."""
        return self.where(lambda commit: not commit.is_excerpt).spans

    @property
    def dropped(self) -> Spans:
        return Spans(span for span, commit in self._segments if commit.status == Status.DROPPED)

    @property
    def partly_seen(self) -> Spans:
        """The spans that are less than their whole commit, whose count of rows therefore says little of them."""
        return Spans(span for span, commit in self if span != commit.span)

    @cached_property
    def rows(self) -> int:
        """What the owning commits wrote, also where they no longer own it."""
        return sum(commit.rows for _, commit in self)

    def beyond(self, before: "Ownership") -> "Ownership | None":
        """What was added after the last ledger of `before`; None if anything else has changed."""
        if not before:
            return None
        known = Spans.between(last=before.spans.last)
        is_same = [(span, commit.attempt) for span, commit in self.within(known)] == [(s, c.attempt) for s, c in before]
        return self.within(self.spans - known) if is_same else None

    def not_from(self, inputs: "Ownership") -> Spans:
        """The ledgers of both whose owner among the inputs is not the one that these rows were made from."""
        if not self:
            return Spans()
        by_owner: dict[int, list[Span]] = {}
        for span, commit in inputs:
            by_owner.setdefault(commit.attempt, []).append(span)
        sources = {attempt: Spans(spans) for attempt, spans in by_owner.items()}
        current = Spans(
            part for span, commit in self for part in sources.get(commit.source_attempt, Spans()).clip(span)
        )
        return (self.spans & inputs.spans) - current

    def by_context(self, other_than: str | None = None) -> "dict[str, Ownership]":
        grouped: dict[str, list[Segment]] = {}
        for span, commit in self:
            if commit.context != other_than:
                grouped.setdefault(commit.context, []).append((span, commit))
        return {context: Ownership(segments) for context, segments in grouped.items()}

    def where(self, holds: Callable[[Commit], bool]) -> "Ownership":
        return Ownership(segment for segment in self._segments if holds(segment[1]))

    def within(self, spans: Spans) -> "Ownership":
        return Ownership((part, commit) for span, commit in self._segments for part in spans.clip(span))

    def sql_filter(self) -> str:
        """A literal predicate on `ledger` and `_attempt` that holds for exactly the owners' rows."""
        if not self:
            return "0"
        return f"(ledger BETWEEN {self.spans.first} AND {self.spans.last} AND _attempt = {owner_sql(list(self))})"


def owner_sql(segments: list[Segment]) -> str:
    """The attempt that owns `ledger`, or 0, for a ledger between the first and the last of the segments."""
    steps = {span.last + 1: 0 for span, _ in segments[:-1]} | {span.first: commit.attempt for span, commit in segments}
    changes = dict(changes_in(sorted(steps.items())))
    if len(changes) == 1:
        return str(segments[0][1].attempt)
    starts = list(changes)
    return f"transform(roundDown(ledger, {starts}), {starts}, {list(changes.values())}::Array(UInt64), toUInt64(0))"


def _precedence(commit: Commit) -> tuple[int, ...]:
    """Lowest first. In one attempt, an outcome follows `processing`, and a wider commit grew over a narrower."""
    return -commit.attempt, commit.status == Status.PROCESSING, commit.span.first, -commit.span.last


def _sweep(commits: list[Commit]) -> Iterator[Segment]:
    waiting = sorted(commits, key=lambda commit: commit.span.first, reverse=True)
    edges = sorted({edge for commit in commits for edge in (commit.span.first, commit.span.last + 1)})
    open_: list[tuple[tuple[int, ...], int, Commit]] = []
    for start, end in pairwise(edges):
        while waiting and waiting[-1].span.first == start:
            commit = waiting.pop()
            heappush(open_, (_precedence(commit), len(waiting), commit))
        while open_ and open_[0][-1].span.last < start:
            heappop(open_)
        if open_:
            yield Span(start, end - 1), open_[0][-1]
