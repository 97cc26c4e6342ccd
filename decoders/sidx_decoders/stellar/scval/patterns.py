"""The patterns that have no literal: alternatives, and what Bytes can hold."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from sidx_decoders.patterns import Column, Cursor, Match, Pattern, PatternError, combinators
from sidx_decoders.patterns.base import first_fit
from sidx_decoders.patterns.combinators import Shape
from sidx_decoders.patterns.forms import Call
from sidx_decoders.sql.expr import call
from sidx_decoders.stellar.scval.columns import Scalar
from sidx_decoders.stellar.scval.containers import Const, Str, as_pattern, constant_keys
from sidx_decoders.stellar.scval.wire import Tag, padded, words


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

    def form(self) -> object:
        return Call("OneOf", self.column, self.options)

    def spelling(self) -> object:
        is_plain = all(key.value == stored for key, stored in self.options.items())
        return Call("OneOf", self.column, *self.options) if is_plain else self.form()

    @property
    def literals(self) -> tuple[bytes, ...]:
        return tuple(option.data for option in self.options)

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


class Either(combinators.Either):
    """The first of several shapes that fits. Columns that it does not hold are NULL."""

    def __init__(self, *shapes: Shape) -> None:
        super().__init__(*(as_pattern(shape, f"|{number}") for number, shape in enumerate(shapes)))


class OrVoid(Either):
    """A value, or Void, which gives NULL."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, None)

    def spelling(self) -> object:
        return Call("OrVoid", self.arms[0])


class Both(combinators.Both):
    """One value read in several ways, such as whole and in parts."""

    def __init__(self, *shapes: Shape) -> None:
        super().__init__(*(as_pattern(shape, f"&{number}") for number, shape in enumerate(shapes)))


class With(combinators.With):
    """A shape, and constants for the rows in which it is found. Useful in an arm of `Either`."""

    def __init__(self, shape: Shape, constants: Mapping[Column, object]) -> None:
        super().__init__(as_pattern(shape), constants)


class _InsideBytes(Pattern):
    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(Tag.BYTES)])

    def match(self, at: Cursor) -> Match:
        size, start = (at + 4).word(), (at + 8).followed()
        header = Match(at).expecting(words(Tag.BYTES))
        found = header.then(self.match_content(start.only_if(header.fits), start + size))
        return Match(at + 8 + padded(size), found.checks, found.values)

    @abstractmethod
    def match_content(self, at: Cursor, limit: Cursor) -> Match: ...


class Nested(_InsideBytes):
    """Bytes that hold the XDR of another SCVal."""

    def __init__(self, shape: Shape) -> None:
        self.pattern = as_pattern(shape)

    def form(self) -> object:
        return Call("Nested", self.pattern)

    def match_content(self, at: Cursor, limit: Cursor) -> Match:
        return _ending_at(limit, self.pattern.match(at))


class Packed(_InsideBytes):
    """Bytes that hold big-endian fields, back to back.

    A `String` has a 4-byte length before it. `Bytes` with no size take the rest, and so does a `Packed` field,
    alone or in an `Either` or `Both`. `Const(Bytes, …)` is a field that must hold those bytes.
    """

    def __init__(self, *fields: Shape) -> None:
        self.fields = [as_pattern(field, f"[{number}]") for number, field in enumerate(fields)]

    def form(self) -> object:
        return Call("Packed", *self.fields)

    def match_content(self, at: Cursor, limit: Cursor) -> Match:
        found = Match(at)
        for field in self.fields:
            found = found.then(_match_packed(field, found.end, limit))
        return _ending_at(limit, found)


def _match_packed(field: Pattern, at: Cursor, limit: Cursor) -> Match:
    match field:
        case Column(item=Scalar() as item):
            found, raw = item.read_packed(at, limit)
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
