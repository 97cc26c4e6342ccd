"""The views of a plugin that users query, and its parts of the shared views."""

import re
from collections.abc import Iterator, Sequence

from sidx.compiler.helpers import with_private_helpers
from sidx.compiler.latest import key_of, known_lines, latest_columns, latest_sql, state_helpers
from sidx.compiler.lookups import seed_queries, shown_columns
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.language.latest import Latest
from sidx.language.views import SHARED_KEYS, SHARED_ROWS, Contribution, DexTrade, OraclePrice, Token, View
from sidx.naming import POSITION_COLUMNS, Columns, Naming, keyed
from sidx.ranges import owner_view_sql
from sidx.store import activity
from sidx.store.views import PLUGIN, create_view, part_name
from sidx_decoders.sql.expr import FALSE, Expr, call, cast, identifier, lift, name, quote
from sidx_decoders.sql.layout import folded
from sidx_decoders.sql.query import Query, Raw, Select, union_all
from sidx_decoders.sql.render import compact, definition
from sidx_templates import render

FAILURES = "decode_failures"
TOKENS, TRADES, PRICES = (row.__table__.name for row in (Token, DexTrade, OraclePrice))
USD_PRICES = "usd_prices"
DESCRIBED = "_described_trades_"
"""Before a plugin's name, its trades with what would otherwise be looked up."""
OPERATOR = "_operator"
"""In the place of a plugin's name, for the rows that `sidx.toml` adds to a shared view."""

_FAILURE_COLUMNS = POSITION_COLUMNS | {
    "input": (
        "LowCardinality(String)",
        "`event`, `call`, `invocation` or `storage`. A function or a key is the first topic, and the arguments or the "
        "value the body.",
    ),
    "reason": ("LowCardinality(String)", "Why it was not decoded."),
    "topics_xdr": ("Array(String)", "The topics, as raw XDR."),
    "body_xdr": ("String", "The body, as raw XDR."),
}
_DESCRIPTION = {
    "sender": ("Nullable(String)", ""),
    **dict.fromkeys(("decimals_sold", "decimals_bought"), ("Nullable(UInt32)", "")),
}
SHARED_VIEWS = {FAILURES: "The events of watched contracts that no parser decoded."} | {
    row.__table__.name: row.__table__.doc for row in SHARED_ROWS
}
"""The comment of each."""


def shared_columns(shared: str, naming: Naming) -> Columns:
    if shared == FAILURES:
        return {"plugin": PLUGIN, **naming.shown(_FAILURE_COLUMNS)}
    [table] = [row.__table__ for row in SHARED_ROWS if row.__table__.name == shared]
    own = {column.name: (column.stored_type, column.doc) for column in table.stored}
    if key := SHARED_KEYS.get(shared):
        return {**({"protocol": PLUGIN} if "protocol" in key else {}), **naming.shown(own)}
    return {"protocol": PLUGIN, **naming.position, **own}


def columns_of(output: Output) -> Columns:
    """Under the core's names."""
    return {**output.core_columns, **output.own_columns} if isinstance(output, Target) else _FAILURE_COLUMNS


def select_list(output: Output) -> str:
    """The columns that users see, from the stored ones."""
    core, own = (output.core_columns, output.own_columns) if isinstance(output, Target) else (_FAILURE_COLUMNS, {})
    values = output.naming.values(core) | {column: column for column in own}
    return ", ".join(identifier(column) if sql == column else f"{sql} AS {column}" for column, sql in values.items())


def view_ddl(plan: Plan) -> dict[str, str]:
    """Every view of the plugin by name, each after those that it may read."""
    protocol = plan.protocol
    views = {table.name: _table_view(plan, plan.target(table)) for table in protocol.tables}
    parts: dict[str, list[str]] = {
        FAILURES: [owner_view_sql(plan.failures.dataset, plan.failures.storage, select_list(plan.failures))]
    }
    views |= {view: create_view(view, query) for view, query in known_lines(plan).items()}
    for latest in protocol.latest:
        doc = keyed(latest.doc, key_of(plan, latest))
        views[latest.name] = create_view(latest.name, latest_sql(plan, latest), doc, latest_columns(plan, latest))
    for view in (view for view in protocol.views if not isinstance(view, Latest)):
        query = _authored(plan, view.sql)
        if isinstance(view, View):
            views[view.name] = create_view(view.name, query, keyed(view.doc, view.key))
        else:
            parts.setdefault(view.row.__table__.name, []).append(query)
    for shared, queries in parts.items():
        views[part_name(shared, protocol.name)] = part_ddl(shared, protocol.name, queries, plan.naming)
    return views | {view: create_view(view, query) for view, query in _further_parts(plan, parts.get(TRADES, []))}


