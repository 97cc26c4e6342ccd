"""Lookups and seed rows. A lookup's answers are part of the context, and a statement reads them as constants."""

from collections.abc import Iterable

from sidx.compiler.context import lookup_name
from sidx.compiler.inputs import Scope
from sidx.compiler.lists import mapped, parsed
from sidx.compiler.plan import Plan, Target
from sidx.language.networks import Seeds
from sidx.language.rows import Lookup
from sidx.naming import CORE_COLUMNS, Naming
from sidx_decoders.sql.expr import Expr, call, cast, identifier, name
from sidx_decoders.sql.query import Raw, Select
from sidx_decoders.sql.render import compact, expression


def key_text(lookup: Lookup, naming: Naming) -> Expr:
    """The key that a stored row asks for, as one text. A NULL key gives NULL, which matches nothing."""
    core = {column: Raw(sql) for column, sql in naming.values(CORE_COLUMNS).items() if sql != column}
    return _as_text(core.get(column) or name(column) for column in lookup.keys.values())


def _as_text(key: Iterable[Expr]) -> Expr:
    texts = [call("toString", part) for part in key]
    return texts[0] if len(texts) == 1 else call("concatWithSeparator", ",", *(call("hex", text) for text in texts))


def looked_up(lookup: Lookup, scope: Scope) -> Expr:
    answers = scope.context.lookups.get(lookup_name(lookup), {})
    places = {key.encode("latin-1"): place for place, key in enumerate(answers, 1)}
    text = f"[{','.join(answers.values())}]".encode("latin-1")
    values = parsed(text, len(answers), f"Tuple({lookup.sql_type})", scope.lists)
    place = mapped(key_text(lookup, scope.plan.naming), places, lists=scope.lists)
    return values.field(1).at(call("ifNull", place, 0))


def answers_sql(lookup: Lookup, rows: str, naming: Naming) -> str:
    """The latest value for each key among `rows`, as text that parses back exactly."""
    value = f"toString(tuple({identifier(lookup.source.name)}))"
    order = ", ".join(naming.order)
    return (
        f"SELECT {expression(_as_text(map(name, lookup.keys)))} AS _key, argMax({value}, ({order}, {value})) "
        f"FROM ({rows}) WHERE _key IS NOT NULL GROUP BY _key ORDER BY _key"
    )


def shown_columns(target: Target) -> dict[str, tuple[str, str]]:
    """The type and comment of each column that users see."""
    return {**target.naming.shown(target.core_columns), **target.own_columns}


def seed_queries(plan: Plan, target: Target) -> list[tuple[str, str]]:
    """For each set of seeds, its key column and a query with all the table's columns."""
    own = [seeds for seeds in plan.protocol.seeds if seeds.table is target.table and seeds.rows.get(plan.passphrase)]
    return [(seeds.columns[0].name, compact(_seeded(plan, target, seeds))) for seeds in own]


def _seeded(plan: Plan, target: Target, seeds: Seeds) -> Select:
    rows = [
        call("tuple", *map(seeds.shown, seeds.columns, row))  # type: ignore[arg-type]
        for row in seeds.rows[plan.passphrase]
    ]
    given = {column.name: name("_seed").field(number) for number, column in enumerate(seeds.columns, 1)}
    columns = {
        column: cast(given.get(column) or call("defaultValueOfTypeName", kind), kind)
        for column, (kind, _) in shown_columns(target).items()
    }
    return Select(columns, Select({"_seed": call("arrayJoin", call("array", *rows))}))
