"""The columns that read SCVals. Each gives an SCVal type and a ClickHouse type."""

import re
from abc import abstractmethod
from typing import ClassVar

from sidx_decoders.errors import WireError
from sidx_decoders.patterns import Column, Cursor, Integer, Match, PatternError
from sidx_decoders.patterns.columns import Text
from sidx_decoders.patterns.cursor import Expect
from sidx_decoders.patterns.forms import Call
from sidx_decoders.sql.expr import TRUE, Expr, all_of, any_of, call, lift
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.addresses import encode_strkey
from sidx_decoders.stellar.scval.skip import address_size, value_size
from sidx_decoders.stellar.scval.wire import Tag, padded, words
from sidx_decoders.stellar.strkey import ADDRESS_KINDS


class Scalar(Column):
    """A column that reads one type of SCVal: its tag, and then its payload."""

    tag: ClassVar[Tag]

    def prefixes(self) -> frozenset[bytes]:
        return frozenset([words(self.tag)])

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        found, raw = self.read_payload(at + 4)
        return Match(found.end, [Expect(at, words(self.tag)), *found.checks]), raw

    @abstractmethod
    def read_payload(self, at: Cursor) -> tuple[Match, Expr]: ...

    def read_packed(self, at: Cursor, limit: Cursor) -> tuple[Match, Expr]:
        """Read the value as a field of packed bytes that end at `limit`: no tag and no padding."""
        return self.read_payload(at)

    def encode(self, value: object) -> bytes:
        """A Python value as an SCVal."""
        raise self.refusal(value, "a text, an integer or an address to compare with")


class Bool(Scalar):
    tag, base_type = Tag.BOOL, "Bool"

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return Match(at + 4, [at.word() <= 1]), call("toBool", at.word().eq(1))

    def constant(self, value: object) -> Expr:
        if not isinstance(value, bool):
            raise self.refusal(value, "True or False")
        return lift(value)

    def encode(self, value: object) -> bytes:
        return words(self.tag, self.constant(value) is TRUE)


class _Integer(Scalar, Integer):
    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return Match(at + self.size), at.integer(self.base_type, self.size)

    def encode(self, value: object) -> bytes:
        return words(self.tag) + self._checked(value).to_bytes(self.size, "big", signed=self.is_signed)


class U32(_Integer):
    tag, base_type = Tag.U32, "UInt32"


class I32(_Integer):
    tag, base_type = Tag.I32, "Int32"


class U64(_Integer):
    tag, base_type = Tag.U64, "UInt64"


class I64(_Integer):
    tag, base_type = Tag.I64, "Int64"


class U128(_Integer):
    tag, base_type = Tag.U128, "UInt128"


class I128(_Integer):
    tag, base_type = Tag.I128, "Int128"


class U256(_Integer):
    tag, base_type = Tag.U256, "UInt256"


class I256(_Integer):
    tag, base_type = Tag.I256, "Int256"


class Timepoint(_Integer):
    """Unix seconds. They stay an integer, since not every u64 is a date."""

    tag, base_type = Tag.TIMEPOINT, "UInt64"


class Duration(_Integer):
    tag, base_type = Tag.DURATION, "UInt64"


class Nonce(_Integer):
    tag, base_type = Tag.NONCE_KEY, "Int64"


class Error(Scalar):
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


class String(Scalar, Text):
    """Text, byte for byte: the chain does not promise UTF-8."""

    tag = Tag.STRING

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        return Match(at + 4 + padded(at.word())), (at + 4).take(at.word())

    def read_packed(self, at: Cursor, limit: Cursor) -> tuple[Match, Expr]:
        return Match(at + 4 + at.word()), (at + 4).take(at.word())

    def encode(self, value: object) -> bytes:
        data = self._checked(value).encode()
        return words(self.tag, len(data)) + data + bytes(-len(data) % 4)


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


class Bytes(Scalar):
    """Bytes, as lower-case hex text. `size` fixes their number."""

    tag, base_type = Tag.BYTES, "String"

    def __init__(self, doc: str = "", *, size: int | None = None, optional: bool = False, sql: str | None = None):
        super().__init__(doc, optional=optional, sql=sql)
        self.size = size

    @property
    def wire_type(self) -> object:
        return Bytes if self.size is None else Call("Bytes", size=self.size)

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


class Address(Scalar):
    """An address of any kind, as a strkey."""

    tag, base_type = Tag.ADDRESS, "String"
    is_address = True

    def read_payload(self, at: Cursor) -> tuple[Match, Expr]:
        kind = (at + 3).integer("UInt8", 1)
        # The next word is zero in some kinds and free in the others. No word is below an unknown kind's limit of 0.
        limit = lift([1 if each.wire_padding else 2**32 for each in ADDRESS_KINDS]).at(kind + 1)
        is_known = call("reinterpretAsUInt32", (at + 4).take(4)) < limit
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


class Xdr(Scalar):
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


TYPES: dict[int, type[Scalar]] = {
    vars(each)["tag"]: each for each in list(globals().values()) if isinstance(each, type) and "tag" in vars(each)
}
"""The column for each tag that has one."""
