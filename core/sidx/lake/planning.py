"""Decides which ledgers are read from which source, in which chunks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from more_itertools import constrained_batches

from sidx.errors import SourceError
from sidx.ranges import Ownership, Spans
from sidx.sources.base import LedgerSource


@dataclass(frozen=True)
class Chunk:
    source: LedgerSource
    spans: Spans
    datasets: frozenset[str]


def offers(sources: Sequence[LedgerSource], bounds: Spans) -> list[tuple[LedgerSource, Spans]]:
    """What each source is to supply. Where several hold a ledger, the first one named does."""
    shares = []
    taken = Spans()
    for source in sources:
        held = Spans.union(map(source.available, bounds)) & bounds
        if not held and source.latest() is None:
            raise SourceError(f"{source.name} holds no ledgers")
        shares.append((source, held - taken))
        taken |= held
    return shares


def holding(lake: Ownership, datasets: frozenset[str]) -> Spans:
    return lake.where(lambda commit: datasets <= commit.parts).complete


def plan(source: LedgerSource, spans: Spans, datasets: frozenset[str], kept: Ownership, size: int) -> Iterator[Chunk]:
    """Ledgers that are loaded again for more datasets keep those that they have in `kept`."""
    groups = defaultdict(list, {datasets: list(spans - kept.spans)})
    for span, commit in kept.within(spans):
        groups[datasets | commit.parts].append(span)
    for group, part in groups.items():
        yield from (Chunk(source, packed, group) for packed in _pack(Spans(part), size))


def _pack(spans: Spans, size: int) -> Iterator[Spans]:
    """Aligned pieces. Short ones share a chunk, since each chunk costs an insert into every table."""
    return map(Spans, constrained_batches(spans.chunks(size), size, get_len=lambda piece: piece.count))
