"""Patterns for Vecs and Maps, of fixed and of variable length."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any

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
    lift,
    name,
    when,
    with_shortcut,
)
from sidx_decoders.stellar.scval.base import Pattern, prefixed
from sidx_decoders.stellar.scval.columns import U32, Column, Integer, Xdr
from sidx_decoders.stellar.scval.patterns import (
    Maybe,
    Shape,
    as_pattern,
    choose_values,
    constant_keys,
    first_fit,
    if_present,
)
from sidx_decoders.stellar.scval.skip import after_executable, is_measured, split_values
from sidx_decoders.stellar.scval.wire import Cursor, Expect, Match, PatternError, Tag, Value, Values, join_values, words

SMALL = 4096
"""In bytes. Up to this size, the items of a list are read one after another."""


class Rest:
    """All remaining items of a Vec, or topics, each of one shape.

    An `Array` column collects its values. Any other column gives one row for each item, and lists side by side are
    zipped. `index` receives an item's place, from 0, and `count` their number.
    """

    def __init__(self, *shapes: Shape, index: U32 | None = None, count: U32 | None = None) -> None:
        self.parts = [as_pattern(shape, "[*]") for shape in shapes]
        self.index, self.count = index, count
        for option, column in [("index", index), ("count", count)]:
            if column is not None and not (isinstance(column, Column) and isinstance(column.item, Integer)):
                raise PatternError(f"expected a U32 column as `{option}=`, found {column!r}")

    def __repr__(self) -> str:
        return "..." if self is ANY_REST else f"Rest({self.spell_arguments()})"

    def spell_arguments(self) -> str:
        options = [f"{key}={column}" for key, column in [("index", self.index), ("count", self.count)] if column]
        return ", ".join([*map(repr, self.parts), *options])

    def match(self, at: Cursor, count: Expr) -> Match:
        if self is ANY_REST and at.is_last and not at.is_guessed:  # Taken on trust, as a last `Xdr` is.
            return Match(at.buffer_end, [(at + count * 4).offset <= length(at.buffer)])
        split, items = self.split(at, count)
        values: Values = {}

        def read_item(item: Expr) -> Expr:
            found = self._match_item(Cursor(item, is_guessed=at.is_guessed or bool(_marker(self.parts[0]))))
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


def match_in_turn(patterns: Sequence[Pattern], at: Cursor, is_followed: bool = False) -> Match:
    found = Match(at)
    for number, pattern in enumerate(patterns, 1):
        here = replace(found.end, is_last=at.is_last, matters=at.matters)
        found = found.then(pattern.match(here.followed(is_followed or number < len(patterns))))
    return found


class Items:
    """The positional items of a Vec or of an event's topics: fixed ones, then `Maybe`s, then `Rest` or `...`."""

    def __init__(self, shapes: Sequence[object]) -> None:
        self.fixed: list[Pattern] = []
        self.optional: list[Pattern] = []
        self.rest: Rest | None = None
        for number, shape in enumerate(shapes):
            is_rest = shape is ... or isinstance(shape, Rest)
            if self.rest or (self.optional and not is_rest and not isinstance(shape, Maybe)):
                raise PatternError(f"expected Maybe(…) and Rest(…) last, found {shape!r} after one", f"[{number}]")
            if is_rest:
                self.rest = shape if isinstance(shape, Rest) else ANY_REST
            elif isinstance(shape, Maybe):
                self.optional.append(as_pattern(shape.inner, f"[{number}]"))
            else:
                self.fixed.append(as_pattern(shape, f"[{number}]"))

    def __repr__(self) -> str:
        return ", ".join(map(repr, [*self.fixed, *map(Maybe, self.optional), *filter(None, [self.rest])]))

    def match(self, at: Cursor, count: Expr, first: int = 0) -> Match:
        """Match the items from the `first`, which stands at the cursor."""
        found = match_in_turn(self.fixed[first:], at, is_followed=bool(self.optional or self.rest))
        for number, pattern in enumerate(self.optional, len(self.fixed)):
            if number >= first:
                here = found.end.followed()
                found = found.then(if_present(count > number, pattern.match(here.only_if(count > number)), here))
        if self.rest:
            remaining = count - (len(self.fixed) + len(self.optional))
            remaining = call("greatest", remaining, 0) if self.optional else remaining
            found = found.then(self.rest.match(replace(found.end, is_last=at.is_last), remaining))
        return found

    @property
    def counts(self) -> range:
        return range(len(self.fixed), 2**32 if self.rest else len(self.fixed) + len(self.optional) + 1)

    def allows(self, count: Expr) -> Expr:
        return count >= len(self.fixed) if self.rest else count.is_in(self.counts)

    def may_overlap(self, other: "Items") -> bool:
        if max(self.counts.start, other.counts.start) >= min(self.counts.stop, other.counts.stop):
            return False
        shared = max(self.counts.start, other.counts.start)
        pairs = zip((self.fixed + self.optional)[:shared], other.fixed + other.optional, strict=False)
        return all(mine.may_overlap(theirs) for mine, theirs in pairs)


