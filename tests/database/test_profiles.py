"""Users with few grants, profiles that lock settings, old servers and replicas."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from sidx import Indexer
from sidx.chains.choosing import open_store
from sidx.errors import DatabaseError, DatabaseUnavailableError
from sidx.ranges import Commit, CommitLog, Span, remove_rows
from sidx.registry import plugin_manager
from sidx.testing import builders as b
from tests.operations.histories import steady_history, swaps
from tests.support import market
from tests.support.clickhouse import as_user, scratch_database

QUORUM = "SELECT toString(getSetting('insert_quorum')), getSetting('insert_quorum_parallel')"
OTHER_INSERT = (
    b"Code: 286. DB::Exception: Another quorum insert has been started. (UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE)"
)
BEHIND = b"Code: 289. DB::Exception: Replica doesn't have part 0_1_1_0. (REPLICA_IS_NOT_IN_QUORUM)"


@pytest.fixture(scope="module")
def lake(front):
    with scratch_database(front.url) as url:
        open_store(url, None).close()
        yield url


def replicated(shards=1, replicas=3):
    """The wheel's server cannot replicate, so it only says that it does."""
    counts = f"{shards}, {replicas} FROM system.one --".encode()
    return {b"any(engine)": b"any('Replicated')", b"uniqExact(shard_num), count()": counts}


@pytest.mark.slow
@pytest.mark.parametrize("user", ["owner", "tuned", "capped", "odd"])
def test_a_restricted_writer_loads_and_decodes(front_database, workdir, user, request):
    plugin_manager().register(market, "market")
    request.addfinalizer(lambda: plugin_manager().unregister(market))
    with Indexer(as_user(front_database, user)) as indexer:
        indexer.ingest(b.write_lake(workdir / "source", steady_history(3)))
        indexer.backfill("market")
    with Indexer(as_user(front_database, "reader")) as indexer:
        assert swaps(indexer.reader()) == [100, 101, 102]
        assert indexer.status()


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ("locked", "holds async_insert at 1, and sidx needs 0"),
        ("tokyo", "holds session_timezone at Asia/Tokyo, and sidx needs UTC"),
        ("reader", "this user is read-only"),
    ],
)
def test_a_writer_is_refused_before_it_creates_anything(front, user, message):
    with pytest.raises(DatabaseError, match=message):
        open_store(as_user(f"{front.url}/sidx_test_refused", user), None)
    with pytest.raises(DatabaseError, match="there is no database"):
        open_store(f"{front.url}/sidx_test_refused", None, read_only=True)


def test_a_reader_needs_none_of_the_settings_for_writing(lake):
    with open_store(as_user(lake, "locked"), None, read_only=True) as db:
        assert db.rows("SELECT count() FROM ledgers") == [(0,)]


def test_a_profile_never_cuts_a_result_short_in_silence(lake):
    with open_store(as_user(lake, "odd"), None) as db, pytest.raises(DatabaseError, match="Limit for result"):
        db.rows("SELECT * FROM numbers(100000)")
    with pytest.raises(DatabaseError, match="holds result_overflow_mode at break"):
        open_store(as_user(lake, "cut_reader"), None, read_only=True)


def test_a_capped_limit_is_used_up_to_its_cap_and_reported(lake, caplog):
    with caplog.at_level(logging.INFO, "sidx"), open_store(as_user(lake, "capped"), None) as db:
        assert db.rows(f"SELECT length('{'x' * 900_000}')") == [(900_000,)]
        with pytest.raises(DatabaseError, match="max_query_size"):
            db.rows(f"SELECT length('{'x' * 1_100_000}')")
    assert caplog.text.count("holds max_query_size at 1000000") == 1


def test_the_settings_of_one_statement_are_weighed_like_the_others(lake):
    with open_store(as_user(lake, "reader"), None, read_only=True) as db:
        assert db.rows("SELECT 1", settings={"max_threads": 1, "extremes": 0}) == [(1,)]
        with pytest.raises(DatabaseError, match="holds final at 0"):
            db.rows("SELECT 1", settings={"final": 1})


