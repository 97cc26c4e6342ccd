"""Brings a plugin's tables up to date with the lake."""

import random
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.schema import view_ddl
from sidx.database import Database
from sidx.errors import PluginError, PluginPausedError
from sidx.lake import LAKE, partial_ledgers
from sidx.language.protocol import Protocol
from sidx.progress import Progress
from sidx.projector import releases
from sidx.projector.basis import Basis
from sidx.projector.census import Chunk, take_census
from sidx.projector.recount import miscounted
from sidx.projector.releases import Release, StoredTable
from sidx.projector.resolver import Resolver
from sidx.projector.staleness import Contexts, Staleness
from sidx.projector.writer import ChunkWriter
from sidx.ranges import GRACE_SECONDS, Commit, CommitLog, Ownership, Span, Spans, collect_garbage, finish_merges

_MAX_ROUNDS = 100
"""Discovery takes a round for each generation of factories."""


@dataclass
class BackfillReport:
    plugin: str
    ledgers: Spans = field(default_factory=Spans)
    """Those for which any table was decoded."""
    rows: dict[str, int] = field(default_factory=dict)
    """What each table was given."""
    failures: int = 0
    is_shown: bool = True
    """False while a changed table has not caught up with the one that its view still shows."""


@dataclass(frozen=True)
class TableState:
    table: StoredTable
    owners: Ownership
    done: Spans
    missing: Spans
    stale: Spans
    is_shown: bool
    """Whether the views show this table, and not one of another definition."""


