"""Random patterns. Each comes with a maker of values that fit it, and a reading of values by stellar-sdk."""

from collections.abc import Callable
from typing import NamedTuple

from stellar_sdk import Address as SdkAddress
from stellar_sdk import scval, xdr

import sidx

T = xdr.SCValType


class MisfitError(Exception):
    """The value is of another shape."""


class Picture(NamedTuple):
    shape: object
    make: Callable
    read: Callable
    """From an SCVal to the values of the columns."""
    columns: list
    is_strict: bool = True
    """Whether it checks all the bytes. Raw XDR is taken on trust."""


def require(holds):
    if not holds:
        raise MisfitError


def _integer(convert, back, bits, signed):
    low = -(2 ** (bits - 1)) * signed
    high = low + 2**bits - 1
    # Small values are the tags of other types.
    return lambda rng: convert(rng.choice([low, high, rng.randrange(24), rng.randint(low, high)])), back


def random_address(rng):
    kind = rng.randrange(6)
    body = [bytes(4), b"", rng.randbytes(8), bytes(4), b"", rng.randbytes(8)][kind] + rng.randbytes(32)
    return xdr.SCVal(T.SCV_ADDRESS, address=xdr.SCAddress.from_xdr_bytes(kind.to_bytes(4, "big") + body))


def _error(rng):
    error = xdr.SCError(xdr.SCErrorType.SCE_CONTRACT, contract_code=xdr.Uint32(rng.randrange(99)))
    return xdr.SCVal(T.SCV_ERROR, error=error)


def _error_text(value):
    words = value.to_xdr_bytes()
    return b"%d:%d" % (int.from_bytes(words[4:8]), int.from_bytes(words[8:]))


def _text(value):
    data = value.to_xdr_bytes()
    return data[8 : 8 + int.from_bytes(data[4:8])]


def _counted(tag):
    def make(rng):
        data = rng.randbytes(rng.choice([0, 1, 3, 4, 5, 32]))
        return xdr.SCVal.from_xdr_bytes(tag.to_bytes(4) + len(data).to_bytes(4) + data + bytes(-len(data) % 4))

    return make


def _nonce(rng):
    return xdr.SCVal(T.SCV_LEDGER_KEY_NONCE, nonce_key=xdr.SCNonceKey(xdr.Int64(rng.randrange(-9, 9))))


SCALARS = {
    sidx.Bool: (lambda rng: scval.to_bool(rng.random() < 0.5), scval.from_bool),
    sidx.U32: _integer(scval.to_uint32, scval.from_uint32, 32, False),
    sidx.I32: _integer(scval.to_int32, scval.from_int32, 32, True),
    sidx.U64: _integer(scval.to_uint64, scval.from_uint64, 64, False),
    sidx.I64: _integer(scval.to_int64, scval.from_int64, 64, True),
    sidx.Timepoint: _integer(scval.to_timepoint, scval.from_timepoint, 64, False),
    sidx.Duration: _integer(scval.to_duration, scval.from_duration, 64, False),
    sidx.U128: _integer(scval.to_uint128, scval.from_uint128, 128, False),
    sidx.I128: _integer(scval.to_int128, scval.from_int128, 128, True),
    sidx.U256: _integer(scval.to_uint256, scval.from_uint256, 256, False),
    sidx.I256: _integer(scval.to_int256, scval.from_int256, 256, True),
    sidx.Bytes: (_counted(13), lambda value: _text(value).hex().encode()),
    sidx.String: (_counted(14), _text),
    sidx.Symbol: (_counted(15), _text),
    sidx.ExecutableTag: (_counted(22), _text),
    sidx.Address: (random_address, lambda value: SdkAddress.from_xdr_sc_address(value.address).address.encode()),
    sidx.Error: (_error, _error_text),
    sidx.Nonce: (_nonce, lambda value: value.nonce_key.nonce.int64),
}


def to_map(pairs):
    return xdr.SCVal(T.SCV_MAP, map=xdr.SCMap([xdr.SCMapEntry(key, value) for key, value in pairs]))


