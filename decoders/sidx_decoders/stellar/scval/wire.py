"""Places in XDR bytes, and what a pattern finds there. No read can throw: past the end there are no bytes."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING

from sidx_decoders.sql.expr import TRUE, Expr, Operand, all_of, call, length, lift

if TYPE_CHECKING:
    from sidx_decoders.stellar.scval.columns import Column

Tag = IntEnum(
    "Tag",
    "BOOL VOID ERROR U32 I32 U64 I64 TIMEPOINT DURATION U128 I128 U256 I256 BYTES STRING SYMBOL VEC MAP ADDRESS "
    "INSTANCE INSTANCE_KEY NONCE_KEY EXECUTABLE_TAG",
    start=0,
)


def words(*values: int) -> bytes:
    return b"".join(value.to_bytes(4, "big") for value in values)


class PatternError(ValueError):
    """A pattern that cannot be meant. `path` leads from the whole pattern to the faulty part."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.problem, self.path = problem, path

    def within(self, step: str) -> "PatternError":
        return PatternError(self.problem, step + self.path)


@dataclass(frozen=True)
class Cursor:
    """A place in a buffer: a computed offset, if any, plus a constant one."""

    buffer: Expr
    computed: Expr | None = None
    constant: int = 0
    is_last: bool = True  # Nothing may follow the value here, so its size need not be worked out.
    is_guessed: bool = False  # The buffer was cut where an item seemed to end, so even its last value is measured.
    matters: Expr = TRUE  # Loops are skipped in rows where this is false.

    def __add__(self, size: Expr | int) -> "Cursor":
        if isinstance(size, int):
            return replace(self, constant=self.constant + size)
        return replace(self, computed=size if self.computed is None else self.computed + size)

    def moved_to(self, offset: Expr) -> "Cursor":
        return replace(self, computed=offset, constant=0)

    def followed(self, is_followed: bool = True) -> "Cursor":
        return replace(self, is_last=self.is_last and not is_followed)

    def only_if(self, condition: Expr) -> "Cursor":
        return replace(self, matters=all_of(self.matters, condition))

    @property
    def offset(self) -> Expr:
        return lift(self.constant) if self.computed is None else self.computed + self.constant

    @property
    def is_whole_buffer(self) -> bool:
        return self.is_last and self.computed is None and self.constant == 0

    @property
    def buffer_end(self) -> "Cursor":
        return self.moved_to(length(self.buffer))

    def take(self, size: Operand) -> Expr:
        return call("substring", self.buffer, (self + 1).offset, size)

    def rest(self) -> Expr:
        return self.buffer if self.is_whole_buffer else call("substring", self.buffer, (self + 1).offset)

    def integer(self, sql_type: str, size: int) -> Expr:
        value = call(f"reinterpretAs{sql_type}", self.take(size))
        return value if size == 1 else call("byteSwap", value)

    def word(self) -> Expr:
        return self.integer("UInt32", 4)

    def distance_to(self, end: "Cursor") -> Expr:
        if end.computed is self.computed:
            return lift(end.constant - self.constant)
        return end.offset - (self.constant if self.computed is None else self.offset)


def padded(size: Expr) -> Expr:
    return call("bitAnd", size + 3, 2**34 - 4)


@dataclass(frozen=True)
class Expect:
    """A check for known bytes. Neighbouring ones are joined into one comparison."""

    at: Cursor
    data: bytes

    def is_continued_by(self, other: "Expect") -> bool:
        end = self.at + len(self.data)
        return (end.buffer, end.computed, end.constant) == (other.at.buffer, other.at.computed, other.at.constant)

    @property
    def condition(self) -> Expr:
        return self.at.take(len(self.data)).eq(self.data)


@dataclass(frozen=True)
class Value:
    """What was read for a column. It is an array of one dimension for each list that the column stands in."""

    expr: Expr
    lists: tuple[Hashable, ...] = ()
    may_be_missing: bool = False


Values = dict["Column", Value]


@dataclass
class Match:
    """The checks that bytes must pass to fit a pattern, where they end, and the values in them."""

    end: Cursor
    checks: list[Expr | Expect] = field(default_factory=list)
    values: Values = field(default_factory=dict)

    def then(self, following: "Match") -> "Match":
        return Match(following.end, self.checks + following.checks, join_values(self.values, following.values))

    def expecting(self, data: bytes) -> "Match":
        return self.then(Match(self.end + len(data), [Expect(self.end, data)]))

    @property
    def fits(self) -> Expr:
        joined: list[Expr | Expect] = []
        for check in self.checks:
            last = joined[-1] if joined else None
            if isinstance(last, Expect) and isinstance(check, Expect) and last.is_continued_by(check):
                joined[-1] = Expect(last.at, last.data + check.data)
            else:
                joined.append(check)
        return all_of(*(check.condition if isinstance(check, Expect) else check for check in joined))

    @property
    def fills_buffer(self) -> Expr:
        size = length(self.end.buffer)
        return all_of(self.fits, TRUE if self.end.offset is size else size.eq(self.end.offset))


def join_values(first: Values, second: Values) -> Values:
    if repeated := [column for column in second if column in first]:
        raise PatternError(f"expected each column once, found {repeated[0]} twice")
    return first | second
