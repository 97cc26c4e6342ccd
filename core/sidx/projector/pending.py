"""The second step of a pass: which ledgers each table lacks, or no longer follows from. It writes nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from sidx.compiler.context import Context, Member, lookup_name
from sidx.compiler.lists import is_among
from sidx.compiler.lookups import key_text
from sidx.compiler.plan import EntryTarget, Output, Target
from sidx.lake.coverage import is_selection
from sidx.projector.completeness import completeness
from sidx.projector.releases import StoredTable, stored_table
from sidx.projector.state import State
from sidx.ranges import LAST_LEDGER, Commit, Ownership, Span, Spans
from sidx.ranges.positions import ledger_of, toid_of
from sidx_decoders.sql.expr import name
from sidx_decoders.sql.render import expression

Work = dict[Output, Spans]

_BUCKET = 1000
"""Within so many ledgers, all between a contract's first and last event count as touched."""


@dataclass(frozen=True)
class TableState:
    table: StoredTable
    owners: Ownership
    done: Spans
    missing: Spans
    stale: Spans
    left_out: Spans
    """Where it cannot be decoded, for want of a dataset."""
    is_shown: bool
    """Whether the views show this table, and not one of another definition."""


def pending(state: State, outputs: Iterable[Output], window: Spans, forced: Spans | None = None) -> Work:
    """For each output that has any, the ledgers that can and must be decoded."""
    work = {}
    for output, stale in stale_ledgers(
        state, {output: state.owners[output].within(window) for output in outputs}
    ).items():
        fresh = state.owners[output].spans - stale - (forced or Spans())
        if spans := (state.usable(output).spans & window) - fresh:
            work[output] = spans
    return work


def table_states(state: State) -> list[TableState]:
    shown = state.shown.storages if state.shown else set()
    return [
        TableState(
            stored_table(state.plan, output),
            state.owners[output],
            done=(state.owners[output].spans & state.inputs(output).spans) - stale,
            missing=state.usable(output).spans - state.owners[output].spans,
            stale=stale,
            left_out=state.lacking(output),
            is_shown=output.storage in shown,
        )
        for output, stale in stale_ledgers(state, state.owners).items()
    ]


def stale_ledgers(state: State, owners: Mapping[Output, Ownership]) -> Work:
    """Where the lake has another owner than the one that was read, or the context would now give other rows."""
    stale = {output: owned.not_from(state.inputs(output)) for output, owned in owners.items()}
    if state.not_in_source:
        # Format 1 recorded no such thing, so its commits pass for whole there.
        for output, owned in owners.items():
            if state.tracker.needs[output].named:
                stale[output] |= owned.where(lambda commit: not commit.parts).spans & state.not_in_source
    if not state.tracker.awaits_members and (known := completeness(state)).selected:
        for output, owned in owners.items():
            marked = owned.where(is_selection).spans & known.selected
            mismarked = (marked - known.whole) | ((owned.spans & known.whole & state.usable(output).spans) - marked)
            # What comes from the base of state does not depend on what `--only` loaded there.
            stale[output] |= state.off_base({output: mismarked}).get(output, Spans())
    if state.tracker.unaffected[0] != state.context.digest:
        state.tracker.unaffected = (state.context.digest, {})
    cleared = state.tracker.unaffected[1]
    doubted: dict[str, dict[Output, Ownership]] = {}
    for output, owned in owners.items():
        for digest, older in owned.by_context(other_than=state.context.digest).items():
            older = older.within(state.inputs(output).spans - stale[output])
            if older and older != cleared.get((output.dataset, digest)):
                doubted.setdefault(digest, {})[output] = older
    for digest, tables in doubted.items():
        old = state.tracker.contexts.load(digest)
        everything = {output: owned.spans for output, owned in tables.items()}
        for output, spans in (_affected(state, old, tables) if old else everything).items():
            stale[output] |= spans
            if not spans:
                cleared[output.dataset, digest] = tables[output]
    return stale


def unaffected_commits(state: State) -> set[Commit]:
    """The commits that name another context, though all that they own follows from this one too."""
    older = {
        output: owned.where(lambda commit: commit.context != state.context.digest)
        for output, owned in state.owners.items()
    }
    commits: set[Commit] = set()
    for output, stale in stale_ledgers(state, older).items():
        settled = (state.inputs(output).spans - stale) | (state.lake.headers.dropped - state.inputs(output).spans)
        commits |= older[output].entries_within(settled)
    return commits


