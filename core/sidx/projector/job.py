"""One chunk's statements: runs them under an attempt, and counts what they wrote."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from operator import call
from typing import NamedTuple

from sidx.compiler.decoding import Decoder
from sidx.compiler.entries import decoder_of
from sidx.compiler.failures import failures_insert, failures_select
from sidx.compiler.inputs import Scope
from sidx.compiler.plan import Group, Output, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.database import quote
from sidx.database.engine import CORES
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.lake.coverage import ONLY
from sidx.lake.tables import not_in_source
from sidx.language.steps import Input
from sidx.projector.absence import excused
from sidx.projector.chunks import Chunk
from sidx.projector.completeness import completeness
from sidx.projector.pending import Work
from sidx.projector.releases import run_for
from sidx.projector.state import State
from sidx.ranges import COUNTING, Commit, Ownership, Spans, discard
from sidx.store import Store

SETTINGS = {
    "max_insert_threads": min(CORES, 8),
    # Each of a statement's hundreds of functions has a cost for every block, which by default is one short granule.
    "max_block_size": 32768,
    "preferred_block_size_bytes": 8 << 20,
    # Blocks this small keep memory flat, and are still large enough to make few parts.
    "min_insert_block_size_bytes": 48 << 20,
    # Compiling an expression takes longer than a whole live statement does.
    "compile_expressions": 0,
}
_COMPILING = {"compile_expressions": 1}


class Count(NamedTuple):
    stored: int = 0
    shown: int = 0
    inputs: int = 0
    """The rows that are the first of their input."""
    worst: int = Outcome.ROW


Counts = dict[tuple[str, int], Count]
"""By dataset, and first ledger of the lake's segment."""


