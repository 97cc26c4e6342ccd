from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from sidx.database import Database
from sidx.errors import DatabaseError, QueryError

WIDE = [
    ("Int128", 2**127 - 1),
    ("Int128", -(2**127)),
    ("Int128", 2**64 + 1),
    ("Int128", 2**63),
    ("Int128", -5),
    ("Int256", 2**63),
    ("UInt128", 2**128 - 1),
    ("Int256", -(2**255)),
    ("UInt256", 2**256 - 1),
]
LATE_BYTES = r"SELECT if(number = 70000, '\xff', 'ff') AS note FROM numbers(70001)"


@pytest.mark.parametrize(("type_name", "value"), WIDE)
def test_wide_integers_are_exact_in_every_form(indexer, type_name, value):
    result = indexer.query(f"SELECT {{n:{type_name}}} AS n", {"n": value})
    assert [(type(row.n), row.n) for row in result] == [(int, value)]
    assert [(type(n), n) for n in result.pandas()["n"]] == [(int, value)]
    wide = (pa.decimal256(76, 0), [value]) if type_name.endswith("128") else (pa.string(), [str(value)])
    (streamed,), whole = next(result.batches()).columns, result.arrow()["n"]
    assert (streamed.type, streamed.to_pylist()) == wide
    assert (whole.type, whole.to_pylist()) == ((pa.decimal128(38, 0), [value]) if abs(value) < 10**38 else wide)


def test_wide_integers_are_exact_inside_containers(indexer):
    result = indexer.query(
        "WITH {n:Int128} AS n, {m:UInt256} AS m "
        "SELECT [[n, NULL]] AS item, map(n, [m]) AS v, (m, ('x', n)) AS k, NULL::Nullable(Int256) AS absent",
        {"n": (n := 1 - 2**127), "m": (m := 2**256 - 1)},
    )
    expected = ([[n, None]], {n: [m]}, (m, ("x", n)), None)
    assert list(result) == [expected]
    assert tuple(result.pandas().iloc[0]) == expected
    assert result.arrow()["v"].to_pylist() == [[(Decimal(n), [str(m)])]]


def test_pandas_keeps_integers_beside_a_null(indexer):
    frame = indexer.query("SELECT arrayJoin([18446744073709551615, NULL]) AS n").pandas()
    assert (int(frame["n"][0]), frame["n"].isna().tolist()) == (2**64 - 1, [False, True])


def test_times_stay_times_and_enums_are_their_names(indexer):
    result = indexer.query(
        "SELECT toDateTime(1700000000) AS at, [at] AS ats, toDate(at) AS day, 'a'::Enum8('a' = 7) AS kind"
    )
    moment = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    assert list(result) == [(moment, [moment], date(2023, 11, 14), "a")]
    assert result.arrow()["at"].type == pa.timestamp("s", "UTC")
    assert result.pandas()["at"][0] == moment


@pytest.mark.parametrize("kind", ["DateTime({})", "DateTime64(3, {})"])
def test_a_time_at_a_fixed_offset_is_the_same_moment(indexer, kind):
    result = indexer.query("SELECT CAST(1700000000, $$" + kind.format("'Fixed/UTC+05:30:00'") + "$$) AS at")
    assert [row.at.timestamp() for row in result] == [result.pandas()["at"][0].timestamp()] == [1700000000]


def test_a_time_keeps_its_zone_and_a_null_stays_one(indexer):
    sql = "SELECT arrayJoin([toDateTime(1700000000, 'Asia/Tokyo'), NULL]) AS at, toInt128(toUInt32(at)) AS n"
    assert [(str(at), n) for at, n in indexer.query(sql)] == [("2023-11-15 07:13:20+09:00", 1700000000), ("None", None)]


def test_bytes_are_never_confused_with_text(indexer):
    result = indexer.query(r"SELECT arrayJoin(['\xff', 'ff']) AS note, [note] AS notes, 'ff' AS body_xdr")
    assert list(result) == [(b"\xff", [b"\xff"], b"ff"), ("ff", ["ff"], b"ff")]
    assert result.pandas()["note"].tolist() == [b"\xff", "ff"]
    assert result.arrow().to_pydict() == {
        "note": [b"\xff", b"ff"],
        "notes": [[b"\xff"], [b"ff"]],
        "body_xdr": [b"ff", b"ff"],
    }


