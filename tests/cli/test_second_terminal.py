"""This process is the guest of a writer in another one."""

import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import pyarrow
import pytest

from sidx import Indexer
from sidx.chains.stellar.networks import TESTNET
from sidx.database.wire import address_of, socket_path
from sidx.errors import DatabaseError, DatabaseUnavailableError
from tests.support.api import served
from tests.support.cli import SIDX

pytestmark = pytest.mark.slow

WRITER = """
import sys, sidx
with sidx.Indexer(sys.argv[1], "testnet") as indexer:
    indexer.writer().command("CREATE TABLE IF NOT EXISTS notes ENGINE MergeTree ORDER BY n AS SELECT 7 AS n")
    print("ready", flush=True)
    sys.stdin.read()
"""
ENDLESS = "SELECT number FROM system.numbers"
RUNNING = "SELECT count() FROM system.processes WHERE query LIKE '%system.numbers%' AND query NOT LIKE '%processes%'"


@contextmanager
def writer_on(directory):
    command = [sys.executable, "-c", WRITER, directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """Its path is too long for the address of a socket."""
    directory = tmp_path_factory.mktemp("held") / ("long-" * 30)
    with writer_on(directory) as process:
        yield directory
    assert process.returncode == 0
    assert not socket_path(directory).exists()


def test_a_query_works_beside_a_writer(sidx, held):
    assert sidx.rows("SELECT n + {more:UInt8} FROM notes", "--db", held, "-p", "more=1") == [(8,)]
    assert "notes" in sidx("--db", held, "query", "SHOW TABLES").stdout
    assert "Unknown table" in sidx("--db", held, "query", "SELECT * FROM absent", code=1).stderr


def test_rows_and_large_results_arrive_as_from_a_client(held):
    with Indexer(held) as indexer:
        db = indexer.reader()
        assert db.passphrase == TESTNET
        sql = "SELECT {n:Int128}, toDateTime(0, 'UTC'), [NULL, 'é']"
        assert db.rows(sql, {"n": -(2**127)}) == [(-(2**127), datetime.fromtimestamp(0, UTC), [None, "é"])]
        assert (db.rows(r"SELECT '\xff' AS x", binary=True), db.rows("SELECT 1 WHERE 0")) == ([(b"\xff",)], [])
        assert indexer.query("SELECT number FROM numbers(500000)").arrow().num_rows == 500000


def test_a_second_writer_sends_statements_and_rows(held):
    with Indexer(held) as indexer:
        with pytest.raises(DatabaseError, match="opened for reading"):
            indexer.reader().command("DROP TABLE notes")
        db = indexer.writer()
        db.command("CREATE TABLE sent (n UInt64) ENGINE MergeTree ORDER BY n")
        db.insert("sent", pyarrow.table({"n": pyarrow.array(range(500000))}))
        assert db.rows("SELECT count(), max(n) FROM sent") == [(500000, 499999)]
        doubled = db.transform("SELECT 2 * n AS n FROM _given", "n UInt8", [b'{"n"', memoryview(b": 4}\n")], {})
        assert doubled.to_pylist() == [{"n": 8}]
        with pytest.raises(DatabaseError, match="absent") as error:
            db.command("DROP TABLE absent")
        assert error.value.code == "UNKNOWN_TABLE"


def test_the_socket_also_serves_the_tables(held):
    with address_of(socket_path(held)) as address, httpx.Client(transport=httpx.HTTPTransport(uds=address)) as client:
        assert client.get("http://localhost/tables/ledgers").json()["rows"] == []
        assert client.get("http://localhost/health").json()["healthy"]


def test_a_server_works_beside_the_holder(held):
    with Indexer(held) as indexer, served(indexer) as api:
        assert api.rows("soroban_events", body_xdr=r"\xff27") == []


def test_a_command_that_has_no_guest_imports_no_server(tmp_path):
    script = "import sidx, sys; i = sidx.Indexer(sys.argv[1]); i.writer(); i.close(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert {"chdb", "starlette", "uvicorn", "prometheus_client"}.intersection(modules) == {"chdb"}


def test_the_network_is_still_checked(sidx, held):
    assert "bound to another network" in sidx("query", "SELECT 1", "--db", held, "--network", "pubnet", code=1).stderr


@pytest.mark.parametrize("sql", ["DROP TABLE notes", "SYSTEM STOP MERGES", "SELECT 1; TRUNCATE notes"])
def test_the_writer_itself_refuses_what_is_not_a_read(held, sql):
    with Indexer(held) as indexer:
        with pytest.raises(DatabaseError, match=r"read-only|Multi-statements"):
            list(indexer.reader().engine.stream(sql, "CSV", {}, {"readonly": 0}))
        assert indexer.reader().rows("SELECT n FROM notes") == [(7,)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT groupArray(number) FROM numbers(7e7)", "a query may use 512 MiB"),
        ("SELECT groupArray(number) FROM numbers(7e7) SETTINGS max_memory_usage = 0", "cannot set max_memory_usage"),
        ("SELECT repeat('x', 1000) FROM numbers(70000) SETTINGS extremes = 1", "Limit for result exceeded"),
    ],
)
def test_a_reader_cannot_use_up_the_memory_of_the_writer(sidx, held, sql, message):
    assert message in sidx("query", sql, "--db", held, code=1).stderr
    assert sidx.rows("SELECT n FROM notes", "--db", held) == [(7,)]


