import io
import signal
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial

import pyarrow.parquet as pq
import pytest

from sidx import Indexer
from tests.support.cli import SIDX
from tests.support.clickhouse import as_user

ENDLESS = "SELECT number FROM system.numbers"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    with Indexer(path := tmp_path_factory.mktemp("query")) as indexer:
        indexer.writer()
    return path


def test_shared_options_stand_before_or_after_the_command(sidx, directory):
    table = "one\n---\n  1\n"
    assert sidx("--db", directory, "query", "SELECT 1 AS one").stdout == table
    assert sidx("--db", "overridden", "query", "SELECT 1 AS one", f"--db={directory}").stdout == table


def test_parameters_and_standard_input(sidx, directory):
    sql = "\ufeffSELECT {who:String}, has({ids:Array(String)}, 'b'), {n:Int128} + 1;\r\n"
    options = ["-p", r"who=it's a\b=c", "-p", "ids=['a','b']", "--param", f"n={2**100}", "--db", directory]
    line = sidx("query", "-", "-f", "CSV", *options, stdin=sql.encode()).stdout.splitlines()[1]
    assert line == f'"it\'s a\\b=c",1,{2**100 + 1}'
    assert "is not NAME=VALUE" in sidx("query", "SELECT 1", "-p", "n", code=2).stderr


def test_the_suffix_of_the_file_chooses_the_format(sidx, directory):
    assert sidx("query", "SELECT 1 AS one", "-o", "out.parquet", "--db", directory).output == ""
    assert pq.read_table("out.parquet").to_pylist() == [{"one": 1}]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "error: Syntax error: failed at position 7 (1): 1\n"),
        ("DROP TABLE _ledgers", "error: queries are read-only, so DROP is not allowed\n"),
        ("SELECT 1 FORMAT CSV", "error: a query takes no FORMAT or INTO OUTFILE clause. Use --format and -o\n"),
    ],
)
def test_a_refused_query_writes_only_its_reason(sidx, directory, sql, message):
    result = sidx("query", sql, "--db", directory, "--format", "csv", code=1)
    assert (result.stdout, result.stderr) == ("", message)


def test_a_query_creates_no_database(sidx, workdir):
    assert "there is no database at" in sidx("query", "SELECT 1", code=1).stderr
    assert not list(workdir.iterdir())


EVERY_KIND = r"""
    SELECT {n:Int128} AS n, toDateTime(0) AS at, toDateTime64(1.5, 3) AS instant,
        ['\xff', {s:String}, 'a/b\\/'] AS notes, NULL AS nothing, true AS yes,
        1.50::Decimal(9, 3) AS price, nan AS ratio, number, (1, at)::Tuple(a Int64, b Date) AS t,
        {since:DateTime} AS since, {until:Nullable(DateTime64(3))} AS until
    FROM numbers({rows:UInt8})
"""


@pytest.mark.parametrize("output_format", ["table", "csv", "jsonl", "parquet"])
def test_every_user_of_a_server_gets_what_the_embedded_engine_gives(directory, front_database, output_format):
    def outputs(location):
        values = {"n": 2**100, "s": "é&\t", "since": "2026-01-02 03:04:05", "until": datetime(2026, 1, 2, tzinfo=UTC)}
        queries = [(EVERY_KIND, values | {"rows": rows}) for rows in (0, 2)]
        queries += [
            ("DESCRIBE soroban_events", {}),
            ("SELECT count() FROM numbers(3) GROUP BY number > 5 WITH TOTALS", {}),
        ]
        with Indexer(location) as indexer:
            for sql, parameters in queries:
                indexer.query(sql, parameters).write(stream := io.BytesIO(), output_format)
                yield stream.getvalue()

    with Indexer(front_database) as indexer:
        indexer.writer()
    expected = list(outputs(directory))
    for user in ("default", "reader", "odd_reader"):
        assert list(outputs(as_user(front_database, user))) == expected, user


def test_a_password_is_never_shown(sidx, front_database):
    url = as_user(front_database, "guarded:hunter2")
    assert "hunter2" not in sidx("query", "SELECT 1", "--db", url, code=1).output
    assert "hunter2" not in sidx("query", "SELECT 1", url, code=2).output


def started(directory, sql):
    command = [SIDX, "query", sql, "--db", directory, "--format", "csv"]
    # A shell starts background jobs with SIGINT ignored, and their children would inherit that.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=listen)
    assert process.stdout.readline() == b"number\n"
    return process


def test_a_malformed_url_is_answered_with_the_whole_form(sidx):
    message = sidx("query", "SELECT 1", "--db", "clickhouse://me:s3cr3t@127.0.0.1/lake", code=1).stderr
    assert "[USER:PASSWORD@]HOST[:PORT][/NAME]" in message
    assert "s3cr3t" not in message


def test_a_closed_pipe_ends_a_query_quietly(directory):
    with started(directory, ENDLESS) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("sql", [ENDLESS, f"{ENDLESS} WHERE number < 500000 OR sipHash64(number) = 0"])
def test_ctrl_c_ends_a_query_quietly_even_inside_the_engine(directory, sql):
    with started(directory, sql) as process:
        while process.stdout.readline() != b"499999\n":
            pass
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


@pytest.mark.parametrize("arguments", [["--help"], ["plugin", "list"]])
def test_quick_commands_import_nothing_heavy(workdir, arguments):
    trace = subprocess.run([sys.executable, "-X", "importtime", SIDX, *arguments], capture_output=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in trace.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported & {"boto3", "chdb", "clickhouse_connect", "numba", "numpy", "pandas", "pyarrow", "stellar_sdk"}


WITHOUT_POSIX = (
    "import sys; sys.modules.update(fcntl=None, resource=None, chdb=None); from sidx.cli import main; main()"
)


def test_without_what_windows_lacks_a_server_works_and_a_directory_is_explained(server_database, workdir):
    def run(*arguments):
        return subprocess.run([sys.executable, "-c", WITHOUT_POSIX, *arguments], capture_output=True, text=True)

    with Indexer(server_database) as indexer:
        indexer.writer()
    assert run("query", "SELECT count() AS n FROM ledgers", "-f", "csv", "--db", server_database).stdout == "n\n0\n"
    assert run("query", "SELECT 1").stderr.startswith("error: the embedded database runs on Linux and macOS")
