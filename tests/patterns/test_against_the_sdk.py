"""SQL equals stellar-sdk on generated values of every type, and rejects every value of another shape."""

import os
import random

import pytest

import sidx
from sidx.chains.choosing import open_store
from sidx_decoders.patterns import Cursor, finished
from sidx_decoders.sql.expr import cast, name, quote
from sidx_decoders.sql.render import UNMERGED, select
from sidx_decoders.stellar.scval.containers import as_pattern
from sidx_decoders.stellar.scval.wire import words
from tests.patterns.generated import SCALARS, MisfitError, Painter, any_value, parsed

SEEDS = range(1500 if os.environ.get("SIDX_FUZZ") else 40)
HUGE = 2**32 - 1


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    with open_store(str(tmp_path_factory.mktemp("patterns")), None) as database:
        yield database


def decode(engine, shape, columns, samples):
    """For each sample, the columns' values, or None if it does not fit."""
    found = as_pattern(shape).match(Cursor(name("sample")))
    outputs = {"place": name("number"), "fits": found.fills_buffer}
    outputs |= {column.name: finished(column, cast(found.values[column].expr, column.sql_type)) for column in columns}
    source = f"SELECT number, sample FROM (SELECT {quote(samples)} AS samples) "
    source += "ARRAY JOIN samples AS sample, arrayEnumerate(samples) AS number"
    rows = engine.rows(select(outputs, source), binary=True, settings=UNMERGED | {"max_memory_usage": 300_000_000})
    return [
        dict(zip(columns, values, strict=True)) if fits else None
        for _, fits, *values in sorted(rows, key=lambda row: row[0])
    ]


def damaged(rng, data):
    at = rng.randrange(0, len(data), 4)
    word = words(rng.choice([0, 1, 2, rng.randrange(24), HUGE, 2**31]))
    return rng.choice([data[:at], data + word, data[:at] + word + data[at + 4 :], data[:at] + data[at + 4 :]])


def expected(picture, value):
    try:
        return picture.read(value)
    except MisfitError:
        return None


def check(engine, rng, picture):
    fitting = [picture.make(rng).to_xdr_bytes() for _ in range(25)]
    others = [any_value(rng).to_xdr_bytes() for _ in range(25)] + [damaged(rng, data) for data in fitting * 3]
    results = decode(engine, picture.shape, picture.columns, fitting + others)
    assert None not in results[: len(fitting)]
    for data, result in zip(fitting + others, results, strict=True):
        if value := parsed(data):
            # A raw column keeps damaged padding, which the SDK would write as zeros.
            if picture.is_strict or value.to_xdr_bytes() == data:
                assert result == expected(picture, value), data.hex()
        elif picture.is_strict:
            assert result is None, data.hex()


@pytest.mark.parametrize("kind", SCALARS)
def test_every_scalar_type(engine, kind):
    rng = random.Random(kind.__name__)
    check(engine, rng, Painter(rng).scalar(0, 0, kind))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_patterns(engine, seed):
    rng = random.Random(seed)
    check(engine, rng, Painter(rng).picture(depth=1 + seed % 3))


def test_any_value_can_be_skipped(engine):
    rng = random.Random(0)
    painter = Painter(rng)
    raw, after = painter.column(sidx.Xdr, 0), painter.column(sidx.U32, 0)
    values = [any_value(rng, 4).to_xdr_bytes() for _ in range(300)]
    values.append(words(16, 1, 1) * 600 + words(1))
    results = decode(engine, [raw, after], [raw, after], [words(16, 1, 2) + value + words(3, 7) for value in values])
    assert results == [{raw: value, after: 7} for value in values]


@pytest.mark.parametrize("item", [sidx.I128, sidx.Address, sidx.Xdr, sidx.Each(sidx.String), {"a": sidx.U32, ...: ...}])
def test_a_claimed_count_allocates_nothing(engine, item):
    lies = [
        words(16, 1, HUGE),
        words(16, 1, 2**28) + bytes(64),
        words(16, 1, 1, 16, 1, HUGE),
        words(16, 1, 2, 17, 1, HUGE),
    ]
    assert decode(engine, [sidx.Each(item), None], [], [words(16, 1, 2) + lie + words(1) for lie in lies]) == [None] * 4


def test_packed_fields(engine):
    painter = Painter(random.Random(0))
    number, text, rest = (painter.column(kind, 0) for kind in (sidx.U256, sidx.String, sidx.Bytes))
    shape = sidx.Packed(sidx.Bytes(size=3), number, text, rest)
    content = b"abc" + (2**255 + 1).to_bytes(32) + words(2) + b"hi" + b"\xff"
    samples = [words(13, len(data)) + data + bytes(-len(data) % 4) for data in (content, content[:-1], content[:-2])]
    expected = {number: 2**255 + 1, text: b"hi"}
    assert decode(engine, shape, [number, text, rest], samples) == [
        expected | {rest: b"ff"},
        expected | {rest: b""},
        None,
    ]


def test_an_integer_sent_as_another_must_fit(engine):
    column = Painter(random.Random(0)).column(sidx.I128, 0)
    samples = [words(9) + value.to_bytes(16) for value in (2**127 - 1, 2**127)]
    assert decode(engine, column.sent_as(sidx.U128), [column], samples) == [{column: 2**127 - 1}, None]


def test_an_items_start_inside_a_raw_value_does_not_pass_for_an_item(engine):
    # The second key is a Bool. With the end of the u64 before it, its bytes also read as a Duration.
    entries = words(8, 0, 1) + words(5, 0, 8) + words(0, 0) + words(1)
    assert decode(engine, sidx.Entries(sidx.Duration, sidx.Xdr), [], [words(17, 1, 2) + entries]) == [None]
