"""Functions for a plugin's own SQL. They are lambdas in a WITH clause, so the server needs nothing installed."""

import re
from functools import cache

from sidx.compiler.exact import ARITHMETIC
from sidx.compiler.plan import Plan
from sidx_decoders.sql.expr import Expr
from sidx_decoders.sql.query import Raw
from sidx_templates import render


def helpers_in(sql: str, plan: Plan) -> dict[str, Expr]:
    """The definitions of the helpers that `sql` names."""
    words = set(re.findall(r"\w+", sql))
    helpers = {label: build() for label, build in plan.vocabulary.helpers.items() if label in words}
    return helpers | {word: _arithmetic(word) for word in sorted(words) if ARITHMETIC.fullmatch(word)}


@cache
def _arithmetic(function: str) -> Raw:
    return Raw(render("statements/exact.sql.j2", name=function).strip())