def _further_parts(plan: Plan, trades: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Those that follow from the declaration, and that its author does not write."""
    protocol = plan.protocol
    given = [view for view in protocol.views if isinstance(view, Contribution)]
    if trades and all(each.is_described for each in given if each.row is DexTrade):
        yield (
            DESCRIBED + protocol.name,
            _cast({**shared_columns(TRADES, plan.naming), **_DESCRIPTION}, protocol.name, trades),
        )
    # Anyone can deploy an oracle's code, or have a factory do so.
    listed = sorted(contract for role in protocol.roles.values() for contract in protocol.listed(role, plan.passphrase))
    if listed and any(each.row is OraclePrice for each in given):
        is_listed = f"{plan.naming.name('contract_id')} IN {quote(listed)}"
        yield (
            part_name(USD_PRICES, protocol.name),
            f"SELECT * FROM {part_name(PRICES, protocol.name)} WHERE {is_listed}",
        )
    if selects := [select for table in protocol.tables for select in _activity(plan, plan.target(table))]:
        yield part_name(activity.ACTIVITY, protocol.name), activity.united(selects)


def _activity(plan: Plan, target: Target) -> Iterator[str]:
    accounts = {}
    for column in (column for column in target.table.stored if column.item.is_address):
        value = identifier(column.name)
        if column.depth:
            value = f"arrayJoin(arrayDistinct(arrayFlatten({value})))"
        accounts[column.name] = value, "_outcome"
    shown = {column: kind for column, (kind, _) in columns_of(target).items() if column not in POSITION_COLUMNS}
    details = {column: kind for column, kind in shown.items() if column != "version" and not column.endswith("_xdr")}
    return activity.branches((plan.protocol.name, target.name, target.storage, target.dataset), accounts, details)


def _authored(plan: Plan, sql: str) -> str:
    """A view's own SQL, with the helpers that it names. `TABLE_is_whole(first, last)` is one for each table."""
    covered = {
        table: render("statements/shown_line.sql.j2", plugin=quote(plugin), table=quote(table))
        for plugin in sorted(plan.protocol.depends_on)
        for table in re.findall(rf"\b({plugin}_\w+)_is_whole\b", sql)
    }
    covered |= {target.name: quote(target.dataset) for target in plan.targets if f"{target.name}_is_whole" in sql}
    sql, named = with_private_helpers(sql, plan)
    helpers = [folded(definition(*helper)) for helper in named.items()] + [
        render("statements/coverage.sql.j2", table=table, dataset=dataset) for table, dataset in covered.items()
    ]
    state = state_helpers(plan, sql)
    read_first = [*(f"_{table}_steps" for table in covered), *state]
    return render("statements/authored.sql.j2", helpers=[*helpers, *state.values()], read_first=read_first, sql=sql)


def _table_view(plan: Plan, target: Target) -> str:
    rows: Query = Raw(owner_view_sql(target.dataset, target.storage, select_list(target), f"_outcome = {Outcome.ROW}"))
    seeds = [
        Select({}, Raw(seeded), ~call("in", name(key), Select({key: name(key)}, rows)), keeps_source=True)
        for key, seeded in seed_queries(plan, target)
    ]
    if seeds:
        rows = union_all([Select({}, rows, keeps_source=True), *seeds])
    return create_view(target.name, compact(rows), target.table.doc, shown_columns(target))


def part_ddl(shared: str, plugin: str, queries: Sequence[str], naming: Naming) -> str:
    columns = shared_columns(shared, naming)
    if shared == TOKENS:
        queries = [compact(Select(_given(columns), Raw(query.strip()))) for query in queries]
    return create_view(part_name(shared, plugin), _cast(columns, plugin, queries))


def _cast(columns: Columns, plugin: str, queries: Sequence[str]) -> str:
    values = {
        column: cast(plugin if declared is PLUGIN else name(column), declared[0])
        for column, declared in columns.items()
    }
    return compact(union_all([Select(values, Raw(query.strip())) for query in queries]))


def _given(columns: Columns) -> dict[str, Expr]:
    """NULL for an optional column that the source lacks, as one does that was written before the view had it."""
    return {
        column: Raw(f"coalesce(COLUMNS('^{column}$'), CAST(NULL, '{kind}'))") if "Nullable" in kind else name(column)
        for column, (kind, _) in columns.items()
    }


def shared_view_ddl(shared: str, parts: Sequence[str], naming: Naming) -> str:
    doc, columns = SHARED_VIEWS[shared], shared_columns(shared, naming)
    doc = keyed(doc, [naming.name(column) for column in SHARED_KEYS.get(shared, ())])
    rows = compact(_best_known(columns, parts)) if parts and shared == TOKENS else united_parts(parts, columns)
    return create_view(shared, rows, doc, columns)


def united_parts(parts: Sequence[str], columns: Columns) -> str:
    blank = {column: call("defaultValueOfTypeName", kind) for column, (kind, _) in columns.items()}
    return " UNION ALL ".join(f"SELECT * FROM {part}" for part in parts) or compact(Select(blank, where=FALSE))


def _best_known(columns: Columns, parts: Sequence[str]) -> Select:
    """argMin passes over NULL, so each column of a token comes from the best source that knows it."""
    ranks = {part: 0 if part == part_name(TOKENS, OPERATOR) else rank for rank, part in enumerate(parts, 1)}
    given = _given(columns)
    ranked = union_all(
        [Select(given | {"_rank": lift(rank)}, Raw(f"SELECT * FROM {part}")) for part, rank in ranks.items()]
    )
    key, *others = columns
    best = {column: call("argMin", name(column), name("_rank")) for column in others}
    return Select({key: name(key), **best}, ranked, group_by=[key])
