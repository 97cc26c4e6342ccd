"""Runs a chunk's statements, counts what they wrote, and commits it."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple

from sidx.compiler.context import Context
from sidx.compiler.decoding import Decoder
from sidx.compiler.failures import failures_insert
from sidx.compiler.inputs import Scope
from sidx.compiler.plan import Group, Output, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.database import Database, quote
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.lake.tables import not_in_source
from sidx.language.steps import Input
from sidx.projector.basis import Basis
from sidx.projector.blame import run_for
from sidx.projector.census import Chunk
from sidx.projector.staleness import Contexts
from sidx.ranges import Attempt, Commit, CommitLog, Ownership, Spans, Status, discard

_CORES = os.cpu_count() or 1
_SETTINGS = {
    "max_insert_threads": min(_CORES, 8),
    # Blocks this small keep memory flat, and are still large enough to make few parts.
    "min_insert_block_size_bytes": 48 << 20,
    # Compiling an expression takes longer than a whole live statement does.
    "compile_expressions": 0,
}


class ChunkWriter:
    def __init__(self, db: Database, plan: Plan, contexts: Contexts) -> None:
        self._db, self._contexts = db, contexts
        self._log = CommitLog(db)
        self._decoders = {target: Decoder(plan, target) for target in plan.targets}
        self._attempt: Attempt | None = None

    def write(self, basis: Basis, chunk: Chunk, work: Mapping[Output, Spans]) -> dict[Output, int]:
        """Decode each output's spans. Returns the number of rows that each shows for them."""
        attempt = self._claim(basis, work)
        job = _Job(self._db, basis, work, attempt.id)
        try:
            counts = job.run_or_discard(chunk, self._decoders)
            self._contexts.save(basis.context)
            attempt.commit(job.commits(counts))
        except DatabaseError as error:
            self._attempt = None
            with suppress(DatabaseError):
                self._log.record(replace(commit, status=Status.FAILED, error=str(error)) for commit in job.commits({}))
            raise
        return {
            output: sum(count.shown for key, count in counts.items() if key[0] == output.dataset) for output in work
        }

    def restamp(self, commits: set[Commit], context: Context) -> None:
        self._contexts.save(context)
        self._log.restamp(commits, context.digest)
        if self._attempt:
            self._attempt.restamped(commits, context.digest)

    def _claim(self, basis: Basis, work: Mapping[Output, Spans]) -> Attempt:
        """An attempt is kept for as long as it can be, so that a live run makes one growing commit."""

        def claims(attempt: Attempt) -> bool:
            return all(attempt.claim(spans, basis.owners[output], output.dataset) for output, spans in work.items())

        while not (self._attempt and claims(self._attempt)):
            self._attempt = Attempt(self._log)
        return self._attempt


class _Count(NamedTuple):
    stored: int = 0
    shown: int = 0


_Counts = dict[tuple[str, int], _Count]
"""By dataset, and first ledger of the lake's segment."""


