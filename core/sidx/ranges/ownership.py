"""Which commit owns which ledger."""

from array import array
from base64 import b64encode
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from heapq import heappop, heappush
from itertools import pairwise
from typing import TypeVar, cast

from sidx.ranges.commits import TOMBSTONES, Commit, Status, latest
from sidx.ranges.packs import Pack, VariesError
from sidx.ranges.spans import Span, Spans

Segment = tuple[Span, Commit]
Owner = Commit | Pack
Piece = tuple[Span, Owner]
Held = TypeVar("Held", bound=Owner)

_LONGEST_SPELT_OUT = 100


class Ownership:
    """Ascending, disjoint spans, each with the commit that owns it. Tombstones are set apart.

    Iterating takes a step for each commit. The methods take one for each pack, so narrow it with `within` first.
    """

    def __init__(self, segments: Iterable[Piece] = ()) -> None:
        self._pieces = list(segments)

    @classmethod
    def of(cls, commits: Iterable[Owner]) -> "Ownership":
        """A ledger goes to the highest attempt that holds it."""
        return cls(_coalesced(_sweep(list(commits))))

    @classmethod
    def joined(cls, parts: Iterable["Ownership"]) -> "Ownership":
        """Several that share no ledger, as one."""
        return cls(sorted((piece for part in parts for piece in part._pieces), key=lambda piece: piece[0].first))

    def __iter__(self) -> Iterator[Segment]:
        return (segment for segment in self.with_tombstones if segment[1].status not in TOMBSTONES)

    def __bool__(self) -> bool:
        return bool(self._shown)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ownership) or self.spans != other.spans:
            return False
        return self._pieces == other._pieces or self.with_tombstones == other.with_tombstones

    def __hash__(self) -> int:
        return hash(self.spans)

    @cached_property
    def with_tombstones(self) -> list[Segment]:
        return _coalesced(segment for piece in self._pieces for segment in _unpacked(*piece))

    @cached_property
    def spans(self) -> Spans:
        return Spans(span for span, _ in self._shown)

    @cached_property
    def complete(self) -> Spans:
        """The spans that no mere excerpt owns."""
        return Spans(span for span, owner in self._shown if not owner.is_excerpt)

    @cached_property
    def dropped(self) -> Spans:
        return Spans(span for span, owner in self._pieces if owner.status == Status.DROPPED)

    @property
    def partly_seen(self) -> Spans:
        """The spans that are less than their whole commit, whose count of rows therefore says little of them."""
        ends = Spans(
            _overlap(span, commit.span)
            for span, owner in self._shown
            if span != _extent(owner)
            for ledger in (span.first, span.last)
            for _, commit in _unpacked(Span(ledger, ledger), owner)
        )
        return Spans(span for span, commit in self.within(ends) if span != commit.span)

    @cached_property
    def rows(self) -> int:
        """What the owning commits wrote, also where they no longer own it."""
        return sum(
            sum(owner.row_counts[owner.reaching(span)]) if isinstance(owner, Pack) else owner.rows
            for span, owner in self._shown
        )

    def beyond(self, before: "Ownership") -> "Ownership | None":
        """What was added after the last ledger of `before`; None if anything else has changed."""
        if not before:
            return None
        known = Spans.between(last=before.spans.last)
        is_same = self.spans & known == before.spans and not self.unlike(before)
        return self.within(self.spans - known) if is_same else None

    def unlike(self, other: "Ownership") -> Spans:
        """The ledgers of both that they give to different attempts."""
        return self._mismatches(other, by_source=False)

    def not_from(self, inputs: "Ownership") -> Spans:
        """The ledgers of both whose owner among the inputs is not the one that these rows were made from."""
        return self._mismatches(inputs, by_source=True)

    def owns_any(self, owner: Owner) -> bool:
        """Whether the commit, or one of the pack's, owns a ledger here, be it as a tombstone."""
        extent = _extent(owner)
        pieces = _reaching(self._pieces, extent)
        if any(held == owner for _, held in pieces):
            return True
        # Where a pack was opened, or a commit is stored both in a pack and by itself.
        own = {commit for _, commit in _unpacked(extent, owner)}
        return any(commit in own for span, held in pieces for _, commit in _unpacked(_overlap(span, extent), held))

    def entries_within(self, spans: Spans) -> set[Commit]:
        """The log's entries that own ledgers here, and none outside `spans`. A stored pack is one entry."""
        outside = self.within(~spans)
        return {
            entry
            for span, owner in self._shown
            for entry in _entries(span, owner)
            if not (any(outside.spans.clip(entry.span)) and (entry is _stored(owner) or outside.owns_any(entry)))
        }

    def is_intact(self, pack: Pack) -> bool:
        """Whether the pack owns all of its ledgers."""
        return _reaching(self._pieces, pack.extent) == [(pack.extent, pack)]

    def by_context(self, other_than: str | None = None) -> "dict[str, Ownership]":
        grouped: dict[str, list[Piece]] = {}
        for span, owner in self._shown:
            if owner.context != other_than:
                grouped.setdefault(owner.context, []).append((span, owner))
        return {context: Ownership(pieces) for context, pieces in grouped.items()}

    def where(self, holds: Callable[[Commit], bool]) -> "Ownership":
        """`holds` is asked once for a whole pack, unless it reads a field in which the pack's commits differ."""
        kept: list[Piece] = []
        for span, owner in self._pieces:
            try:
                kept += [(span, owner)] if holds(cast("Commit", owner)) else []
            except VariesError:
                kept += [segment for segment in _unpacked(span, owner) if holds(segment[1])]
        return self if kept == self._pieces else Ownership(kept)

    def within(self, spans: Spans) -> "Ownership":
        kept = [(_overlap(span, own), owner) for span in spans for own, owner in _reaching(self._pieces, span)]
        return self if kept == self._pieces else Ownership(kept)

    def steps(self) -> "Iterator[tuple[Span, array[int], array[int]]]":
        """Each owned span, with the ledgers in it at which a commit starts, and their attempts. No pack is opened."""
        return ((span, *_steps(span, owner)) for span, owner in self._shown)

    def sql_filter(self) -> str:
        """A literal predicate on `ledger` and `_attempt` that holds for exactly the owners' rows."""
        return self._sql_filter

    def outranked_sql(self) -> str:
        """A predicate for the rows of lower attempts than their ledger's owner, which may be a tombstone.

        All literals: in chdb a mutation with a subquery fails, outlives a restart and blocks later ones.
        """
        return _compared_with_owner(self._pieces, "<")

    @cached_property
    def _sql_filter(self) -> str:
        return _compared_with_owner(self._shown, "=")

    @cached_property
    def _shown(self) -> list[Piece]:
        return [piece for piece in self._pieces if piece[1].status not in TOMBSTONES]

    def _mismatches(self, other: "Ownership", by_source: bool) -> Spans:
        return Spans(
            part
            for span, mine in self._shown
            for near, theirs in _reaching(other._shown, span)
            for part in _mismatches(_overlap(span, near), mine, theirs, by_source)
        )


