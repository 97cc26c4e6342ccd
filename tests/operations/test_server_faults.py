"""A database that goes away, loses replies, lags or refuses. Nothing is lost, repeated, or passed off as sound."""

import json
import resource
import shutil
import subprocess
from contextlib import nullcontext, suppress

import pytest

from sidx import Indexer
from sidx.chains.choosing import open_store
from sidx.database import Database
from sidx.errors import DatabaseError
from sidx.lake import loading
from sidx.live import follower
from sidx.ranges import CommitLog
from sidx.testing import builders as b
from tests.operations.histories import PATIENCE_SECONDS, steady_history, swaps
from tests.support.clickhouse import as_user, failing_writes

pytestmark = pytest.mark.slow

CHAIN = steady_history(6)
EVERY_SWAP = list(range(100, 106))


@pytest.fixture
def source(workdir):
    return b.write_lake(workdir / "source", CHAIN[:3])


@pytest.fixture
def remote(market_installed, front_database):
    with Indexer(db=front_database) as indexer:
        yield indexer


def test_follow_outlasts_a_crash_of_the_database_and_lost_replies(front, remote, following, source):
    with following(remote, source, 100) as live:
        front.kill()
        b.write_lake(source, CHAIN[3:4])
        live.until(lambda: "unavailable" in live.monitor.problems().get("tip", ""))
        front.start()
        for ledger, statement in zip(CHAIN[4:], ["INSERT INTO _commits", "INSERT INTO _market_swaps"], strict=True):
            with front.faults(drop_reply_to=statement, times=1):
                b.write_lake(source, [ledger])
                live.until(lambda ledger=ledger: ledger.sequence in swaps(remote.writer()))
        live.until(lambda: not live.monitor.problems() and remote.validate().ok)
    assert swaps(remote.writer()) == EVERY_SWAP


def test_a_stop_between_rows_and_state_neither_loses_nor_repeats_a_ledger(indexer, source, monkeypatch):
    """Three ledgers are being backfilled while two more arrive."""
    indexer.ingest(source)
    record = CommitLog.record

    def arrive_and_die(log, commits):
        monkeypatch.setattr(CommitLog, "record", record)
        indexer.ingest(b.write_lake(source, CHAIN[3:5]))
        raise SystemExit

    monkeypatch.setattr(CommitLog, "record", arrive_and_die)
    with pytest.raises(SystemExit):
        indexer.backfill("market")
    indexer.follow(b.write_lake(source, CHAIN), last=105)
    assert swaps(indexer.writer()) == EVERY_SWAP


def test_a_lagging_replica_is_read_with_sequential_consistency(front, remote, source):
    with front.faults(lag=True):
        remote.follow(b.write_lake(source, CHAIN), 100, 105, plugins=["market"])
        assert swaps(remote.writer()) == EVERY_SWAP


def test_stale_reads_leave_a_range_visibly_incomplete(front, remote, source, monkeypatch):
    monkeypatch.setattr(loading, "FIRST_RETRY_SECONDS", 0)
    with front.faults(lag=True, honour_consistency=False), pytest.raises(DatabaseError, match="but it shows 0"):
        remote.ingest(source)
    assert [str(problem.span) for problem in remote.validate().problems] == ["100-102"]


def test_stale_reads_never_let_decoded_rows_go_missing(front, remote, source):
    remote.ingest(b.write_lake(source, CHAIN))
    with front.faults(lag=True, honour_consistency=False), suppress(DatabaseError):
        remote.backfill("market")
    assert not remote.validate().ok or swaps(remote.writer()) == EVERY_SWAP
    assert remote.repair(source).remaining.ok
    assert swaps(remote.writer()) == EVERY_SWAP


