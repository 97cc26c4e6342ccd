"""The third step of a pass: decodes what is pending, commits it, and switches a plugin's views."""

import random
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby

from sidx.compiler.entries import decoder_of
from sidx.compiler.plan import Plan, Target
from sidx.compiler.schema import view_ddl
from sidx.errors import DatabaseError, DatabaseUnavailableError, PluginError, PluginPausedError
from sidx.lake.state import Lake
from sidx.language import Protocol
from sidx.language.rows import Table, table_of
from sidx.projector import absence, lookalikes, rebuilds, releases
from sidx.projector.base import hidden_by_base, pending_base
from sidx.projector.chunks import Chunk, cut_into_chunks
from sidx.projector.job import Counts, Job
from sidx.projector.pending import TableState, Work, pending, table_states, unaffected_commits
from sidx.projector.releases import Release
from sidx.projector.report import BackfillReport
from sidx.projector.shared import ALL_SHARED
from sidx.projector.state import Snapshot, State, Tracker
from sidx.ranges import (
    GRACE_SECONDS,
    Attempt,
    Commit,
    CommitLog,
    Span,
    Spans,
    Status,
    collect_garbage,
    finish_merges,
    leaving_for_later,
)
from sidx.ranges.spans import Progress
from sidx.store import Store
from sidx.store.schema import table_names

MAX_GENERATIONS = 100
"""Discovery takes a turn for each generation of factories."""


class Round:
    """One pass of several plugins over one snapshot. Their commits wait until it closes, and go in one insert."""

    def __init__(self, db: Store, plans: Sequence[Plan], is_open: bool = True) -> None:
        self.snapshot = Snapshot(db, plans)
        self._log, self._is_open = CommitLog(db), is_open
        self._staged: list[Commit] = []
        self._guard = threading.Lock()

    def commit(self, commits: Iterable[Commit] = (), at_once: bool = False) -> None:
        """A plugin that finishes after the round has closed commits by itself."""
        with self._guard:
            self._staged += commits
            if at_once or not self._is_open:
                self._log.record(self._staged)
                self._staged = []

    def close(self) -> None:
        """After an error it may be called again, since recording a commit twice changes nothing."""
        self._is_open = False
        self.commit()


class _OvertakenError(Exception):
    """The lake has changed under a pass, before the pass wrote anything for those ledgers."""