class Vec(Pattern):
    """A Vec, by position. Written as a list."""

    def __init__(self, shapes: Sequence[object]) -> None:
        self.items = Items(shapes)
        counts = self.items.counts
        self._has_one_length = counts.stop - counts.start == 1
        self._header = words(Tag.VEC, 1, counts.start) if self._has_one_length else words(Tag.VEC, 1)

    def __repr__(self) -> str:
        return f"[{self.items}]"

    def prefixes(self) -> frozenset[bytes]:
        return prefixed(self._header, self.items.fixed if self._has_one_length else [])

    def match(self, at: Cursor) -> Match:
        count = (at + 8).word()
        header = Match(at + 12, [Expect(at, self._header)])
        if not self._has_one_length:
            header.checks.append(self.items.allows(count))
        return header.then(self.items.match(header.end.only_if(header.fits), count))


class Each(Vec):
    """A Vec of any length, whose items have one shape. See `Rest` for what its columns receive."""

    def __init__(self, shape: Shape, *, index: U32 | None = None, count: U32 | None = None) -> None:
        self.rest = Rest(shape, index=index, count=count)
        super().__init__([self.rest])

    def __repr__(self) -> str:
        return f"Each({self.rest.spell_arguments()})"


class Entries(Pattern):
    """A Map of any length, whose keys have one shape and whose values another."""

    def __init__(self, key: Shape, value: Shape, *, index: U32 | None = None, count: U32 | None = None) -> None:
        self.rest = Rest(key, value, index=index, count=count)

    def __repr__(self) -> str:
        return f"Entries({self.rest.spell_arguments()})"

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(Tag.MAP, 1)])

    def match(self, at: Cursor) -> Match:
        header = Match(at).expecting(words(Tag.MAP, 1))
        return header.then(self.rest.match((at + 12).only_if(header.fits), (at + 8).word()))


