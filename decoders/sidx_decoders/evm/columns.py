"""The columns that read the ABI's elementary types. Padding must be what an encoder writes."""

from typing import ClassVar, TypeVar

from sidx_decoders.errors import WireError
from sidx_decoders.evm.signatures import parse_address
from sidx_decoders.patterns import Column, Cursor, Integer, Match, Pattern
from sidx_decoders.patterns.columns import Text
from sidx_decoders.patterns.cursor import Expect
from sidx_decoders.sql.expr import TRUE, Expr, call, cast, lift

WORD = 32
_SIZE = 4
"""The bytes of a word in which a length or an offset may stand. No larger one can be true."""

TYPES: dict[str, type["Elementary"]] = {}
"""By the name that a signature has for each."""


def as_hex(raw: Expr) -> Expr:
    return call("concat", "0x", call("lower", call("hex", raw)))


def read_size(at: Cursor) -> tuple[Match, Expr]:
    """A length or an offset."""
    return _after_zeros(at, _SIZE), (at + (WORD - _SIZE)).word()


def _after_zeros(at: Cursor, size: int) -> Match:
    return Match(at + WORD, [Expect(at, bytes(WORD - size))] if size < WORD else [])


class Elementary(Column):
    """A type that is no array and no tuple."""

    abi_type: ClassVar[str]
    is_dynamic: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "abi_type" in vars(cls):
            TYPES.setdefault(cls.abi_type, cls)

    def encode(self, value: object) -> bytes:
        """A Python value as a word."""
        raise self.refusal(value, "a type of one word")

    def meets(self, other: Pattern) -> bool:
        """An anonymous event's first topic may have a type that no signature fits."""
        return not other.literals or any(map(self.holds, other.literals))

    def holds(self, word: bytes) -> bool:
        return True


class Bool(Elementary):
    abi_type, base_type = "bool", "Bool"

    def holds(self, word: bytes) -> bool:
        return int.from_bytes(word) <= 1

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        last = (at + (WORD - 1)).integer("UInt8", 1)
        return _after_zeros(at, 1).then(Match(at + WORD, [last <= 1])), call("toBool", last.eq(1))

    def constant(self, value: object) -> Expr:
        if not isinstance(value, bool):
            raise self.refusal(value, "True or False")
        return lift(value)

    def encode(self, value: object) -> bytes:
        return (self.constant(value) is TRUE).to_bytes(WORD)


class Number(Elementary, Integer):
    """An integer of so many bits, in the narrowest of ClickHouse's types that holds it."""

    bits: ClassVar[int]

    @property
    def bounds(self) -> range:
        lowest = -(1 << self.bits - 1) if self.is_signed else 0
        return range(lowest, lowest + (1 << self.bits))

    def holds(self, word: bytes) -> bool:
        return int.from_bytes(word, signed=self.is_signed) in self.bounds

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        value = (at + (WORD - self.size)).integer(self.base_type, self.size)
        if not self.is_signed or self.bits == 8 * WORD:
            return _after_zeros(at, self.bits // 8), value
        word = at.integer("Int256", WORD)
        lowest, highest = (cast(str(bound), "Int256") for bound in (self.bounds[0], self.bounds[-1]))
        return Match(at + WORD, [word >= lowest, word <= highest]), value

    def _checked(self, value: object) -> int:
        if type(value) is not int or value not in self.bounds:
            raise self.refusal(value, f"an integer that fits {self.abi_type}")
        return value

    def encode(self, value: object) -> bytes:
        return self._checked(value).to_bytes(WORD, signed=self.is_signed)


class Address(Elementary):
    """An address, as `0x` and lower-case hex."""

    abi_type, base_type = "address", "String"
    is_address = True
    codec = "CODEC(ZSTD(1))"  # LZ4 cannot shorten hex.
    _SIZE = 20

    def holds(self, word: bytes) -> bool:
        return not any(word[: -self._SIZE])

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        return _after_zeros(at, self._SIZE), (at + (WORD - self._SIZE)).take(self._SIZE)

    def finish(self, raw: Expr) -> Expr:
        return as_hex(raw)

    def constant(self, value: object) -> Expr:
        return lift(self.encode(value)[-self._SIZE :])

    def encode(self, value: object) -> bytes:
        try:
            return bytes.fromhex(parse_address(value)[2:]).rjust(WORD, b"\0")
        except WireError:
            raise self.refusal(value, "an address, in lower case or with its checksum") from None


class FixedBytes(Elementary):
    """So many bytes, as `0x` and lower-case hex."""

    base_type = "String"
    size: ClassVar[int]

    def holds(self, word: bytes) -> bool:
        return not any(word[self.size :])

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        padding = bytes(WORD - self.size)
        return Match(at + WORD, [Expect(at + self.size, padding)] if padding else []), at.take(self.size)

    def finish(self, raw: Expr) -> Expr:
        return as_hex(raw)

    def constant(self, value: object) -> Expr:
        return lift(self.encode(value)[: self.size])

    def encode(self, value: object) -> bytes:
        if not isinstance(value, bytes) or len(value) != self.size:
            raise self.refusal(value, f"{self.size} bytes")
        return value.ljust(WORD, b"\0")


class Function(FixedBytes):
    """An address and a selector."""

    abi_type, size = "function", 24


class _Dynamic(Elementary):
    is_dynamic = True

    def read(self, at: Cursor) -> tuple[Match, Expr]:
        found, size = read_size(at)
        spare = call("bitAnd", lift(1 << 8 * _SIZE) - size, WORD - 1)
        padding = found.end + size
        is_padded = padding.take(spare).eq(call("substring", bytes(WORD), 1, spare))
        return found.then(Match(padding + call("toUInt8", spare), [is_padded])), found.end.take(size)


class Bytes(_Dynamic):
    """Any number of bytes, as `0x` and lower-case hex."""

    abi_type, base_type = "bytes", "String"

    def finish(self, raw: Expr) -> Expr:
        return as_hex(raw)

    def constant(self, value: object) -> Expr:
        if not isinstance(value, bytes):
            raise self.refusal(value, "bytes")
        return lift(value)


class String(_Dynamic, Text):
    """Text, byte for byte: the chain does not promise UTF-8."""

    abi_type = "string"


_Kind = TypeVar("_Kind", bound=Elementary)


def _sized(kind: type[_Kind], abi_type: str, **attributes: object) -> type[_Kind]:
    return type(abi_type.capitalize(), (kind,), {"abi_type": abi_type, "__module__": __name__, **attributes})


def _numbers(prefix: str, sql_prefix: str) -> list[type[Number]]:
    return [
        _sized(Number, f"{prefix}{bits}", bits=bits, base_type=f"{sql_prefix}{1 << (bits - 1).bit_length()}")
        for bits in range(8, 8 * WORD + 1, 8)
    ]


UNSIGNED, SIGNED = _numbers("uint", "UInt"), _numbers("int", "Int")
FIXED_BYTES = [_sized(FixedBytes, f"bytes{size}", size=size) for size in range(1, WORD + 1)]
