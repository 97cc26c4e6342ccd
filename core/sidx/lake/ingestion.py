"""`ingest`: loads what the sources hold and the lake does not."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sidx.database import Database
from sidx.lake.excerpts import ExcerptReport, import_excerpts
from sidx.lake.loading import Loading
from sidx.lake.planning import holding, offers, plan
from sidx.lake.tables import choose_datasets, lake_owners, tidy
from sidx.ranges import Ownership, Spans, finish_merges
from sidx.ranges.progress import Progress
from sidx.sources.base import ALL_LEDGERS, FROM_THE_FIRST, EventSource, LedgerSource, Oldest, Source

CHUNK_LEDGERS = 1000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestReport:
    loaded: Spans = field(default_factory=Spans)
    """The complete ledgers that this run wrote."""
    skipped: Spans = field(default_factory=Spans)
    """Those on offer that were there already, or that another worker loaded."""
    unavailable: Spans = field(default_factory=Spans)
    """Those that the bounds asked for, and that neither the sources nor the lake hold."""
    events: int = 0
    """How many events the loaded ledgers hold."""
    excerpt: ExcerptReport = field(default_factory=ExcerptReport)
    reasons: tuple[str, ...] = ()
    """What the sources have to say about the unavailable ledgers."""


@dataclass(frozen=True)
class _Job:
    first: int | None
    last: int | None
    force: bool
    datasets: frozenset[str]
    progress: Progress | None
    chunk_size: int
    threads: int | None


def ingest(
    db: Database,
    sources: Sequence[Source],
    first: int | None = None,
    last: int | None = None,
    force: bool = False,
    datasets: Iterable[str] | None = None,
    progress: Progress | None = None,
    *,
    chunk_size: int = CHUNK_LEDGERS,
    threads: int | None = None,
) -> IngestReport:
    """Load whole ledgers, then event files. After an error, whatever was committed stays."""
    report = IngestReport()
    if ledger_sources := [source for source in sources if isinstance(source, LedgerSource)]:
        job = _Job(first, last, force, choose_datasets(datasets), progress, chunk_size, threads)
        report = _ingest_ledgers(db, ledger_sources, job)
    event_sources = [source for source in sources if isinstance(source, EventSource)]
    excerpt = import_excerpts(db, event_sources, Spans.between(first, last))
    tidy(db)
    if report.loaded or excerpt.added:
        finish_merges(db)
    return replace(report, excerpt=excerpt)


def _ingest_ledgers(db: Database, sources: list[LedgerSource], job: _Job) -> IngestReport:
    shares = offers(sources, Spans.between(_start(job.first), job.last))
    offered = Spans.union(spans for _, spans in shares)
    lake = lake_owners(db)
    kept = Ownership() if job.force else lake
    present = holding(kept, job.datasets)
    chunks = [
        chunk for source, spans in shares for chunk in plan(source, spans - present, job.datasets, kept, job.chunk_size)
    ]
    loading = Loading(db, chunks, job.force, job.progress)
    loading.run(lake.complete - offered if job.force else lake.complete, job.threads)
    loaded = Spans.union(writer.committed for writer in loading.writers.values())
    if expired := Spans.union(loading.expired) - loaded:
        logger.warning("ledgers %s left their source before they could be read", expired)
        offered -= expired
    named_first = offered.first if isinstance(job.first, Oldest) and offered else job.first
    unavailable = _asked_for(named_first, job.last, offered) - offered - present
    reasons = tuple(why for span in list(unavailable)[:1] for source in sources if (why := source.why_missing(span)))
    events = sum(writer.events for writer in loading.writers.values())
    return IngestReport(loaded, offered - loaded, unavailable, events, reasons=reasons)


def _start(first: int | None) -> int:
    """A source tells a job that names the network's first ledger from one that names no start."""
    if first is None:
        return ALL_LEDGERS.first
    return first if first > ALL_LEDGERS.first else FROM_THE_FIRST.first


def _asked_for(first: int | None, last: int | None, offered: Spans) -> Spans:
    """An open end reaches as far as the sources do. With no bound at all, holes between loose files are no fault."""
    given = [bound for bound in (first, last) if bound is not None]
    if not given:
        return Spans()
    ends = [*given, offered.first, offered.last] if offered else given
    return Spans.between(min(ends), max(ends)) & Spans.between(first, last) & Spans([ALL_LEDGERS])