class Map(Pattern):
    """A Map, by key. Written as a dict, in any order. A `Maybe` value may be absent; `...: ...` allows other keys."""

    def __init__(self, entries: Mapping[Any, object]) -> None:
        self.is_open = ... in entries
        if entries.get(..., ...) is not ...:
            raise PatternError(f"expected `...: ...` for other keys, found {entries[...]!r} as their value")
        keys = constant_keys((key, shape) for key, shape in entries.items() if key is not ...)
        self.optional = {key for key, shape in keys.items() if isinstance(shape, Maybe)}
        self.entries = {
            key: as_pattern(shape.inner if isinstance(shape, Maybe) else shape, f"[{key}]")
            for key, shape in sorted(keys.items(), key=lambda entry: entry[0].rank)
        }

    def __repr__(self) -> str:
        entries = [f"{key}: {Maybe(value) if key in self.optional else value}" for key, value in self.entries.items()]
        if self.is_open:
            entries.append("...: ...")
        return "{" + ", ".join(entries) + "}"

    def prefixes(self) -> frozenset[bytes]:
        if self.is_open or self.optional:
            return frozenset([words(Tag.MAP, 1)])
        return prefixed(words(Tag.MAP, 1, len(self.entries)), self.entries)

    def match(self, at: Cursor) -> Match:
        header = Match(at).expecting(words(Tag.MAP, 1))
        in_order = header.then(self._match_in_order((at + 8).only_if(header.fits)))
        if not self.is_open:
            return in_order
        searched = self.search((at + 8).only_if(all_of(header.fits, ~in_order.fits)))
        return first_fit([in_order, header.then(searched)])

    def _match_in_order(self, at: Cursor) -> Match:
        """The quick way, with no loop: the host keeps keys sorted, so each stands right after the one before."""
        found = Match(at + 4) if self.optional else Match(at).expecting(words(len(self.entries)))
        count = lift(len(self.entries) - len(self.optional))
        for number, (key, pattern) in enumerate(self.entries.items(), 1):
            here = replace(found.end, is_last=at.is_last, matters=at.matters).followed(number < len(self.entries))
            has_key = Expect(here, key.xdr)
            if key in self.optional:
                # Counting too, since the bytes after a nested Map may begin with the same key.
                is_present = all_of(has_key.condition, at.word() > count)
                value = pattern.match((here + len(key.xdr)).only_if(is_present))
                found, count = found.then(if_present(is_present, value, here)), count + is_present
            else:
                found = found.expecting(key.xdr).then(pattern.match(here + len(key.xdr)))
        return found.then(Match(found.end, [at.word().eq(count)])) if self.optional else found

    def search(self, at: Cursor) -> Match:
        """Find each key among entries of any shape. `at` is their count."""
        found, keys, items = split_entries(at)
        for key, pattern in self.entries.items():
            place = call("indexOf", keys, key.xdr)
            is_present = place > 0
            value = pattern.match(Cursor(items.at(place + is_present), matters=is_present))
            if key in self.optional:
                check, values = any_of(~is_present, value.fills_buffer), choose_values([is_present], [value.values, {}])
            else:
                check, values = value.fills_buffer, value.values
            found = found.then(Match(found.end, [check], values))
        return found


def split_entries(at: Cursor) -> tuple[Match, Expr, Expr]:
    """A Map's keys and values in turn, from its count; and before them the same array with the values blanked."""
    found, items = ANY_REST.split((at + 4).followed(), at.word() * 2)
    keys = array_map(lambda item, place: when(place.shares_bits(1), item, ""), items, call("arrayEnumerate", items))
    return found, keys, items


class Instance(Pattern):
    """A contract instance whose storage holds these keys, among others."""

    def __init__(self, entries: Mapping[Any, object]) -> None:
        self.storage = Map({**entries, ...: ...})
        self.required_keys = [key for key in self.storage.entries if key not in self.storage.optional]

    def __repr__(self) -> str:
        return f"Instance({self.storage})" if self.required_keys else f"Either(Instance({self.storage}), Instance())"

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(Tag.INSTANCE)])

    def match(self, at: Cursor) -> Match:
        flag = after_executable(at + 4)
        header = Match(flag + 4, [Expect(at, words(Tag.INSTANCE)), Expect(flag, words(1))])
        filled = header.then(self.storage.search(header.end.only_if(header.fits)))
        if self.required_keys:
            return filled
        # With its last key, an instance loses its Map.
        return first_fit([filled, Match(flag + 4, [Expect(at, words(Tag.INSTANCE)), Expect(flag, words(0))])])


def fields(*columns: Column) -> dict[Any, Any]:
    """A Map whose keys are the columns' own names."""
    for column in columns:
        if not isinstance(column, Column) or not column.name:
            raise PatternError(f"expected the columns of a table in fields(…), found {column!r}")
    return {key.value: column for key, column in constant_keys((column.name, column) for column in columns).items()}


ANY_REST = Rest(Xdr)
"""What `...` means at the end of a list."""
