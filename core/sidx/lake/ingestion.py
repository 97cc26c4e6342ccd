"""`ingest`: loads what the sources hold and the lake does not."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from more_itertools import constrained_batches

from sidx.database.engine import CORES
from sidx.errors import SourceError
from sidx.lake.batches import RowSource
from sidx.lake.bounds import Bounds, window
from sidx.lake.estimates import announce
from sidx.lake.hash_chain import BrokenChainError
from sidx.lake.loading import Chunk, Loading
from sidx.lake.rewinding import Rewinder
from sidx.lake.snapshots import after_snapshot
from sidx.lake.state import Lake
from sidx.lake.tables import datasets_to_load, holding, lake_owners, tidy
from sidx.ranges import Span, Spans, finish_merges
from sidx.ranges.spans import Progress
from sidx.sources.base import FROM_THE_FIRST, EventSource, LedgerSource, Oldest, Source
from sidx.store import Store

CHUNK_LEDGERS = 1000
SMALLEST_CHUNK = 125
"""A load of fewer chunks than threads gets shorter ones, down to this."""
MAX_THREADS = 8
FORK_TRIES = 5
"""How many reorgs one job outlasts."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExcerptReport:
    read: int = 0
    """Events in the files, repeats included."""
    added: int = 0
    """The others were there already, repeated, out of bounds, or in ledgers that are complete or dropped."""


@dataclass(frozen=True)
class IngestReport:
    loaded: Spans = field(default_factory=Spans)
    """The complete ledgers that this run wrote, or with `only` those that it completed for some contracts."""
    skipped: Spans = field(default_factory=Spans)
    """Those on offer that were there already, or that another worker loaded."""
    unavailable: Spans = field(default_factory=Spans)
    """Those that the bounds asked for, and that neither the sources nor the lake hold."""
    events: int = 0
    """How many events it wrote."""
    excerpt: ExcerptReport = field(default_factory=ExcerptReport)
    reasons: tuple[str, ...] = ()
    """What the sources have to say about the unavailable ledgers."""
    layers: tuple[str, ...] = ()
    """What an export brought beside whole ledgers, in words."""
    contracts: int | None = None
    """With `only`, how many contracts the ledgers were loaded for."""
    incomplete: Mapping[str, tuple[Spans, str]] = field(default_factory=dict)
    """With `only`, the plugins that lack something which cannot be had: where, and what."""


@dataclass(frozen=True)
class _Job:
    first: int | None
    last: int | None
    only: Spans | None
    force: bool
    datasets: frozenset[str]
    progress: Progress | None
    chunk_size: int
    threads: int


def ingest(
    db: Store,
    sources: Sequence[Source],
    first: int | None = None,
    last: int | None = None,
    force: bool = False,
    datasets: Iterable[str] | None = None,
    progress: Progress | None = None,
    *,
    only: Spans | None = None,
    chunk_size: int = CHUNK_LEDGERS,
    threads: int | None = None,
) -> IngestReport:
    """Load whole ledgers, then event files. After an error, whatever was committed stays.

    `only` narrows the bounds. Ledgers that a reorg has replaced are loaded again wherever they lie.
    """
    report = IngestReport()
    exports = [source for source in sources if isinstance(source, RowSource)]
    hollow = [export for export in exports if export.latest() is None]
    if ledger_sources := [source for source in sources if isinstance(source, LedgerSource) and source not in hollow]:
        chosen = datasets_to_load(db, datasets, [name for export in exports for name in export.datasets])
        for export in exports:
            if export not in hollow and (lacking := ", ".join(sorted(chosen - export.datasets))):
                logger.warning("%s lacks %s for %ss %s", export.name, lacking, db.chain.unit, export.available())
        job = _Job(
            _after_snapshot(db, last) if first is None and only is None else first,
            last,
            only,
            force,
            chosen,
            progress,
            chunk_size,
            threads or min(CORES, MAX_THREADS),
        )
        report = _ingest_ledgers(db, ledger_sources, job)
    bounds = Bounds(None if isinstance(first, Oldest) else first, last).span
    report = replace(report, layers=tuple(name for export in exports for name in export.load_rest(db, bounds)))
    event_sources = [source for source in sources if isinstance(source, EventSource)]
    import_files = db.chain.import_files or (lambda *_: ExcerptReport())
    excerpt = import_files(db, event_sources, Spans.between(first, last))
    tidy(db)
    if report.loaded or excerpt.added:
        finish_merges(db)
    return replace(report, excerpt=excerpt)


