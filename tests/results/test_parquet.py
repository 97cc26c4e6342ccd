"""Parquet files, as the usual tools read them."""

from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pytest

LARGEST = 10**38 - 1


@pytest.fixture
def exported(indexer, tmp_path):
    def export(sql, **parameters):
        indexer.query(sql, parameters).write(path := tmp_path / "out.parquet")
        return str(path)

    return export


def as_each_tool_reads(path):
    frame = pd.read_parquet(path)
    return [pl.read_parquet(path).rows(), duckdb.read_parquet(path).fetchall(), list(frame.itertuples(index=False))]


@pytest.mark.parametrize("type_name", ["Int128", "UInt128", "Int256", "UInt256", "Nullable(Int256)", "Decimal(76, 0)"])
def test_amounts_of_38_digits_are_exact_and_summable(exported, type_name):
    path = exported(f"SELECT arrayJoin({{all:Array(String)}})::{type_name} AS amount", all=[str(LARGEST - 7), "7"])
    assert as_each_tool_reads(path) == [[(LARGEST - 7,), (7,)]] * 3
    assert pl.read_parquet(path)["amount"].sum() == LARGEST
    assert duckdb.read_parquet(path).sum("amount").fetchall() == [(LARGEST,)]
    assert pd.read_parquet(path, dtype_backend="pyarrow")["amount"].sum() == LARGEST


@pytest.mark.parametrize(
    ("type_name", "large"), [("Int128", 10**38), ("Int128", -(2**127)), ("Int256", 2**128 + 5), ("UInt256", 2**256 - 1)]
)
def test_a_larger_amount_makes_its_column_text_and_is_never_rounded(exported, caplog, type_name, large):
    sql = f"SELECT if(number = 70000, {{n:{type_name}}}, 1) AS amount, {{m:Int256}} AS other FROM numbers(70001)"
    path = exported(sql, n=large, m=-LARGEST)
    assert pl.read_parquet(path).tail(2).rows() == [("1", -LARGEST), (str(large), -LARGEST)]
    assert duckdb.read_parquet(path).filter("amount != '1'").fetchall() == [(str(large), -LARGEST)]
    assert "column 'amount' holds a number of more than 38 digits" in caplog.text


def test_wide_numbers_are_narrowed_inside_containers_too(exported):
    sql = "WITH {n:Int256} AS n SELECT [n], CAST(tuple(n), 'Tuple(x Int256)'), map('k', n), 1.5::Decimal(76, 18)"
    for n, shown in ((-5, -5), (2**128 + 5, str(2**128 + 5))):
        path = exported(sql, n=n)
        assert duckdb.read_parquet(path).fetchall() == [([shown], {"x": shown}, {"k": shown}, Decimal("1.5"))]
        assert pl.read_parquet(path).row(0)[:2] == ([shown], {"x": shown})


def test_every_tool_opens_the_other_types(exported):
    sql = """
        SELECT NULL, [], toUInt64(-1), toDate(1), true, 'a'::Enum8('a' = 1), generateUUIDv4(), toFixedString('ab', 2),
            (1, 'a'), toLowCardinality('a'), 1::Dynamic, '{"a":1}'::JSON, sumState(1), 1::BFloat16, INTERVAL 1 DAY,
            (1., 2.)::Point, '01:02:03'::Time, toDate32(1), toDateTime(1), toDateTime64(1, 9)
    """
    path = exported(sql)
    assert [pl.read_parquet(path).shape, duckdb.read_parquet(path).df().shape, pd.read_parquet(path).shape] == [
        (1, 20)
    ] * 3


def test_polars_takes_an_arrow_table(indexer):
    table = indexer.query("SELECT toInt128(number) AS a, toInt256(number) AS b FROM numbers(4)").arrow()
    assert pl.from_arrow(table).sum().rows() == [(6, 6)]