def _affected(state: State, old: Context, tables: Mapping[Output, Ownership]) -> Work:
    entries: dict[Output, Ownership] = {each: tables[each] for each in tables if isinstance(each, EntryTarget)}
    if entries and state.lake.base and not state.reads_base:
        others = {output: owned for output, owned in tables.items() if output not in entries}
        return _affected(state, old, others) | _affected(replace(state, reads_base=True), old, entries)
    old, new = state.seen(old), state.seen(state.context)
    decoded = Spans.union(owned.spans for owned in tables.values())
    changed = cache(lambda before, after: _changed_ledgers(before, after) & decoded)
    changes = {
        contract: spans
        for contract in {contract for contract, _ in old.members.items() ^ new.members.items()}
        if (spans := changed(old.members.get(contract), new.members.get(contract)))
    }
    active = _activity(
        state, list(changes), decoded, [*set(changes.values()), *(owned.spans for owned in tables.values())]
    )
    strangers = {role.name for role in state.plan.protocol.roles.values() if role.any_contract}
    affected = {}
    for output, owned in tables.items():
        touched = [
            span
            for contract, spans in active.items()
            if output.roles
            & (strangers | {each.members[contract].role for each in (old, new) if contract in each.members})
            for span in spans & changes[contract]
        ]
        affected[output] = (Spans(touched) | _looked_up(state, output, old, owned.spans)) & owned.spans
    return affected


def _activity(state: State, contracts: list[str], decoded: Spans, pieces: list[Spans]) -> dict[str, Spans]:
    """Where each contract has inputs.

    No bucket reaches over the edge of a piece. Otherwise an audit of all tables could find stale what a backfill, which
    looks at a few at a time, does not.
    """
    if not contracts:
        return {}
    edges = sorted({0, *(edge for spans in pieces for span in spans for edge in (span.first, span.last + 1))})
    scope, tables = state.scope(decoded), [state.plan.vocabulary.inputs[kind].table for kind in state.plan.inputs]
    assert scope.lake
    is_chosen = expression(is_among(name("contract_id"), contracts, scope.lists))
    rows = " UNION ALL ".join(scope.lake.select(table, "contract_id, ledger", is_chosen) for table in tables)
    found: dict[str, list[Span]] = {}
    for contract, first, last in state.snapshot.db.rows(
        f"SELECT contract_id, min(ledger), max(ledger) FROM ({rows}) "
        f"GROUP BY contract_id, intDiv(ledger, {_BUCKET}), roundDown(toUInt64(ledger), {edges})"
    ):
        found.setdefault(contract, []).append(Span(first, last))
    return {contract: Spans(spans) for contract, spans in found.items()}


def _looked_up(state: State, output: Output, old: Context, decoded: Spans) -> Spans:
    """Where rows asked for a key whose answer has changed. What a table refuses may change with it."""
    spans: list[Span] = []
    for reader in [output] if isinstance(output, Target) else state.plan.targets:
        for lookup in reader.table.lookups:
            before, after = (context.lookups.get(lookup_name(lookup), {}) for context in (old, state.context))
            if keys := {key.encode("latin-1") for key, _ in before.items() ^ after.items()}:
                asked = expression(key_text(lookup, output.naming).is_in(sorted(keys)))
                rows = state.snapshot.db.rows(
                    f"SELECT min(ledger), max(ledger) FROM {reader.storage} "
                    f"WHERE {decoded.sql_filter()} AND {asked} GROUP BY intDiv(ledger, {_BUCKET})"
                )
                spans += [Span(*row) for row in rows]
    return Spans(spans)


def _changed_ledgers(old: Member | None, new: Member | None) -> Spans:
    if old is None or new is None or old.role != new.role:
        return Spans.between()

    def version_at(member: Member, position: tuple[int, int]) -> str:
        return next(version for since, version in reversed(member.timeline) if since <= position)

    edges = sorted({since for member in (old, new) for since, _ in member.timeline} | {(toid_of(LAST_LEDGER + 1), 0)})
    return Spans(
        Span(ledger_of(start[0]), ledger_of(end if place else end - 1))
        for start, (end, place) in pairwise(edges)
        if version_at(old, start) != version_at(new, start)
    )
