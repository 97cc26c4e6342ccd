"""Patterns for single values: constants, alternatives, and what Bytes can hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeAlias

from sidx_decoders.sql.expr import EMPTY, NULL, Expr, any_of, call, choose, when
from sidx_decoders.stellar.scval.base import Pattern
from sidx_decoders.stellar.scval.columns import Address, Column, Error, String, Symbol
from sidx_decoders.stellar.scval.wire import Cursor, Match, PatternError, Tag, Value, Values, join_values, padded, words

Shape: TypeAlias = Pattern | type[Column] | str | Sequence[Any] | Mapping[Any, Any] | None
"""A pattern, or its short form: text is a Symbol, None is Void, a list is a Vec and a dict is a Map."""


def as_pattern(shape: object, step: str = "") -> Pattern:
    """`step` says where the shape stands, for an error's path."""
    from sidx_decoders.stellar.scval.containers import Map, Vec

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


class Exactly(Pattern):
    """One value, given as XDR."""

    def __init__(self, xdr: bytes, spelling: str) -> None:
        self.xdr, self._spelling = xdr, spelling

    def __repr__(self) -> str:
        return self._spelling

    @property
    def literals(self) -> tuple[bytes, ...]:
        return (self.xdr,)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset(self.literals)

    def match(self, at: Cursor) -> Match:
        return Match(at.buffer_end, [at.buffer.eq(self.xdr)]) if at.is_whole_buffer else Match(at).expecting(self.xdr)


class Const(Exactly):
    """One value of a type, `Const(U32, 0)`, or a shape that holds only constants, `Const(["Admin"])`."""

    rank: tuple[int, Any]
    """The order in which the host sorts a Map's keys: by type, and then by content."""

    def __init__(self, wire_type: "type[Column] | Shape", value: int | str | bytes | None = None) -> None:
        self.value = value
        if value is None:
            pattern = as_pattern(wire_type)
            xdr, self.rank = _encoded(pattern)
            super().__init__(xdr, repr(pattern))
            return
        if not (isinstance(wire_type, type) and issubclass(wire_type, Column)):
            raise PatternError(f"expected a type before the value, as in Const(U32, 0), found {wire_type!r}")
        spelling = repr(value) if wire_type is Symbol else f"Const({wire_type.__name__}, {value!r})"
        super().__init__(wire_type().encode(value), spelling)
        self.rank = (wire_type.tag, self.xdr if issubclass(wire_type, Address | Error) else value)


def _encoded(pattern: Pattern) -> tuple[bytes, tuple[int, Any]]:
    """The XDR and the rank of the one value that fits a pattern."""
    from sidx_decoders.stellar.scval.containers import Map, Vec

    match pattern:
        case Const():
            return pattern.xdr, pattern.rank
        case Exactly():
            return pattern.xdr, (int.from_bytes(pattern.xdr), 0)
        case Vec() if not (pattern.items.optional or pattern.items.rest):
            tag, count, parts = Tag.VEC, len(pattern.items.fixed), pattern.items.fixed
        case Map() if not (pattern.optional or pattern.is_open):
            tag, count, parts = Tag.MAP, len(pattern.entries), list(chain(*pattern.entries.items()))
        case _:
            raise PatternError(f"expected a constant, such as text, Const(U32, 0) or a tuple of them, found {pattern}")
    encoded = [_encoded(part) for part in parts]
    return words(tag, 1, count) + b"".join(xdr for xdr, _ in encoded), (tag, [rank for _, rank in encoded])


class Str(Const):
    """One String. Plain text in a pattern is a Symbol."""

    def __init__(self, text: str) -> None:
        super().__init__(String, text)
        self._spelling = f"Str({text!r})"


VOID = Exactly(words(Tag.VOID), "None")
INSTANCE_KEY = Exactly(words(Tag.INSTANCE_KEY), "INSTANCE_KEY")
ABSENT = Exactly(b"", "ABSENT")
"""The value of a storage entry that is not there. No other pattern fits it."""


