"""A query gives what the engine itself answers."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest

GROUPS = "SELECT number % 2 AS odd, sum(number) AS total FROM numbers(5) GROUP BY odd"
STATEMENTS = [
    "SELECT (SELECT 1)",
    "SELECT (SELECT max(number) FROM numbers(3)) + 1, 2 IN (SELECT 2), EXISTS (SELECT 1), (SELECT 1 WHERE 0)",
    "SELECT 1, 1, 'a' AS x, 'a' AS x, 2 AS x_1",
    "SELECT *, number + 1 AS number FROM numbers(2)",
    "SELECT a.n, b.n, * FROM (SELECT 1 AS n) AS a, (SELECT 2 AS n) AS b",
    'SELECT 1 AS `a.b`, 2 AS `a`, 3 AS `x y`, 4 AS `SELECT`, 5 AS item, 6 AS _in0, 7 AS _out1, 8 AS `é"`, 9 AS `a%s`',
    "SELECT -number AS number, toString(number) AS text FROM numbers(3) ORDER BY number",
    "SELECT * APPLY sum FROM numbers(3)",
    "SELECT COLUMNS('^n') FROM numbers(2)",
    "SELECT untuple((1, 'a'))",
    "SELECT 1 AS a, 2 UNION ALL SELECT 1, 2 AS b",
    "SELECT number FROM numbers(3) EXCEPT SELECT 1",
    "FROM numbers(2) SELECT number",
    "WITH RECURSIVE t AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM t WHERE n < 3) SELECT * FROM t",
    "SELECT number * 2 AS n FROM numbers(3) ORDER BY n WITH FILL",
    "SELECT number % 2 AS n FROM numbers(5) ORDER BY n LIMIT 1 WITH TIES",
    "SELECT number, row_number() OVER (ORDER BY number DESC) AS place FROM numbers(3) QUALIFY place = 1",
    f"{GROUPS} WITH ROLLUP ORDER BY total",
    f"{GROUPS} WITH TOTALS ORDER BY odd",
    f"{GROUPS} WITH TOTALS HAVING total > 4",
    f"{GROUPS} WITH TOTALS ORDER BY odd LIMIT 1",
    f"{GROUPS} WITH TOTALS ORDER BY odd SETTINGS extremes = 1",
    f"SELECT total + 1 FROM ({GROUPS} WITH TOTALS ORDER BY odd)",
    "SELECT max(''), maxOrNull(NULL), sum(toInt256(1) - 3), toDate(0), 'it''s\\\\\\n' FROM numbers(1) WITH TOTALS",
    "SELECT number, count() FROM numbers(12000) GROUP BY number WITH TOTALS ORDER BY number",
    "SELECT number FROM numbers(3) SETTINGS extremes = 1",
    "SELECT number FROM numbers(9) SETTINGS limit = 2, offset = 3",
    "SELECT timezone(), toHour(toDateTime(0)) SETTINGS session_timezone = 'Asia/Tokyo'",
    "SELECT b.n FROM (SELECT 1 AS k) AS a LEFT JOIN (SELECT 2 AS k, 3 AS n) AS b USING k SETTINGS join_use_nulls = 1",
    "SELECT 1 UNION ALL SELECT 1 SETTINGS max_threads = 1",
    "SELECT 'WITH TOTALS', '\nSETTINGS a = 1', '\nFORMAT CSV' /* ; */ -- FORMAT CSV",
    "SELECT 1e100, -0.0 AS zero, 0.1::Float32, 1.10::Decimal(9, 2), INTERVAL 1 DAY, 'a'::Enum8('a' = 1)",
    "SHOW TABLES",
    "SHOW TABLES LIKE 'none'",
    "SHOW CREATE TABLE _ledgers",
    "SHOW COLUMNS FROM ledgers",
    "DESC soroban_events",
    "DESCRIBE (SELECT (SELECT 1))",
    "EXISTS TABLE ledgers",
    "EXPLAIN SYNTAX SELECT 1",
    "EXPLAIN SELECT number FROM numbers(3) SETTINGS max_threads = 1",
    "EXPLAIN ESTIMATE SELECT * FROM _ledgers",
]


def written(result, output_format):
    result.write(stream := io.BytesIO(), output_format)
    return io.BytesIO(stream.getvalue())


def csv_rows(data):
    return [row for row in csv.reader(io.StringIO(data.decode(), newline="")) if row]


def csv_of_the_engine(db, sql):
    """Not through `Database.stream`, whose streams lack the totals."""
    with db.engine._session({"format_csv_null_representation": ""}) as connection:
        return csv_rows(connection.query(sql, "CSVWithNames").bytes())


@pytest.mark.parametrize("sql", STATEMENTS)
def test_names_and_rows_are_those_of_the_engine(indexer, sql):
    assert csv_rows(written(indexer.query(sql), "csv").read()) == csv_of_the_engine(indexer.reader(), sql)


@pytest.mark.parametrize(
    "value",
    [
        r"""[[1, NULL], []], [], map('a"/', (1, ['\\/'])), map(1, 0.5)""",
        r"CAST((true, 'é\0'), 'Tuple(a Bool, `b c` String)'), toLowCardinality('a'), toLowCardinality(toNullable('/'))",
        "inf, toDate(1), toDateTime64(1.5, 3, 'Asia/Tokyo'), 1.5::Decimal(9, 2), [(1., 2.)]::Ring",
        "toUUID('00000000-0000-0000-0000-000000000001'), map([1], 2), tuple(), '01:02:03'::Time, toUInt64(-1)",
    ],
)
@pytest.mark.parametrize("summary", ["", ", count() WITH TOTALS"])
def test_json_is_that_of_the_engine(indexer, value, summary):
    sql = f"SELECT {value}{summary}"
    settings = {"date_time_output_format": "iso"} | {
        f"output_format_json_quote_{n}": 1 for n in ("decimals", "denormals")
    }
    expected = json.loads(b"".join(indexer.reader().stream(sql, "JSONEachRow", settings=settings)))
    lines = written(indexer.query(sql), "jsonl").read().splitlines()
    assert list(map(json.loads, lines)) == [expected] * (2 if summary else 1)


def test_totals_are_the_last_row_of_every_form(indexer):
    result = indexer.query(f"{GROUPS} WITH TOTALS ORDER BY odd")
    assert list(result) == [(0, 6), (1, 4), (0, 10)]
    assert written(result, "table").read().splitlines()[-1].split() == [b"0", b"10"]
    assert pq.read_table(written(result, "parquet"))["total"].to_pylist() == [6, 4, 10]


def test_a_repeated_name_gets_a_number_where_names_are_keys(indexer):
    result = indexer.query("SELECT *, number + 1 AS number, 5 AS number_1 FROM numbers(1)")
    expected = {"number": 0, "number_2": 1, "number_1": 5}
    assert json.load(written(result, "jsonl")) == expected
    assert pq.read_table(written(result, "parquet")).to_pylist() == result.pandas().to_dict("records") == [expected]


def test_a_table_shows_times_in_the_zone_of_the_query(indexer):
    result = indexer.query("SELECT toDateTime(0) AS at SETTINGS session_timezone = 'Asia/Tokyo'")
    assert written(result, "table").read().splitlines()[-1] == b"1970-01-01 09:00:00"
