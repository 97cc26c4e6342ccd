"""The kinds of column that every chain has. A chain's own types add how their values are sent."""

from sidx_decoders.patterns.base import Column, Match, PatternError
from sidx_decoders.patterns.cursor import Cursor
from sidx_decoders.patterns.forms import Call
from sidx_decoders.sql.expr import EMPTY, Expr, array_map, call, cast, lift


class Plain(Column):
    """A column of a ClickHouse type that is never read from a chain, such as one of a view."""

    def __init__(self, base_type: str, doc: str = "", *, optional: bool = False) -> None:
        super().__init__(doc, optional=optional)
        self.base_type = base_type


class Integer(Column):
    @property
    def size(self) -> int:
        return int(self.base_type.rpartition("Int")[2]) // 8

    @property
    def is_signed(self) -> bool:
        return self.base_type.startswith("Int")

    @property
    def bounds(self) -> range:
        lowest = -(256**self.size // 2) if self.is_signed else 0
        return range(lowest, lowest + 256**self.size)

    def read_as(self, wire: Column, at: Cursor) -> tuple[Match, Expr]:
        if not isinstance(wire, Integer):
            return super().read_as(wire, at)
        found, raw = wire.read(at)
        value = cast(raw, self.base_type)
        return Match(found.end, [*found.checks, value.eq(raw)]), value

    def constant(self, value: object) -> Expr:
        return cast(str(self._checked(value)), self.base_type)

    def _checked(self, value: object) -> int:
        if type(value) is not int or value not in self.bounds:
            raise self.refusal(value, f"an integer that fits {self.base_type}")
        return value


class Text(Column):
    base_type = "String"

    def read_as(self, wire: Column, at: Cursor) -> tuple[Match, Expr]:
        found, raw = wire.read(at)
        final = raw if wire.finish(raw) is raw else _finished_if(found.fits, wire, raw).at(1)
        return found, call("toString", final)

    def constant(self, value: object) -> Expr:
        return lift(self._checked(value))

    def _checked(self, value: object) -> str:
        if not isinstance(value, str):
            raise self.refusal(value, "text")
        return value


class Array(Column):
    """The values of `item` that a list holds, in one row. Where there is no list, it is empty."""

    def __init__(self, item: Column, doc: str = "", *, sql: str | None = None) -> None:
        if not isinstance(item, Column) or item.sql is not None or item.owner:
            raise PatternError(f"expected a bare type in Array, such as Array(U32()), with no `sql=`, found {item!r}")
        super().__init__(doc or item.doc, sql=sql)
        self.inner = item
        self.base_type, self.depth = f"Array({item.sql_type})", item.depth + 1

    @property
    def wire_type(self) -> object:
        return Call("Array", self.inner.wire_type)

    @property
    def stored_type(self) -> str:
        return f"Array({self.inner.stored_type})"

    @property
    def item(self) -> Column:
        return self.inner.item

    @property
    def absent(self) -> Expr:
        return EMPTY

    def prefixes(self) -> frozenset[bytes]:
        return self.inner.prefixes()

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        return self.inner.read(at)

    def finish(self, raw: Expr) -> Expr:
        return raw if self.inner.finish(raw) is raw else array_map(lambda item: finished(self.inner, item), raw)


def finished(column: Column, raw: Expr) -> Expr:
    """The column's final value, from what was read for it."""
    if not column.optional or column.finish(raw) is raw:
        return column.finish(raw)
    return call("arrayElementOrNull", _finished_if(call("isNotNull", raw), column, call("assumeNotNull", raw)), 1)


def _finished_if(is_wanted: Expr, column: Column, raw: Expr) -> Expr:
    """An array of the final value, or an empty one. In an `if`, the named parts would be computed for every row."""
    return array_map(column.finish, call("arrayResize", call("array", raw), is_wanted))
