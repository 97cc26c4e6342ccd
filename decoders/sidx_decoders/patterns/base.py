"""What a pattern is, what it finds, and the columns that receive what it finds."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from sidx_decoders.patterns.cursor import Cursor, Expect
from sidx_decoders.patterns.forms import Call, Declared, Reference
from sidx_decoders.sql.expr import EMPTY, FALSE, NULL, TRUE, Expr, all_of, any_of, call, choose, length, when


class PatternError(ValueError):
    """A pattern that cannot be meant. `path` leads from the whole pattern to the faulty part."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.problem, self.path = problem, path

    def within(self, step: str) -> "PatternError":
        return PatternError(self.problem, step + self.path)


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
        if self.end.is_skipped:
            return FALSE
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


def if_present(is_present: Expr, found: Match, start: Cursor) -> Match:
    """`found` where `is_present` holds. Elsewhere nothing is checked, read or passed."""
    end = start.moved_to(when(is_present, call("toInt64", found.end.offset), call("toInt64", start.offset)))
    return Match(end, [any_of(~is_present, found.fits)], choose_values([is_present], [found.values, {}]))


class Pattern(Declared):
    """A picture of one value."""

    @abstractmethod
    def match(self, at: Cursor) -> Match:
        """The SQL that reads a value of this shape."""

    @abstractmethod
    def prefixes(self) -> frozenset[bytes]:
        """Every value that fits starts with one of these."""

    @property
    def literals(self) -> tuple[bytes, ...] | None:
        """The bytes of all values that fit, where the pattern lists them."""
        return None

    @property
    def alternatives(self) -> list["Pattern"]:
        """Patterns that between them fit what this one does."""
        return [self]

    def starts_like(self, other: "Pattern") -> bool:
        return any(a.startswith(b) or b.startswith(a) for a in self.prefixes() for b in other.prefixes())

    def may_overlap(self, other: "Pattern") -> bool:
        """False only if no value can fit both."""
        return any(a.meets(b) and b.meets(a) for a in self.alternatives for b in other.alternatives)

    def meets(self, other: "Pattern") -> bool:
        """This pattern's half of `may_overlap`, for two that have no alternatives."""
        return self.starts_like(other)


class Column(Pattern):
    """A typed field of a table, and the pattern of one value for it. Outside a table it only checks a type.

    `optional` allows NULL. With `sql`, the column is computed from the row's earlier columns and not read.
    """

    base_type: str
    depth = 0  # Dimensions, for an array.
    is_address = False
    codec = ""  # How its values are compressed, where the usual quick way does poorly.

    def __init__(self, doc: str = "", *, optional: bool = False, sql: str | None = None) -> None:
        self.doc, self.optional, self.sql = doc, optional, sql
        self.name = self.attribute = self.table_name = ""
        self.owner: type | None = None

    def __set_name__(self, owner: type, attribute: str) -> None:
        if self.owner is None:  # A second name is a mistake, which its table reports.
            self.owner, self.name, self.attribute = owner, attribute.removesuffix("_"), attribute

    def form(self) -> object:
        return Call("column", self.table_name, self.name, self.wire_type) if self.owner else self.wire_type

    def spelling(self) -> object:
        return Reference(f"{self.owner.__name__}.{self.attribute}") if self.owner else self.wire_type

    @property
    def wire_type(self) -> object:
        """What the column reads, as data."""
        return type(self)

    @property
    def sql_type(self) -> str:
        return f"Nullable({self.base_type})" if self.optional else self.base_type

    @property
    def stored_type(self) -> str:
        return self.sql_type

    @property
    def item(self) -> "Column":
        """The type of the values that the column holds, inside any arrays."""
        return self

    @property
    def absent(self) -> Expr:
        """What a parser that does not read the column puts in it."""
        return NULL

    def sent_as(self, wire_type: "Column | type[Column]") -> Pattern:
        """This column, read from another type: an integer of another width, or anything as text."""
        return SentAs(self, wire_type() if isinstance(wire_type, type) else wire_type)

    def match(self, at: Cursor) -> Match:
        found, raw = self.read(at)
        return Match(found.end, found.checks, self.bind(raw))

    def bind(self, raw: Expr) -> dict["Column", Value]:
        if self.owner is None and self.sql is not None:
            raise PatternError(f"expected `sql=` on a column of a table, found it on a bare {self}")
        return {self: Value(raw)} if self.owner else {}

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([b""])

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        """The checks, and the value in the cheap form that `finish` completes once parsers are united."""
        raise PatternError(f"expected a column to read, found {self}")

    def read_as(self, wire: "Column", at: Cursor) -> tuple[Match, Expr]:
        """Like `read`, from a value of another type."""
        raise PatternError("expected an integer sent as another, or a text column")

    def finish(self, raw: Expr) -> Expr:
        return raw

    def constant(self, value: object) -> Expr:
        """A Python value in the form that `read` gives."""
        raise self.refusal(value, "no constant")

    def refusal(self, value: object, expected: str) -> PatternError:
        return PatternError(f"expected {expected} for {self}, found {value!r}")


class SentAs(Pattern):
    def __init__(self, column: Column, wire: Column) -> None:
        self.column, self.wire = column, wire

    def form(self) -> object:
        return Call("sent_as", self.column, self.wire.wire_type)

    def spelling(self) -> object:
        return Call("sent_as", self.wire.wire_type, subject=self.column)

    def prefixes(self) -> frozenset[bytes]:
        return self.wire.prefixes()

    def match(self, at: Cursor) -> Match:
        try:
            found, raw = self.column.item.read_as(self.wire, at)
        except PatternError as error:
            raise PatternError(f"{error}, found {self}") from None
        return Match(found.end, found.checks, self.column.bind(raw))
