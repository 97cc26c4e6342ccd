"""The test front must behave as a server does, or the tests of the HTTP path prove nothing."""

import clickhouse_connect
import pyarrow
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError, OperationalError


@pytest.mark.parametrize("compress", [False, "lz4", "zstd", "gzip"])
def test_inserts_and_reads_round_trip(server_database, compress):
    client = clickhouse_connect.get_client(dsn=server_database, compress=compress)
    client.command("CREATE TABLE t (n UInt32, s String) ORDER BY n")
    client.insert("t", [(1, b"\xff\n")])
    client.insert_arrow("t", pyarrow.table({"n": [2], "s": ["it's"]}))
    rows = client.query("SELECT n, hex(s) FROM t ORDER BY n").result_rows
    assert rows == [(1, "FF0A"), (2, "69742773")]
    assert client.query_arrow("SELECT n FROM t ORDER BY n")["n"].to_pylist() == [1, 2]


@pytest.mark.parametrize("text", ["a\tb'\\", "long" * 10_000])
def test_parameters_arrive_unchanged(server_database, text):
    client = clickhouse_connect.get_client(dsn=server_database)
    result = client.query("SELECT {text:String}, {list:Array(UInt8)}", {"text": text, "list": [1, 2]})
    assert result.result_rows == [(text, [1, 2])]


def test_a_setting_holds_for_one_request(server_database):
    client = clickhouse_connect.get_client(dsn=server_database)
    query = "SELECT getSetting('max_block_size')"
    assert client.command(query, settings={"max_block_size": 7}) == 7
    assert client.command(query) != 7


def test_an_error_carries_its_code(server_database):
    with pytest.raises(DatabaseError, match="UNKNOWN_TABLE") as raised:
        clickhouse_connect.get_client(dsn=server_database).query("SELECT * FROM absent")
    assert raised.value.code == 60


def test_a_dropped_reply_still_wrote_its_rows(front, front_database):
    client = clickhouse_connect.get_client(dsn=front_database)
    client.command("CREATE TABLE t (n UInt32) ORDER BY n")
    with front.faults(drop_reply_to="INSERT", times=1), pytest.raises(OperationalError):
        client.command("INSERT INTO t SELECT 1")
    assert client.command("SELECT count() FROM t") == 1


def test_a_lagging_replica_is_stale_once_unless_asked_for_consistency(front, front_database):
    client = clickhouse_connect.get_client(dsn=front_database)
    client.command("CREATE TABLE t (n UInt32) ORDER BY n")
    with front.faults(lag=True):
        client.insert_arrow("t", pyarrow.table({"n": [1]}))
        assert [client.command("SELECT count() FROM t") for _ in range(2)] == [0, 1]
        client.insert_arrow("t", pyarrow.table({"n": [2]}))
        assert client.command("SELECT count() FROM t", settings={"select_sequential_consistency": 1}) == 2
