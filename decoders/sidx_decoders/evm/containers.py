"""Tuples and arrays, in the one layout that an encoder writes: each value right after the one before it.

The ABI's offsets could also leave gaps, or point several items at the same bytes. Refusing that keeps a value no larger
than the bytes that hold it, and the time to read it in proportion to them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sidx_decoders.evm.columns import WORD, Elementary, read_size
from sidx_decoders.patterns import Column, Cursor, Integer, Match, Pattern, PatternError, Value, Values, join_values
from sidx_decoders.patterns.base import SentAs
from sidx_decoders.patterns.combinators import Exactly, Shape
from sidx_decoders.patterns.forms import Call
from sidx_decoders.sql.expr import Expr, all_of, array_map, call, length, lift, when


class Layout(NamedTuple):
    abi_type: str
    size: int | None
    """In bytes. None for a dynamic type."""


def layout_of(pattern: Pattern) -> Layout:
    match pattern:
        case Column(item=Elementary() as item):
            return Layout(item.abi_type, None if item.is_dynamic else WORD)
        case SentAs():
            return layout_of(pattern.wire)
        case Const() | Tuple() | Each():
            return pattern.layout
    raise PatternError(f"expected an ABI type from sidx.evm, found {pattern!r}")


def as_pattern(shape: object, step: str = "") -> Pattern:
    """The pattern that a shape stands for: a tuple or a list is an ABI tuple. `step` is its place, for an error."""
    try:
        if isinstance(shape, list | tuple):
            if not shape:
                raise PatternError("expected a tuple with a field, found an empty one")
            return Tuple(shape)
        pattern = shape() if isinstance(shape, type) and issubclass(shape, Column) else shape
        if not isinstance(pattern, Pattern):
            raise PatternError(f"expected a column, an ABI type, a tuple or Each(…), found {shape!r}")
        layout_of(pattern)
    except PatternError as error:
        raise error.within(step) from None
    return pattern


class Const(Exactly):
    """One value of a type that takes one word: `Const(Uint8, 0)`."""

    def __init__(self, wire_type: type[Elementary], value: int | str | bytes) -> None:
        if not (isinstance(wire_type, type) and issubclass(wire_type, Elementary)):
            raise PatternError(f"expected a type before the value, as in Const(Uint8, 0), found {wire_type!r}")
        super().__init__(wire_type().encode(value), Call("Const", wire_type, value))
        self.layout = Layout(wire_type.abi_type, WORD)


class Tuple(Pattern):
    """A head that holds the static fields and the offsets of the others, which follow it."""

    def __init__(self, shapes: Sequence[object]) -> None:
        self.fields = [as_pattern(shape, f"[{number}]") for number, shape in enumerate(shapes)]
        layouts = list(map(layout_of, self.fields))
        types, self._sizes = [each.abi_type for each in layouts], [each.size for each in layouts]
        self._head = sum(size or WORD for size in self._sizes)
        self.layout = Layout(f"({','.join(types)})", None if None in self._sizes else self._head)

    def form(self) -> object:
        return tuple(self.fields)

    def meets(self, other: Pattern) -> bool:
        """A log's data has no bytes to spare, so one of a fixed size is too short for any longer head."""
        is_fixed = type(self) is type(other) is Tuple and self.layout.size is not None
        return not (is_fixed and isinstance(other, Tuple) and self._head < other._head)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([b""])

    def match(self, at: Cursor) -> Match:
        head = at = at.followed()
        found = Match(at + self._head)
        for field, size in zip(self.fields, self._sizes, strict=True):
            if size:
                own = field.match(head)
                found = found.then(Match(found.end, own.checks, own.values))
            elif found.end.computed is at.computed:
                offset = (found.end.constant - at.constant).to_bytes(WORD)
                found = found.then(Match(head).expecting(offset)).then(field.match(found.end))
            else:
                # From its offset and not from the end of the field before, so that expressions do not nest ever deeper.
                is_small, place = read_size(head)
                is_next = Match(head, [place.eq(at.distance_to(found.end))])
                found = found.then(is_small).then(is_next).then(field.match(at + place))
            head += size or WORD
        return found