@dataclass(frozen=True)
class Job:
    state: State
    chunk: Chunk
    work: Work
    attempt: int

    @property
    def db(self) -> Store:
        return self.state.snapshot.db

    @property
    def plan(self) -> Plan:
        return self.state.plan

    def run(self, decoders: Mapping[Target, Decoder]) -> Counts:
        try:
            return self._run(decoders)
        except DatabaseUnavailableError:
            raise
        except DatabaseError:
            # Otherwise each retry of a table that fails would store the other tables' rows again.
            for output, spans in self.work.items():
                discard(self.db, [output.storage], self.attempt, spans)
            raise

    def commits(self, counts: Counts) -> list[Commit]:
        """One for each output and each owner in the lake."""
        return [
            Commit(
                output.dataset,
                self.attempt,
                span,
                rows=counts.get((output.dataset, span.first), Count()).stored,
                source_attempt=source.attempt,
                context=self.state.context.digest,
                parts=self.state.tracker.needs[output].named & not_in_source(source) | source.parts & {ONLY},
            )
            for output in self.work
            for span, source in self._inputs(output)
        ]

    @cached_property
    def _fed(self) -> dict[Target, list[Group]]:
        return self.chunk.targets_with_input(self.plan)

    def _run(self, decoders: Mapping[Target, Decoder]) -> Counts:
        fed = self._fed | self.chunk.entry_targets_with_input(self.plan)
        if due := [target for target in fed if target in self.work]:
            bulk = {target for target in due if self.chunk.is_bulk(self.plan, fed[target])}
            # A bulk statement keeps all cores busy, so another beside it would only add its memory.
            with ThreadPoolExecutor(1 if bulk else min(CORES, 4)) as pool:
                list(pool.map(call, (self._filling(decoders[each], fed[each], each in bulk) for each in due)))
        counts, failures = self._count(due), self.plan.failures
        if failures in self.work and not self._is_accounted_for(counts):
            decoded = {target: self._decoded(target) for target in self._fed}
            unread = excused(self.state, self.work[failures])
            self.db.command(failures_insert(self._scope(failures), self.attempt, decoded, unread), SETTINGS)
        elif not self.db.engine.is_shared:
            return counts
        # A lagging replica would have hidden rows from that statement, which then listed their events as failures.
        later = self._count([*due, failures] if failures in self.work and (due or self.chunk.counts) else due)
        if {key: count for key, count in later.items() if key[0] != failures.dataset} != counts:
            raise DatabaseUnavailableError(f"{self.db.name} does not show all the rows that were just written")
        return later

    def _filling(self, decoder: Decoder, groups: list[Group], is_bulk: bool) -> Callable[[], None]:
        target = decoder.target
        statement = decoder.insert(self._scope(target), self.attempt, groups)
        settings = SETTINGS | _COMPILING if is_bulk else SETTINGS
        return partial(run_for, self.db, f"fill the table {target.name}", statement, settings)

    def _is_accounted_for(self, counts: Counts) -> bool:
        """Whether a count proves that nothing failed, which is far cheaper than looking for what did.

        It does when each decoded input is counted once, and there are as many as the chunk has watched ones.
        """
        if not (watched := self.chunk.watched(self.plan)):
            return True
        anchors = [(target, step) for target, groups in self._fed.items() for group in groups for step in group.anchors]
        is_counted_once = not any(a is not b and x.may_overlap(y) for (a, x), (b, y) in combinations(anchors, 2))
        is_comparable = self.chunk.spans == self.work[self.plan.failures] and not self.plan.strangers
        # An instance may give a row and still fail for other keys, and a call is watched whoever makes it.
        instance = self.plan.protocol.language.instance_keys
        is_plain = all(step.input in (Input.EVENT, Input.STORAGE) and step.heads(0) != instance for _, step in anchors)
        if not (is_counted_once and is_comparable and is_plain):
            return False
        earlier = [self._count_sql(target, owners) for target in self._fed if (owners := self._earlier(target))]
        datasets = {target.dataset for target in self._fed}
        totals = [
            *(count for (dataset, _), count in counts.items() if dataset in datasets),
            *self._counts(earlier).values(),
        ]
        return sum(each.inputs for each in totals) == watched and all(each.worst <= Outcome.NO_ROW for each in totals)

    def _inputs(self, output: Output) -> Ownership:
        """A selection keeps its mark only where it has all the members."""
        usable, known = self.state.usable(output).within(self.work[output]), completeness(self.state)
        if not (lacking := usable.within(known.selected - known.whole)):
            return usable
        unmarked = Ownership((span, replace(commit, parts=commit.parts - {ONLY})) for span, commit in lacking)
        return Ownership.joined([usable.within(~lacking.spans), unmarked])

    def _scope(self, output: Output) -> Scope:
        return self.state.scope(self.work[output], self.chunk.context)

    def _earlier(self, target: Target) -> Ownership:
        """The table's rows that the failures are judged by, and that this job does not redo."""
        return self.state.owners[target].within(self.work[self.plan.failures] - self.work.get(target, Spans()))

    def _decoded(self, target: Target) -> str:
        own = self._own(self.work[self.plan.failures] & self.work.get(target, Spans()))
        return f"{own} OR {earlier.sql_filter()}" if (earlier := self._earlier(target)) else own

    def _own(self, spans: Spans) -> str:
        return f"(_attempt = {self.attempt} AND {spans.sql_filter()})"

    def _count(self, outputs: Iterable[Output]) -> Counts:
        return self._counts([self._count_sql(each, self._inputs(each), self._own(self.work[each])) for each in outputs])

    def _count_sql(self, output: Output, segments: Ownership, condition: str | None = None) -> str:
        outcome = "_outcome" if isinstance(output, Target) else "0"
        item = "item_index" if isinstance(output, Target) and output.has_items else "0"
        return (
            f"SELECT {quote(output.dataset)}, roundDown(ledger, {[span.first for span, _ in segments]}) AS _first, "
            f"count(), countIf({outcome} = {Outcome.ROW}), countIf({item} = 0), max({outcome}) "
            f"FROM {output.storage} WHERE {condition or segments.sql_filter()} GROUP BY _first"
        )

    def _counts(self, queries: list[str]) -> Counts:
        rows = self.db.rows(" UNION ALL ".join(queries), settings=COUNTING) if queries else []
        return {(dataset, first): Count(*counts) for dataset, first, *counts in rows}


def miscounted(state: State, output: Output, chunk: Chunk) -> Spans:
    """The ledgers with more or fewer rows than they decode to. Every table must be up to date in the chunk."""

    def stored(table: Output) -> str:
        return state.owners[table].within(chunk.spans).sql_filter()

    plan, scope, fed = state.plan, state.scope(chunk.spans, chunk.context), chunk.targets_with_input(state.plan)
    if isinstance(output, Target):
        fed |= chunk.entry_targets_with_input(plan)
        decoder = decoder_of(plan, output, state.snapshot.db.has_array_indexes)
        decoded = decoder.parsed(scope, fed[output]) if output in fed else ""
    else:
        tables, unread = {target: stored(target) for target in fed}, excused(state, chunk.spans)
        decoded = failures_select(scope, tables, unread) if chunk.watched(plan) else ""
    signed = f"SELECT ledger, -1 AS _sign FROM {output.storage} WHERE {stored(output)}"
    signed += f" UNION ALL SELECT ledger, 1 FROM (\n{decoded}\n)" if decoded else ""
    uneven = f"SELECT ledger FROM ({signed}) GROUP BY ledger HAVING sum(_sign) != 0"
    rows = state.snapshot.db.rows(uneven, settings=SETTINGS)
    return Spans.of(ledger for (ledger,) in rows)
