"""Columns. Each gives an SCVal type, a ClickHouse type and a comment, and is the pattern of one such value."""

import re
from abc import abstractmethod
from typing import ClassVar

from sidx_decoders.errors import WireError
from sidx_decoders.sql.expr import EMPTY, NULL, TRUE, Expr, all_of, any_of, array_map, call, cast, lift
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.addresses import encode_strkey
from sidx_decoders.stellar.scval.base import Pattern
from sidx_decoders.stellar.scval.skip import address_size, value_size
from sidx_decoders.stellar.scval.wire import Cursor, Expect, Match, PatternError, Tag, Value, padded, words
from sidx_decoders.stellar.strkey import ADDRESS_KINDS


class Column(Pattern):
    """A typed field of a table. Outside a table it checks a value's type and keeps nothing.

    `optional` allows NULL. With `sql`, the column is computed from the row's earlier columns and not read.
    """

    tag: ClassVar[Tag]
    base_type: str
    depth = 0  # Dimensions, for an array.

    def __init__(self, doc: str = "", *, optional: bool = False, sql: str | None = None) -> None:
        self.doc, self.optional, self.sql = doc, optional, sql
        self.name = ""
        self.owner: type | None = None

    def __set_name__(self, owner: type, attribute: str) -> None:
        if self.owner is None:  # A second name is a mistake, which its table reports.
            self.owner, self.name = owner, attribute.removesuffix("_")

    def __repr__(self) -> str:
        return f"{self.owner.__name__}.{self.name}" if self.owner else self.wire_type

    @property
    def wire_type(self) -> str:
        return type(self).__name__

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
        return _SentAs(self, wire_type() if isinstance(wire_type, type) else wire_type)

    def match(self, at: Cursor) -> Match:
        found, raw = self.read(at)
        return Match(found.end, found.checks, self.bind(raw))

    def bind(self, raw: Expr) -> dict["Column", Value]:
        if self.owner is None and self.sql is not None:
            raise PatternError(f"expected `sql=` on a column of a table, found it on a bare {self}")
        return {self: Value(raw)} if self.owner else {}

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(self.tag)])

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        """The checks, and the value in the cheap form that `finish` completes once parsers are united."""
        found, raw = self.read_payload(at + 4)
        return Match(found.end, [Expect(at, words(self.tag)), *found.checks]), raw

    @abstractmethod
    def read_payload(self, at: Cursor) -> tuple[Match, Expr]: ...

    def read_packed(self, at: Cursor, limit: Cursor) -> tuple[Match, Expr]:
        """Read the value as a field of packed bytes that end at `limit`: no tag and no padding."""
        return self.read_payload(at)

    def finish(self, raw: Expr) -> Expr:
        return raw

    def constant(self, value: object) -> Expr:
        """A Python value in the form that `read` gives."""
        raise self.refusal(value, "no constant")

    def encode(self, value: object) -> bytes:
        """A Python value as an SCVal."""
        raise self.refusal(value, "a text, an integer or an address to compare with")

    def refusal(self, value: object, expected: str) -> PatternError:
        return PatternError(f"expected {expected} for {self}, found {value!r}")


class Bool(Column):
    tag, base_type = Tag.BOOL, "Bool"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return Match(at + 4, [at.word() <= 1]), call("toBool", at.word().eq(1))

    def constant(self, value: object) -> Expr:
        if not isinstance(value, bool):
            raise self.refusal(value, "True or False")
        return lift(value)

    def encode(self, value: object) -> bytes:
        return words(self.tag, self.constant(value) is TRUE)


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

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return Match(at + self.size), at.integer(self.base_type, self.size)

    def constant(self, value: object) -> Expr:
        return cast(str(self._checked(value)), self.base_type)

    def encode(self, value: object) -> bytes:
        return words(self.tag) + self._checked(value).to_bytes(self.size, "big", signed=self.is_signed)

    def _checked(self, value: object) -> int:
        if type(value) is not int or value not in self.bounds:
            raise self.refusal(value, f"an integer that fits {self.base_type}")
        return value


class U32(Integer):
    tag, base_type = Tag.U32, "UInt32"