class Projector:
    """One plugin's writer. Keep it for a live run: it holds the attempt, and what it has already read and compiled."""

    def __init__(self, db: Store, protocol: Protocol, is_active: bool = False) -> None:
        """If another writer has just made the plugin active, this one never switches its views."""
        self.db, self.plan, self._log = db, releases.plan_for(db, protocol), CommitLog(db)
        self.tracker = Tracker(db, self.plan, may_write=True)
        targets = [each for each in self.plan.outputs if isinstance(each, Target)]
        self._decoders = {each: decoder_of(self.plan, each, db.has_array_indexes) for each in targets}
        self._attempt: Attempt | None = None
        self._shown = self._release if is_active else None
        self._restamped_for = ""

    def backfill(
        self, span: Span | None = None, force: bool = False, progress: Progress | None = None
    ) -> BackfillReport:
        """Decode what is missing or stale, and clean up. `force` also accepts changed tables that lose rows."""
        try:
            report = self.catch_up(span, force, progress, may_lose_rows=force)
            if report.refusal:
                raise PluginError(report.refusal)
        except DatabaseUnavailableError:
            raise
        except (PluginError, DatabaseError):
            self.tidy()
            raise
        state = self.tracker.read()
        state.restore_contexts()
        lookalikes.seek(state, Spans([span]) if span else Spans.between())
        report.add_findings(state, span)
        self.tidy()
        finish_merges(self.db)
        return report

    def catch_up(
        self,
        within: Span | None = None,
        force: bool = False,
        progress: Progress | None = None,
        may_lose_rows: bool = False,
        round: Round | None = None,
    ) -> BackfillReport:
        """Decode what is pending. The rows are visible once the round has closed, or at once if there is none."""
        window, report = Spans([within]) if within else Spans.between(), BackfillReport(self.plan.protocol.name)
        # The base may take minutes, which a live round does not have.
        is_live = round is not None
        if round is None or self._shown is None:
            self.adopt()
            round = Round(self.db, [self.plan], is_open=False)
        else:
            self._require_not_overtaken(round.snapshot.releases.get(self.plan.protocol.name))
        while True:
            with suppress(_OvertakenError):
                state = self._pass(round, report, window, window if force else Spans(), progress)
                if not is_live:
                    self._decode_base(report, state, window if force else Spans(), progress)
                break
            round.commit(at_once=True)
            round = Round(self.db, [self.plan], is_open=False)
        if self._shown != self._release:
            round.commit(at_once=True)
            report.is_shown = self._switch_if_caught_up(may_lose_rows)
        report.not_in_source, report.left_out = state.not_in_source & window, absence.left_out(state, window)
        report.refusal = absence.refusal(state, report.left_out)
        return report

    def discover(self) -> State:
        """Decode just the tables that name members and answer lookups. It makes no view, and so no plugin active."""
        if not self._shown and self.plan.context_targets:
            releases.create_storages(self.db, self.plan, table_names(self.db))
        self.tracker.awaits_members = True
        try:
            while True:
                with suppress(_OvertakenError):
                    return self._settle_context(Round(self.db, [self.plan], is_open=False), BackfillReport(""), Spans())
        finally:
            self.tracker.awaits_members = False

    def audit(self) -> list[TableState]:
        """How far each table is from the lake. It writes nothing."""
        return table_states(self.tracker.read())

    def tidy(self, grace: float = GRACE_SECONDS) -> None:
        """Free the space of rows and tables that have been out of sight for `grace` seconds."""
        collect_garbage(self.db, {output.storage: output.dataset for output in self.plan.outputs}, grace)
        with leaving_for_later(f"drop the retired tables of {self.plan.protocol.name}"):
            releases.drop_retired(self.db, self.plan, grace)

    def adopt(self) -> None:
        """Create the plugin's tables and views. Raise if another writer has switched them since the first call."""
        active = releases.active_releases(self.db).get(self.plan.protocol.name)
        if self._shown:
            self._require_not_overtaken(active)
            return
        existing = table_names(self.db)
        releases.create_storages(self.db, self.plan, existing)
        if active and active.storages != self._release.storages:
            rebuilds.carry_over(self.db, self.plan, active, existing)
        elif not active or not existing >= {*active.views, *ALL_SHARED}:
            active = releases.switch(self.db, self.plan, self._views, active)
        self._shown = active

    @cached_property
    def _views(self) -> dict[str, str]:
        return view_ddl(self.plan)

    @cached_property
    def _release(self) -> Release:
        return Release.of(self.plan, self._views)

    @cached_property
    def _levels(self) -> list[tuple[Target, ...]]:
        """The tables that make the context, each after those that it looks up, so that none is decoded twice."""

        def depth(table: Table) -> int:
            return max((1 + depth(table_of(lookup.source)) for lookup in table.lookups), default=0)

        ordered = sorted(self.plan.context_targets, key=lambda target: depth(target.table))
        return [tuple(level) for _, level in groupby(ordered, key=lambda target: depth(target.table))]

    def _require_not_overtaken(self, active: Release | None) -> None:
        name = self.plan.protocol.name
        if not active:
            raise PluginPausedError(f"the plugin {name} is paused: it has been dropped from the database")
        if active.storages == self._release.storages:
            # Another writer's views over the same tables are no reason to switch back and forth.
            self._shown = active if active == self._shown else self._release
        elif not self._shown or active.storages != self._shown.storages:
            raise PluginPausedError(
                f"the plugin {name} is paused: the database has switched to another definition "
                "of its tables. Install the same version of the plugin here, and restart"
            )

    def _switch_if_caught_up(self, may_lose_rows: bool) -> bool:
        assert self._shown
        state = self.tracker.read()
        covered = {table.name: state.snapshot.lines[table.dataset].spans for table in self._shown.tables}
        rebuilt = [each for each in table_states(state) if not each.is_shown]
        undone = {each.table.name: each.missing | each.stale for each in rebuilt}
        if any(covered.get(name, Spans()) & spans for name, spans in undone.items()):
            return False
        if not may_lose_rows:
            rebuilds.require_no_loss(state, self._shown)
        self._shown = releases.switch(self.db, self.plan, self._views, self._shown)
        return True

    def _pass(
        self, round: Round, report: BackfillReport, window: Spans, forced: Spans, progress: Progress | None
    ) -> State:
        state = self._settle_context(round, report, forced)
        self._restamp(round, state)
        others = [output for output in self.plan.outputs if output not in self.plan.context_targets]
        self._decode(round, report, state, state.off_base(pending(state, others, window, forced)), forced, progress)
        return state

    def _decode_base(self, report: BackfillReport, state: State, forced: Spans, progress: Progress | None) -> None:
        """In one commit, since a part of the base is not the state at any ledger."""
        if work := pending_base(state, forced):
            round, state, report.has_base = Round(self.db, [self.plan]), replace(state, reads_base=True), True
            round.commit(hidden_by_base(state, self._log.new_attempt()))
            self._attempt = None
            try:
                self._decode(round, report, state, work, forced, progress)
                round.close()
            finally:
                self._attempt = None

    def _settle_context(self, round: Round, report: BackfillReport, forced: Spans) -> State:
        """Redo the tables that make the context until it no longer changes what they hold.

        They are decoded over the whole lake, as a pool may be older than the ledgers that were asked for.
        """
        state, to_force = self.tracker.read(round.snapshot), dict.fromkeys(self._levels, forced)

        def changes_context(level: tuple[Target, ...]) -> bool:
            work = pending(state, level, Spans.between(), redone := to_force.pop(level, Spans()))
            replaces = any(state.owners[output].spans & spans for output, spans in work.items())
            return self._decode(round, report, state, work, redone) or replaces

        for _ in range(MAX_GENERATIONS):
            if not any(map(changes_context, self._levels)):
                return state
            round.commit(at_once=True)
            # The lake is kept as first read, or a live writer beside this job would never let it end.
            state = self.tracker.read(round.snapshot, self._log.read())
        raise PluginError(
            f"the plugin {self.plan.protocol.name}: discovery has not settled after {MAX_GENERATIONS} turns"
        )

    def _restamp(self, round: Round, state: State) -> None:
        """Relabel the commits that the new context leaves unaffected, and forget the contexts that then have none.

        Otherwise every audit would compare with each context there ever was, and a live commit stop growing.
        """
        digest, contexts = state.context.digest, self.tracker.contexts
        if self._restamped_for != digest and (commits := unaffected_commits(state)):
            contexts.save(state.context)
            round.commit(at_once=True)
            self._log.restamp(commits, digest)
            if self._attempt:
                self._attempt.restamped(commits, digest)
            in_use = {context for owners in self._log.read().values() for context in owners.by_context()}
            with leaving_for_later("delete old lists of members"):
                contexts.forget({commit.context for commit in commits} - in_use)
        self._restamped_for = digest

    def _decode(
        self,
        round: Round,
        report: BackfillReport,
        state: State,
        work: Work,
        forced: Spans,
        progress: Progress | None = None,
    ) -> bool:
        """Tells whether the tables may now hold rows that they did not."""
        if not work:
            return False
        spans, outputs, done, has_rows = Spans.union(work.values()), list(work), 0, False
        chunks = cut_into_chunks(state, spans, work)
        is_shared = self.db.engine.is_shared and len(chunks) > 1 and not state.reads_base
        # Workers on one server each take their own order, and pass over what another has done meanwhile.
        for chunk in random.sample(chunks, len(chunks)) if is_shared else chunks:
            if is_shared:
                lines = self._log.read()
                state = replace(state, owners={output: lines[output.dataset] for output in state.owners})
                work = state.off_base(pending(state, outputs, chunk.spans, forced))
            if own := {output: each & chunk.spans for output, each in work.items() if each & chunk.spans}:
                counts = self._write(round, state, chunk, own)
                report.add_decoded(self.plan, own, counts)
                has_rows |= bool(counts)
            done += chunk.spans.count
            if progress:
                progress(done, spans.count)
        return has_rows or is_shared

    def _write(self, round: Round, state: State, chunk: Chunk, work: Work) -> Counts:
        attempt = self._claim(state, work)
        job = Job(state, chunk, work, attempt.id)
        try:
            counts = job.run(self._decoders)
            self.tracker.contexts.save(state.context)
            round.commit(attempt.stage(job.commits(counts)))
        except DatabaseError as error:
            self._attempt = None
            self.tracker.contexts.doubt_lists()
            with suppress(DatabaseError):
                failed = partial(replace, status=Status.FAILED, error=str(error), error_code=error.code or "")
                self._log.record(map(failed, job.commits({})))
            raise
        return counts

    def _claim(self, state: State, work: Work) -> Attempt:
        """An attempt is kept for as long as it can be, so that a live run makes one growing commit."""

        def claims(attempt: Attempt) -> bool:
            return all(attempt.claim(spans, state.owners[output], output.dataset) for output, spans in work.items())

        if self._attempt and claims(self._attempt):
            return self._attempt
        self._attempt = Attempt(self._log)
        # The attempt is newer than the snapshot, so it would outrank a retraction that came between them.
        spans = Spans.union(work.values())
        before, now = (lake.with_kept().readable.within(spans) for lake in (state.lake, Lake.read(self.db)))
        if before.spans - now.spans or before.unlike(now) or not claims(self._attempt):
            raise _OvertakenError
        return self._attempt