def _extent(owner: Owner) -> Span:
    return owner.extent if isinstance(owner, Pack) else owner.span


def _overlap(one: Span, other: Span) -> Span:
    return Span(max(one.first, other.first), min(one.last, other.last))


def _reaching(pieces: list[Piece], span: Span) -> list[Piece]:
    low = bisect_left(pieces, span.first, key=lambda piece: piece[0].last)
    return pieces[low : bisect_left(pieces, span.last + 1, low, key=lambda piece: piece[0].first)]


def _unpacked(span: Span, owner: Owner) -> list[Segment]:
    if isinstance(owner, Pack):
        return [(_overlap(span, commit.span), commit) for commit in owner.commits(span)]
    return [(span, owner)]


def _stored(owner: Owner) -> Commit | None:
    return owner.entry if isinstance(owner, Pack) else None


def _entries(span: Span, owner: Owner) -> list[Commit]:
    return [entry] if (entry := _stored(owner)) else [commit for _, commit in _unpacked(span, owner)]


def _coalesced(pieces: Iterable[tuple[Span, Held]]) -> list[tuple[Span, Held]]:
    kept: list[tuple[Span, Held]] = []
    for span, owner in pieces:
        if kept and kept[-1][0].last + 1 == span.first and kept[-1][1] == owner:
            span = Span(kept.pop()[0].first, span.last)
        kept.append((span, owner))
    return kept