def any_value(rng, depth=2):
    children = [any_value(rng, depth - 1) for _ in range(rng.randrange(3))] if depth else []
    entries = to_map((scval.to_uint32(number), child) for number, child in enumerate(children))
    executable = rng.choice(
        [bytes(4) + rng.randbytes(32), b"\0\0\0\1", b"\0\0\0\2\0\0\0\1" + bytes(32) + b"\0\0\0\1a\0\0\0"]
    )
    instance = xdr.SCContractInstance(
        xdr.ContractExecutable.from_xdr_bytes(executable), rng.choice([None, entries.map])
    )
    containers = [
        scval.to_vec(children),
        entries,
        xdr.SCVal(T.SCV_CONTRACT_INSTANCE, instance=instance),
        xdr.SCVal(rng.choice([T.SCV_VOID, T.SCV_LEDGER_KEY_CONTRACT_INSTANCE, T.SCV_VEC, T.SCV_MAP])),
    ]
    return rng.choice(containers) if rng.random() < 0.5 else rng.choice(list(SCALARS.values()))[0](rng)


def items_of(value):
    require(value.type == T.SCV_VEC and value.vec is not None)
    return value.vec.sc_vec


def entries_of(value):
    require(value.type == T.SCV_MAP and value.map is not None)
    return [(entry.key, entry.val) for entry in value.map.sc_map]


def absent(columns, lists):
    return {column: [] if column.depth > lists else None for column in columns}


def united(parts, shape, make, read):
    columns = [column for part in parts for column in part.columns]
    return Picture(shape, make, read, columns, all(part.is_strict for part in parts))


