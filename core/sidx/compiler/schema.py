"""The DDL of a plugin: storage tables, the views that users query, and its parts of the shared views."""

from collections.abc import Mapping, Sequence

from sidx.compiler.helpers import with_helpers
from sidx.compiler.lookups import seed_queries, shown_columns
from sidx.compiler.plan import Output, Plan, Target
from sidx.language.rows import CORE_COLUMNS
from sidx.language.views import SHARED_ROWS, Token, View
from sidx.ranges import owner_view_sql, storage_sql
from sidx_decoders.sql.expr import identifier, quote
from sidx_templates import render

Columns = Mapping[str, tuple[str, str]]
"""The type and the comment of each."""

FAILURES = "decode_failures"
TOKENS = Token.__table__.name
OPERATOR = "_operator"
"""In the place of a plugin's name, for the rows that `sidx.toml` adds to a shared view."""

_PLUGIN = ("LowCardinality(String)", "The plugin's name.")
_POSITION = {column: CORE_COLUMNS[column] for column in list(CORE_COLUMNS)[:7]}
_FAILURE_COLUMNS = _POSITION | {
    "input": (
        "LowCardinality(String)",
        "`event`, `call` or `storage`. A function or a key is the topic, and the arguments or the value the body.",
    ),
    "reason": ("LowCardinality(String)", "Why it was not decoded."),
    "topics_xdr": ("Array(String)", "The topics, as raw XDR."),
    "body_xdr": ("String", "The body, as raw XDR."),
}


def _shared_views() -> dict[str, tuple[str, Columns]]:
    views: dict[str, tuple[str, Columns]] = {
        FAILURES: ("The events of watched contracts that no parser decoded.", {"plugin": _PLUGIN} | _FAILURE_COLUMNS)
    }
    for table in (row.__table__ for row in SHARED_ROWS):
        own = {column.name: (column.stored_type, column.doc) for column in table.stored}
        views[table.name] = (table.doc, own if table.name == TOKENS else {"protocol": _PLUGIN} | _POSITION | own)
    return views


SHARED_VIEWS = _shared_views()


def part_name(shared: str, plugin: str) -> str:
    return f"_{shared}__{plugin}"


def storage_ddl(output: Output, engine_prefix: str = "") -> str:
    is_target = isinstance(output, Target)
    columns = render(
        "ddl/decoded_columns.sql.j2",
        columns={identifier(name): kind for name, (kind, _) in _columns(output).items() if name not in _POSITION},
        has_outcome=is_target,
        has_claims=isinstance(output, Target) and output.has_claims,
    )
    return storage_sql(
        output.storage, columns, "contract_id, ledger, tx_index, op_index, event_index", engine_prefix
    ).strip()


def _columns(output: Output) -> Columns:
    return shown_columns(output) if isinstance(output, Target) else _FAILURE_COLUMNS


def select_list(output: Output) -> str:
    return ", ".join(
        "lower(hex(tx_hash_bytes)) AS tx_hash" if name == "tx_hash" else identifier(name) for name in _columns(output)
    )


def view_ddl(plan: Plan) -> dict[str, str]:
    """Every view of the plugin by name, each after those that it may read."""
    protocol = plan.protocol
    views = {table.name: _table_view(plan, plan.target(table)) for table in protocol.tables}
    parts: dict[str, list[str]] = {
        FAILURES: [owner_view_sql(plan.failures.dataset, plan.failures.storage, select_list(plan.failures))]
    }
    for view in protocol.views:
        query = _authored(plan, view.sql)
        if isinstance(view, View):
            views[view.name] = create_view(view.name, query, view.doc)
        else:
            parts.setdefault(view.row.__table__.name, []).append(query)
    return views | {
        part_name(shared, protocol.name): part_ddl(shared, protocol.name, queries) for shared, queries in parts.items()
    }


def _authored(plan: Plan, sql: str) -> str:
    """A view's own SQL, with the helpers that it names. `TABLE_is_whole(first, last)` is one for each table."""
    covered = {target.name: target.dataset for target in plan.targets if f"{target.name}_is_whole" in sql}
    helpers = with_helpers(sql, plan.passphrase) + [
        render("statements/coverage.sql.j2", table=table, dataset=quote(dataset)) for table, dataset in covered.items()
    ]
    return render("statements/authored.sql.j2", helpers=helpers, covered=covered, sql=sql)


def _table_view(plan: Plan, target: Target) -> str:
    rows = owner_view_sql(target.dataset, target.storage, select_list(target), "_outcome = 0")
    query = render("statements/seeded.sql.j2", rows=rows.strip(), seeds=seed_queries(plan, target))
    return create_view(target.name, query, target.table.doc, shown_columns(target))


def part_ddl(shared: str, plugin: str, queries: Sequence[str]) -> str:
    casts = [
        f"CAST({quote(plugin) if kind is _PLUGIN else identifier(name)}, {quote(kind[0])}) AS {identifier(name)}"
        for name, kind in SHARED_VIEWS[shared][1].items()
    ]
    return create_view(
        part_name(shared, plugin),
        "\nUNION ALL\n".join(f"SELECT {', '.join(casts)} FROM (\n{query.strip()}\n)" for query in queries),
    )


def shared_view_ddl(shared: str, parts: Sequence[str]) -> str:
    doc, columns = SHARED_VIEWS[shared]
    query = render(
        "statements/tokens.sql.j2" if shared == TOKENS else "statements/shared.sql.j2",
        columns={identifier(name): quote(kind) for name, (kind, _) in columns.items()},
        parts=parts,
        operator=part_name(shared, OPERATOR),
    )
    return create_view(shared, query, doc, columns)


def create_view(name: str, query: str, doc: str = "", columns: Columns | None = None) -> str:
    declared = [
        f"{identifier(column)} {kind} COMMENT {quote(text)}" for column, (kind, text) in (columns or {}).items()
    ]
    return render("ddl/view.sql.j2", name=name, columns=declared, query=query.strip(), doc=quote(doc)).strip()
