"""Freeing space where there is little of it."""

import pytest

from sidx.chains.choosing import open_store
from sidx.lake import ingest, tidy
from sidx.lake.hash_chain import BrokenChainError
from sidx.ranges import cleanup, collect_garbage, finish_merges
from tests.ranges.test_commit_log import Numbers
from tests.support.lake import MemorySource, chain_of, event_ledgers

SOURCE = MemorySource(chain_of(6))


def stored(db):
    return [ledger for (ledger,) in db.rows("SELECT ledger FROM _soroban_events ORDER BY ledger")]


@pytest.fixture
def replaced(db):
    """The part of 100-102 is all garbage, and that of 103-105 in part."""
    for first, last in [(100, 102), (103, 105), (100, 103)]:
        ingest(db, [SOURCE], first, last, force=True)
    return db


def test_without_room_whole_parts_are_freed_and_the_rest_waits(replaced, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(cleanup, "_ROOM_TO_REWRITE", 10**15)
        tidy(replaced, grace=0)
    assert stored(replaced) == [100, 101, 102, 103, 103, 104, 105]
    assert "_soroban_events holds replaced rows, and freeing them needs" in caplog.text
    assert replaced.rows("SELECT count() FROM system.mutations") == [(0,)]
    tidy(replaced, grace=0)
    assert stored(replaced) == event_ledgers(replaced) == list(range(100, 106))


def test_a_deletion_that_never_starts_is_taken_back(replaced, monkeypatch, caplog):
    monkeypatch.setattr(cleanup, "IDLE_MUTATION_SECONDS", 0.5)
    replaced.command("SYSTEM STOP MERGES _soroban_events")
    tidy(replaced, grace=0)
    assert "has not begun to delete" in caplog.text
    assert replaced.rows("SELECT count() FROM system.mutations WHERE NOT is_done") == [(0,)]


def test_refused_ledgers_leave_no_rows(db):
    ingest(db, [SOURCE], 100, 102)
    with pytest.raises(BrokenChainError):
        ingest(db, [MemorySource(chain_of(3, first=103, seed=1))])
    assert stored(db) == [100, 101, 102]


def test_short_runs_leave_no_files_of_superseded_parts(tmp_path):
    def megabytes():
        return round(sum(file.stat().st_size for file in tmp_path.rglob("value.bin")) / 1e6)

    with open_store(str(tmp_path), None) as db:
        numbers = Numbers(db)
        for setting in ("min_bytes_for_wide_part", "min_bytes_for_full_part_storage"):
            db.command(f"ALTER TABLE _numbers MODIFY SETTING {setting} = 0")
        for first in (0, 125_000):
            numbers.load(first, first + 249_999, "rand64()")
        assert megabytes() == 4
        collect_garbage(db, {"_numbers": "numbers"}, grace=0)
        assert megabytes() == 3
        db.command("OPTIMIZE TABLE _numbers FINAL")
        assert megabytes() == 6
    with open_store(str(tmp_path), None) as db:
        finish_merges(db)
        assert megabytes() == 3
