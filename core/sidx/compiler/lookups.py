"""Lookups and seed rows. A lookup's answers are part of the context, and a statement reads them as constants."""

from collections.abc import Iterable

from sidx.compiler.context import lookup_name
from sidx.compiler.inputs import Scope
from sidx.compiler.lists import mapped, parsed
from sidx.compiler.plan import Plan, Target
from sidx.language.networks import Seeds
from sidx.language.rows import CORE_COLUMNS, Lookup
from sidx_decoders.sql.expr import Expr, call, cast, identifier, name
from sidx_decoders.sql.query import Select
from sidx_decoders.sql.render import compact, expression


def key_text(columns: Iterable[str]) -> Expr:
    """The key as one text. A NULL key gives NULL, which matches nothing."""
    texts = [call("toString", name(column)) for column in columns]
    return texts[0] if len(texts) == 1 else call("concatWithSeparator", ",", *(call("hex", text) for text in texts))


def looked_up(lookup: Lookup, scope: Scope) -> Expr:
    answers = scope.context.lookups.get(lookup_name(lookup), {})
    places = {key.encode("latin-1"): place for place, key in enumerate(answers, 1)}
    text = f"[{','.join(answers.values())}]".encode("latin-1")
    values = parsed(text, len(answers), f"Tuple({lookup.sql_type})", scope.lists)
    return values.field(1).at(call("ifNull", mapped(key_text(lookup.keys.values()), places, lists=scope.lists), 0))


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
    own = [seeds for seeds in plan.protocol.seeds if seeds.table is target.table and seeds.rows.get(plan.passphrase)]
    return [(seeds.columns[0].name, compact(_seeded(plan, target, seeds))) for seeds in own]


def _seeded(plan: Plan, target: Target, seeds: Seeds) -> Select:
    rows = [
        call("tuple", *(value.hex() if isinstance(value, bytes) else value for value in row))  # type: ignore[arg-type]
        for row in seeds.rows[plan.passphrase]
    ]
    given = {column.name: name("_seed").field(number) for number, column in enumerate(seeds.columns, 1)}
    columns = {
        column: cast(given.get(column) or call("defaultValueOfTypeName", kind), kind)
        for column, (kind, _) in shown_columns(target).items()
    }
    return Select(columns, Select({"_seed": call("arrayJoin", call("array", *rows))}))