def _after_snapshot(db: Store, last: int | None) -> int | None:
    if (first := after_snapshot(Lake.read(db))) is None or (last is not None and last < first):
        return None
    logger.info("starting with %s %d, after the snapshot. For earlier ones, give --from", db.chain.unit, first)
    return first


def _ingest_ledgers(db: Store, sources: list[LedgerSource], job: _Job) -> IngestReport:
    lowest, rewinders = db.chain.first_ledger, [Rewinder(db, source) for source in sources]
    bounds, orphaned, done = Spans.between(_start(job.first, lowest), job.last), Spans(), IngestReport()
    for tries_left in reversed(range(FORK_TRIES if any(source.reorg_depth for source in sources) else 1)):
        retracted = Spans.union(rewinder.rewind() for rewinder in rewinders)
        orphaned, done = orphaned | retracted, replace(done, loaded=done.loaded - retracted)
        shares = _offers(db, sources, bounds | orphaned, None if job.only is None else job.only | orphaned)
        offered, lake = Spans.union(spans for _, spans in shares), lake_owners(db)
        present = done.loaded if job.force else holding(lake, job.datasets)
        chunks = [Chunk(source, piece) for source, spans in shares for piece in _pack(source, spans - present, job)]
        announce(db, chunks, job.datasets)
        loading = Loading(db, chunks, job.datasets, job.force, job.progress)
        try:
            loading.run(lake.complete - (offered - present) if job.force else lake.complete, job.threads)
            break
        except BrokenChainError:
            if not tries_left:
                raise
        finally:
            done = IngestReport(done.loaded | loading.writer.committed, events=done.events + loading.writer.events)
    if expired := Spans.union(loading.expired) - done.loaded:
        logger.warning("%ss %s left their source before they could be read", db.chain.unit, expired)
        offered -= expired
    named_first = offered.first if isinstance(job.first, Oldest) and offered else job.first
    # With no bound at all, holes between loose files are no fault.
    asked = Spans() if named_first is None and job.last is None else window(named_first, job.last, offered, lowest)
    unavailable = (asked if job.only is None else job.only) - offered - present
    reasons = tuple(why for span in list(unavailable)[:1] for source in sources if (why := source.why_missing(span)))
    return replace(done, skipped=offered - done.loaded, unavailable=unavailable, reasons=reasons)


def _offers(
    db: Store, sources: Sequence[LedgerSource], bounds: Spans, only: Spans | None
) -> list[tuple[LedgerSource, Spans]]:
    """What each source is to supply. Where several hold a ledger, the first one named does."""
    shares = []
    taken = Spans()
    for source in sources:
        held = Spans.union(map(source.available, bounds)) & (bounds if only is None else only)
        if not held and source.latest() is None:
            first = Span(db.chain.first_ledger, db.chain.first_ledger)
            raise SourceError(source.why_missing(first) or f"{source.name} holds no {db.chain.unit}s")
        shares.append((source, held - taken))
        taken |= held
    return shares


def _pack(source: LedgerSource, spans: Spans, job: _Job) -> Iterable[Spans]:
    """Aligned pieces. Short ones share a chunk, since each chunk costs an insert into every table."""
    if isinstance(source, RowSource):
        return source.pieces(spans)
    size = job.chunk_size
    while size * job.threads >= 2 * spans.count and size >= 2 * SMALLEST_CHUNK:
        size //= 2
    return map(Spans, constrained_batches(spans.chunks(size), size, get_len=lambda piece: piece.count))


def _start(first: int | None, lowest: int) -> int:
    """A source tells a job that names the network's first ledger from one that names no start."""
    if first is None:
        return lowest
    return first if first > lowest else FROM_THE_FIRST.first