class Projector:
    """Keep one for a live run: it holds the attempt, and what it has already read and compiled."""

    def __init__(self, db: Database, protocol: Protocol) -> None:
        self.db, self.plan = db, Plan(protocol, db.passphrase)
        contexts = Contexts(db)
        self._resolver = Resolver(db, self.plan)
        self._staleness = Staleness(db, self.plan, contexts)
        self._writer = ChunkWriter(db, self.plan, contexts)
        self._shown: Release | None = None
        self._lake = Ownership()
        self._restamped_for = ""

    def backfill(
        self, span: Span | None = None, force: bool = False, progress: Progress | None = None
    ) -> BackfillReport:
        """Decode what is missing or stale, and clean up."""
        report = self.catch_up(span, force, progress)
        # An excerpt's commit also spans the ledgers between its events, of which the lake holds nothing.
        report.ledgers &= self._lake.complete | partial_ledgers(self.db, self._lake.within(report.ledgers))
        self.tidy()
        finish_merges(self.db)
        return report

    def catch_up(
        self, within: Span | None = None, force: bool = False, progress: Progress | None = None
    ) -> BackfillReport:
        """Tables that others depend on are decoded over the whole lake, as a pool may be older than `within`."""
        window = Spans([within]) if within else Spans.between()
        self.adopt()
        report = BackfillReport(self.plan.protocol.name)
        forced = window if force else Spans()
        basis = self._settle_context(report, forced)
        self._restamp(basis)
        others = [output for output in self.plan.outputs if output not in self.plan.context_targets]
        self._decode(report, basis, others, window, forced, progress)
        report.is_shown = self._switch_if_caught_up()
        self._require_datasets(window)
        return report

    def audit(self) -> list[TableState]:
        """How far each table is from the lake. It writes nothing."""
        lake, owners = self._read_owners()
        basis = self._basis(lake, owners)
        stale = self._staleness.find(lake, basis.context, owners)
        shown = self._active()
        return [
            TableState(
                releases.stored_table(self.plan, output),
                owned,
                done=(owned.spans & lake.spans) - stale[output],
                missing=lake.spans - owned.spans,
                stale=stale[output],
                is_shown=bool(shown and output.storage in shown.storages),
            )
            for output, owned in owners.items()
        ]

    def recount(self, window: Spans) -> dict[str, Spans]:
        """By table, the ledgers with too few or too many rows, among those whose commit is seen only in part."""
        lake, owners = self._read_owners()
        cut = {output: spans for output, owned in owners.items() if (spans := owned.within(window).partly_seen)}
        if not cut:
            return {}
        basis = self._basis(lake, owners)
        settled = basis.lake.spans - Spans.union(self._pending(basis, owners, window, Spans()).values())
        return {
            output.name: Spans.union(
                miscounted(self.db, basis, output, chunk) for chunk in self._chunks(basis, spans & settled, [output])
            )
            for output, spans in cut.items()
            if spans & settled
        }

    def tidy(self, grace: float = GRACE_SECONDS) -> None:
        """Free the space of rows and tables that have been out of sight for `grace` seconds."""
        log = CommitLog(self.db)
        aged = Counter(
            entry.dataset for entry in log.entries([output.dataset for output in self.plan.outputs], older_than=grace)
        )
        for output in (output for output in self.plan.outputs if aged[output.dataset]):
            collect_garbage(self.db, output.dataset, [output.storage], grace)
        releases.drop_retired(self.db, self.plan, grace)

    @cached_property
    def _views(self) -> dict[str, str]:
        return view_ddl(self.plan)

    @cached_property
    def _release(self) -> Release:
        return Release.of(self.plan, self._views)

    def _active(self) -> Release | None:
        return releases.active_releases(self.db).get(self.plan.protocol.name)

    def adopt(self) -> None:
        """A job that starts brings the database to its own definition. One that is overtaken stands back."""
        active = self._active()
        if self._shown is None:
            releases.create_storages(self.db, self.plan)
        elif active and active.storages not in (self._shown.storages, self._release.storages):
            raise PluginPausedError(
                f"the plugin {self.plan.protocol.name} is paused: the database has switched to another definition "
                "of its tables. Install the same version of the plugin here, and restart"
            )
        elif active and active.storages == self._release.storages:
            active = self._release  # Other views over the same tables are no reason to switch back and forth.
        self._shown = active or releases.switch(self.db, self.plan, self._views, None)

    def _switch_if_caught_up(self) -> bool:
        if self._shown and self._shown != self._release:
            old = CommitLog(self.db).owners(table.dataset for table in self._shown.tables)
            covered = {table.name: old[table.dataset].spans for table in self._shown.tables}
            rebuilt = [state for state in self.audit() if not state.is_shown]
            if any(covered.get(state.table.name, Spans()) & (state.missing | state.stale) for state in rebuilt):
                return False
            self._shown = releases.switch(self.db, self.plan, self._views, self._shown)
        return True

    def _read_owners(self) -> tuple[Ownership, dict[Output, Ownership]]:
        owners = CommitLog(self.db).owners([LAKE, *(output.dataset for output in self.plan.outputs)])
        return owners[LAKE], {output: owners[output.dataset] for output in self.plan.outputs}

    def _basis(self, lake: Ownership, owners: Mapping[Output, Ownership]) -> Basis:
        return Basis(self.plan, lake.where(self._is_usable), self._resolver.resolve(lake, owners), owners)

    def _is_usable(self, commit: Commit) -> bool:
        return commit.is_excerpt or self.plan.datasets <= commit.parts

    def _require_datasets(self, window: Spans) -> None:
        if lacking := self._lake.within(window).where(lambda commit: not self._is_usable(commit)):
            absent = ",".join(sorted({part for _, commit in lacking for part in self.plan.datasets - commit.parts}))
            raise PluginError(
                f"the plugin {self.plan.protocol.name} needs the datasets {absent}, which ledgers {lacking.spans} were "
                "loaded without. Ingest them again with these among --datasets"
            )

    def _settle_context(self, report: BackfillReport, forced: Spans) -> Basis:
        """Redo the tables that make the context until it no longer changes what they hold."""
        self._lake, owners = self._read_owners()
        for _ in range(_MAX_ROUNDS):
            basis = self._basis(self._lake, owners)
            if not self._decode(report, basis, self.plan.context_targets, Spans.between(), forced):
                return basis
            # The lake is kept as first read, or a live writer beside this job would never let it end.
            forced, owners = Spans(), self._read_owners()[1]
        raise PluginError(f"the plugin {self.plan.protocol.name}: discovery has not settled after {_MAX_ROUNDS} rounds")

    def _restamp(self, basis: Basis) -> None:
        """Otherwise every audit would compare with each context there ever was, and a live commit stop growing."""
        if self._restamped_for != basis.context.digest:
            if commits := self._staleness.unaffected(basis.lake, basis.context, basis.owners):
                self._writer.restamp(commits, basis.context)
            self._restamped_for = basis.context.digest

    def _pending(self, basis: Basis, outputs: Iterable[Output], window: Spans, forced: Spans) -> dict[Output, Spans]:
        lake = basis.lake.within(window)
        stale = self._staleness.find(lake, basis.context, {output: basis.owners[output] for output in outputs})
        pending = {
            output: lake.spans - (basis.owners[output].spans - spans - forced) for output, spans in stale.items()
        }
        return {output: spans for output, spans in pending.items() if spans}

    def _decode(
        self,
        report: BackfillReport,
        basis: Basis,
        outputs: Sequence[Output],
        window: Spans,
        forced: Spans,
        progress: Progress | None = None,
    ) -> bool:
        """Whether there was anything to do."""
        if not (pending := self._pending(basis, outputs, window, forced)):
            return False
        spans = Spans.union(pending.values())
        basis = basis.abridged_to(self.db, spans)
        chunks = self._chunks(basis, spans, pending)
        is_shared = self.db.engine.is_shared and len(chunks) > 1
        done = 0
        # Workers on one server each take their own order, and pass over what another has done meanwhile.
        for chunk in random.sample(chunks, len(chunks)) if is_shared else chunks:
            if is_shared:
                basis = replace(basis, owners=self._read_owners()[1])
                pending = self._pending(basis, outputs, chunk.spans, forced)
            if work := {output: each & chunk.spans for output, each in pending.items() if each & chunk.spans}:
                self._add(report, work, self._writer.write(basis, chunk, work))
            done += chunk.spans.count
            if progress:
                progress(done, spans.count)
        return True

    def _chunks(self, basis: Basis, spans: Spans, due: Container[Output]) -> list[Chunk]:
        with_failures = self.plan.failures in due
        targets = [target for target in self.plan.targets if with_failures or target in due]
        steps = [step for target in targets for group in target.groups for step in group.steps]
        return take_census(self.db, basis.scope(spans), spans, steps, with_failures)

    def _add(self, report: BackfillReport, work: Mapping[Output, Spans], shown: Mapping[Output, int]) -> None:
        report.ledgers |= Spans.union(work.values())
        for output in work:
            if not isinstance(output, Target):
                report.failures += shown.get(output, 0)
            elif output.table in self.plan.protocol.tables:
                report.rows[output.name] = report.rows.get(output.name, 0) + shown.get(output, 0)
