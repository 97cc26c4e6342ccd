"""Matches an event's topics, which the lake keeps in four columns and a fifth for the rest."""

from sidx_decoders.patterns import Cursor, Values, choose_values, join_values
from sidx_decoders.patterns.combinators import Items
from sidx_decoders.sql.expr import Expr, all_of, any_of, call, name
from sidx_decoders.stellar.scval.lists import ANY_REST

TOPIC_COLUMNS = ("topic_0_xdr", "topic_1_xdr", "topic_2_xdr", "topic_3_xdr", "later_topics_xdr")


def match_topics(topics: Items) -> tuple[Expr, Values]:
    """Whether the topics fit, and their values."""
    columns, count = [name(each) for each in TOPIC_COLUMNS], name("topic_count")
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
