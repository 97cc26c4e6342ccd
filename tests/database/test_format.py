"""`format-1.tar.xz` is a database as format 1 was first written. Never regenerate it: add one for a new format.

It holds synthetic ledgers 100 to 102, each with a call, an event, a storage change and a sighting, and two events
imported from a file at ledger 200. The plugin `market` has decoded one of those, and failed on the other.
"""

import subprocess
import sys
import tarfile
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest

from sidx.chains.choosing import open_store
from sidx.database import Database
from sidx.database.embedded import Embedded
from sidx.database.server import Server
from sidx.errors import OTHER_NETWORK, DatabaseError
from sidx.lake import ingest, lake_owners, partial_ledgers
from sidx.projector import Projector
from sidx.ranges import CommitLog, Span, Spans, Status
from sidx.testing import builders as b
from tests.projector.market import market
from tests.support.clickhouse import as_user
from tests.support.lake import TOKEN, MemorySource, chain_of, event_ledgers

COLUMNS = (
    "SELECT replaceRegexpOne(table, '_[0-9a-f]{12}$', ''), name, type FROM system.columns "
    "WHERE database = currentDatabase()"
)
VIEWS = "SELECT name FROM system.tables WHERE database = 'sidx' AND engine = 'View' AND name != '_sidx'"
LOG = "SELECT * EXCEPT (recorded_at, worker) FROM indexing_state ORDER BY ALL"
OLD_COMMIT = (
    "INSERT INTO indexing_state (dataset, attempt, first_ledger, last_ledger, status) VALUES ('lake', 1, 1, 1, 2)"
)


def unpacked(folder, version=1):
    with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        archive.extractall(folder)
    return str(folder)


@pytest.fixture
def saved(tmp_path):
    return unpacked(tmp_path / "saved")


def unmigrated(location):
    """The engine alone, which knows no format."""
    return closing(Embedded(location, read_only=False))


@pytest.fixture(scope="module")
def released_rows(tmp_path_factory):
    """For each view of format 1, a query of its columns, and its rows."""
    with unmigrated(unpacked(tmp_path_factory.mktemp("released"))) as engine:
        rows = partial(engine.rows, parameters={}, formats={}, settings={})
        columns = {view: [f"`{row[0]}`" for row in rows(f"DESCRIBE {view}")] for (view,) in rows(VIEWS)}
        return {
            (sql := f"SELECT {', '.join(each)} FROM {view} ORDER BY ALL"): rows(sql) for view, each in columns.items()
        }


def rows_now(db, released_rows):
    return {sql: db.rows(sql) for sql in released_rows}


def test_even_a_reader_migrates_a_directory_and_every_view_keeps_its_rows(saved, released_rows):
    assert sum(map(bool, released_rows.values())) >= 7
    with open_store(saved, None, read_only=True) as db:
        assert rows_now(db, released_rows) == released_rows
        assert db.rows("SELECT format FROM _sidx") == [(2,)]
        assert db.rows("SELECT first_ledger FROM indexing_state WHERE dataset = 'lake' ORDER BY 1") == [(100,), (200,)]
    assert [marker.name for marker in Path(saved).glob("sidx-format-*")] == ["sidx-format-2"]


@pytest.mark.slow
def test_a_failure_after_each_write_of_the_migration_loses_nothing(saved, tmp_path, released_rows, monkeypatch):
    """Each try dies one write later than the one before."""
    with open_store(unpacked(tmp_path / "undisturbed"), None) as db:
        undisturbed = db.rows(LOG)
    command, seen = Database.command, set()

    def die_after_a_new_write(db, sql, settings=None):
        command(db, sql, settings)
        if sql not in seen:
            seen.add(sql)
            raise DatabaseError("killed")

    with unmigrated(saved), monkeypatch.context() as patch:
        patch.setattr(Database, "command", die_after_a_new_write)
        while True:
            with suppress(DatabaseError), open_store(saved, None):
                break
            assert len(seen) < 100
    assert len(seen) > 15
    with open_store(saved, None) as db:
        assert rows_now(db, released_rows) == released_rows
        assert db.rows(LOG) == undisturbed


