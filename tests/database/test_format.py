"""`format-1.tar.xz` is a database as format 1 was first written. Never regenerate it: add one for a new format.

It holds synthetic ledgers 100 to 102, each with a call, an event, a storage change and a sighting, and two events
imported from a file at ledger 200. The plugin `market` has decoded one of those, and failed on the other.
"""

import tarfile
from pathlib import Path

import pytest

from sidx.database import Database
from sidx.lake import ingest, lake_owners, partial_ledgers
from sidx.projector import Projector
from sidx.ranges import Spans
from sidx.testing import builders as b
from tests.projector.market import market
from tests.support.lake import TOKEN, MemorySource, chain_of, event_ledgers

COLUMNS = "SELECT table, name, type FROM system.columns WHERE database = currentDatabase()"


@pytest.fixture
def saved(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path / "saved", filter="data")
    return str(tmp_path / "saved")


def test_a_database_of_format_1_is_read_and_extended(saved):
    with Database.open(saved, None) as db:
        assert db.rows("SELECT contract_id, topic_0_sym FROM soroban_events WHERE ledger = 101") == [(TOKEN, "tick")]
        assert db.rows("SELECT DISTINCT wasm_hash FROM contract_versions") == [(b.wasm_hash(1),)]
        assert partial_ledgers(db, lake_owners(db)) == Spans.of([200])
        ingest(db, [MemorySource(chain_of(1, first=150))])
        assert event_ledgers(db) == [100, 101, 102, 150, 200, 200]


def test_its_decoded_tables_are_read_and_need_no_rebuild(saved):
    with Database.open(saved, None) as db:
        assert not Projector(db, market()).backfill().ledgers
        assert db.rows("SELECT ledger, amount FROM market_swaps") == [(200, 7)]
        assert db.rows("SELECT plugin, reason FROM decode_failures") == [("market", "unknown_event")]


def test_the_columns_change_only_with_the_format(saved, tmp_path):
    with Database.open(saved, None) as old:
        before = set(old.rows(COLUMNS))
    with Database.open(str(tmp_path / "new"), None) as new:
        Projector(new, market()).backfill()
        assert set(new.rows(COLUMNS)) == before