def test_a_check_that_cannot_run_is_never_a_pass(sidx, front, front_database, source):
    sidx("--db", front_database, "ingest", source)
    with front.faults(refuse="FROM _soroban_events"):
        report = json.loads(sidx("--db", front_database, "validate", "--json", code=1).stdout)
    assert [(each["kind"], "NOT_ENOUGH_SPACE" in each["detail"]) for each in report["problems"]] == [
        ("unchecked", True)
    ]
    for fault in ({"refuse": "FROM _commits"}, {"down": True}):
        with front.faults(**fault):
            assert sidx("--db", front_database, "validate", code=1).stdout == ""


@pytest.mark.parametrize("command", [["status"], ["validate"], ["repair", "source"], ["follow", "source"]])
def test_a_wrong_password_is_named_and_not_shown(sidx, front_database, source, command):
    result = sidx("--db", as_user(front_database, "guarded:s3cret"), *command, code=1)
    assert "Authentication failed" in result.stderr
    assert "s3cret" not in result.output


def test_a_full_server_ends_follow_and_a_restart_goes_on(
    sidx, market_installed, front, front_database, source, monkeypatch
):
    monkeypatch.setattr(follower, "TRIES", 1)
    follow = [
        "--db",
        front_database,
        "follow",
        b.write_lake(source, CHAIN),
        "--from",
        100,
        "--to",
        105,
        "--plugins",
        "market",
    ]
    for table in ("_soroban_events", "_market_swaps"):
        with front.faults(refuse=f"INSERT INTO `?{table}"):
            assert "the disk is full" in sidx(*follow, code=1).stderr
        assert "failed 100-105" in sidx("--db", front_database, "validate", code=1).stdout
    sidx(*follow)
    assert "No gaps" in sidx("--db", front_database, "validate").stdout


def test_a_file_size_limit_is_refused_before_it_can_cut_a_write_short(spawn, source, workdir):
    child = spawn("ingest", source, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7)))
    assert "file size limit" in child.communicate(timeout=PATIENCE_SECONDS)[1]
    assert (child.returncode, (workdir / ".sidx").exists()) == (1, False)


def test_a_range_whose_write_failed_is_never_committed_and_repair_mends_it(sidx, source, monkeypatch):
    insert = Database.insert

    def lose_events(db, table, *rest):
        with failing_writes() if table == "_soroban_events" else nullcontext():
            insert(db, table, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(loading, "FIRST_RETRY_SECONDS", 0)
        patch.setattr(Database, "insert", lose_events)
        assert "a write failed" in sidx("ingest", source, code=1).stderr
    assert sidx.rows("SELECT count() FROM ledgers") == [(0,)]
    assert "detached" in sidx("validate", code=1).stdout
    sidx("repair", source)
    assert sidx.rows("SELECT count() FROM ledgers") == [(3,)]
    sidx("validate")


@pytest.fixture
def small_disk(workdir):
    (disk := workdir / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk_is_named_and_loses_nothing(sidx, market_installed, small_disk, source, monkeypatch):
    monkeypatch.setattr(follower, "TRIES", 1)
    follow = ["--db", small_disk / "db", "follow", source, "--from", 100, "--plugins", "market", "--to"]
    sidx(*follow, 102)
    b.write_lake(source, CHAIN)
    (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free - 100_000))
    assert "the disk is full" in sidx(*follow, 105, code=1).stderr
    (small_disk / "ballast").unlink()
    sidx(*follow, 105)
    assert sidx.rows("SELECT count(), uniq(ledger) FROM market_swaps", "--db", small_disk / "db") == [(6, 6)]


def test_a_full_disk_does_not_empty_a_definition(small_disk):
    with open_store(str(small_disk / "db"), None) as db:
        db.command("CREATE VIEW answer AS SELECT 1")
        (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        with pytest.raises(DatabaseError, match="the disk is full"):
            db.command("CREATE OR REPLACE VIEW answer AS SELECT 2")
    with pytest.raises(DatabaseError, match="the disk is full"):
        open_store(db.name, None)
    (small_disk / "ballast").unlink()
    with open_store(db.name, None) as db:
        assert db.rows("SELECT * FROM answer") == [(1,)]