def test_a_kill_while_the_log_has_no_name_loses_nothing(saved, released_rows):
    code = """
import os, sys
from sidx.chains.choosing import open_store
from sidx.database import Database
command = Database.command
Database.command = lambda db, sql, *rest: (command(db, sql, *rest), "RENAME" in sql and os.kill(os.getpid(), 9))
open_store(sys.argv[1], None)
"""
    assert subprocess.run([sys.executable, "-c", code, saved], timeout=120).returncode == -9
    with open_store(saved, None) as db:
        assert rows_now(db, released_rows) == released_rows


def test_a_writer_of_format_1_commits_nothing_afterwards_and_its_errors_get_their_codes(saved):
    with unmigrated(saved) as old:
        old.command(
            OLD_COMMIT.replace("status)", "status, error)").replace("2)", "1, 'ledger 1 is of another network')"), {}
        )
        with open_store(saved, None) as db:
            before = db.rows(LOG)
            with pytest.raises(RuntimeError, match="not supported by storage View"):
                old.command(OLD_COMMIT, {})
            assert db.rows(LOG) == before
            assert [entry.error_code for _, entry in CommitLog(db).unfinished("lake", Status.FAILED)] == [OTHER_NETWORK]


def test_the_views_of_format_1_hide_what_is_retracted_later(saved):
    with open_store(saved, None) as db:
        CommitLog(db).retract(Span(102, 200))
        assert event_ledgers(db) == [100, 101]
        assert db.rows("SELECT 1 FROM market_swaps UNION ALL SELECT 1 FROM decode_failures") == []


def test_a_reader_of_a_server_can_query_an_older_format_and_is_told_the_step(sidx, saved, front_database):
    with unmigrated(saved) as engine:
        definitions = dict(
            engine.rows("SELECT name, create_table_query FROM system.tables WHERE database = 'sidx'", {}, {}, {})
        )
    with closing(Server(front_database, read_only=False)) as server:
        for name in ("_sidx", "indexing_state", "_ledgers", "ledgers"):
            server.command(definitions[name].replace("sidx.", ""), {})
    reader = as_user(front_database, "reader")
    assert sidx("--db", reader, "query", "SELECT count() + 42 FROM ledgers").stdout.split()[-1] == "42"
    assert "older format 1" in sidx("--db", reader, "status", code=1).stderr
    open_store(front_database, None).close()
    sidx("--db", reader, "status")


def test_a_database_of_format_1_is_read_and_extended(saved):
    with open_store(saved, None) as db:
        assert db.rows("SELECT contract_id, topic_0_sym FROM soroban_events WHERE ledger = 101") == [(TOKEN, "tick")]
        assert db.rows("SELECT DISTINCT wasm_hash FROM contract_versions") == [(b.wasm_hash(1),)]
        assert partial_ledgers(db, lake_owners(db)) == Spans.of([200])
        ingest(db, [MemorySource(chain_of(1, first=150))])
        assert event_ledgers(db) == [100, 101, 102, 150, 200, 200]


def test_its_decoded_tables_are_read_and_need_no_rebuild(saved):
    with open_store(saved, None) as db:
        assert not Projector(db, market()).backfill().ledgers
        assert db.rows("SELECT ledger, amount FROM market_swaps") == [(200, 7)]
        assert db.rows("SELECT plugin, reason FROM decode_failures") == [("market", "unknown_event")]


def test_the_columns_change_only_with_the_format(saved, tmp_path):
    with open_store(saved, None) as old:
        Projector(old, market()).catch_up()
        before = set(old.rows(COLUMNS))
    with open_store(str(tmp_path / "new"), None) as new:
        Projector(new, market()).backfill()
        assert set(new.rows(COLUMNS)) == before
