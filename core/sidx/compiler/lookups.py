"""Lookups and seed rows. A lookup's answers are part of the context, and stand in the statement as constants."""

from collections.abc import Iterable

from sidx.compiler.context import Context, lookup_name
from sidx.compiler.inputs import mapped
from sidx.compiler.plan import Plan, Target
from sidx.language.rows import CORE_COLUMNS, Lookup
from sidx_decoders.sql.expr import Expr, call, cast, identifier, name, quote
from sidx_decoders.sql.render import expression
from sidx_templates import render


def key_text(columns: Iterable[str]) -> Expr:
    """The key as one text. A NULL key gives NULL, which matches nothing."""
    texts = [call("toString", name(column)) for column in columns]
    return texts[0] if len(texts) == 1 else call("concatWithSeparator", ",", *(call("hex", text) for text in texts))


def lookup_sql(lookup: Lookup, context: Context) -> str:
    answers = context.lookups.get(lookup_name(lookup), {})
    places = {key.encode("latin-1"): place for place, key in enumerate(answers, 1)}
    values = cast(f"[{','.join(answers.values())}]".encode("latin-1"), f"Array(Tuple({lookup.sql_type}))")
    return expression(values.field(1).at(call("ifNull", mapped(key_text(lookup.keys.values()), places), 0)))


def answers_sql(lookup: Lookup, rows: str) -> str:
    """The latest value for each key among `rows`, as text that parses back exactly."""
    value = f"toString(tuple({identifier(lookup.source.name)}))"
    return (
        f"SELECT {expression(key_text(lookup.keys))} AS _key, "
        f"argMax({value}, (ledger, tx_index, op_index, event_index, {value})) "
        f"FROM ({rows}) WHERE _key IS NOT NULL GROUP BY _key ORDER BY _key"
    )


def shown_columns(target: Target) -> dict[str, tuple[str, str]]:
    """The type and comment of each column that users see."""
    own = {column.name: (column.stored_type, column.doc) for column in target.table.stored}
    return {column: CORE_COLUMNS[column] for column in target.core_columns} | own


def seed_queries(plan: Plan, target: Target) -> list[tuple[str, str]]:
    """For each set of seeds, its key column and a query with all the table's columns."""
    queries = []
    for seeds in plan.protocol.seeds:
        if seeds.table is target.table and (rows := seeds.rows.get(plan.passphrase)):
            text = render(
                "statements/seeds.sql.j2",
                columns={identifier(column): quote(kind) for column, (kind, _) in shown_columns(target).items()},
                seeded=[identifier(column.name) for column in seeds.columns],
                rows=[[quote(value.hex() if isinstance(value, bytes) else value) for value in row] for row in rows],  # type: ignore[arg-type]
            )
            queries.append((identifier(seeds.columns[0].name), text.strip()))
    return queries
