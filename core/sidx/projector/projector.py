"""Brings a plugin's tables up to date with the lake."""

import random
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sidx.compiler.inputs import Scope
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.schema import SHARED_VIEWS, view_ddl
from sidx.database import Database
from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError, PluginPausedError
from sidx.lake.tables import LAKE, kept_spans, not_in_source, partial_ledgers, with_kept
from sidx.language.protocol import Protocol
from sidx.projector import keeping, lookalikes, rebuilds, releases
from sidx.projector.basis import Basis
from sidx.projector.census import Chunk, take_census
from sidx.projector.lookalikes import Lookalike
from sidx.projector.recount import miscounted
from sidx.projector.releases import Release, StoredTable
from sidx.projector.resolver import Resolver
from sidx.projector.staleness import Contexts, Staleness
from sidx.projector.writer import ChunkWriter
from sidx.ranges import (
    GRACE_SECONDS,
    LAST_LEDGER,
    Commit,
    CommitLog,
    Ownership,
    Span,
    Spans,
    collect_garbage,
    finish_merges,
    leaving_for_later,
)
from sidx.ranges.progress import Progress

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
    not_in_source: Spans = field(default_factory=Spans)
    """The ledgers within the bounds whose source lacked a dataset that the plugin needs."""
    not_in_lake: Spans = field(default_factory=Spans)
    """The ledgers that the bounds name, and that the lake does not hold."""
    lookalikes: list[Lookalike] = field(default_factory=list)
    """Contracts that the plugin does not watch, though they look like its own."""


@dataclass(frozen=True)
class TableState:
    table: StoredTable
    owners: Ownership
    done: Spans
    missing: Spans
    stale: Spans
    is_shown: bool
    """Whether the views show this table, and not one of another definition."""


