"""The patterns that Python's own literals stand for: constants, Vecs and Maps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from sidx_decoders.patterns import Column, Cursor, Match, Pattern, PatternError, choose_values
from sidx_decoders.patterns.base import first_fit, if_present
from sidx_decoders.patterns.combinators import Exactly, Items, Maybe, Shape
from sidx_decoders.patterns.cursor import Expect
from sidx_decoders.patterns.forms import Call, Declared, Reference
from sidx_decoders.sql.expr import all_of, any_of, call, lift
from sidx_decoders.stellar.scval.columns import U32, Address, Error, Scalar, String, Symbol
from sidx_decoders.stellar.scval.lists import ANY_REST, Run, split_entries
from sidx_decoders.stellar.scval.skip import after_executable
from sidx_decoders.stellar.scval.wire import Tag, words

VOID = Exactly(words(Tag.VOID), None)
INSTANCE_KEY = Exactly(words(Tag.INSTANCE_KEY), Reference("INSTANCE_KEY"))


def as_pattern(shape: object, step: str = "") -> Pattern:
    """The pattern that a shape stands for: text is a Symbol, None is Void, a list is a Vec and a dict is a Map.

    `step` says where the shape stands, for an error's path.
    """
    try:
        match shape:
            case Pattern():
                return shape
            case None:
                return VOID
            case str():
                return Const(Symbol, shape)
            case list() | tuple():
                return Vec(shape)
            case dict():
                return Map(shape)
            case type() if issubclass(shape, Column):
                return shape()
    except PatternError as error:
        raise error.within(step) from None
    raise PatternError(f"expected a column, text, list, dict, None or pattern, found {shape!r}", step)


def as_items(shapes: Sequence[object]) -> Items:
    return Items([ANY_REST if shape is ... else shape for shape in shapes], as_pattern)


class Const(Exactly):
    """One value of a type, `Const(U32, 0)`, or a shape that holds only constants, `Const(["Admin"])`."""

    rank: tuple[int, Any]
    """The order in which the host sorts a Map's keys: by type, and then by content."""

    def __init__(self, wire_type: "type[Column] | Shape", value: int | str | bytes | None = None) -> None:
        self.value = value
        if value is None:
            pattern = as_pattern(wire_type)
            xdr, self.rank = _encoded(pattern)
            super().__init__(xdr, pattern)
            return
        if not (isinstance(wire_type, type) and issubclass(wire_type, Scalar)):
            raise PatternError(f"expected a type before the value, as in Const(U32, 0), found {wire_type!r}")
        super().__init__(wire_type().encode(value), value if wire_type is Symbol else Call("Const", wire_type, value))
        self.rank = (wire_type.tag, self.data if issubclass(wire_type, Address | Error) else value)

    def spelling(self) -> object:
        return Call("Const", self.form()) if self.value is None else self.form()