@pytest.mark.parametrize(
    ("found", "needed"), [("26.2.4.23", "26.3.14"), ("26.3.9.8", "26.3.14"), ("26.5.2.1", "26.5.3")]
)
def test_an_older_server_is_refused_by_version(front, lake, found, needed):
    with front.faults(rewrite={b"version()": f"'{found}'".encode()}), pytest.raises(DatabaseError) as error:
        open_store(lake, None, read_only=True)
    assert f"runs ClickHouse {found}, and sidx needs {needed} or later" in str(error.value)
    with front.faults(rewrite={b"version()": f"'{needed}.1'".encode()}):
        open_store(lake, None).close()


@pytest.mark.parametrize(("replicas", "expected"), [(3, ("auto", False)), (1, ("0", True))])
def test_inserts_wait_for_a_quorum_where_there_is_another_replica(front, lake, replicas, expected):
    with front.faults(rewrite=replicated(replicas=replicas)), open_store(lake, None) as db:
        assert db.rows(QUORUM) == [expected]


def test_replicas_that_cannot_be_counted_are_taken_to_be_several(front, lake):
    with (
        front.faults(rewrite={b"any(engine)": b"any('Replicated')"}),
        open_store(as_user(lake, "owner"), None) as db,
    ):
        assert db.rows(QUORUM) == [("auto", False)]


def test_shards_are_refused_and_so_is_a_reader_that_could_see_a_stale_replica(front, lake):
    with front.faults(rewrite=replicated(shards=2)):
        with pytest.raises(DatabaseError, match="has 2 shards"):
            open_store(lake, None)
        with pytest.raises(DatabaseError, match="holds select_sequential_consistency at 0"):
            open_store(as_user(lake, "reader"), None, read_only=True)


def test_quorum_inserts_take_turns_and_only_harmless_ones_are_repeated(front, front_database):
    open_store(front_database, None).close()
    with front.faults(rewrite=replicated()):
        db = open_store(front_database, None)
    with db:
        with front.faults(refuse="INSERT", refusal=OTHER_INSERT, times=2):
            CommitLog(db).record([Commit("lake", 1, Span(1, 1))])
        with front.faults(refuse="INSERT", refusal=OTHER_INSERT, times=1), pytest.raises(DatabaseUnavailableError):
            db.insert("_ledgers", pa.table({"ledger": [1]}))
        with front.faults(refuse="_commits", refusal=BEHIND, times=2):
            assert db.rows("SELECT count() FROM _commits") == [(1,)]
        running = "SELECT count() + sleep(0.1) FROM system.processes WHERE query LIKE 'INSERT%'"
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(db.command, [f"INSERT INTO _ledgers (ledger) {running}"] * 3))
        assert db.rows("SELECT ledger FROM _ledgers") == [(1,)] * 3


def test_the_latest_part_of_a_quorum_is_rewritten_since_it_cannot_be_dropped(front, front_database):
    refusal = b"Code: 48. DB::Exception: Part 0_1_1_0 is last inserted part with quorum. (NOT_IMPLEMENTED)"
    with open_store(front_database, None) as db, front.faults(refuse="DROP PART ", refusal=refusal):
        db.insert("_ledgers", pa.table({"ledger": [1]}))
        assert remove_rows(db, "_ledgers", "ledger = 1")
        assert db.rows("SELECT count() FROM _ledgers") == [(0,)]


@pytest.mark.parametrize("name", ["SERVER_OVERLOADED", "NO_ZOOKEEPER", "TABLE_IS_BEING_RESTARTED"])
def test_a_servers_passing_trouble_is_an_outage(front, lake, name):
    refusal = f"Code: 1. DB::Exception: Not now. ({name})".encode()
    with (
        open_store(lake, None) as db,
        front.faults(refuse="_ledgers", refusal=refusal),
        pytest.raises(DatabaseUnavailableError),
    ):
        db.rows("SELECT count() FROM _ledgers")


def test_a_writer_is_refused_where_malformed_lines_would_be_passed_over(front, lake):
    locked = b"if(name = 'input_format_allow_errors_num', (name, '9', min, max, 1), (name, value, min, max, readonly))"
    with (
        front.faults(rewrite={b"(name, value, min, max, readonly)": locked}),
        pytest.raises(DatabaseError, match="holds input_format_allow_errors_num at 9"),
    ):
        open_store(lake, None)