@dataclass(frozen=True)
class Audit:
    tables: list[TableState]
    not_in_source: Spans
    unread: Spans
    """The dropped ledgers that the plugin has not read for the contracts, versions and lookups that they reveal."""
    known_from: int | None
    """The first ledger that it has read for those."""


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
        """Decode what is missing or stale, and clean up. `force` also accepts changed tables that lose rows."""
        try:
            report = self.catch_up(span, force, progress, may_lose_rows=force)
            self.seek_lookalikes(Spans([span]) if span else Spans.between())
        except DatabaseUnavailableError:
            raise
        except (PluginError, DatabaseError):
            self.tidy()
            raise
        # An excerpt's commit also spans the ledgers between its events, of which the lake holds nothing.
        report.ledgers &= self._lake.complete | partial_ledgers(self.db, self._lake.within(report.ledgers))
        report.not_in_lake = _named(span, self._lake) - self._lake.complete
        report.lookalikes = self.lookalikes()
        self.tidy()
        finish_merges(self.db)
        return report

    def catch_up(
        self,
        within: Span | None = None,
        force: bool = False,
        progress: Progress | None = None,
        may_lose_rows: bool = False,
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
        report.is_shown = self._switch_if_caught_up(may_lose_rows)
        report.not_in_source = self._not_in_source(self._lake) & window
        self._require_datasets(window)
        return report

    def audit(self) -> list[TableState]:
        """How far each table is from the lake. It writes nothing."""
        return self.full_audit().tables

    def full_audit(self) -> Audit:
        lake, owners = self._read_owners()
        self._lake = lake
        recalled = with_kept(self.db, lake)
        stale = self._staleness.find(recalled, self._resolver.resolve(recalled, owners), owners)
        shown = self._active()
        tables = []
        for output, owned in owners.items():
            inputs = recalled.spans if output in self.plan.context_targets else lake.spans
            tables.append(
                TableState(
                    releases.stored_table(self.plan, output),
                    owned,
                    done=(owned.spans & inputs) - stale[output],
                    missing=inputs - owned.spans,
                    stale=stale[output] & inputs,
                    is_shown=bool(shown and output.storage in shown.storages),
                )
            )
        return Audit(tables, self._not_in_source(lake), *keeping.unread(self.plan, recalled, owners))

    def scope(self, spans: Spans) -> Scope:
        """The lake's rows in these ledgers, with the members as they are known now."""
        lake, owners = self._read_owners()
        return Scope.of(self.plan, self._resolver.resolve(lake, owners), lake.within(spans))

    def seek_lookalikes(self, window: Spans) -> None:
        """Look among the ledgers that the latest `catch_up` or audit saw, where that has not been done."""
        with leaving_for_later(f"look for contracts like those of {self.plan.protocol.name}"):
            lookalikes.seek(self.db, self.plan, self._resolver.latest, self._lake.within(window))

    def lookalikes(self) -> list[Lookalike]:
        """Those found so far that have not become members by the latest `catch_up` or audit."""
        return lookalikes.found(self.db, self.plan, self._resolver.latest)

    def recount(self, window: Spans) -> dict[str, Spans]:
        """By table, the ledgers with too few or too many rows, among those whose commit is seen only in part."""
        lake, owners = self._read_owners()
        cut = {output: spans for output, owned in owners.items() if (spans := owned.within(window).partly_seen)}
        if not cut:
            return {}
        basis = self._basis(lake, owners)
        settled = (basis.lake.spans & lake.spans) - Spans.union(self._pending(basis, owners, window, Spans()).values())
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
        with leaving_for_later(f"drop the retired tables of {self.plan.protocol.name}"):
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
        active, name = self._active(), self.plan.protocol.name
        if self._shown is None:
            existing = releases.existing_tables(self.db)
            releases.create_storages(self.db, self.plan, existing)
            if active and active.storages != self._release.storages:
                rebuilds.carry_over(self.db, self.plan, active, existing)
            elif active and not existing >= {*active.views, *SHARED_VIEWS}:
                active = releases.switch(self.db, self.plan, self._views, active)
        elif not active:
            raise PluginPausedError(f"the plugin {name} is paused: it has been dropped from the database")
        elif active.storages not in (self._shown.storages, self._release.storages):
            raise PluginPausedError(
                f"the plugin {name} is paused: the database has switched to another definition "
                "of its tables. Install the same version of the plugin here, and restart"
            )
        elif active.storages == self._release.storages:
            active = self._release  # Other views over the same tables are no reason to switch back and forth.
        self._shown = active or releases.switch(self.db, self.plan, self._views, None)

    def _switch_if_caught_up(self, may_lose_rows: bool) -> bool:
        if self._shown and self._shown != self._release:
            old = CommitLog(self.db).owners(table.dataset for table in self._shown.tables)
            covered = {table.name: old[table.dataset].spans for table in self._shown.tables}
            states = self.audit()
            rebuilt = [state for state in states if not state.is_shown]
            if any(covered.get(state.table.name, Spans()) & (state.missing | state.stale) for state in rebuilt):
                return False
            if not may_lose_rows:
                owners = {output: state.owners for output, state in zip(self.plan.outputs, states, strict=True)}
                rebuilds.require_no_loss(self.db, self.plan, self._shown, old, owners, self._lake)
            self._shown = releases.switch(self.db, self.plan, self._views, self._shown)
        return True

    def _not_in_source(self, lake: Ownership) -> Spans:
        return lake.where(lambda commit: bool(self.plan.datasets & not_in_source(commit))).spans

    def _read_owners(self) -> tuple[Ownership, dict[Output, Ownership]]:
        owners = CommitLog(self.db).owners([LAKE, *(output.dataset for output in self.plan.outputs)])
        return owners[LAKE], {output: owners[output.dataset] for output in self.plan.outputs}

    def _basis(self, lake: Ownership, owners: Mapping[Output, Ownership]) -> Basis:
        lake = with_kept(self.db, lake)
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
        whole = lake.spans - kept_spans(lake)
        pending = {
            output: (lake.spans if output in self.plan.context_targets else whole)
            - (basis.owners[output].spans - spans - forced)
            for output, spans in stale.items()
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


def _named(span: Span | None, lake: Ownership) -> Spans:
    """The ledgers that bounds ask for. An open end reaches as far as the lake does."""
    if span is None or span == Span(0, LAST_LEDGER) or not lake:
        return Spans()
    last = max(span.first, lake.spans.last) if span.last == LAST_LEDGER else span.last
    return Spans.between(span.first or min(lake.spans.first, last), last)
