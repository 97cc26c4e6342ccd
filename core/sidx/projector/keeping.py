"""What outlives `--keep`: the raw rows that members, versions and lookups are learnt from.

They are kept raw, and whoever emitted them, so that a rebuilt table or a factory that is named later still finds them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from sidx.chains.stellar.code import IS_UPGRADE
from sidx.compiler.inputs import Scope, has_head
from sidx.compiler.plan import Output, Plan
from sidx.database import Database
from sidx.lake.tables import CALLS, CONTRACT_STORAGE, EVENTS, KEPT, VERSIONS, kept_name, kept_spans, with_kept
from sidx.language.steps import Step
from sidx.ranges import Commit, Ownership, Spans, count_by_span
from sidx.ranges.positions import TOID, ledger_of
from sidx_decoders.sql.expr import FALSE, Expr, all_of, any_of, name
from sidx_decoders.sql.render import expression, select
from sidx_templates import render

KEYS = {
    EVENTS: "event_index",
    CALLS: "function",
    CONTRACT_STORAGE: "change_index",
    VERSIONS: "isNull(tag), ifNull(tag, ''), previous_executable, executable",
}
"""For each table of which rows are kept, what tells apart those of one contract in one operation."""

_TOID = expression(TOID)


def rests_on_history(plan: Plan) -> bool:
    return bool(plan.context_targets) or any(role.wasm for role in plan.protocol.roles.values())


def unread(plan: Plan, lake: Ownership, owners: Mapping[Output, Ownership]) -> tuple[Spans, int | None]:
    """The ledgers that `--keep` has passed without the plugin reading them, and the first that it has read."""
    whole, wanted = lake.within(~kept_spans(lake)), _marks(plan)
    if not rests_on_history(plan) or not (lake.dropped or kept_spans(lake)):
        return Spans(), whole.complete.first if whole.complete else None
    read = lake.where(lambda commit: commit.dataset != KEPT or wanted <= commit.parts).complete
    if plan.context_targets:
        # Where no raw row was kept, the tables' own rows are all that is left.
        read |= lake.dropped - Spans.union(~owners[target].spans for target in plan.context_targets)
    if not read:
        return Spans(), None
    passed = lake.dropped | kept_spans(lake) | Spans.between(last=whole.spans.first - 1 if whole else 0)
    return (passed - read) & Spans.between(read.first), read.first


def create_tables(db: Database) -> None:
    for table, key in KEYS.items():
        db.command(
            render("ddl/kept.sql.j2", name=kept_name(table), like=table, key=key, engine_prefix=db.engine_prefix)
        )


def keep(db: Database, lake: Ownership, spans: Spans, scopes: Iterable[Scope]) -> list[Commit]:
    """Copy what the plugins rest on in these ledgers. The commits are to be recorded with the ledgers' tombstone."""
    scopes, expiring = list(scopes), lake.within(spans)
    owned = expiring.sql_filter()
    queries = [f"SELECT {_TOID} FROM {EVENTS} WHERE {owned} AND {IS_UPGRADE}"]
    queries += [_operations_sql(scope) for scope in scopes if scope.plan.context_targets]
    # Whole operations, since a sequence reads more than its first step.
    if operations := sorted({toid for query in queries for (toid,) in db.rows(query)}):
        chosen = f"ledger IN {sorted(set(map(ledger_of, operations)))} AND {_TOID} IN {operations}"
        for table in (EVENTS, CALLS, CONTRACT_STORAGE):
            db.command(f"INSERT INTO {kept_name(table)} SELECT * FROM {table} WHERE {owned} AND {chosen}")
    _keep_versions(db, with_kept(db, lake), expiring)
    marks, rows = frozenset().union(*(_marks(scope.plan) for scope in scopes)), count_kept(db, expiring)
    return [
        replace(commit, dataset=KEPT, span=span, rows=rows.get(span.first, 0), parts=commit.parts | marks, worker="")
        for span, commit in expiring
    ]


def count_kept(db: Database, owners: Ownership) -> dict[int, int]:
    """The kept rows of each of the owners' spans, by its first ledger."""
    ledgers = " UNION ALL ".join(
        f"SELECT ledger FROM {kept_name(table)} FINAL WHERE {owners.sql_filter()}" for table in KEYS
    )
    return count_by_span(db, ledgers, owners)


def _keep_versions(db: Database, lake: Ownership, expiring: Ownership) -> None:
    """Every change, and one sighting of each contract in each run of complete ledgers, where it says all the rest."""
    subject = f"(contract_id, roundDown(ledger, {[0, *(run.first for run in lake.complete)]}))"
    earlier = lake.within(kept_spans(lake) & Spans.between(last=expiring.spans.first))
    is_sighting = "(tag IS NULL AND previous_executable = executable)"
    known = f"SELECT {subject} FROM {kept_name(VERSIONS)} WHERE tag IS NULL AND {earlier.sql_filter()}"
    db.command(
        f"INSERT INTO {kept_name(VERSIONS)} SELECT * FROM {VERSIONS} "
        f"WHERE {expiring.sql_filter()} AND NOT ({is_sighting} AND {subject} IN ({known})) "
        f"ORDER BY contract_id, ledger, tx_index, op_index "
        f"LIMIT 1 BY {subject}, if({is_sighting}, 0, {_TOID}), {KEYS[VERSIONS]}"
    )


def _anchors(plan: Plan) -> list[Step]:
    return [parser.anchor for target in plan.context_targets for parser in target.parsers]


def _marks(plan: Plan) -> frozenset[str]:
    """Names what a plugin has kept, so that another, or a later version, can tell whether its own rows were too."""
    return frozenset(
        f"{step.input.name.lower()}:{head.hex()}" for step in _anchors(plan) for head in step.heads(0) or [b""]
    )


def _operations_sql(scope: Scope) -> str:
    """The operations in which a member gave a context table's topic, or one that may become a member gave its shape."""

    def may_grow(step: Step) -> bool:
        roles = [scope.plan.protocol.roles[role] for role in step.emitters.role_names]
        return any(role.discovered_by or role.members_by_wasm or role.any_contract for role in roles)

    def is_wanted(step: Step) -> Expr:
        is_plausible = any_of(scope.watched(step.emitters.role_names), step.fits if may_grow(step) else FALSE)
        return all_of(name("_input").eq(step.input.value), has_head([step], 0), is_plausible)

    anchors = _anchors(scope.plan)
    named = {step.input: has_head([each for each in anchors if each.input is step.input], 0) for step in anchors}
    return select({"_toid": TOID}, scope.source(named), any_of(*map(is_wanted, anchors)))
