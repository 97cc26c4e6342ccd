"""Patterns that are made of other patterns. A chain's subclasses also take Python's literals in their place."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from sidx_decoders.patterns.base import (
    Column,
    Match,
    Pattern,
    PatternError,
    Value,
    Values,
    first_fit,
    if_present,
    join_values,
)
from sidx_decoders.patterns.columns import Integer
from sidx_decoders.patterns.cursor import Cursor
from sidx_decoders.patterns.forms import Call, Declared, Reference
from sidx_decoders.sql.expr import NULL, Expr, any_of, call

Shape: TypeAlias = Pattern | type[Column] | str | Sequence[Any] | Mapping[Any, Any] | None
"""A pattern, or a Python literal that a chain takes for one."""


class Exactly(Pattern):
    """One value, given as its bytes."""

    def __init__(self, data: bytes, form: object) -> None:
        self.data, self._form = data, form

    def form(self) -> object:
        return self._form

    @property
    def literals(self) -> tuple[bytes, ...]:
        return (self.data,)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset(self.literals)

    def match(self, at: Cursor) -> Match:
        return Match(at.buffer_end, [at.buffer.eq(self.data)]) if at.is_whole_buffer else Match(at).expecting(self.data)


class _Absent(Exactly):
    def meets(self, other: Pattern) -> bool:
        return other is self


ABSENT = _Absent(b"", Reference("ABSENT"))
"""The value of a storage entry that is not there. No other pattern fits it."""


@dataclass(frozen=True, repr=False)
class Maybe(Declared):
    """Something that may be absent: a Map's value, a Vec's or the topics' last items, or a step of a sequence."""

    inner: Any

    def form(self) -> object:
        return Call("Maybe", self.inner)


class Either(Pattern):
    """The first of several patterns that fits. Columns that it does not hold are NULL."""

    def __init__(self, *arms: Pattern) -> None:
        self.arms = list(arms)

    def form(self) -> object:
        return Call("Either", *self.arms)

    @property
    def alternatives(self) -> list[Pattern]:
        return [each for arm in self.arms for each in arm.alternatives]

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


class Both(Pattern):
    """One value read in several ways, such as whole and in parts."""

    def __init__(self, *readings: Pattern) -> None:
        self.readings = list(readings)

    def form(self) -> object:
        return Call("Both", *self.readings)

    def prefixes(self) -> frozenset[bytes]:
        return self.readings[-1].prefixes()

    def match(self, at: Cursor) -> Match:
        found = Match(at)
        for reading in self.readings:
            found = found.then(reading.match(at))
        return found


class With(Pattern):
    """A pattern, and constants for the rows in which it is found."""

    def __init__(self, pattern: Pattern, constants: Mapping[Column, object]) -> None:
        self.pattern, self.constants = pattern, dict(constants)

    def form(self) -> object:
        return Call("With", self.pattern, self.constants)

    @property
    def alternatives(self) -> list[Pattern]:
        return self.pattern.alternatives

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


class Rest(Declared):
    """All remaining items of a list. Each is one value for each of the `parts`, in turn."""

    def __init__(self, *parts: Pattern, index: Column | None = None, count: Column | None = None) -> None:
        self.parts, self.index, self.count = parts, index, count
        for option, column in [("index", index), ("count", count)]:
            if column is not None and not (isinstance(column, Column) and isinstance(column.item, Integer)):
                raise PatternError(f"expected a U32 column as `{option}=`, found {column!r}")

    def form(self) -> object:
        return self.called("Rest")

    def called(self, function: str) -> Call:
        return Call(function, *self.parts, index=self.index, count=self.count)

    @abstractmethod
    def match(self, at: Cursor, count: Expr) -> Match:
        """The SQL that reads so many items."""


def match_in_turn(patterns: Sequence[Pattern], at: Cursor, is_followed: bool = False) -> Match:
    found = Match(at)
    for number, pattern in enumerate(patterns, 1):
        here = replace(found.end, is_last=at.is_last, matters=at.matters)
        found = found.then(pattern.match(here.followed(is_followed or number < len(patterns))))
    return found


class Items(Declared):
    """The positional items of a list or of an event's topics: fixed ones, then `Maybe`s, then a `Rest`."""

    def __init__(self, shapes: Sequence[object], as_pattern: Callable[[object, str], Pattern]) -> None:
        self.fixed: list[Pattern] = []
        self.optional: list[Pattern] = []
        self.rest: Rest | None = None
        for number, shape in enumerate(shapes):
            if self.rest or (self.optional and not isinstance(shape, Maybe | Rest)):
                raise PatternError(f"expected Maybe(…) and Rest(…) last, found {shape!r} after one", f"[{number}]")
            if isinstance(shape, Rest):
                self.rest = shape
            elif isinstance(shape, Maybe):
                self.optional.append(as_pattern(shape.inner, f"[{number}]"))
            else:
                self.fixed.append(as_pattern(shape, f"[{number}]"))

    def form(self) -> list[object]:
        return [*self.fixed, *map(Maybe, self.optional), *filter(None, [self.rest])]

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

    def starts_like(self, other: "Items") -> bool:
        """Whether both allow some length, and each of the items that both then name starts alike."""
        fewest = max(self.counts.start, other.counts.start)
        pairs = zip((self.fixed + self.optional)[:fewest], other.fixed + other.optional, strict=False)
        return fewest in self.counts and fewest in other.counts and all(a.starts_like(b) for a, b in pairs)

    def may_overlap(self, other: "Items") -> bool:
        """False only if no list can fit both."""
        fewest = max(self.counts.start, other.counts.start)
        has_count = fewest in self.counts and fewest in other.counts
        return has_count and all(self._at(place).may_overlap(other._at(place)) for place in range(fewest))

    def _at(self, place: int) -> Pattern:
        declared = self.fixed + self.optional
        if place < len(declared) or not self.rest:
            return declared[place]
        return self.rest.parts[(place - len(declared)) % len(self.rest.parts)]


class Picture(NamedTuple):
    """The patterns of one whole input."""

    topics: Items
    data: Pattern
    before: Pattern | None = None
    """A second value, where it is asked for: what a storage entry held, or what an invocation returned."""