@dataclass(frozen=True)
class _Job:
    db: Database
    basis: Basis
    work: Mapping[Output, Spans]
    attempt: int

    @property
    def plan(self) -> Plan:
        return self.basis.plan

    def run_or_discard(self, chunk: Chunk, decoders: Mapping[Target, Decoder]) -> _Counts:
        """Otherwise each retry of a table that fails would store the other tables' rows again."""
        try:
            return self._run(chunk, decoders)
        except DatabaseUnavailableError:
            raise
        except DatabaseError:
            for output, spans in self.work.items():
                discard(self.db, [output.storage], self.attempt, spans)
            raise

    def _run(self, chunk: Chunk, decoders: Mapping[Target, Decoder]) -> _Counts:
        fed = chunk.fed(self.plan)
        due = [target for target in fed if target in self.work]
        subjects = [f"fill the table {target.name}" for target in due]
        statements = (decoders[target].insert(self._scope(target), self.attempt, fed[target]) for target in due)
        with ThreadPoolExecutor(min(_CORES, 4)) as pool:
            list(pool.map(partial(run_for, self.db, settings=_SETTINGS), subjects, statements))
        # A lagging replica would hide rows from the next statement, which would then list their events as failures.
        early = self._count(due) if self.db.engine.is_shared else None
        failures = self._list_failures(chunk, fed)
        counts = self._count(due)
        if early not in (None, counts):
            raise DatabaseUnavailableError(f"{self.db.name} does not show all the rows that were just written")
        return counts | failures

    def _list_failures(self, chunk: Chunk, fed: Mapping[Target, list[Group]]) -> _Counts:
        if self.plan.failures not in self.work or self._is_accounted_for(chunk, fed):
            return {}
        decoded = {target: self._decoded(target) for target in fed}
        self.db.command(failures_insert(self._scope(self.plan.failures), self.attempt, decoded), _SETTINGS)
        return self._count([self.plan.failures])

    def commits(self, counts: _Counts) -> list[Commit]:
        """One for each output and each owner in the lake."""
        return [
            Commit(
                output.dataset,
                self.attempt,
                span,
                rows=counts.get((output.dataset, span.first), _Count()).stored,
                source_attempt=source.attempt,
                context=self.basis.context.digest,
                parts=self.plan.datasets & not_in_source(source),
            )
            for output in self.work
            for span, source in self._lake(output)
        ]

    def _is_accounted_for(self, chunk: Chunk, fed: Mapping[Target, list[Group]]) -> bool:
        """Whether a count proves that nothing failed, which is far cheaper than looking for what did.

        It does when each decoded event is counted once, and there are as many as the chunk has watched ones.
        """
        if not (watched := chunk.watched(self.plan)):
            return True
        anchors = [(target, step) for target, groups in fed.items() for group in groups for step in group.anchors]
        is_counted_once = not any(a is not b and x.may_overlap(y) for (a, x), (b, y) in combinations(anchors, 2))
        is_comparable = chunk.spans == self.work[self.plan.failures] and not self.plan.strangers
        if not (
            anchors and is_counted_once and is_comparable and all(step.input is Input.EVENT for _, step in anchors)
        ):
            return False
        queries = [
            f"SELECT countIf({'item_index = 0' if target.has_items else 1}), max(_outcome) "
            f"FROM {target.storage} WHERE {self._decoded(target)}"
            for target in fed
        ]
        counts, outcomes = zip(*self.db.rows(" UNION ALL ".join(queries)), strict=True)
        return bool(sum(counts) == watched and max(outcomes) <= Outcome.NO_ROW)

    def _lake(self, output: Output) -> Ownership:
        return self.basis.lake.within(self.work[output])

    def _scope(self, output: Output) -> Scope:
        return self.basis.scope(self.work[output])

    def _decoded(self, target: Target) -> str:
        """The rows just written, and elsewhere the owners', which were found to follow from the same basis."""
        wanted, redone = self.work[self.plan.failures], self.work.get(target, Spans())
        kept = self.basis.owners[target].within(wanted - redone)
        own = self._own(wanted & redone)
        return f"{own} OR {kept.sql_filter()}" if kept else own

    def _own(self, spans: Spans) -> str:
        return f"(_attempt = {self.attempt} AND {spans.sql_filter()})"

    def _count(self, outputs: Iterable[Output]) -> _Counts:
        queries = [
            f"SELECT {quote(output.dataset)}, "
            f"roundDown(ledger, {[span.first for span, _ in self._lake(output)]}) AS _first, "
            f"count(), countIf({'_outcome = 0' if isinstance(output, Target) else 1}) "
            f"FROM {output.storage} WHERE {self._own(self.work[output])} GROUP BY _first"
            for output in outputs
        ]
        rows = self.db.rows(" UNION ALL ".join(queries)) if queries else []
        return {(dataset, first): _Count(*counts) for dataset, first, *counts in rows}