class Painter:
    def __init__(self, rng):
        self.rng, self.count = rng, 0

    def column(self, kind, lists):
        column = kind(optional=True)
        for _ in range(lists):
            column = sidx.Array(column)
        self.count += 1
        column.__set_name__(Painter, f"c{self.count}")
        return column

    def picture(self, depth, lists=0):
        containers = [self.vec, self.map, self.each, self.entries, self.either, self.nested]
        paint = self.rng.choice(containers if depth else [self.scalar] * 5 + [self.raw, self.one_of])
        return paint(depth, lists)

    def parts(self, depth, lists, count):
        return [self.picture(self.rng.randrange(depth), lists) for _ in range(count)]

    def scalar(self, depth, lists, kind=None):
        kind = kind or self.rng.choice([*SCALARS, sidx.Address, sidx.I128])
        column, (make, back) = self.column(kind, lists), SCALARS[kind]

        def read(value):
            require(value.type.value == kind.tag)
            return {column: back(value)}

        return Picture(column, make, read, [column])

    def raw(self, depth, lists):
        column = self.column(sidx.Xdr, lists)
        return Picture(column, any_value, lambda value: {column: value.to_xdr_bytes()}, [column], is_strict=False)

    def one_of(self, depth, lists):
        column, options = self.column(sidx.Symbol, lists), [scval.to_symbol("swap"), scval.to_string("swap it")]

        def read(value):
            require(value in options)
            return {column: _text(value)}

        return Picture(sidx.OneOf(column, "swap", sidx.Str("swap it")), lambda rng: rng.choice(options), read, [column])

    def vec(self, depth, lists):
        parts = self.parts(depth, lists, self.rng.randrange(4))
        required, is_open = self.rng.choice([len(parts), self.rng.randint(0, len(parts))]), self.rng.random() < 0.2
        shape = [part.shape if number < required else sidx.Maybe(part.shape) for number, part in enumerate(parts)]

        def make(rng):
            items = [part.make(rng) for part in parts[: rng.randint(required, len(parts))]]
            return scval.to_vec(items + [any_value(rng)] * rng.randrange(3) * (is_open and len(items) == len(parts)))

        def read(value):
            items = items_of(value)
            require(required <= len(items) and (is_open or len(items) <= len(parts)))
            values = absent(picture.columns, lists)
            return values | {
                key: found for part, item in zip(parts, items, strict=False) for key, found in part.read(item).items()
            }

        picture = united(parts, shape + [...] * is_open, make, read)
        return picture._replace(is_strict=picture.is_strict and not is_open)

    def map(self, depth, lists):
        keys = self.rng.sample(["a", "amount", "b_1", "to"], self.rng.randrange(4))
        parts = dict(zip(keys, self.parts(depth, lists, len(keys)), strict=True))
        optional, is_open = {key for key in keys if self.rng.random() < 0.3}, self.rng.random() < 0.3
        shape = {key: sidx.Maybe(part.shape) if key in optional else part.shape for key, part in parts.items()}

        def make(rng):
            entries = {key: part.make(rng) for key, part in parts.items() if key not in optional or rng.random() < 0.5}
            entries |= {key: any_value(rng) for key in ["A", "c", "z"] if is_open and rng.random() < 0.3}
            return to_map((scval.to_symbol(key), entries[key]) for key in sorted(entries))

        def read(value):
            names = [_text(key).decode("latin-1") if key.type == T.SCV_SYMBOL else None for key, _ in entries_of(value)]
            require(set(parts) - optional <= set(names))
            require(is_open or names == sorted(set(parts).intersection(names)))
            values = absent(picture.columns, lists)
            for key in set(parts).intersection(names):
                values |= parts[key].read(entries_of(value)[names.index(key)][1])
            return values

        picture = united(parts.values(), shape | {...: ...} if is_open else shape, make, read)
        return picture._replace(is_strict=picture.is_strict and not is_open)

    def _listed(self, parts, shape, pack, unpack):
        def make(rng):
            return pack([[part.make(rng) for part in parts] for _ in range(rng.randrange(4))])

        def read(value):
            rows = [[part.read(each) for part, each in zip(parts, item, strict=True)] for item in unpack(value)]
            return {column: [row[n][column] for row in rows] for n, part in enumerate(parts) for column in part.columns}

        return united(parts, shape, make, read)

    def each(self, depth, lists):
        [part] = self.parts(depth, lists + 1, 1)
        return self._listed(
            [part],
            sidx.Each(part.shape),
            lambda items: scval.to_vec([item for (item,) in items]),
            lambda value: [[item] for item in items_of(value)],
        )

    def entries(self, depth, lists):
        key, value = self.scalar(0, lists + 1), *self.parts(depth, lists + 1, 1)
        return self._listed([key, value], sidx.Entries(key.shape, value.shape), to_map, entries_of)

    def either(self, depth, lists):
        parts = self.parts(depth, lists, 2)

        def read(value):
            for part in parts:
                try:
                    return absent(picture.columns, lists) | part.read(value)
                except MisfitError:
                    continue
            require(value.type == T.SCV_VOID)
            return absent(picture.columns, lists)

        def make(rng):
            return rng.choice([*(part.make(rng) for part in parts), scval.to_void()])

        picture = united(parts, sidx.Either(*(part.shape for part in parts), None), make, read)
        return picture

    def nested(self, depth, lists):
        part = self.picture(0, lists)
        part = part if part.is_strict else self.scalar(0, lists)

        def read(value):
            require(value.type == T.SCV_BYTES)
            inner = parsed(_text(value))
            require(inner)
            return part.read(inner)

        return united([part], sidx.Nested(part.shape), lambda rng: scval.to_bytes(part.make(rng).to_xdr_bytes()), read)


def parsed(data):
    """The SCVal that these bytes are, or None. The SDK takes any word for a flag; like it, we pass over padding."""
    try:
        value = xdr.SCVal.from_xdr_bytes(data)
    except (ValueError, EOFError):
        return None
    again = value.to_xdr_bytes()
    is_alike = len(again) == len(data) and all(ours in (theirs, 0) for ours, theirs in zip(again, data, strict=True))
    return value if is_alike and (again == data or not _has_odd_flag(again, data)) else None


def _has_odd_flag(again, data):
    """A flag of 1 comes back as a whole word, whereas padding shares its word with at least one byte of data."""
    return any(again[at : at + 4] == b"\0\0\0\1" != data[at : at + 4] for at in range(0, len(data), 4))