class _Key(Const):
    """A constant that was written as a dict's key, with no `Const` around it."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self._written = shape

    def spelling(self) -> object:
        return self._written


class Str(Const):
    """One String. Plain text in a pattern is a Symbol."""

    def __init__(self, text: str) -> None:
        super().__init__(String, text)

    def spelling(self) -> object:
        return Call("Str", self.value)


def _encoded(pattern: Pattern) -> tuple[bytes, tuple[int, Any]]:
    """The XDR and the rank of the one value that fits a pattern."""
    match pattern:
        case Const():
            return pattern.data, pattern.rank
        case Exactly():
            return pattern.data, (int.from_bytes(pattern.data), 0)
        case Vec() if not (pattern.items.optional or pattern.items.rest):
            tag, count, parts = Tag.VEC, len(pattern.items.fixed), pattern.items.fixed
        case Map() if not (pattern.optional or pattern.is_open):
            tag, count, parts = Tag.MAP, len(pattern.entries), list(chain(*pattern.entries.items()))
        case _:
            raise PatternError(f"expected a constant, such as text, Const(U32, 0) or a tuple of them, found {pattern}")
    encoded = [_encoded(part) for part in parts]
    return words(tag, 1, count) + b"".join(xdr for xdr, _ in encoded), (tag, [rank for _, rank in encoded])


def as_key(shape: Shape) -> Const:
    pattern = as_pattern(shape)
    return pattern if isinstance(pattern, Const) else _Key(shape)


def constant_keys(entries: Iterable[tuple[Any, Any]]) -> dict[Const, Any]:
    """The entries, by their keys as constants. Two spellings of one key are refused."""
    keyed: dict[bytes, tuple[Const, Any]] = {}
    for key, value in entries:
        constant = as_key(key)
        if constant.data in keyed:
            raise PatternError(f"expected each key once, found {constant} twice")
        keyed[constant.data] = constant, value
    return dict(keyed.values())


class Rest(Run):
    """All remaining items of a Vec, or topics, each of one shape.

    An `Array` column collects its values. Any other column gives one row for each item, and lists side by side are
    zipped. `index` receives an item's place, from 0, and `count` their number.
    """

    def __init__(self, *shapes: Shape, index: U32 | None = None, count: U32 | None = None) -> None:
        super().__init__(*(as_pattern(shape, "[*]") for shape in shapes), index=index, count=count)


def _prefixed(header: bytes, first: Iterable[Pattern]) -> frozenset[bytes]:
    """The prefixes of a container, from its header and the first of its items."""
    return frozenset(header + prefix for prefix in next((item.prefixes() for item in first), [b""]))


class Vec(Pattern):
    """A Vec, by position. Written as a list."""

    def __init__(self, shapes: Sequence[object]) -> None:
        self.items = as_items(shapes)
        counts = self.items.counts
        self._has_one_length = counts.stop - counts.start == 1
        self._header = words(Tag.VEC, 1, counts.start) if self._has_one_length else words(Tag.VEC, 1)

    def form(self) -> object:
        return self.items

    def meets(self, other: Pattern) -> bool:
        return self.items.may_overlap(other.items) if isinstance(other, Vec) else self.starts_like(other)

    def prefixes(self) -> frozenset[bytes]:
        return _prefixed(self._header, self.items.fixed if self._has_one_length else [])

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

    def spelling(self) -> object:
        return self.rest.called("Each")


class Entries(Pattern):
    """A Map of any length, whose keys have one shape and whose values another."""

    def __init__(self, key: Shape, value: Shape, *, index: U32 | None = None, count: U32 | None = None) -> None:
        self.rest = Rest(key, value, index=index, count=count)

    def form(self) -> object:
        return self.rest.called("Entries")

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(Tag.MAP, 1)])

    def match(self, at: Cursor) -> Match:
        header = Match(at).expecting(words(Tag.MAP, 1))
        return header.then(self.rest.match((at + 12).only_if(header.fits), (at + 8).word()))


class Map(Pattern):
    """A Map, by key. Written as a dict, in any order. A `Maybe` value may be absent; `...: ...` allows other keys."""

    def __init__(self, entries: Mapping[Any, object]) -> None:
        self._written, self.is_open = entries, ... in entries
        if entries.get(..., ...) is not ...:
            raise PatternError(f"expected `...: ...` for other keys, found {entries[...]!r} as their value")
        keys = constant_keys((key, shape) for key, shape in entries.items() if key is not ...)
        self.optional = {key for key, shape in keys.items() if isinstance(shape, Maybe)}
        self.entries = {
            key: as_pattern(shape.inner if isinstance(shape, Maybe) else shape, f"[{key}]")
            for key, shape in sorted(keys.items(), key=lambda entry: entry[0].rank)
        }

    def form(self) -> object:
        entries: dict[object, object] = {
            key: Maybe(value) if key in self.optional else value for key, value in self.entries.items()
        }
        return {**entries, ...: ...} if self.is_open else entries

    def spelling(self) -> object:
        return self._written

    def meets(self, other: Pattern) -> bool:
        """Whether it has room for every field that another Map requires."""
        if not isinstance(other, Map):
            return self.starts_like(other)
        own = {key.data: pattern for key, pattern in self.entries.items()}
        return all(
            own[key.data].may_overlap(pattern) if key.data in own else self.is_open
            for key, pattern in other.entries.items()
            if key not in other.optional
        )

    def prefixes(self) -> frozenset[bytes]:
        if self.is_open or self.optional:
            return frozenset([words(Tag.MAP, 1)])
        return _prefixed(words(Tag.MAP, 1, len(self.entries)), self.entries)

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
            has_key = Expect(here, key.data)
            if key in self.optional:
                # Counting too, since the bytes after a nested Map may begin with the same key.
                is_present = all_of(has_key.condition, at.word() > count)
                value = pattern.match((here + len(key.data)).only_if(is_present))
                found, count = found.then(if_present(is_present, value, here)), count + is_present
            else:
                found = found.expecting(key.data).then(pattern.match(here + len(key.data)))
        return found.then(Match(found.end, [at.word().eq(count)])) if self.optional else found

    def search(self, at: Cursor) -> Match:
        """Find each key among entries of any shape. `at` is their count."""
        found, keys, items = split_entries(at)
        for key, pattern in self.entries.items():
            place = call("indexOf", keys, key.data)
            is_present = place > 0
            value = pattern.match(Cursor(items.at(place), matters=is_present))
            if key in self.optional:
                check, values = any_of(~is_present, value.fills_buffer), choose_values([is_present], [value.values, {}])
            else:
                check, values = value.fills_buffer, value.values
            found = found.then(Match(found.end, [check], values))
        return found


class Instance(Pattern):
    """A contract instance whose storage holds these keys, among others."""

    def __init__(self, entries: Mapping[Any, object]) -> None:
        self._written, self.storage = entries, Map({**entries, ...: ...})
        self.required_keys = [key for key in self.storage.entries if key not in self.storage.optional]

    def form(self) -> object:
        return Call("Instance", self.storage)

    def spelling(self) -> object:
        return Call("Instance", self._written)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(Tag.INSTANCE)])

    def match(self, at: Cursor) -> Match:
        flag = after_executable(at + 4)
        header = Match(flag + 4, [Expect(at, words(Tag.INSTANCE)), Expect(flag, words(1))])
        # An instance is large, and looking for a key's bytes costs far less than splitting its Map.
        header.checks += [call("position", at.buffer, key.data) > 0 for key in self.required_keys]
        filled = header.then(self.storage.search(header.end.only_if(header.fits)))
        if self.required_keys:
            return filled
        # With its last key, an instance loses its Map.
        return first_fit([filled, Match(flag + 4, [Expect(at, words(Tag.INSTANCE)), Expect(flag, words(0))])])


class _Fields(Declared, dict[Any, Any]):
    def form(self) -> object:
        return dict(self)

    def spelling(self) -> object:
        is_unchanged = all(isinstance(column, Column) and column.name == key for key, column in self.items())
        return Call("fields", *self.values()) if is_unchanged else dict(self)


def fields(*columns: Column) -> dict[Any, Any]:
    """A Map whose keys are the columns' own names."""
    for column in columns:
        if not isinstance(column, Column) or not column.name:
            raise PatternError(f"expected the columns of a table in fields(…), found {column!r}")
    keys = constant_keys((column.name, column) for column in columns)
    return _Fields({key.value: column for key, column in keys.items()})