class OneOf(Pattern):
    """One of several Symbols or `Str`s, whose text goes to `column`. A dict maps each to the value to store."""

    def __init__(self, column: Column, *options: "str | Str | Mapping[Any, Any]") -> None:
        self.column = column
        listed = constant_keys(
            chain(*(option.items() if isinstance(option, Mapping) else [(option, ...)] for option in options))
        )
        self.options = {key: key.value if stored is ... else stored for key, stored in listed.items()}
        if not isinstance(column, Column) or not self.options:
            raise PatternError(f"expected a column and its values, found {self}")

    def __repr__(self) -> str:
        options = (
            f"{key}" if key.value == stored else f"{{{key}: {stored!r}}}" for key, stored in self.options.items()
        )
        return f"OneOf({self.column!r}, {', '.join(options)})"

    @property
    def literals(self) -> tuple[bytes, ...]:
        return tuple(option.xdr for option in self.options)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset(self.literals)

    def match(self, at: Cursor) -> Match:
        stored = [self.column.item.constant(value) for value in self.options.values()]
        if not at.is_whole_buffer:
            arms = [option.match(at) for option in self.options]
            return first_fit(
                [replace(arm, values=self.column.bind(value)) for arm, value in zip(arms, stored, strict=True)]
            )
        # On a dictionary-encoded topic, these run once for each distinct value and not for each row.
        value = call("transform", at.buffer, self.literals, call("array", *stored), stored[0])
        return Match(at.buffer_end, [at.buffer.is_in(self.literals)], self.column.bind(value))


def constant_keys(entries: Iterable[tuple[object, Any]]) -> dict[Const, Any]:
    """The entries, by their keys as constants. Two spellings of one key are refused."""
    keyed: dict[Const, Any] = {}
    for key, value in entries:
        pattern = as_pattern(key)
        constant = pattern if isinstance(pattern, Const) else Const(pattern)
        if any(constant.xdr == earlier.xdr for earlier in keyed):
            raise PatternError(f"expected each key once, found {constant} twice")
        keyed[constant] = value
    return keyed


class Either(Pattern):
    """The first of several shapes that fits. Columns that it does not hold are NULL."""

    def __init__(self, *shapes: Shape) -> None:
        self.arms = [as_pattern(shape, f"|{number}") for number, shape in enumerate(shapes)]

    def __repr__(self) -> str:
        return f"Either({', '.join(map(repr, self.arms))})"

    @property
    def literals(self) -> tuple[bytes, ...] | None:
        listed = [arm.literals for arm in self.arms]
        return None if None in listed else tuple(xdr for each in listed for xdr in each or ())

    def prefixes(self) -> frozenset[bytes]:
        return frozenset().union(*(arm.prefixes() for arm in self.arms))

    def match(self, at: Cursor) -> Match:
        arms: list[Match] = []
        for arm in self.arms:
            arms.append(arm.match(at.only_if(~any_of(*(earlier.fits for earlier in arms)))))
        found = first_fit(arms)
        return replace(found, end=replace(found.end, matters=at.matters))


