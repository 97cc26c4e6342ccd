"""One row for each item: zips and unrolls the lists that hold columns which are not arrays."""

from dataclasses import dataclass

from sidx.compiler.reading import Outcome
from sidx_decoders.patterns import Column, Value, Values
from sidx_decoders.sql.expr import TRUE, Expr, all_of, any_of, array_map, call, length, lift, when


@dataclass(frozen=True)
class Unrolled:
    values: Values
    item_index: Expr
    outcomes: list[tuple[Expr, int]]


def _levels(column: Column, value: Value) -> int:
    return len(value.lists) - column.depth


def unroll(values: Values) -> Unrolled:
    """The first list decides the number of rows. An empty one gives a row of NULLs, if all its columns allow that."""
    item_index, outcomes = lift(0), []
    while listed := {column: value for column, value in values.items() if _levels(column, value)}:
        first = max(listed, key=lambda column: _levels(column, listed[column]))
        lead = listed[first]
        count = length(lead.expr)
        rows = call("greatest", count, 1)
        offsets = _offsets(lead.expr, rows, _levels(first, lead))
        item = call(
            "arrayJoin", call("arrayZip", offsets, *(call("arrayResize", each.expr, rows) for each in listed.values()))
        )
        item_index, values, unequal = item.field(1) + item_index, dict(values), []
        for number, (column, value) in enumerate(listed.items(), 2):
            is_aligned = TRUE if value.lists[0] is lead.lists[0] else length(value.expr).eq(count)
            values[column] = _element(column, value, item.field(number), all_of(count > 0, is_aligned))
            if not _can_lack(column):
                unequal.append(~is_aligned)
        outcomes.append((any_of(*unequal), Outcome.UNEQUAL_LISTS.value))
        if not all(map(_can_lack, listed)):
            outcomes.append((count.eq(0), Outcome.NO_ROW.value))
    return Unrolled(values, call("toUInt32", item_index), outcomes)


def _element(column: Column, whole: Value, element: Expr, is_present: Expr) -> Value:
    """One item of the outermost list."""
    if _levels(column, whole) > 1:
        element = when(is_present, element, [])
    elif _can_lack(column):
        element = when(is_present, element, column.absent)
    return Value(element, whole.lists[1:])


def _can_lack(column: Column) -> bool:
    return column.optional or column.depth > 0


def _offsets(array: Expr, rows: Expr, levels: int) -> Expr:
    """For each item, the number of rows that the items before it give."""
    if levels == 1:
        return call("range", rows)
    sizes = array_map(lambda item: _rows_of(item, levels - 1), array)
    return call("arrayResize", call("arrayPushFront", call("arrayCumSum", sizes), 0), rows)


def _rows_of(array: Expr, levels: int) -> Expr:
    inner = (
        length(array) if levels == 1 else call("arraySum", array_map(lambda item: _rows_of(item, levels - 1), array))
    )
    return call("greatest", inner, 1)
