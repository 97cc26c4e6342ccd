"""Finds the items of a Vec or a Map of any length."""

from functools import cached_property, lru_cache
from itertools import takewhile

from sidx_decoders.patterns import SMALL, Cursor, Match, Pattern, Value, Values, combinators, join_values
from sidx_decoders.patterns.combinators import match_in_turn
from sidx_decoders.sql.expr import (
    FALSE,
    Expr,
    all_of,
    any_of,
    array_fold,
    array_map,
    call,
    choose,
    for_small_inputs,
    length,
    name,
    shifted,
    when,
    with_shortcut,
)
from sidx_decoders.stellar.scval.columns import Xdr
from sidx_decoders.stellar.scval.skip import is_measured, split_values


class Run(combinators.Rest):
    """SCVals that stand back to back."""

    def form(self) -> object:
        return ... if self is ANY_REST else super().form()

    def match(self, at: Cursor, count: Expr) -> Match:
        if self is ANY_REST and at.is_last and not at.is_guessed:  # Taken on trust, as a last `Xdr` is.
            return Match(at.buffer_end, [(at + count * 4).offset <= length(at.buffer)])
        split, items = self.split(at, count)
        values: Values = {}

        def read_item(item: Expr) -> Expr:
            start = at if at.is_skipped else Cursor(item, is_guessed=at.is_guessed or bool(_marker(self.parts[0])))
            found = self._match_item(start)
            values.update(found.values)
            return call("tuple", found.fills_buffer, *(value.expr for value in found.values.values()))

        parsed = array_map(read_item, items)
        for number, (column, value) in enumerate(values.items(), 2):
            values[column] = Value(parsed.field(number), (self, *value.lists), value.may_be_missing)
        if self.index:
            values = join_values(values, {self.index: Value(call("range", call("toUInt32", length(items))), (self,))})
        if self.count:
            values = join_values(values, self.count.bind(call("toUInt32", count)))
        return Match(split.end, [*split.checks, ~call("has", parsed.field(1), False)], values)

    def _match_item(self, at: Cursor) -> Match:
        return match_in_turn(self.parts, at)

    def split(self, at: Cursor, count: Expr) -> tuple[Match, Expr]:
        """The items' bytes, as an array. No more is allocated than the buffer can hold, whatever `count` claims."""
        if at.is_skipped:
            return Match(at), call("emptyArrayString")
        sample = self._sample_end
        smallest = sample.constant if sample.computed is None else 4
        is_held = all_of(count >= 0, (at + count * smallest).offset <= length(at.buffer))
        safe_count = call("toUInt32", when(all_of(at.matters, is_held), count, 0))
        if sample.computed is None:
            items = call("reinterpret", at.take(safe_count * smallest), f"Array(FixedString({smallest}))")
            return Match(at + count * smallest, [is_held]), items
        items = self._split_to_the_end(at, safe_count) if at.is_last else self._measure(at, safe_count)
        return Match(at + length(call("arrayStringConcat", items)), [is_held, length(items).eq(count)]), items

    def _split_to_the_end(self, at: Cursor, count: Expr) -> Expr:
        """If the bytes that start every item occur once for each, they mark the items, and none need be measured."""
        marker = _marker(self.parts[0])
        pieces = call("splitByString", marker, at.take(when(count > 1, length(at.buffer), 0)))
        is_marked = all_of(count > 1, length(pieces).eq(count + 1), pieces.at(1).eq("")) if marker else FALSE
        marked = array_map(lambda piece: call("concat", marker, piece), call("arrayPopFront", pieces))
        measured = self._measure(at, when(any_of(is_marked, count.eq(1)), 0, count))
        return choose([(count.eq(1), call("array", at.rest())), (is_marked, marked)], measured)

    def _measure(self, at: Cursor, count: Expr) -> Expr:
        """Find the items by their sizes. In a small buffer, those of a known shape are quicker to peel off."""
        if not self._can_be_peeled:
            return split_values(at, count, len(self.parts))
        is_small = length(at.buffer) <= SMALL
        peeled = self._peel(at, when(is_small, count, 0))
        split = split_values(at, when(is_small, 0, count), len(self.parts))
        return with_shortcut(call("arrayConcat", peeled, split), if_small=peeled)

    @cached_property
    def _sample_end(self) -> Cursor:
        return self._match_item(Cursor(name("sample"), is_last=False)).end

    @cached_property
    def _can_be_peeled(self) -> bool:
        return not is_measured(for_small_inputs(self._sample_end.offset)[0])

    def _peel(self, at: Cursor, count: Expr) -> Expr:
        """Each step copies the unread bytes, so the cost is quadratic. Captured, they would be copied all at once."""

        def take_item(state: Expr, _: Expr) -> Expr:
            start = Cursor(state.field(1), is_last=False)
            end = self._match_item(start).end
            taken = call("tuple", end.rest(), call("arrayPushBack", state.field(2), start.take(end.offset)))
            return for_small_inputs(taken)[0]

        initial = call("tuple", at.followed().rest(), call("emptyArrayString"))
        return array_fold(take_item, call("range", count), initial).field(2)


def _marker(item: Pattern) -> bytes:
    """A start that all items share, and that cannot overlap itself: a search then finds its every occurrence."""
    columns = zip(*item.prefixes(), strict=False)
    marker = bytes(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
    while any(marker.endswith(marker[:size]) for size in range(1, len(marker))):
        marker = marker[:-1]
    return marker if len(marker) >= 4 else b""


ANY_REST = Run(Xdr())
"""What `...` means at the end of a list."""


@lru_cache(1024)
def split_entries(at: Cursor) -> tuple[Match, Expr, Expr]:
    """A Map's keys and values in turn, from its count; and before them an array with each key in its value's place.

    Patterns that search the same Map get the same nodes, so a statement splits it once.
    """
    found, items = ANY_REST.split((at + 4).followed(), at.word() * 2)
    places = call("arrayEnumerate", items)
    keys = array_map(lambda earlier, place: when(place.shares_bits(1), "", earlier), shifted(items, -1), places)
    return found, keys, items