def test_an_error_keeps_its_code_and_a_table_can_be_checked(held):
    with Indexer(held) as indexer:
        assert [passed for _, passed, _ in indexer.reader().rows("CHECK TABLE notes")] == [1]
        with pytest.raises(DatabaseError) as error:
            indexer.reader().rows("SELECT * FROM absent")
    assert error.value.code == "UNKNOWN_TABLE"


def test_only_the_owner_can_open_the_socket(held):
    path = socket_path(held)
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path.parent, path)] == [0o700, 0o600]


def test_a_query_ends_when_its_guest_is_gone(held):
    with Indexer(held) as indexer:
        command = [SIDX, "query", f"SELECT max(number) FROM ({ENDLESS})", "--db", held, "--format", "csv"]
        with subprocess.Popen(command) as guest:
            wait_until(lambda: indexer.reader().rows(RUNNING) == [(1,)])
            guest.kill()
        wait_until(lambda: indexer.reader().rows(RUNNING) == [(0,)])


def test_a_guest_outlives_the_writer_but_never_takes_half_a_result_for_a_whole(tmp_path):
    with writer_on(tmp_path / "db") as process, Indexer(tmp_path / "db") as indexer:
        batches = indexer.query(ENDLESS).batches()
        next(batches)
        process.stdin.close()
        assert process.wait() == 0
        with pytest.raises(DatabaseUnavailableError, match="ended in the middle of this statement"):
            list(batches)
        assert indexer.reader().rows("SELECT n FROM notes") == [(7,)]


def test_the_socket_of_a_killed_writer_is_replaced(tmp_path):
    with writer_on(tmp_path / "db") as process:
        process.kill()
    with writer_on(tmp_path / "db"), Indexer(tmp_path / "db") as indexer:
        assert indexer.reader().rows("SELECT count() FROM notes") == [(1,)]


def test_a_holder_ends_a_write_of_its_guest_before_it_leaves_it_the_directory(tmp_path):
    running = "SELECT count() FROM system.processes WHERE query LIKE 'INSERT%'"
    with writer_on(tmp_path / "db") as process, Indexer(tmp_path / "db") as indexer, ThreadPoolExecutor(1) as pool:
        db = indexer.writer()
        writing = pool.submit(db.command, "INSERT INTO notes SELECT 8 + sleep(1)")
        wait_until(lambda: writing.done() or db.rows(running) == [(1,)])
        process.stdin.close()
        db.command("INSERT INTO notes VALUES (9)")
        writing.result()
        assert process.wait() == 0
        assert db.rows("SELECT n FROM notes ORDER BY n") == [(7,), (8,), (9,)]
        assert not db.engine.is_shared
        command = [SIDX, "query", "SELECT sum(n) AS n FROM notes", "--db", tmp_path / "db", "-f", "csv"]
        assert subprocess.check_output(command).split() == [b"n", b"24"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