def _steps(span: Span, owner: Owner, by_source: bool = False) -> "tuple[array[int], array[int]]":
    """The ledgers of the span at which a commit starts, and each commit's attempt, or that of its source."""
    if not isinstance(owner, Pack):
        return array("Q", [span.first]), array("Q", [owner.source_attempt if by_source else owner.attempt])
    places = owner.reaching(span)
    starts = owner.edges[places]
    starts[0] = span.first
    return starts, (owner.source_attempts if by_source else owner.attempts)[places]


def _mismatches(span: Span, mine: Owner, theirs: Owner, by_source: bool) -> Iterator[Span]:
    """Halves the span until the two agree on a part, or each has one commit there."""
    own, other = _steps(span, mine, by_source), _steps(span, theirs)
    if own == other:
        return
    if len(starts := max(own[0], other[0], key=len)) == 1:
        yield span
        return
    middle = starts[len(starts) // 2]
    for half in (Span(span.first, middle - 1), Span(middle, span.last)):
        yield from _mismatches(half, mine, theirs, by_source)


def _compared_with_owner(pieces: list[Piece], operator: str) -> str:
    if not pieces:
        return "0"
    starts, attempts, reached = array("Q"), array("Q"), pieces[0][0].first
    for span, owner in pieces:
        if span.first > reached:
            starts.append(reached)
            attempts.append(0)
        own_starts, own_attempts = _steps(span, owner)
        if len(own_attempts) > 1 or own_attempts != attempts[-1:]:
            starts += own_starts
            attempts += own_attempts
        reached = span.last + 1
    owner_sql = str(attempts[0])
    if len(starts) > 1:
        ledgers, owners = _array_sql(array("I", starts)), _array_sql(attempts)
        owner_sql = f"transform(roundDown(ledger, {ledgers}), {ledgers}, {owners}, toUInt64(0))"
    return f"(ledger BETWEEN {starts[0]} AND {reached - 1} AND _attempt {operator} {owner_sql})"


def _array_sql(numbers: "array[int]") -> str:
    """A long array goes as its bytes, which the engine reads in half the time."""
    kind = f"Array(UInt{8 * numbers.itemsize})"
    if len(numbers) <= _LONGEST_SPELT_OUT:
        return f"{numbers.tolist()}::{kind}"
    return f"reinterpret(base64Decode('{b64encode(numbers).decode()}'), '{kind}')"


def _precedence(commit: Commit) -> tuple[int, ...]:
    """Lowest first. In one attempt, an outcome follows `processing`, and a wider commit grew over a narrower."""
    return -commit.attempt, commit.status == Status.PROCESSING, commit.span.first, -commit.span.last


def _sweep(owners: list[Owner]) -> Iterator[Piece]:
    waiting = sorted(((_extent(owner), owner) for owner in owners), key=lambda piece: piece[0].first, reverse=True)
    edges = sorted({edge for span, _ in waiting for edge in (span.first, span.last + 1)})
    commits: list[tuple[tuple[int, ...], int, Commit]] = []
    packs: list[Pack] = []
    for start, end in pairwise(edges):
        while waiting and waiting[-1][0].first == start:
            _, owner = waiting.pop()
            if isinstance(owner, Pack):
                packs.append(owner)
            else:
                heappush(commits, (_precedence(owner), len(waiting), owner))
        while commits and commits[0][-1].span.last < start:
            heappop(commits)
        packs = [pack for pack in packs if pack.extent.last >= start]
        yield from _contest(Span(start, end - 1), commits[0][-1] if commits else None, packs)


def _contest(span: Span, best: Commit | None, packs: list[Pack]) -> list[Piece]:
    """Who owns a span that all these cover. Packs are opened only if no one rival is above all the others."""
    if best and all(best.attempt > pack.highest for pack in packs):
        return [(span, best)]
    for pack in packs:
        rivals = [other.highest for other in packs if other is not pack] + ([best.attempt] if best else [])
        if not rivals or pack.lowest > max(rivals):
            return [(span, pack)]
    oldest_first = sorted(packs, key=lambda pack: pack.entry is None)
    opened = latest([*(commit for pack in oldest_first for commit in pack.commits(span)), *filter(None, [best])])
    return Ownership.of(opened).within(Spans([span]))._pieces
