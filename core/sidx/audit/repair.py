"""`repair`: redoes what `validate` finds, the lake first. Nothing is deleted beforehand, so writers may go on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sidx.audit import files
from sidx.audit.coverage import CAUSES, extent
from sidx.audit.problems import DAMAGE, Kind, Problem, spans_of
from sidx.audit.validation import Validation, validate
from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError, SourceError
from sidx.lake import LAKE, ingest, keeping, lake_owners
from sidx.lake.base import create_base
from sidx.lake.rewinding import Rewinder
from sidx.lake.state import Lake
from sidx.projector import Projector
from sidx.projector.searching import search
from sidx.projector.selecting import Selecting
from sidx.ranges import Span, Spans
from sidx.ranges.spans import Progress
from sidx.registry import Registry
from sidx.sources.base import LedgerSource
from sidx.store import Store, create_schema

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
        self,
        db: Store,
        registry: Registry,
        sources: Sequence[LedgerSource],
        progress: Progress | None = None,
        selecting: Selecting | None = None,
    ) -> None:
        """With `selecting`, the ledgers that are not whole are loaded for its contracts alone."""
        self._selecting = selecting
        self._db, self._registry, self._sources, self._progress = db, registry, sources, progress
        self._obstacles: list[str] = []
        self._tried = Spans()

    def run(self, first: int | None = None, last: int | None = None, force: bool = False) -> RepairReport:
        report = self._mend(first, last, force)
        audited = report.remaining.ledgers
        # A mended ledger may name new members, whose events those of --only then lack.
        while (_incomplete(report.remaining) & audited) - self._tried:
            self._tried |= _incomplete(report.remaining)
            report = _in_turn(report, self._mend(first, last, force=False))
        return report

    def _mend(self, first: int | None, last: int | None, force: bool) -> RepairReport:
        orphaned = self._rewind()
        found = validate(self._db, self._registry, first, last)
        if found.ok and not (force or orphaned or self._selecting):
            return RepairReport(Spans(), {}, self._obstacles, found)
        mended, detached = self._restore_objects(found), self._detach_corrupt_parts(found, Spans.between(first, last))
        if mended or detached:
            # What these held now shows as rows that are missing.
            found = validate(self._db, self._registry, first, last)
        if (window := extent(found.ledgers | orphaned)) is None:
            return RepairReport(Spans(), {}, self._obstacles, found)
        unfed = CAUSES.keys() - {Kind.UNSEARCHED}
        lacking = orphaned | spans_of(each for each in found.problems if each.subject == LAKE or each.kind in unfed)
        wanted = found.ledgers | lacking if force else lacking
        self._tried |= wanted
        if self._selecting:
            damaged = spans_of(each for each in _of(LAKE, found) if each.kind in DAMAGE)
            replaced = self._reload(wanted & lake_owners(self._db).complete)
            reloaded = replaced | self._select(self._selecting, found.ledgers | lacking, wanted if force else damaged)
        else:
            reloaded = replaced = self._reload(wanted)
        self._search(found.plugins)
        decoded = {
            name: self._decode(
                name, extent(found.ledgers | reloaded) or window, _damaged(name, found, force) - replaced
            )
            for name in found.plugins
        }
        # Checksums take the longest, and files that were sound a moment ago need no second reading.
        is_doubted = any(each.kind in (Kind.CORRUPT, Kind.UNCHECKED) for each in found.problems)
        remaining = validate(self._db, self._registry, first, last if orphaned else window.last, checksums=is_doubted)
        kinds = {each.kind for each in remaining.problems}
        if first is None and last is None and kinds == {Kind.DETACHED_PART}:
            detached = [(table, part) for table, part, _ in files.detached_parts(self._db)]
        if detached and kinds.isdisjoint({*DAMAGE, Kind.UNCHECKED}):
            remaining = self._drop_detached_parts(detached, remaining)
        return RepairReport(reloaded, decoded, self._obstacles, remaining)

    def _rewind(self) -> Spans:
        """The heights at which a source has replaced the lake's ledgers. Its new fork may be the shorter."""
        try:
            return self._offered(Spans.union(Rewinder(self._db, source).rewind() for source in self._sources))
        except SourceError as error:
            self._obstacles.append(str(error))
            return Spans()

    def _search(self, plugins: list[str]) -> None:
        try:
            for source in self._sources:
                search(self._db, source, filter(None, map(self._registry.find, plugins)))
        except SourceError as error:
            self._obstacles.append(str(error))

    def _restore_objects(self, found: Validation) -> bool:
        """Make the tables and views that someone has dropped."""
        subjects = {problem.subject for problem in found.problems if problem.kind == Kind.SCHEMA}
        if LAKE in subjects:
            create_schema(self._db)
            keeping.create_tables(self._db)
            create_base(self._db)
        for protocol in filter(None, map(self._registry.find, subjects - {LAKE})):
            Projector(self._db, protocol).adopt()
        return bool(subjects)

    def _detach_corrupt_parts(self, found: Validation, bounds: Spans) -> list[tuple[str, str]]:
        """Set aside those whose rows can be made again. No query can pass them, not even a repair's."""
        if all(problem.kind != Kind.CORRUPT for problem in found.problems):
            return []
        detached, held = [], Lake.read(self._db).with_kept().readable.spans
        for part in files.corrupt_parts(self._db, bounds):
            wanted = Spans(filter(None, [part.ledgers])) & held
            if not part.name or files.is_irreplaceable(self._db, part.table):
                self._obstacles.append(f"{part} cannot be made again. Restore a backup, or load a new database")
            elif wanted - bounds:
                self._obstacles.append(
                    f"{part.name} of {part.table} holds {self._db.chain.unit}s {part.ledgers}. Widen the bounds"
                )
            elif part.subject == LAKE and (absent := wanted - self._offered(wanted)):
                self._explain(absent)
            else:
                files.detach_part(self._db, part.table, part.name)
                detached.append((part.table, part.name))
        return detached

    def _offered(self, wanted: Spans) -> Spans:
        return Spans.union(
            source.available(span) for source in self._sources for span in filter(None, [extent(wanted)])
        )

    def _reload(self, wanted: Spans) -> Spans:
        if not wanted:
            return wanted
        before = lake_owners(self._db)
        try:
            loaded = ingest(self._db, self._sources, wanted.first, wanted.last, True, None, self._progress, only=wanted)
            self._explain(wanted - loaded.loaded - loaded.skipped)
        except SourceError as error:
            self._obstacles.append(str(error))
        earlier = {commit.attempt for _, commit in before.within(wanted)}
        return lake_owners(self._db).where(lambda commit: commit.attempt not in earlier).complete & wanted

    def _select(self, selecting: Selecting, wanted: Spans, damaged: Spans) -> Spans:
        try:
            offered = selecting.offered()
            selecting.reload(damaged)
            selecting.load(wanted & Spans.between(last=offered.last))
            if absent := (wanted - selecting.held()) | (damaged - selecting.loaded - lake_owners(self._db).complete):
                self._obstacles.append(selecting.absence(absent))
        except SourceError as error:
            self._obstacles.append(str(error))
        return selecting.loaded

    def _explain(self, absent: Spans) -> None:
        if absent:
            reasons = [source.why_missing(next(iter(absent))) for source in self._sources]
            self._obstacles.append(
                ". ".join([f"no source holds {self._db.chain.unit}s {absent}", *filter(None, reasons)])
            )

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

    def _drop_detached_parts(self, parts: list[tuple[str, str]], found: Validation) -> Validation:
        for table, part in parts:
            log.info("dropping the detached part %s of %s: the database is whole without it", part, table)
            files.drop_detached_part(self._db, table, part)
        gone = tuple(f"{part} of {table} " for table, part in parts)
        left = [each for each in found.problems if each.kind != Kind.DETACHED_PART or not each.detail.startswith(gone)]
        return replace(found, problems=left)


def _in_turn(earlier: RepairReport, later: RepairReport) -> RepairReport:
    decoded = earlier.decoded | {name: new | earlier.decoded.get(name, new) for name, new in later.decoded.items()}
    obstacles = list(dict.fromkeys(earlier.obstacles + later.obstacles))
    return RepairReport(earlier.reloaded | later.reloaded, decoded, obstacles, later.remaining)


def _incomplete(found: Validation) -> Spans:
    return spans_of(problem for problem in found.problems if problem.kind == Kind.INCOMPLETE)


def _of(subject: str, found: Validation) -> list[Problem]:
    return [problem for problem in found.problems if problem.subject == subject]


def _damaged(plugin: str, found: Validation, force: bool) -> Spans:
    return found.ledgers if force else spans_of(problem for problem in _of(plugin, found) if problem.kind in DAMAGE)
