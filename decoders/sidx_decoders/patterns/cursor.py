"""Places in a buffer of bytes, as SQL. No read can throw: past the end there are no bytes."""

from dataclasses import dataclass, replace

from sidx_decoders.sql.expr import FALSE, TRUE, Expr, Operand, all_of, call, length, lift

SMALL = 4096
"""In bytes. An input up to this size may be read in a way that is quicker to plan, and slow on large ones."""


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
        if self.is_skipped:
            return self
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
    def is_skipped(self) -> bool:
        """Whether no row is read here. A match then only tells its columns, so any SQL will do."""
        return self.matters is FALSE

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
        if self.at.offset is lift(0):
            return call("startsWith", self.at.buffer, self.data)
        return self.at.take(len(self.data)).eq(self.data)
