"""The views of a plugin that users query, and its parts of the shared views."""

import re
from collections.abc import Sequence

from sidx.compiler.helpers import with_private_helpers
from sidx.compiler.latest import key_of, latest_columns, latest_sql, state_helpers
from sidx.compiler.lookups import seed_queries, shown_columns
from sidx.compiler.plan import Output, Plan, Target
from sidx.compiler.reading import Outcome
from sidx.language.latest import Latest
from sidx.language.views import SHARED_ROWS, Token, View
from sidx.naming import POSITION_COLUMNS, Columns, Naming, keyed
from sidx.ranges import owner_view_sql
from sidx_decoders.sql.expr import FALSE, call, cast, identifier, name, quote, quote_prose
from sidx_decoders.sql.layout import folded
from sidx_decoders.sql.query import Query, Raw, Select, union_all
from sidx_decoders.sql.render import compact, definition
from sidx_templates import render

FAILURES = "decode_failures"
TOKENS = Token.__table__.name
OPERATOR = "_operator"
"""In the place of a plugin's name, for the rows that `sidx.toml` adds to a shared view."""

_PLUGIN = ("LowCardinality(String)", "The plugin's name.")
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
SHARED_VIEWS = {FAILURES: "The events of watched contracts that no parser decoded."} | {
    row.__table__.name: row.__table__.doc for row in SHARED_ROWS
}
"""The comment of each."""


def shared_columns(shared: str, naming: Naming) -> Columns:
    if shared == FAILURES:
        return {"plugin": _PLUGIN, **naming.shown(_FAILURE_COLUMNS)}
    [table] = [row.__table__ for row in SHARED_ROWS if row.__table__.name == shared]
    own = {column.name: (column.stored_type, column.doc) for column in table.stored}
    return naming.shown(own) if shared == TOKENS else {"protocol": _PLUGIN, **naming.position, **own}


def part_name(shared: str, plugin: str) -> str:
    return f"_{shared}__{plugin}"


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
    for view in protocol.latest:
        doc = keyed(view.doc, key_of(plan, view))
        views[view.name] = create_view(view.name, latest_sql(plan, view), doc, latest_columns(plan, view))
    for view in (view for view in protocol.views if not isinstance(view, Latest)):
        query = _authored(plan, view.sql)
        if isinstance(view, View):
            views[view.name] = create_view(view.name, query, keyed(view.doc, view.key))
        else:
            parts.setdefault(view.row.__table__.name, []).append(query)
    return views | {
        part_name(shared, protocol.name): part_ddl(shared, protocol.name, queries, plan.naming)
        for shared, queries in parts.items()
    }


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
    columns = {
        column: cast(plugin if declared is _PLUGIN else name(column), declared[0])
        for column, declared in shared_columns(shared, naming).items()
    }
    rows = union_all([Select(columns, Raw(query.strip())) for query in queries])
    return create_view(part_name(shared, plugin), compact(rows))


def shared_view_ddl(shared: str, parts: Sequence[str], naming: Naming) -> str:
    doc, columns = SHARED_VIEWS[shared], shared_columns(shared, naming)
    doc = keyed(doc, list(columns)[:1]) if shared == TOKENS else doc
    if not parts:
        blank = {column: call("defaultValueOfTypeName", kind) for column, (kind, _) in columns.items()}
        rows: Query = Select(blank, where=FALSE)
    elif shared == TOKENS:
        rows = _best_known(columns, parts)
    else:
        rows = union_all([Raw(f"SELECT * FROM {part}") for part in parts])
    return create_view(shared, compact(rows), doc, columns)


def _best_known(columns: Columns, parts: Sequence[str]) -> Select:
    """argMin passes over NULL, so each column of a token comes from the best source that knows it."""
    ranks = {part: 0 if part == part_name(TOKENS, OPERATOR) else rank for rank, part in enumerate(parts, 1)}
    ranked = union_all([Raw(f"SELECT *, {rank} AS _rank FROM {part}") for part, rank in ranks.items()])
    key, *others = columns
    best = {column: call("argMin", name(column), name("_rank")) for column in others}
    return Select({key: name(key), **best}, ranked, group_by=[key])


def create_view(view: str, query: str, doc: str = "", columns: Columns | None = None) -> str:
    declared = [
        f"{identifier(column)} {kind} COMMENT {quote_prose(text)}" for column, (kind, text) in (columns or {}).items()
    ]
    return render("ddl/view.sql.j2", name=view, columns=declared, query=query.strip(), doc=quote_prose(doc)).strip()
