"""Matches an event's topics, which the lake keeps in four columns and a fifth for the rest."""

from collections.abc import Sequence

from sidx_decoders.sql.expr import Expr, all_of, any_of, call
from sidx_decoders.stellar.scval.containers import ANY_REST, Items
from sidx_decoders.stellar.scval.patterns import choose_values
from sidx_decoders.stellar.scval.wire import Cursor, Values, join_values


def match_topics(topics: Items, columns: Sequence[Expr], count: Expr) -> tuple[Expr, Values]:
    """Whether the topics fit, and their values. The last of `columns` holds all later topics, back to back."""
    declared = topics.fixed + topics.optional
    alone = declared[: len(columns) - 1]
    checks: list[Expr] = [topics.allows(count)]
    values: Values = {}
    for number, (pattern, column) in enumerate(zip(alone, columns, strict=False)):
        found = pattern.match(Cursor(column))
        is_required = number < len(topics.fixed)
        checks.append(found.fills_buffer if is_required else any_of(count <= number, found.fills_buffer))
        values = join_values(
            values, found.values if is_required else choose_values([count > number], [found.values, {}])
        )
    if len(alone) < len(declared) or topics.rest not in (None, ANY_REST):
        found = topics.match(Cursor(call("concat", *columns[len(alone) :], "")), count, first=len(alone))
        checks.append(found.fills_buffer)
        values = join_values(values, found.values)
    return all_of(*checks), values
