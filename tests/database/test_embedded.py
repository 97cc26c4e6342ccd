import re
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from sidx.chains.choosing import open_store
from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.database import quote, quote_all
from sidx.errors import DatabaseError, DatabaseLockedError, DatabaseMissingError
from sidx.ranges import Commit, CommitLog, Span
from tests.support.clickhouse import failing_writes


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=120)


def test_a_database_is_bound_to_the_network_of_its_first_commit(tmp_path):
    open_store(str(tmp_path), PUBNET).close()
    with open_store(str(tmp_path), TESTNET) as db:
        CommitLog(db).record([Commit("lake", 1, Span(1, 1))])
    with pytest.raises(DatabaseError, match="bound to another network: 'Test SDF"):
        open_store(str(tmp_path), PUBNET)
    with open_store(str(tmp_path), None) as db:
        assert db.passphrase == TESTNET


def test_a_passphrase_stays_text(tmp_path):
    passphrase = "(V) (;,,;) (V) it's \\ {a:Int} %s;\n"
    with open_store(str(tmp_path), passphrase) as db:
        assert db.passphrase == passphrase


def test_a_newer_format_is_refused_and_left_untouched(tmp_path):
    open_store(str(tmp_path), None).close()
    (tmp_path / "sidx-format-2").rename(tmp_path / "sidx-format-3")
    before = contents(tmp_path)
    with pytest.raises(DatabaseError, match="stored in format 3, and this sidx reads format 2"):
        open_store(str(tmp_path), None)
    assert contents(tmp_path) == before


def test_a_foreign_directory_is_refused_and_left_untouched(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(DatabaseError, match="not a sidx database"):
        open_store(str(tmp_path), None)
    with pytest.raises(DatabaseError, match=r"notes\.txt as a database: Not a directory"):
        open_store(str(tmp_path / "notes.txt"), None)
    assert contents(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_a_copy_without_its_links_is_told_so(tmp_path):
    open_store(str(tmp_path / "db"), None).close()
    shutil.copytree(tmp_path / "db", tmp_path / "zipped")
    with pytest.raises(DatabaseError, match="symbolic links turned into folders"):
        open_store(str(tmp_path / "zipped"), None)
    shutil.copytree(tmp_path / "db", tmp_path / "copy", symlinks=True)
    with open_store(str(tmp_path / "copy"), None) as db:
        assert db.rows("SELECT count() FROM ledgers") == [(0,)]


def test_a_reader_creates_nothing(tmp_path):
    with pytest.raises(DatabaseMissingError, match="no database at"):
        open_store(str(tmp_path / "absent"), None, read_only=True)
    assert contents(tmp_path) == {}


def test_a_reader_cannot_write(db):
    with open_store(db.name, None, read_only=True) as reader:
        assert reader.rows("SELECT count() FROM ledgers") == [(0,)]
        with pytest.raises(DatabaseError, match="READONLY"):
            reader.command("DROP TABLE _ledgers")
        with pytest.raises(DatabaseError, match="READONLY"):
            reader.insert("_ledgers", pa.table({"ledger": [1]}))
    with pytest.raises(DatabaseError, match="READONLY"):
        list(db.stream("DROP TABLE _ledgers", "CSV"))


def test_an_interrupted_creation_is_completed(tmp_path):
    with open_store(str(tmp_path), None) as db:
        db.command("DROP VIEW ledgers")
        db.command("DROP TABLE _ledgers")
    with open_store(str(tmp_path), None) as db:
        assert db.rows("SELECT count() FROM ledgers") == [(0,)]


def test_a_second_process_is_told_of_the_lock(db):
    result = python("import sys, sidx.chains.choosing as c; c.open_store(sys.argv[1], None)", db.name)
    assert f"{DatabaseLockedError.__name__}: {db.name} is locked by another process" in result.stderr


def test_a_process_admits_one_directory_at_a_time(db, tmp_path):
    with pytest.raises(DatabaseError, match="one embedded database at a time"):
        open_store(str(tmp_path / "other"), None)
    assert not (tmp_path / "other").exists()
    db.close()
    with open_store(str(tmp_path / "other"), None) as other:
        assert other.rows("SELECT 1") == [(1,)]
    with pytest.raises(DatabaseError, match="has been closed"):
        db.rows("SELECT 1")


FORKING = """
import os, sys
from sidx.chains.choosing import open_store
from sidx.database import Database
from sidx.errors import DatabaseError
db = open_store(sys.argv[1], None)
if not os.fork():
    for use in (lambda: db.rows("SELECT 1"), lambda: open_store(sys.argv[1], None)):
        try:
            use()
        except DatabaseError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
print(db.rows("SELECT 1"), "pandas" in sys.modules)
"""


def test_a_forked_child_gets_a_message_and_no_hang(tmp_path):
    *child, parent = python(FORKING, str(tmp_path)).stdout.splitlines()
    assert ["fork" in line for line in child] == [True, True]
    assert parent == "[(1,)] False"


def test_threads_do_not_wait_for_each_other(db):
    running = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sleep%'"
    sleeper = threading.Thread(target=db.rows, args=("SELECT sleep(0.5)",))
    sleeper.start()
    seen = False
    while sleeper.is_alive() and not seen:
        seen = db.rows(running) == [(1,)]
    sleeper.join()
    assert seen
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: db.rows(f"SELECT {n}")[0][0], range(20))) == list(range(20))


