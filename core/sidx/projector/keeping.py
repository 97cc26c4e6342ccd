"""What outlives `--keep`: the raw rows that members, versions and lookups are learnt from.

They are kept raw, and whoever emitted them, so that a rebuilt table or a factory that is named later still finds them.
"""

from collections.abc import Iterable
from dataclasses import replace

from sidx.compiler.inputs import Scope, has_head
from sidx.compiler.latest import FOLDED, FOLDED_ROW, row_order
from sidx.compiler.plan import Plan, Target
from sidx.compiler.reading import Outcome
from sidx.lake.coverage import ONLY
from sidx.language.latest import Latest
from sidx.language.steps import Step
from sidx.projector.completeness import completeness
from sidx.projector.searching import may_grow, search_marks
from sidx.projector.state import State
from sidx.ranges import Commit, Ownership, Spans, Status, count_by_span
from sidx.ranges.commits import COMPLETE
from sidx.ranges.positions import TOID
from sidx.store import Store
from sidx_decoders.sql.expr import FALSE, Expr, all_of, any_of, identifier, name
from sidx_decoders.sql.render import select


def rests_on_history(plan: Plan) -> bool:
    return bool(plan.context_targets) or any(role.wasm for role in plan.protocol.roles.values())


def unread(state: State) -> tuple[Spans, int | None]:
    """The ledgers that `--keep` has passed without the plugin reading them, and the first that it has read."""
    plan, lake, kept = state.plan, state.lake.headers, state.lake.kept
    if search_marks(state.snapshot.db, plan):
        return Spans(), 0  # What it lacks is `unsearched`.
    if not rests_on_history(plan) or not lake.dropped:
        return Spans(), lake.complete.first if lake.complete else None
    wanted = marks([plan])
    marked = kept.where(lambda commit: wanted <= commit.parts)
    read = lake.complete | marked.complete | (completeness(state).informed & (lake.spans | marked.spans))
    if plan.context_targets:
        # Where no raw row was kept, the tables' own rows are all that is left.
        read |= lake.dropped - kept.spans - Spans.union(~state.owners[target].spans for target in plan.context_targets)
    if not read:
        return Spans(), None
    passed = lake.dropped | Spans.between(last=lake.spans.first - 1 if lake else 0)
    return (passed - read) & Spans.between(read.first), read.first


def operations_to_keep(state: State, spans: Spans) -> set[int]:
    """Their TOIDs. They are kept whole, since a sequence reads more than its first step."""
    if not state.plan.context_targets:
        return set()
    return {toid for (toid,) in state.snapshot.db.rows(_operations_sql(state.scope(spans)))}


def _anchors(plan: Plan) -> list[Step]:
    return [parser.anchor for target in plan.context_targets for parser in target.parsers]


def marks(plans: Iterable[Plan]) -> frozenset[str]:
    """Names what plugins have kept, so that another, or a later version, can tell whether its own rows were too."""
    return frozenset(
        f"{step.input.name.lower()}:{head.hex()}"
        for plan in plans
        for step in _anchors(plan)
        for head in step.heads(0) or [b""]
    )


def _operations_sql(scope: Scope) -> str:
    """The operations in which a member gave a context table's topic, or one that may become a member gave its shape."""

    def is_open(step: Step) -> bool:
        return any(may_grow(scope.plan.protocol.roles[role]) for role in step.emitters.role_names)

    def is_wanted(step: Step) -> Expr:
        is_plausible = any_of(scope.watched(step.emitters.role_names), step.fits if is_open(step) else FALSE)
        return all_of(name("_input").eq(step.input.value), has_head([step], 0), is_plausible)

    anchors = _anchors(scope.plan)
    named = {step.input: has_head([each for each in anchors if each.input is step.input], 0) for step in anchors}
    return select({"_toid": TOID}, scope.source(named), any_of(*map(is_wanted, anchors)))


def latest_event_tables(plan: Plan) -> dict[Target, list[Latest]]:
    """The tables under `Latest` views that would lose their rows with the ledgers, each with those views."""
    tables: dict[Target, list[Latest]] = {}
    for view in plan.protocol.latest:
        if (target := plan.under(view)) not in (*plan.entry_targets, *plan.context_targets):
            tables.setdefault(target, []).append(view)
    return tables


def _is_whole(commit: Commit) -> bool:
    return commit.parts == {ONLY} or (commit.source_attempt >= COMPLETE and commit.parts <= {FOLDED})


def fold_rows(db: Store, target: Target, views: list[Latest], owners: Ownership, tombstone: Commit) -> list[Commit]:
    """Copy the last row of each key in the tombstone's span. The commits take the tombstone's place."""
    span, position = Spans([tombstone.span]), row_order(target)
    owners = owners.within(span)
    rows = f"FROM {target.storage} WHERE {owners.sql_filter()} AND _outcome IN ({Outcome.ROW}, {FOLDED_ROW})"
    keys = (", ".join(["contract_id", *map(identifier, view.key)]) for view in views)
    last = " UNION ALL ".join(f"SELECT max({position}) {rows} GROUP BY {key}" for key in keys)
    db.command(
        f"INSERT INTO {target.storage} SELECT * REPLACE ({FOLDED_ROW} AS _outcome, {tombstone.attempt} AS _attempt) "
        f"FROM (SELECT * {rows} AND {position} IN ({last}))"
    )
    # Where a reorg has cut into folded rows, those that it hid had taken the place of earlier ones.
    whole = owners.where(_is_whole).spans - owners.where(lambda commit: FOLDED in commit.parts).partly_seen
    commit = replace(tombstone, status=Status.COMMITTED, parts=frozenset([FOLDED]))
    folded = Ownership.of(
        replace(commit, span=each, source_attempt=source)
        for spans, source in [(whole, COMPLETE), (owners.spans - whole, 0)]
        for each in spans
    )
    counts = (
        count_by_span(db, f"SELECT ledger FROM {target.storage} WHERE {folded.sql_filter()}", folded) if folded else {}
    )
    gaps = [replace(tombstone, span=each) for each in span - owners.spans]
    return [*(replace(own, rows=counts.get(each.first, 0)) for each, own in folded), *gaps]
