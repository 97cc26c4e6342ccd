"""Lists in a statement: members, their versions, and the answers of lookups. A long one is read from a table."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

from sidx_decoders.sql.expr import Constant, Expr, call, cast, lift, name, quote_all, when
from sidx_decoders.sql.query import Select, Table

LONG = 2000
"""ClickHouse parses and copies each item of a literal, at a cost of kilobytes wherever the list stands."""

Lists = Callable[[bytes], str]
"""Stores the text of an array in `_lists (digest, items)`, and gives its digest."""


def parsed(text: bytes, size: int, item_type: str, lists: Lists | None) -> Expr:
    """The array of `size` items that this text spells."""
    if lists is None or size <= LONG:
        return cast(text, f"Array({item_type})")
    is_lost = call("throwIf", call("count").eq(0), "a list of members or lookups is missing from _lists")
    items = cast(when(is_lost, "", call("any", name("items"))), f"Array({item_type})")
    return Select({"_items": items}, Table("_lists", name("digest").eq(lists(text))))


def listed(values: Collection[Constant], item_type: str, lists: Lists | None) -> Expr:
    if lists is None or len(values) <= LONG:
        return lift(list(values))
    return parsed(_text(tuple(values)), len(values), item_type, lists)


@lru_cache(16)
def _text(values: tuple[Constant, ...]) -> bytes:
    return quote_all(values).encode()


def is_among(subject: Expr, values: Collection[str], lists: Lists | None) -> Expr:
    if lists is None or len(values) <= LONG:
        return subject.is_in(values)
    return call("in", subject, Select({"_item": call("arrayJoin", listed(values, "String", lists))}))


def mapped(subject: Expr, values: Mapping[Any, int], otherwise: int = 0, lists: Lists | None = None) -> Expr:
    """The number that the subject, a text or a number itself, has in the mapping."""
    if not values:
        return lift(otherwise)
    keys = listed(values, "UInt64" if isinstance(next(iter(values)), int) else "String", lists)
    numbers = cast(listed(values.values(), "UInt64", lists), "Array(UInt64)")
    return call("transform", subject, keys, numbers, call("toUInt64", otherwise))
