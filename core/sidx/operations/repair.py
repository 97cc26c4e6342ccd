"""`repair`: redoes what `validate` finds, the lake first. Nothing is deleted beforehand, so writers may go on."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sidx.database import Database
from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError, SourceError
from sidx.lake import LAKE, ingest, lake_owners
from sidx.operations import integrity
from sidx.operations.coverage import extent, stored_datasets
from sidx.operations.problems import DAMAGE, Kind, Problem, spans_of
from sidx.operations.validation import Validation, validate
from sidx.progress import Progress
from sidx.projector import Projector
from sidx.ranges import Span, Spans
from sidx.registry import Registry
from sidx.sources.base import ALL_LEDGERS, LedgerObject, LedgerSource

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RepairReport:
    reloaded: Spans
    decoded: dict[str, Spans]
    """By plugin."""
    obstacles: list[str]
    """Why some of the work could not be done."""
    remaining: Validation


class Repair:
    def __init__(
        self, db: Database, registry: Registry, sources: Sequence[LedgerSource], progress: Progress | None = None
    ) -> None:
        self._db, self._registry, self._sources, self._progress = db, registry, sources, progress
        self._obstacles: list[str] = []

    def run(self, first: int | None = None, last: int | None = None, force: bool = False) -> RepairReport:
        found = validate(self._db, self._registry, first, last)
        if (window := extent(found.ledgers)) is None or (found.ok and not force):
            return RepairReport(Spans(), {}, [], found)
        reloaded = self._reload(found.ledgers if force else spans_of(_of(LAKE, found)))
        decoded = {name: self._decode(name, window, _damaged(name, found, force) - reloaded) for name in found.plugins}
        remaining = validate(self._db, self._registry, window.first, window.last)
        if first is None and last is None and {each.kind for each in remaining.problems} == {Kind.DETACHED_PART}:
            self._drop_detached_parts()
            remaining = replace(remaining, problems=[])
        return RepairReport(reloaded, decoded, self._obstacles, remaining)

    def _reload(self, wanted: Spans) -> Spans:
        if not wanted:
            return wanted
        before = lake_owners(self._db)
        sources = [_Narrowed(source, wanted) for source in self._sources]
        try:
            loaded = ingest(self._db, sources, wanted.first, wanted.last, True, stored_datasets(before), self._progress)
            self._explain(wanted - loaded.loaded - loaded.skipped)
        except SourceError as error:
            self._obstacles.append(str(error))
        earlier = {commit.attempt for _, commit in before.within(wanted)}
        return lake_owners(self._db).where(lambda commit: commit.attempt not in earlier).complete & wanted

    def _explain(self, absent: Spans) -> None:
        if absent:
            reasons = [source.why_missing(next(iter(absent))) for source in self._sources]
            self._obstacles.append(". ".join([f"no source holds ledgers {absent}", *filter(None, reasons)]))

    def _decode(self, plugin: str, window: Span, damaged: Spans) -> Spans:
        if not (protocol := self._registry.find(plugin)):
            return Spans()
        projector = Projector(self._db, protocol)
        try:
            reports = [projector.catch_up(span, force=True) for span in damaged]
            reports.append(projector.backfill(window, progress=self._progress))
        except DatabaseUnavailableError:
            raise
        except (PluginError, DatabaseError) as error:
            self._obstacles.append(f"{plugin}: {error}")
            return Spans()
        return Spans.union(report.ledgers for report in reports)

    def _drop_detached_parts(self) -> None:
        for table, part, _ in integrity.detached_parts(self._db):
            log.info("dropping the detached part %s of %s: the database is whole without it", part, table)
            integrity.drop_detached_part(self._db, table, part)


def _of(subject: str, found: Validation) -> list[Problem]:
    return [problem for problem in found.problems if problem.subject == subject]


def _damaged(plugin: str, found: Validation, force: bool) -> Spans:
    return found.ledgers if force else spans_of(problem for problem in _of(plugin, found) if problem.kind in DAMAGE)


class _Narrowed(LedgerSource):
    """A source that offers only some of its ledgers."""

    def __init__(self, source: LedgerSource, spans: Spans) -> None:
        self.name, self._source, self._spans = source.name, source, spans

    def available(self, within: Span = ALL_LEDGERS) -> Spans:
        return self._source.available(within) & self._spans

    def latest(self) -> int | None:
        return self._source.latest()

    def objects(self, span: Span) -> Iterator[LedgerObject]:
        return self._source.objects(span)