class I32(Integer):
    tag, base_type = Tag.I32, "Int32"


class U64(Integer):
    tag, base_type = Tag.U64, "UInt64"


class I64(Integer):
    tag, base_type = Tag.I64, "Int64"


class U128(Integer):
    tag, base_type = Tag.U128, "UInt128"


class I128(Integer):
    tag, base_type = Tag.I128, "Int128"


class U256(Integer):
    tag, base_type = Tag.U256, "UInt256"


class I256(Integer):
    tag, base_type = Tag.I256, "Int256"


class Timepoint(Integer):
    """Unix seconds. They stay an integer, since not every u64 is a date."""

    tag, base_type = Tag.TIMEPOINT, "UInt64"


class Duration(Integer):
    tag, base_type = Tag.DURATION, "UInt64"


class Nonce(Integer):
    tag, base_type = Tag.NONCE_KEY, "Int64"


class Error(Column):
    """An SCError, as its type and code in decimal: `0:7` is the contract's own error 7."""

    tag, base_type = Tag.ERROR, "String"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        kind, code = at.word(), (at + 4).word()
        is_known = any_of(kind.eq(0), all_of(kind <= 9, code <= 9))
        return Match(at + 8, [is_known]), call("concat", call("toString", kind), ":", call("toString", code))

    def encode(self, value: object) -> bytes:
        if not isinstance(value, str) or not re.fullmatch("[0-9]:[0-9]{1,9}", value):
            raise self.refusal(value, "`type:code`")
        return words(self.tag, *map(int, value.split(":")))


class String(Column):
    """Text, byte for byte: the chain does not promise UTF-8."""

    tag, base_type = Tag.STRING, "String"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return Match(at + 4 + padded(at.word())), (at + 4).take(at.word())

    def read_packed(self, at: Cursor, limit: Cursor) -> tuple[Match, Expr]:
        return Match(at + 4 + at.word()), (at + 4).take(at.word())

    def constant(self, value: object) -> Expr:
        return lift(self._checked(value))

    def encode(self, value: object) -> bytes:
        data = self._checked(value).encode()
        return words(self.tag, len(data)) + data + bytes(-len(data) % 4)

    def _checked(self, value: object) -> str:
        if not isinstance(value, str):
            raise self.refusal(value, "text")
        return value


def is_symbol(text: str) -> bool:
    return bool(re.fullmatch("[A-Za-z0-9_]{0,32}", text))


class Symbol(String):
    tag = Tag.SYMBOL

    @property
    def stored_type(self) -> str:
        return f"LowCardinality({self.sql_type})"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        found, raw = super().read_payload(at)
        return Match(found.end, [at.word() <= 32]), raw

    def encode(self, value: object) -> bytes:
        text = self._checked(value)
        if not is_symbol(text):
            raise PatternError(
                f"expected a Symbol of up to 32 letters, digits and _, found {text!r}; Str(…) is a String"
            )
        return super().encode(text)


class ExecutableTag(String):
    tag = Tag.EXECUTABLE_TAG


class Bytes(Column):
    """Bytes, as lower-case hex text. `size` fixes their number."""

    tag, base_type = Tag.BYTES, "String"

    def __init__(self, doc: str = "", *, size: int | None = None, optional: bool = False, sql: str | None = None):
        super().__init__(doc, optional=optional, sql=sql)
        self.size = size

    @property
    def wire_type(self) -> str:
        return "Bytes" if self.size is None else f"Bytes(size={self.size})"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        if self.size is None:
            return String().read_payload(at)
        return Match(at + (4 + self.size + -self.size % 4), [Expect(at, words(self.size))]), (at + 4).take(self.size)

    def read_packed(self, at: Cursor, limit: Cursor) -> tuple[Match, Expr]:
        if self.size is None:
            return Match(limit, [at.offset <= limit.offset]), at.take(call("greatest", at.distance_to(limit), 0))
        return Match(at + self.size), at.take(self.size)

    def finish(self, raw: Expr) -> Expr:
        return call("lower", call("hex", raw))

    def constant(self, value: object) -> Expr:
        if not isinstance(value, bytes):
            raise self.refusal(value, "bytes")
        return lift(value)

    def encode(self, value: object) -> bytes:
        if not isinstance(value, bytes):
            raise self.refusal(value, "bytes")
        return words(self.tag, len(value)) + value + bytes(-len(value) % 4)


