import re
import traceback
from urllib.parse import quote

import pyarrow as pa
import pytest

from sidx.chains.choosing import open_store
from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.errors import DatabaseError, DatabaseMissingError, DatabaseUnavailableError
from sidx.ranges import storage_sql
from sidx.store import create_schema

PASSWORD = "s3cr3t/p@ss"


def table_names(db):
    return db.rows("SELECT name FROM system.tables WHERE database = currentDatabase() ORDER BY name")


def test_a_server_database_is_created_bound_and_streamed(server_database):
    with pytest.raises(DatabaseMissingError):
        open_store(server_database, None, read_only=True)
    with open_store(server_database, TESTNET) as db:
        db.insert("_ledgers", pa.table({"ledger": [1, 2]}))
        assert b"".join(db.stream("SELECT sum(ledger), {x:String} FROM _ledgers", "CSV", {"x": "y"})) == b'3,"y"\n'
    with pytest.raises(DatabaseError, match="bound to another network"):
        open_store(server_database, PUBNET)


def test_only_a_writer_creates_a_missing_database(front):
    with pytest.raises(DatabaseMissingError):
        open_store(f"{front.url}/made-here", None, read_only=True)
    with open_store(f"{front.url}/made-here", None) as db:
        assert db.rows("SELECT currentDatabase(), count() FROM ledgers") == [("made-here", 0)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("CREATE OR REPLACE VIEW _sidx AS SELECT 3 AS format", "stored in format 3"),
        ("DROP VIEW _sidx", "not a sidx database"),
    ],
)
def test_a_newer_or_foreign_database_is_left_untouched(server_database, change, message):
    with open_store(server_database, None) as db:
        db.command("DROP VIEW ledgers")
        db.command(change)
        before = table_names(db)
        with pytest.raises(DatabaseError, match=message):
            open_store(server_database, None)
        assert table_names(db) == before


def test_a_replicated_database_is_given_replicated_tables(db, monkeypatch):
    db.command("DROP VIEW ledgers")
    rows, statements = db.rows, []
    monkeypatch.setattr(db, "rows", lambda sql: [("Replicated",)] if "system.databases" in sql else rows(sql))
    monkeypatch.setattr(db, "command", statements.append)
    del db.engine_prefix
    create_schema(db)
    db.command(storage_sql("_numbers", "ledger UInt32", "ledger", db.engine_prefix))
    parsed = [rows("SELECT formatQuery({sql:String})", {"sql": sql})[0][0] for sql in statements]
    engines = {engine for sql in parsed for engine in re.findall(r"ENGINE = (.*)", sql)}
    assert engines == {"ReplicatedMergeTree", "ReplicatedReplacingMergeTree", "ReplicatedReplacingMergeTree(revision)"}


def test_an_outage_is_told_from_a_refusal(front, front_database):
    with open_store(front_database, None) as db:
        with front.faults(down=True), pytest.raises(DatabaseUnavailableError):
            db.rows("SELECT 1")
        with pytest.raises(DatabaseError, match="UNKNOWN_TABLE") as refusal:
            db.rows("SELECT * FROM absent")
        assert not isinstance(refusal.value, DatabaseUnavailableError)


def test_an_insert_whose_reply_is_lost_is_not_sent_again(front, front_database):
    with open_store(front_database, None) as db:
        with front.faults(drop_reply_to="INSERT", times=1), pytest.raises(DatabaseUnavailableError):
            db.insert("_ledgers", pa.table({"ledger": [1]}))
        with front.faults(drop_reply_to="INSERT", times=1), pytest.raises(DatabaseUnavailableError):
            db.command("INSERT INTO _ledgers (ledger) SELECT 2")
        assert db.rows("SELECT ledger FROM _ledgers ORDER BY ledger") == [(1,), (2,)]


def test_an_error_after_the_first_rows_is_named_and_kept_out_of_the_result(server_database):
    pieces = []
    with open_store(server_database, None) as db, pytest.raises(DatabaseError) as error:
        pieces.extend(db.stream("SELECT number + throwIf(number = 900000, 'late') FROM numbers(1000000)", "CSV"))
    assert str(error.value).startswith(f"{db.name}: late")
    assert error.value.code == "FUNCTION_THROW_IF_VALUE_IS_NON_ZERO"
    assert b"".join(pieces).replace(b"\n", b"").isdigit()


def test_https_is_never_spoken_in_the_clear(front_database):
    with pytest.raises(DatabaseError, match=r"is unavailable: \[SSL"):
        open_store(front_database.replace("http:", "https:"), None)


def test_a_web_page_is_no_outage(front, front_database):
    with front.faults(web_page=True), pytest.raises(DatabaseError, match="is not a ClickHouse server") as refusal:
        open_store(front_database, None)
    assert not isinstance(refusal.value, DatabaseUnavailableError)


def test_a_mistyped_verify_does_not_turn_verification_off(front_database):
    with pytest.raises(DatabaseError, match="must be true or false"):
        open_store(f"{front_database}?verify=ture", None)


def test_a_parameter_does_not_outlive_its_query(server_database):
    with open_store(server_database, None) as db:
        assert b"".join(db.stream("SELECT {x:UInt8}", "CSV", {"x": "1"})) == b"1\n"
        with pytest.raises(DatabaseError, match="UNKNOWN_QUERY_PARAMETER"):
            list(db.stream("SELECT {x:UInt8}", "CSV"))


@pytest.mark.parametrize(
    ("url", "faults"),
    [
        ("http://me:{encoded}@{host}/db", {}),
        ("http://me:{encoded}@{host}/db", {"down": True}),
        ("http://{host}/db?user=me&password={encoded}", {}),
        ("http://me:{raw}@{host}/db", {}),
        ("http://{host}/db?pasword={encoded}", {}),
        ("clickhouse://me:{encoded}@{host}/db", {}),
    ],
)
def test_no_error_shows_the_password(front, caplog, url, faults):
    location = url.format(encoded=quote(PASSWORD, safe=""), raw=PASSWORD, host=f"127.0.0.1:{front.port}")
    with front.faults(**faults), pytest.raises(DatabaseError) as error:
        open_store(location, None)
    assert "s3cr3t" not in "".join(traceback.format_exception(error.value)) + caplog.text


def test_a_check_gives_a_typed_row_for_each_part(db, server_database):
    with open_store(server_database, None) as server:
        for each in (db, server):
            assert each.rows("CHECK TABLE _ledgers") == []
            each.insert("_ledgers", pa.table({"ledger": [1, 1_000_000]}))
            assert [row[1:] for row in each.rows("CHECK TABLE _ledgers")] == [(1, "")] * 2
