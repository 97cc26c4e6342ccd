import csv
import io
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sidx.errors import DatabaseError, QueryError
from sidx.results.formats import Format
from sidx_decoders.sql.expr import quote as literal

AMOUNT = 2**127 - 1
NUMERIC_HASH = "1" * 31 + "e" + "2" * 32
EXACT = f"SELECT toInt128('{AMOUNT}') AS amount, toUInt256('{2**256 - 1}') AS huge, '{NUMERIC_HASH}' AS hash"
FAILS_LATE = "SELECT number, throwIf(number = 200000) FROM numbers(300000)"


class Terminal(io.BytesIO):
    def isatty(self):
        return True


@pytest.fixture
def written(indexer):
    def write(sql, output_format, stream_type=io.BytesIO, **parameters):
        stream = stream_type()
        indexer.query(sql, parameters).write(stream, output_format)
        return stream.getvalue() if output_format == "parquet" else stream.getvalue().decode()

    return write


def cells(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_every_format_is_exact(written):
    expected = [str(AMOUNT), str(2**256 - 1), NUMERIC_HASH]
    assert written(EXACT, "table").splitlines()[2].split() == expected
    assert cells(written(EXACT, "csv")) == [["amount", "huge", "hash"], expected]
    assert list(json.loads(written(EXACT, "jsonl")).values()) == expected
    (row,) = pq.read_table(io.BytesIO(written(EXACT, "parquet"))).to_pylist()
    assert list(row.values()) == expected


def test_wide_integers_and_numeric_hashes_survive_storage_and_export(indexer, written):
    db, amounts = indexer.writer(), [2**64 + 1, AMOUNT]
    db.command("CREATE TABLE wide (amount Int128, hash String) ENGINE = Memory")
    db.insert("wide", pa.table({"amount": [str(each) for each in amounts], "hash": [NUMERIC_HASH] * 2}))
    for amount in amounts:
        db.command(f"INSERT INTO wide SELECT {literal(amount)}, {literal(NUMERIC_HASH)}")
    expected = [[str(amount), NUMERIC_HASH] for amount in sorted(amounts * 2)]
    assert cells(written("SELECT * FROM wide ORDER BY amount", "csv"))[1:] == expected


def test_a_table_aligns_numbers_right_and_text_left(written):
    sql = "SELECT * FROM values('n Nullable(Int128), name String, m UInt8', (-1500, 'é', 1), (NULL, 'longer', 20))"
    assert written(sql, "table").splitlines() == [
        "    n  name     m",
        "-----  ------  --",
        "-1500  é        1",
        " NULL  longer  20",
    ]


def test_a_table_never_cuts_a_value_or_drops_a_row(written):
    lines = written("SELECT number, repeat('x', if(number = 99999, 5000, 1)), 1 FROM numbers(100000)", "table")
    rows = [line.split() for line in lines.splitlines() if line.lstrip()[0].isdigit()]
    assert [int(row[0]) for row in rows] == list(range(100000))
    assert rows[-1][1] == "x" * 5000


@pytest.mark.parametrize(
    ("output_format", "stream_type"), [("table", io.BytesIO), ("csv", Terminal), ("jsonl", Terminal)]
)
def test_control_characters_stay_text_in_a_terminal(written, output_format, stream_type):
    text = written(
        r"SELECT {s:String} AS `a\x07`, [{s:String}]", output_format, stream_type, s="\x1b[2J\r\x9b\u202e\x7f"
    )
    assert text.replace("\n", "").isprintable()
    assert r"\u009b\u202e\u007f" in text


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+cmd", "'+cmd"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        (" =1", "' =1"),
        ("\t1", "'\t1"),
        ("-5", "-5"),
        ("-5.25", "-5.25"),
        ('a,"b"\nc=', 'a,"b"\nc='),
    ],
)
def test_a_formula_stays_text_in_csv(written, value, cell):
    sql = "SELECT {s:String} AS a, toLowCardinality(toNullable({s:String})) AS b"
    assert cells(written(sql, "csv", s=value))[1] == [cell, cell]


def test_csv_has_one_cell_for_each_column_and_plain_negative_numbers(written):
    sql = "SELECT toInt128(-5) AS `=a`, (1, 'x') AS t, NULL AS n, '' AS e, toDateTime(0) AS at"
    assert written(sql, "csv") == '\'=a,t,n,e,at\n-5,"[1,""x""]",,"","1970-01-01T00:00:00Z"\n'


def test_json_keeps_structure_and_narrow_numbers(written):
    sql = "SELECT count() AS n, map('k', [toInt128(-1)]) AS m, (1, NULL)::Tuple(a UInt8, b Nullable(String)) AS t"
    assert json.loads(written(sql, "jsonl")) == {"n": 1, "m": {"k": ["-1"]}, "t": {"a": 1, "b": None}}


def test_bytes_are_never_confused_with_text(written):
    sql = r"SELECT arrayJoin(['\xff', 'ff', '\\xff']) AS note"
    expected = [r"\xff", "ff", r"\x5c786666"]
    assert written(sql, "table").splitlines()[2:] == expected
    assert [row[0] for row in cells(written(sql, "csv"))[1:]] == expected
    assert [json.loads(line)["note"] for line in written(sql, "jsonl").splitlines()] == expected
    assert json.loads(written("SELECT ['ab'] AS topics_xdr", "jsonl")) == {"topics_xdr": [r"\x6162"]}


def test_parquet_turns_a_column_binary_when_bytes_come_late(written):
    sql = r"SELECT if(number = 300000, '\xff', 'ff') AS note FROM numbers(300001)"
    column = pq.read_table(io.BytesIO(written(sql, "parquet")))["note"]
    assert (len(column), column[-2:].to_pylist()) == (300001, [b"ff", b"\xff"])


def test_an_empty_result_still_names_its_columns(written):
    sql = "SELECT 1 AS one, [] AS none WHERE 0"
    assert [written(sql, each) for each in ("table", "csv", "jsonl")] == ["one  none\n---  ----\n", "one,none\n", ""]
    assert pq.read_table(io.BytesIO(written(sql, "parquet"))).column_names == ["one", "none"]


def test_parquet_is_not_written_to_a_terminal(written):
    with pytest.raises(QueryError, match="Name a file with -o"):
        written("SELECT 1", "parquet", Terminal)


@pytest.mark.parametrize("output_format", Format)
def test_a_failed_query_leaves_the_file_alone(indexer, tmp_path, output_format):
    (path := tmp_path / "kept").write_text("precious")
    with pytest.raises(DatabaseError, match="throwIf"):
        indexer.query(FAILS_LATE).write(path, output_format)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("precious", [path])


def test_a_replaced_file_keeps_its_mode_and_its_link(indexer, tmp_path):
    (path := tmp_path / "private").touch(mode=0o600)
    (link := tmp_path / "link.CSV").symlink_to(path)
    indexer.query("SELECT 1 AS one").write(link)
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("one\n1\n", 0o600, True)


def test_a_named_pipe_is_written_to_and_not_replaced(indexer, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        indexer.query("SELECT 1 AS one").write(path, "csv")
        assert reader.read() == b"one\n1\n"


def test_a_file_that_cannot_be_written_is_named(indexer, tmp_path):
    with pytest.raises(QueryError, match=r"cannot write .*absent/out\.csv: No such file"):
        indexer.query("SELECT 1").write(tmp_path / "absent" / "out.csv")