class Each(Pattern):
    """An array: `Each(Address)` is `address[]`, and with `size=3` it is `address[3]`.

    An `Array` column collects its values. Any other column gives one row for each item, and arrays side by side are
    zipped. `index` receives an item's place, from 0, and `count` their number.
    """

    def __init__(
        self, shape: Shape, *, size: int | None = None, index: Column | None = None, count: Column | None = None
    ) -> None:
        self.item, self.size, self.index, self.count = as_pattern(shape, "[*]"), size, index, count
        if size is not None and (type(size) is not int or size < 1):
            raise PatternError(f"expected a `size=` from 1, found {size!r}")
        for option, column in [("index", index), ("count", count)]:
            if column is not None and not (isinstance(column, Column) and _holds_places(column.item)):
                raise PatternError(f"expected a Uint32 column as `{option}=`, found {column!r}")
        abi_type, self._item_size = layout_of(self.item)
        self.layout = Layout(f"{abi_type}[{size or ''}]", size and self._item_size and size * self._item_size)

    def form(self) -> object:
        return Call("Each", self.item, size=self.size, index=self.index, count=self.count)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([b""])

    def match(self, at: Cursor) -> Match:
        found, count = (Match(at), lift(self.size)) if self.size else read_size(at)
        start = found.end.followed()
        # No more is allocated than the buffer can hold, whatever the count claims.
        is_held = (start + count * (self._item_size or WORD)).offset <= length(at.buffer)
        safe_count = when(all_of(at.matters, is_held), call("toUInt32", count), 0)
        values: Values = {}

        def read_item(item: Expr) -> Expr:
            own = self.item.match(Cursor(item, is_last=False))
            values.update(own.values)
            fits = all_of(own.fits, *([] if self._item_size else [own.end.offset <= length(item)]))
            return call("tuple", fits, call("toUInt64", own.end.offset), *(each.expr for each in own.values.values()))

        if self._item_size:
            parsed = array_map(read_item, _pieces(start.take(safe_count * self._item_size), self._item_size))
            end = start + (self.size * self._item_size if self.size else count * self._item_size)
            found = found.then(Match(end, [is_held]))
        else:
            offsets = _offsets(start, safe_count)
            parsed = array_map(read_item, _cut(start, offsets))
            edges = call("arrayCumSum", call("arrayPushFront", parsed.field(2), safe_count * WORD))
            found = found.then(Match(start + edges.at(-1), [is_held, offsets.eq(call("arrayPopBack", edges))]))
        for number, (column, value) in enumerate(values.items(), 3):
            values[column] = Value(parsed.field(number), (self, *value.lists), value.may_be_missing)
        if self.index:
            values = join_values(values, {self.index: Value(call("range", call("toUInt32", safe_count)), (self,))})
        if self.count:
            values = join_values(values, self.count.bind(call("toUInt32", count)))
        return found.then(Match(found.end, [~call("has", parsed.field(1), False)], values))


def _holds_places(column: Column) -> bool:
    return isinstance(column, Integer) and 2**32 - 1 in column.bounds


def _pieces(data: Expr, size: int) -> Expr:
    return call("reinterpret", data, f"Array(FixedString({size}))")


def _offsets(start: Cursor, count: Expr) -> Expr:
    """Those of an array's dynamic items. One that no buffer is large enough for becomes 0, which is as false."""

    def offset(word: Expr) -> Expr:
        found, value = read_size(Cursor(word))
        return call("toUInt64", when(found.fits, value, 0))

    return array_map(offset, _pieces(start.take(count * WORD), WORD))


def _cut(start: Cursor, offsets: Expr) -> Expr:
    """The bytes from each offset to the next, and from the last to the end. In order, no two can overlap.

    They are put together from words, since a lambda that read the whole buffer would copy it for each item.
    """
    size = when(length(offsets) > 0, call("intDiv", length(start.rest()), WORD), 0)
    words = array_map(lambda word: call("concat", word, ""), _pieces(start.take(size * WORD), WORD))
    firsts = call("arraySort", array_map(lambda offset: call("intDiv", offset, WORD), offsets))
    ranges = array_map(
        lambda first, following: call("tuple", first + 1, call("toUInt64", call("greatest", following - first, 0))),
        firsts,
        call("arrayShiftLeft", firsts, 1, call("toUInt64", 2**32)),
    )
    return call("arrayReduceInRanges", "groupConcat", ranges, words)