class Address(Column):
    """An address of any kind, as a strkey."""

    tag, base_type = Tag.ADDRESS, "String"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        kind = (at + 3).integer("UInt8", 1)
        is_union = kind.is_in(number for number, each in enumerate(ADDRESS_KINDS) if each.wire_padding)
        is_known = all_of(kind < len(ADDRESS_KINDS), any_of(~is_union, Expect(at + 4, bytes(4)).condition))
        return Match(at + address_size(kind), [Expect(at, bytes(3)), is_known]), at.take(address_size(kind))

    def finish(self, raw: Expr) -> Expr:
        return encode_strkey(raw)

    def constant(self, value: object) -> Expr:
        return lift(self.encode(value)[4:])

    def encode(self, value: object) -> bytes:
        try:
            return words(self.tag) + strkey.to_xdr(str(value))
        except WireError:
            raise self.refusal(value, "a strkey") from None


class Xdr(Column):
    """Any SCVal, as its raw XDR."""

    base_type = "String"

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([b""])

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        return self.read_payload(at)

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        if at.is_last and not at.is_guessed:
            return Match(at.buffer_end, [(at + 4).offset <= at.buffer_end.offset]), at.rest()
        size = value_size(at)
        return Match(at + size), at.take(size)


class Array(Column):
    """The values of `item` that a list holds, in one row. Where there is no list, it is empty."""

    def __init__(self, item: Column, doc: str = "", *, sql: str | None = None) -> None:
        if not isinstance(item, Column) or item.sql is not None or item.owner:
            raise PatternError(f"expected a bare type in Array, such as Array(U32()), with no `sql=`, found {item!r}")
        super().__init__(doc or item.doc, sql=sql)
        self._item = item
        self.base_type, self.depth = f"Array({item.sql_type})", item.depth + 1

    @property
    def wire_type(self) -> str:
        return f"Array({self._item.wire_type})"

    @property
    def stored_type(self) -> str:
        return f"Array({self._item.stored_type})"

    @property
    def item(self) -> Column:
        return self._item.item

    @property
    def absent(self) -> Expr:
        return EMPTY

    def prefixes(self) -> frozenset[bytes]:
        return self._item.prefixes()

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        return self._item.read(at)

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return self._item.read_payload(at)

    def finish(self, raw: Expr) -> Expr:
        return raw if self._item.finish(raw) is raw else array_map(lambda item: finished(self._item, item), raw)


def finished(column: Column, raw: Expr) -> Expr:
    """The column's final value, from what was read for it."""
    if not column.optional or column.finish(raw) is raw:
        return column.finish(raw)
    return call("arrayElementOrNull", _finished_if(call("isNotNull", raw), column, call("assumeNotNull", raw)), 1)


def _finished_if(is_wanted: Expr, column: Column, raw: Expr) -> Expr:
    """An array of the final value, or an empty one. In an `if`, the named parts would be computed for every row."""
    return array_map(column.finish, call("arrayResize", call("array", raw), is_wanted))


class _SentAs(Pattern):
    def __init__(self, column: Column, wire: Column) -> None:
        self.column, self.wire = column, wire

    def __repr__(self) -> str:
        return f"{self.column}.sent_as({self.wire.wire_type})"

    def prefixes(self) -> frozenset[bytes]:
        return self.wire.prefixes()

    def match(self, at: Cursor) -> Match:
        found, raw = self.wire.read(at)
        target = self.column.item
        if isinstance(target, Integer) and isinstance(self.wire, Integer):
            value = cast(raw, target.base_type)
            return Match(found.end, [*found.checks, value.eq(raw)], self.column.bind(value))
        if not isinstance(target, String):
            raise PatternError(f"expected an integer sent as another, or a text column, found {self}")
        final = raw if self.wire.finish(raw) is raw else _finished_if(found.fits, self.wire, raw).at(1)
        return Match(found.end, found.checks, self.column.bind(call("toString", final)))
