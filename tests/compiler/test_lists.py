"""Members, versions and lookups that are too many to stand in a statement."""

import hashlib

import pyarrow as pa
import pytest

from sidx import PUBNET, Indexer
from sidx.compiler import Plan, lists
from sidx.compiler.context import START, Context, Member, lookup_name
from sidx.compiler.decoding import Decoder
from sidx.compiler.inputs import Scope
from sidx.compiler.storage import storage_ddl
from sidx.errors import DatabaseError
from sidx.lake.state import Lake
from sidx.ranges.positions import toid_of
from sidx.testing import builders as b
from tests.projector.market import STRANGER, Swap, market, swap

POOLS = [b.contract(f"pool {number}") for number in range(4)]
PLAN = Plan(market(), PUBNET)
SWAPS = PLAN.target(Swap.__table__)
ANSWERS = {lookup_name(Swap.token): {pool: f"('it\\'s \xff{number}')" for number, pool in enumerate(POOLS[:3])}}
ANSWERS[lookup_name(Swap.token)][POOLS[3]] = "(NULL)"


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(lists, "LONG", 1)
    chain = b.Chain(first=100)
    for amount in (1, 2):
        chain.add(*(swap(amount, pool) for pool in [POOLS[0], POOLS[3], STRANGER]))
    b.write_lake(tmp_path / "lake", chain)
    with Indexer(tmp_path / "db") as indexer:
        indexer.ingest(tmp_path / "lake")
        db = indexer.writer()
        db.command(storage_ddl(SWAPS))
        db.command("CREATE TABLE IF NOT EXISTS _lists (digest String, items String) ENGINE = MergeTree ORDER BY digest")
        yield db


def decode(db, members, store, attempt):
    statement = Decoder(PLAN, SWAPS).insert(
        Scope(PLAN, Context(members, ANSWERS), Lake.read(db), store), attempt, SWAPS.groups
    )
    db.command(statement)
    query = f"SELECT amount, version, token FROM {SWAPS.storage} WHERE _attempt = {attempt} ORDER BY 1, 2, 3"
    return statement, db.rows(query, binary=True)


def test_stored_lists_give_the_rows_of_inlined_ones(db):
    def store(items):
        digest = hashlib.sha256(items).hexdigest()
        db.insert("_lists", pa.table({"digest": [digest], "items": [items]}))
        return digest

    steady = dict.fromkeys(POOLS, Member.always("pool", "v1"))
    upgraded = steady | {POOLS[0]: Member("pool", ((START, "v1"), ((toid_of(101), 0), "v2")))}
    for attempt, members, later in [(1, steady, b"v1"), (3, upgraded, b"v2")]:
        statement, rows = decode(db, members, store, attempt)
        assert not any(pool in statement for pool in POOLS)
        assert set(rows) == {(1, b"v1", b"it's \xff0"), (1, b"v1", None), (2, later, b"it's \xff0"), (2, b"v1", None)}
        assert rows == decode(db, members, None, attempt + 1)[1]


def test_a_list_that_is_gone_is_not_read_as_empty(db):
    with pytest.raises(DatabaseError, match="missing from _lists"):
        decode(db, dict.fromkeys(POOLS, Member.always("pool", "v1")), lambda items: "gone", 1)