def test_inserts_are_synchronous_and_reads_sequential(db):
    names = ["async_insert", "insert_deduplicate", "select_sequential_consistency"]
    assert db.rows("SELECT " + ", ".join(f"getSetting('{name}')" for name in names)) == [(False, False, True)]


def test_bytes_and_wide_integers_come_back_exactly(db):
    db.command("CREATE TABLE odd (bytes String) ENGINE = Memory")
    db.insert("odd", pa.table({"bytes": [b"ff", b"\xff"]}))
    assert db.rows("SELECT bytes FROM odd ORDER BY bytes", binary=True) == [(b"ff",), (b"\xff",)]
    assert db.rows("SELECT {n:Int128}", {"n": 2**127 - 1}) == [(2**127 - 1,)]


def test_quoted_text_stays_text(db):
    text = "a'b\\c\\' OR 1 --\n\0é"
    assert db.rows(f"SELECT {quote(text)}") == [(text,)]


def test_a_statement_may_inline_a_hundred_thousand_contracts(db):
    contracts = quote_all(f"C{n:055}" for n in range(100_000))
    assert db.rows(f"SELECT concat('C', repeat('0', 55)) IN {contracts}") == [(1,)]


def test_a_stream_takes_parameters_and_statements_that_cannot_stream(db):
    assert b"".join(db.stream("SELECT {name:String}", "CSV", {"name": "x"})) == b'"x"\n'
    assert b"soroban_events" in b"".join(db.stream("SHOW TABLES", "CSV"))


def test_a_full_disk_is_named(db):
    db.command("ALTER TABLE _ledgers MODIFY SETTING min_free_disk_bytes_to_perform_insert = 1000000000000000000")
    with pytest.raises(DatabaseError, match="the disk is full"):
        db.insert("_ledgers", pa.table({"ledger": [1]}))


@pytest.mark.parametrize(
    "write",
    [
        lambda db: db.insert("numbers", pa.table({"n": range(2000, 3000)})),
        lambda db: db.command("INSERT INTO numbers SELECT number FROM numbers(2000, 1000)"),
        lambda db: db.command("OPTIMIZE TABLE numbers FINAL"),
    ],
)
def test_a_failed_write_is_an_error_until_the_next_start_and_loses_no_earlier_row(db, write):
    db.command("CREATE TABLE numbers ENGINE MergeTree ORDER BY n AS SELECT number AS n FROM numbers(1000)")
    db.command("INSERT INTO numbers SELECT number FROM numbers(1000, 1000)")
    with pytest.raises(DatabaseError, match="a write failed"), failing_writes():
        write(db)
    with pytest.raises(DatabaseError, match="a write failed"):
        db.insert("_ledgers", pa.table({"ledger": [1]}))
    db.close()
    with open_store(db.name, None) as reopened:
        reopened.command("INSERT INTO numbers VALUES (2000)")
        assert reopened.rows("SELECT sum(n) FROM numbers") == [(sum(range(2001)),)]


def test_the_engine_keeps_no_logs_whatever_lies_in_the_working_directory(tmp_path, monkeypatch):
    """Logging to a full disk has been known to send ClickHouse into a loop."""
    monkeypatch.chdir(tmp_path)
    logs = f"<logger><log>{tmp_path}/engine.log</log></logger><query_log><table>query_log</table></query_log>"
    (tmp_path / "config.xml").write_text(f"<clickhouse>{logs}</clickhouse>")
    with open_store("db", None) as db:
        db.command("SYSTEM FLUSH LOGS")
        assert db.rows("SELECT name FROM system.tables WHERE database = 'system' AND engine LIKE '%MergeTree'") == []
    assert list(tmp_path.rglob("*.log")) == []


def test_an_error_has_the_code_of_the_engine_whatever_its_statement_quotes(db):
    with pytest.raises(DatabaseError) as error:
        db.rows("SELECT absent, '(TOO_MANY_PARTS)'")
    assert (type(error.value), error.value.code) == (DatabaseError, "UNKNOWN_IDENTIFIER")


def test_a_damaged_part_is_named_without_a_stack_trace(db):
    db.command("CREATE TABLE numbers ENGINE MergeTree ORDER BY n AS SELECT number AS n FROM numbers(1000)")
    (data,) = db.engine.path.glob("store/*/*/all_1_1_0/data.bin")
    data.write_bytes(data.read_bytes()[:100] + b"damage" + data.read_bytes()[106:])
    for sql, code in [
        ("SELECT sum(n) FROM numbers", "CHECKSUM_DOESNT_MATCH"),
        ("ALTER TABLE numbers DELETE WHERE n = 5 SETTINGS mutations_sync = 1", "UNFINISHED"),
    ]:
        with pytest.raises(DatabaseError, match="Checksum doesn't match") as error:
            db.command(sql)
        assert error.value.code == code
        assert not re.search(r"Stack trace|0x0000|\n\d+\. ", str(error.value))


def test_a_reader_opens_a_lake_whose_last_view_was_dropped(db):
    db.command("DROP VIEW ledgers")
    with open_store(db.name, None, read_only=True) as reader:
        assert reader.rows("EXISTS ledgers") == [(0,)]
