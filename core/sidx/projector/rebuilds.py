"""What a rebuilt table owes to the one that it replaces: no row may be lost in silence."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from sidx.compiler.inputs import INDEX_BITS, INDEX_MARKS
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.database import quote
from sidx.errors import PluginError
from sidx.lake.state import Lake
from sidx.language.steps import Input
from sidx.projector.absence import left_out
from sidx.projector.releases import Release, StoredTable
from sidx.projector.state import State
from sidx.ranges import CommitLog, Ownership, Span, Spans, count_by_span
from sidx.ranges.positions import TOID
from sidx.store import Store
from sidx.store.schema import table_names
from sidx_decoders.sql.expr import identifier
from sidx_decoders.sql.render import expression

CHUNK_ROWS = 2_000_000
_BUCKET = 1000
_TOID = expression(TOID)
_CALL, _TOP_INVOCATION = (INDEX_MARKS[kind] << INDEX_BITS for kind in (Input.CALL, Input.INVOCATION))
_CLAIMS = f"arrayMap(claim -> if(claim = {_TOP_INVOCATION}, toUInt32({_CALL}), claim), _claims)"
"""A transaction's call and its first invocation are one input."""


def carry_over(db: Store, plan: Plan, shown: Release, existing: set[str]) -> None:
    """Copy a context table's rows from dropped ledgers of which no raw row was kept. A new column is NULL there."""
    old = {table.name: table for table in shown.tables if table.is_context and table.storage in existing}
    targets = [target for target in plan.context_targets if target.name in old and target.storage not in shown.storages]
    if not targets or not (gone := Lake.read(db).with_kept().readable.dropped):
        return
    log = CommitLog(db)
    for target in targets:
        table = old[target.name]
        owners = log.owners([table.dataset, target.dataset])
        rows = owners[table.dataset].within(gone - owners[target.dataset].spans)
        before, after = _columns(db, table.storage), _columns(db, target.storage)
        added = [kind for column, kind in after.items() if before.get(column) != kind]
        if not rows or not all("Nullable(" in kind for kind in added):
            continue
        attempt = log.new_attempt()
        common = ", ".join(
            identifier(column) for column in after if before.get(column) == after[column] and column != "_attempt"
        )
        db.command(
            f"INSERT INTO {target.storage} ({common}, _attempt) "
            f"SELECT {common}, {attempt} FROM {table.storage} WHERE {rows.sql_filter()}"
        )
        counts = count_by_span(db, f"SELECT ledger FROM {target.storage} WHERE _attempt = {attempt}", rows)
        log.record(
            replace(commit, dataset=target.dataset, attempt=attempt, span=span, rows=counts.get(span.first, 0))
            for span, commit in rows
        )


def require_no_loss(state: State, shown: Release) -> None:
    """Refuse a switch after which an input that has a row would be a failure, fit no parser, or be left out."""
    db, plan, new, lake = state.snapshot.db, state.plan, state.owners, state.lake.headers
    kept, existing = {output.storage for output in plan.outputs}, table_names(db)
    decoded = Spans.union(new[target].spans | state.lacking(target) for target in plan.targets)
    losses = []
    for table in shown.tables:
        has_rows = table.name not in (plan.failures.name, f"{plan.protocol.name}_ignored")
        if has_rows and not table.has_entries and table.storage in existing - kept:
            # The rows of dropped ledgers matter for as long as some table makes members or answers lookups.
            window = (decoded & lake.spans) | (lake.dropped if table.is_context and plan.context_targets else Spans())
            if lost := _lost(db, plan, table, state.snapshot.lines[table.dataset].within(window), new):
                losses.append(_describe(state, table, lost))
    if losses:
        name = plan.protocol.name
        raise PluginError(
            f"the plugin {name} has changed, and its views still show the old tables, because the new ones would lose "
            f"rows: {'; '.join(losses)}. Mend the plugin, or accept that with `sidx plugin backfill {name} --force`"
        )


def _describe(state: State, table: StoredTable, lost: Counter[int]) -> str:
    ledger, unit = min(lost), state.snapshot.db.chain.unit
    if ledger in state.lake.headers.dropped:
        cause = "which --keep has deleted; ingest it again"
    elif absences := [each for each in left_out(state, Spans.of([ledger])) if table.name in each.tables]:
        cause = f"where {absences[0].cause}"
    else:
        cause = "where no parser now decodes it"
    return (
        f"{table.name} has rows of {lost.total():,} inputs that would have none, the first in {unit} {ledger}, {cause}"
    )


def _lost(db: Store, plan: Plan, table: StoredTable, rows: Ownership, new: Mapping[Output, Ownership]) -> Counter[int]:
    """By ledger, the inputs with a row in the old table that no new table accounts for."""

    def inputs(storage: str, has_claims: bool, owners: Ownership) -> str:
        columns = f"ledger, {_TOID} AS toid, {f'{_CLAIMS}[1]' if has_claims else 'event_index'} AS input"
        return f"SELECT {columns} FROM {storage} WHERE {owners.sql_filter()} AND _outcome = {Outcome.ROW}"

    def accounted(target: Target, spans: Spans) -> str:
        columns = f"{_TOID}, {f'arrayJoin({_CLAIMS})' if target.has_claims else 'event_index'}"
        owned = new[target].within(spans).sql_filter()
        return f"SELECT {columns} FROM {target.storage} WHERE {owned} AND _outcome <= {Outcome.NO_ROW}"

    def digests(query: str) -> set[tuple[int, int, int]]:
        bucket = f"ledger - ledger % {_BUCKET} AS first"
        return set(db.rows(f"SELECT {bucket}, count(), sum(cityHash64(toid, input)) FROM ({query}) GROUP BY first"))

    # Most changes leave every row where it was, which a sum shows without holding the rows.
    has_claims = "_claims" in table.key
    changed = digests(inputs(table.storage, has_claims, rows))
    for heir in (target for target in plan.targets if target.name == table.name):
        changed -= digests(inputs(heir.storage, heir.has_claims, new[heir].within(rows.spans)))
    suspect = rows.spans & Spans(Span(first, first + _BUCKET - 1) for first, *_ in changed)
    lost: Counter[int] = Counter()
    for piece, _ in (
        suspect.batches({first: count for first, count, _ in sorted(changed)}, CHUNK_ROWS) if suspect else ()
    ):
        known = " UNION ALL ".join(accounted(target, piece) for target in plan.targets)
        unknown = f"({inputs(table.storage, has_claims, rows.within(piece))}) WHERE (toid, input) NOT IN ({known})"
        lost.update(dict(db.rows(f"SELECT ledger, uniqExact(toid, input) FROM {unknown} GROUP BY ledger")))
    return lost


def _columns(db: Store, table: str) -> dict[str, str]:
    return dict(
        db.rows(f"SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = {quote(table)}")
    )