class OrVoid(Either):
    """A value, or Void, which gives NULL."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, None)


def first_fit(arms: Sequence[Match]) -> Match:
    conditions = [arm.fits for arm in arms]
    ends = [call("toInt64", arm.end.offset) for arm in arms]
    end = arms[0].end
    if len(set(ends)) > 1:
        end = end.moved_to(choose(zip(conditions[:-1], ends, strict=False), ends[-1]))
    return Match(end, [any_of(*conditions)], choose_values(conditions, [arm.values for arm in arms]))


def choose_values(conditions: Sequence[Expr], arms: Sequence[Values]) -> Values:
    """The values of the first arm whose condition holds, or else of the last."""
    chosen: Values = {}
    for column in dict.fromkeys(column for arm in arms for column in arm):
        found = [arm[column] for arm in arms if column in arm]
        if len({len(value.lists) for value in found}) > 1:
            raise PatternError(
                f"expected {column} inside as many lists in each alternative, found it at different depths"
            )
        absent = EMPTY if found[0].lists else NULL
        options = [arm[column].expr if column in arm else absent for arm in arms]
        is_missing = any(value.may_be_missing for value in found) or (len(found) < len(arms) and absent is NULL)
        expr = choose(zip(conditions[: len(arms) - 1], options, strict=False), options[-1])
        chosen[column] = Value(expr, found[0].lists, is_missing)
    return chosen


class Both(Pattern):
    """One value read in several ways, such as whole and in parts."""

    def __init__(self, *shapes: Shape) -> None:
        self.readings = [as_pattern(shape, f"&{number}") for number, shape in enumerate(shapes)]

    def __repr__(self) -> str:
        return f"Both({', '.join(map(repr, self.readings))})"

    def prefixes(self) -> frozenset[bytes]:
        return self.readings[-1].prefixes()

    def match(self, at: Cursor) -> Match:
        found = Match(at)
        for reading in self.readings:
            found = found.then(reading.match(at))
        return found


class With(Pattern):
    """A shape, and constants for the rows in which it is found. Useful in an arm of `Either`."""

    def __init__(self, shape: Shape, constants: Mapping[Column, object]) -> None:
        self.pattern, self.constants = as_pattern(shape), dict(constants)

    def __repr__(self) -> str:
        return f"With({self.pattern}, {self.constants})"

    @property
    def literals(self) -> tuple[bytes, ...] | None:
        return self.pattern.literals

    def prefixes(self) -> frozenset[bytes]:
        return self.pattern.prefixes()

    def match(self, at: Cursor) -> Match:
        found = self.pattern.match(at)
        return replace(found, values=join_values(found.values, constant_values(self.constants)))


def constant_values(constants: Mapping[Column, object]) -> Values:
    return {
        column: Value(NULL, may_be_missing=True) if value is None else Value(column.item.constant(value))
        for column, value in constants.items()
    }


class _InsideBytes(Pattern):
    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(Tag.BYTES)])

    def match(self, at: Cursor) -> Match:
        size, start = (at + 4).word(), (at + 8).followed()
        header = Match(at).expecting(words(Tag.BYTES))
        found = header.then(self.match_content(start.only_if(header.fits), start + size))
        return Match(at + 8 + padded(size), found.checks, found.values)

    def match_content(self, at: Cursor, limit: Cursor) -> Match:
        raise NotImplementedError


class Nested(_InsideBytes):
    """Bytes that hold the XDR of another SCVal."""

    def __init__(self, shape: Shape) -> None:
        self.pattern = as_pattern(shape)

    def __repr__(self) -> str:
        return f"Nested({self.pattern})"

    def match_content(self, at: Cursor, limit: Cursor) -> Match:
        return _ending_at(limit, self.pattern.match(at))


class Packed(_InsideBytes):
    """Bytes that hold big-endian fields, back to back.

    A `String` has a 4-byte length before it. `Bytes` with no size take the rest, and so does a `Packed` field,
    alone or in an `Either` or `Both`. `Const(Bytes, …)` is a field that must hold those bytes.
    """

    def __init__(self, *fields: Shape) -> None:
        self.fields = [as_pattern(field, f"[{number}]") for number, field in enumerate(fields)]

    def __repr__(self) -> str:
        return f"Packed({', '.join(map(repr, self.fields))})"

    def match_content(self, at: Cursor, limit: Cursor) -> Match:
        found = Match(at)
        for field in self.fields:
            found = found.then(_match_packed(field, found.end, limit))
        return _ending_at(limit, found)


def _match_packed(field: Pattern, at: Cursor, limit: Cursor) -> Match:
    match field:
        case Column():
            found, raw = field.read_packed(at, limit)
            return replace(found, values=field.bind(raw))
        case Const(value=bytes() as data):
            return Match(at).expecting(data)
        case Packed():
            return field.match_content(at, limit)
        case Either():
            return first_fit([_match_packed(arm, at, limit) for arm in field.arms])
        case Both():
            found = Match(at)
            for reading in field.readings:
                found = found.then(_match_packed(reading, at, limit))
            return found
    raise PatternError(f"expected a column, Packed, Either or Both as a packed field, found {field}")


def _ending_at(limit: Cursor, found: Match) -> Match:
    return found.then(Match(limit, [] if found.end == limit else [found.end.offset.eq(limit.offset)]))


@dataclass(frozen=True)
class Maybe:
    """Something that may be absent: a Map's value, a Vec's or the topics' last items, or a step of a sequence."""

    inner: Any

    def __repr__(self) -> str:
        return f"Maybe({self.inner!r})"


def if_present(is_present: Expr, found: Match, start: Cursor) -> Match:
    """`found` where `is_present` holds. Elsewhere nothing is checked, read or passed."""
    end = start.moved_to(when(is_present, call("toInt64", found.end.offset), call("toInt64", start.offset)))
    return Match(end, [any_of(~is_present, found.fits)], choose_values([is_present], [found.values, {}]))
