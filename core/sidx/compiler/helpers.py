"""Functions for a plugin's own SQL. They are lambdas in a WITH clause, so the server needs nothing installed."""

import re
from functools import cache

from sidx.compiler.exact import ARITHMETIC
from sidx.compiler.plan import Plan
from sidx.database.reading import QUOTED
from sidx.naming import POSITION_COLUMNS
from sidx_decoders.sql.expr import Expr, Function, name
from sidx_decoders.sql.query import Raw, Select
from sidx_templates import render

_CALL = re.compile(QUOTED + r'|"[^"]*"|--[^\n]*|/\*.*?\*/|\b(\w+)(?=\s*\()', re.DOTALL)


def helpers_in(sql: str, plan: Plan) -> dict[str, Expr]:
    """The definitions of the helpers that `sql` names."""
    words = set(re.findall(r"\w+", sql))
    helpers = {label: build() for label, build in plan.vocabulary.helpers.items() if label in words}
    return helpers | {word: _arithmetic(word) for word in sorted(words) if ARITHMETIC.fullmatch(word)}


def with_private_helpers(sql: str, plan: Plan) -> tuple[str, dict[str, Expr]]:
    """A view's SQL and its helpers, with `_` before their names. CREATE VIEW would take a server's function instead."""
    helpers = helpers_in(sql, plan)
    private = {label: f"_{label}" for label in plan.vocabulary.helpers if isinstance(helpers.get(label), Function)}
    renamed = _CALL.sub(lambda found: private.get(found[1], found[0]), sql)
    return renamed, {private.get(label, label): helper for label, helper in helpers.items()}


def row_helpers_in(sql: str, plan: Plan) -> dict[str, Expr]:
    """Those, and the position columns that SQL over a stored row knows by the chain's names."""
    words, renamed = set(re.findall(r"\w+", sql)), filter(plan.naming.changed.get, POSITION_COLUMNS)
    position = {column: Raw(value) for column, value in plan.naming.values(renamed).items() if column in words}
    return helpers_in(sql, plan) | position


def as_shown(events: Select, plan: Plan) -> Select:
    """The inputs of an author's SELECT, under the chain's names."""
    if not plan.naming.changed:
        return events
    values = plan.naming.values("tx_hash" if column == "tx_hash_bytes" else column for column in events.columns)
    return Select({column: name(sql) if sql.isidentifier() else Raw(sql) for column, sql in values.items()}, events)


@cache
def _arithmetic(function: str) -> Raw:
    return Raw(render("statements/exact.sql.j2", name=function).strip())