def test_a_column_may_be_named_by_any_bytes(indexer):
    result = indexer.query(r"SELECT x'ff', 'a`b', 1 AS `\\`, 2 AS `{n:UInt8}`")
    assert result.arrow().to_pylist() == [{r"'\xff'": b"\xff", "'a`b'": "a`b", "\\": 1, "{n:UInt8}": 2}]


def test_bytes_late_in_a_column_make_all_of_it_binary_or_stop_a_stream(indexer):
    result = indexer.query(LATE_BYTES)
    assert result.arrow()["note"][-2:].to_pylist() == [b"ff", b"\xff"]
    assert sum(map(len, result.batches(binary=["note"]))) == 70001
    with pytest.raises(QueryError, match="column 'note' holds bytes"):
        list(result.batches())


def test_a_whole_table_runs_its_query_once_whichever_columns_hold_bytes(indexer, monkeypatch):
    formats, stream = [], Database.stream
    monkeypatch.setattr(Database, "stream", lambda *arguments: formats.append(arguments[2]) or stream(*arguments))
    table = indexer.query("SELECT x'ff' AS one, x'fe' AS other, toInt128(1) AS amount").arrow()
    assert table.schema.types == [pa.binary(), pa.binary(), pa.decimal128(38, 0)]
    assert formats.count("ArrowStream") == 1


def test_an_empty_result_has_its_schema(indexer):
    result = indexer.query("SELECT toInt128(1) AS amount, 'a' AS name WHERE 0")
    assert result.columns == {"amount": "Int128", "name": "String"}
    assert (result.arrow().num_rows, result.arrow().schema.types) == (0, [pa.decimal128(38, 0), pa.string()])
    assert (list(result), list(result.pandas().columns)) == ([], ["amount", "name"])


def test_rows_fill_a_given_type(indexer):
    @dataclass
    class Transfer:
        from_: str
        amount: int

    assert list(indexer.query("SELECT toInt128(5) AS amount, 'G' AS from").rows(Transfer)) == [Transfer("G", 5)]


def test_the_order_of_a_large_result_is_kept(indexer):
    table = indexer.query("SELECT toString(number) AS s, number FROM numbers_mt(200000) ORDER BY number DESC").arrow()
    assert table["number"].to_pylist() == list(range(199999, -1, -1))


@pytest.mark.parametrize(
    ("type_name", "value"),
    [
        ("String", "'); DROP TABLE _ledgers; --\\N\t\n\0é"),
        ("String", "1e" + "0" * 62),
        ("String", b"\xff\x00'"),
        ("Array(String)", ["it's", "\\"]),
        ("Array(Int128)", [2**127 - 1]),
        ("Nullable(UInt8)", None),
        ("DateTime", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)),
    ],
)
def test_a_parameter_is_a_value_and_never_sql(indexer, type_name, value):
    assert list(indexer.query(f"SELECT {{p:{type_name}}} AS p", {"p": value})) == [(value,)]


def test_a_missing_or_unused_parameter_is_named(indexer):
    with pytest.raises(QueryError, match="no parameter 'b'"):
        indexer.query("SELECT {a:UInt8}", {"a": 1, "b": 2})
    with pytest.raises(QueryError, match="'a' has no value"):
        indexer.query("SELECT {a:UInt8}")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1;",
        "/* why */ select 1 -- how",
        "WITH 1 AS n SELECT n SETTINGS max_threads = 1",
        "(SELECT 1) UNION DISTINCT (SELECT 1)",
        "EXISTS ledgers",
        "SELECT length('{a:UInt8}') - 8",
    ],
)
def test_any_statement_that_reads_is_accepted(indexer, sql):
    assert list(indexer.query(sql)) == [(1,)]


@pytest.mark.parametrize(
    "sql",
    [
        "DROP TABLE _ledgers",
        "INSERT INTO _ledgers (ledger) VALUES (1)",
        "WITH 1 AS n INSERT INTO _ledgers (ledger) SELECT n",
        "SELECT 1; TRUNCATE TABLE _ledgers",
        "SYSTEM STOP MERGES",
        "SELECT 1 INTO OUTFILE 'written.csv'",
    ],
)
def test_queries_are_read_only(indexer, workdir, sql):
    with pytest.raises((QueryError, DatabaseError)):
        list(indexer.query(sql))
    assert list(indexer.query("SELECT count() FROM _ledgers")) == [(0,)]
    assert not list(workdir.iterdir())


def test_a_count_of_bytes_is_a_number(indexer):
    assert indexer.query("SELECT toUInt32(32) AS n_data_bytes").pandas()["n_data_bytes"].dtype == "uint32"
