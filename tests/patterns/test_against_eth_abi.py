"""SQL equals eth-abi on generated values of every type, and rejects all bytes that eth-abi would not write."""

import os
import random
from collections.abc import Callable
from typing import NamedTuple

import eth_abi
import pytest
from eth_abi.exceptions import DecodingError

from sidx import evm
from sidx.chains.choosing import open_store
from sidx_decoders.evm.columns import TYPES, Number
from sidx_decoders.evm.containers import as_pattern
from sidx_decoders.patterns import Cursor, finished
from sidx_decoders.sql.expr import cast, name, quote
from sidx_decoders.sql.render import select

SEEDS = range(1500 if os.environ.get("SIDX_FUZZ") else 20)
COMMON = ["address", "bool", "bytes", "string", "string", "uint256", "function"]


class Picture(NamedTuple):
    shape: object
    abi_type: str
    make: Callable
    """A value for eth-abi."""
    read: Callable
    """What the columns hold of such a value."""


def elementary(rng, abi_type, depth=0):
    column = kind = TYPES[abi_type]()
    for _ in range(depth):
        column = evm.Array(column)
    column.__set_name__(Picture, f"column_{rng.getrandbits(40)}")

    def make():
        if isinstance(kind, Number):
            low, high = kind.bounds[0], kind.bounds[-1]
            return rng.choice([low, high, 0, 1, max(low, -1), rng.randint(low, high)])
        if abi_type == "bool":
            return rng.random() < 0.5
        size = 20 if abi_type == "address" else getattr(kind, "size", rng.choice([0, 1, 31, 32, 33, 64, 70]))
        return rng.choice([bytes(size), rng.randbytes(size), rng.randbytes(size // 2).ljust(size, b"\0")])

    def read(value):
        if abi_type == "address":
            return {column: value.encode()}
        return {column: f"0x{value.hex()}".encode() if isinstance(value, bytes) and abi_type != "string" else value}

    return Picture(column, abi_type, make, read)


def joined(fields):
    return Picture(
        tuple(field.shape for field in fields),
        f"({','.join(field.abi_type for field in fields)})",
        lambda: tuple(field.make() for field in fields),
        lambda values: {
            k: v for field, value in zip(fields, values, strict=True) for k, v in field.read(value).items()
        },
    )


def array(rng, item, size=None):
    columns = as_pattern(item.shape).match(Cursor(name("sample"))).values
    return Picture(
        evm.Each(item.shape, size=size),
        f"{item.abi_type}[{size or ''}]",
        lambda: [item.make() for _ in range(size or rng.choice([0, 1, 1, 2, 3]))],
        lambda values: {column: [item.read(value)[column] for value in values] for column in columns},
    )


def picture(rng, levels, depth=0):
    kind = rng.choice(["elementary", "tuple", "array", "array", "fixed"]) if levels else "elementary"
    if kind == "elementary":
        return elementary(rng, rng.choice(rng.choice([COMMON, COMMON, list(TYPES)])), depth)
    if kind == "tuple":
        return joined([picture(rng, levels - 1, depth) for _ in range(rng.randint(1, 3))])
    return array(rng, picture(rng, levels - 1, depth + 1), rng.randint(1, 3) if kind == "fixed" else None)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with open_store(str(tmp_path_factory.mktemp("abi")), None) as database:
        yield database


def decode(engine, shape, samples):
    """For each sample, the columns' values, or None if it does not fit."""
    found = as_pattern(shape).match(Cursor(name("sample")))
    outputs = {"place": name("number"), "fits": found.fills_buffer}
    outputs |= {
        column.name: finished(column, cast(value.expr, column.sql_type)) for column, value in found.values.items()
    }
    source = f"SELECT number, unhex(text) AS sample FROM (SELECT {quote([each.hex() for each in samples])} AS texts) "
    source += "ARRAY JOIN texts AS text, arrayEnumerate(texts) AS number"
    rows = engine.rows(f"{select(outputs, source)} SETTINGS max_memory_usage = 300000000", binary=True)
    return [
        dict(zip(found.values, values, strict=True)) if fits else None
        for _, fits, *values in sorted(rows, key=lambda row: row[0])
    ]


def encoded(fields, values):
    """A string is bytes here, since the chain does not promise UTF-8."""
    return eth_abi.encode([field.abi_type.replace("string", "bytes") for field in fields], values)


def expected(fields, data):
    try:
        values = eth_abi.decode([field.abi_type.replace("string", "bytes") for field in fields], data)
    except (DecodingError, OverflowError):
        return None
    return joined(fields).read(values) if encoded(fields, values) == data else None


def word(number):
    return (number % 2**256).to_bytes(32)


def damaged(rng, data):
    at, place = rng.randrange(0, len(data), 32), rng.randrange(len(data))
    old = int.from_bytes(data[at : at + 32])
    other = word(rng.choice([0, 1, 32, 64, old + 1, old + 32, old - 32, old + 2**32, old + 2**255, 2**32 - 1, -1]))
    flipped = data[:place] + bytes([data[place] ^ 1 << rng.randrange(8)]) + data[place + 1 :]
    replaced = data[:at] + other + data[at + 32 :]
    cut = [data[:at], data[:place], data[:-1], data[:at] + data[at + 32 :]]
    return rng.choice(
        [replaced] * 5 + [flipped] * 3 + cut + [data + other, data + b"\0", data[:at] + other + data[at:]]
    )


def check(engine, rng, fields, count=12):
    whole = joined(fields)
    fitting = [encoded(fields, whole.make()) for _ in range(count)]
    samples = [*fitting, b"", *(damaged(rng, data) for data in fitting * 6)]
    results = decode(engine, whole.shape, samples)
    assert as_pattern(whole.shape).layout.abi_type == whole.abi_type
    assert None not in results[:count]
    for data, result in zip(samples, results, strict=True):
        assert result == expected(fields, data), (whole.abi_type, data.hex())


@pytest.mark.parametrize("first", range(0, len(TYPES), 17))
def test_every_elementary_type(engine, first):
    rng = random.Random(first)
    check(engine, rng, [elementary(rng, abi_type) for abi_type in list(TYPES)[first : first + 17]], count=25)


def test_the_first_value_outside_each_type_is_refused(engine):
    """All in one query: each sample is zero but for one word, and so has one mistake."""
    rng, kinds = random.Random(0), [kind() for kind in TYPES.values()]
    numbers = [kind for kind in kinds if isinstance(kind, Number) and kind.bits < 256]
    wrong = [(kind.abi_type, word(value)) for kind in numbers for value in (kind.bounds[0] - 1, kind.bounds[-1] + 1)]
    wrong += [(f"bytes{size}", word(1 << 8 * (31 - size))) for size in range(1, 32)]
    wrong += [("bool", word(2)), ("bool", word(256)), ("address", word(2**160)), ("function", word(1 << 63))]
    types = list(dict(wrong))
    samples = [b"".join(data if each == abi_type else word(0) for each in types) for abi_type, data in wrong]
    results = decode(engine, [elementary(rng, each).shape for each in types], [word(0) * len(types), *samples])
    assert results[0] is not None
    assert results[1:] == [None] * len(wrong)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_types(engine, seed):
    rng = random.Random(seed)
    check(engine, rng, [picture(rng, 1 + seed % 4) for _ in range(rng.randint(1, 3))])


def test_hostile_sizes_take_no_memory(engine):
    """With each item pointing at the same bytes, three levels of 1,000 would be a billion values."""
    rng, count = random.Random(0), 1000
    nested = array(rng, array(rng, array(rng, elementary(rng, "bytes", 3))))
    level = word(count) + word(32 * count) * count
    overlapping = word(32) + level * 3 + word(32) + word(7)
    descending = word(32) + word(3000) + b"".join(word(32 * 3000 * (place % 2)) for place in range(3000))
    claims = [word(32) + word(size) + word(32) * 3000 for size in (3000, 2**31, 2**32 - 1, 2**64, -1)]
    honest = [[[b"a" * 100_000]]], [[[b"b"] * 1000]], [[[], [b""]]] * 300
    samples = [encoded([nested], [value]) for value in honest]
    results = decode(engine, [nested.shape], [*samples, overlapping, descending, *claims] * 3)
    assert results == [*map(nested.read, honest), *[None] * 7] * 3
