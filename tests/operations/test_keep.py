"""`--keep` forgets ledgers, and nothing that later rows rest on."""

import pytest

from sidx import I128, Contracts, Protocol, Row
from sidx.errors import PluginError, SettingsError, SourceError
from sidx.lake import LAKE
from sidx.live import upkeep
from sidx.projector import Projector, stored_tables
from sidx.ranges import CommitLog, Span
from sidx.testing import builders as b
from tests.operations.histories import FACTORY, POOL, steady_history, swap, swaps
from tests.support.market import CODE, market

pytestmark = pytest.mark.slow

CHAIN = steady_history(12)
LATE_POOL = b.contract("late pool")


def ledgers(first, last):
    return list(range(first, last + 1))


def problems(indexer, *bounds):
    return [(each.kind, each.subject, str(each.span)) for each in indexer.validate(*bounds).problems]


@pytest.fixture
def source(workdir):
    return b.write_lake(workdir / "source", CHAIN)


def test_members_and_lookups_outlive_the_window_and_a_rebuild(indexer, source):
    db = indexer.writer()
    for last in (102, 108):
        indexer.follow(source, 100, last, plugins=["market"], keep=4)
    assert Projector(db, market(edition=1)).backfill().is_shown
    assert db.rows("SELECT ledger, pool, label FROM market_pools") == [(100, POOL, "xlm1")]
    assert db.rows("SELECT sold, token FROM market_swaps ORDER BY ledger") == [(n, "xlm") for n in ledgers(105, 108)]
    assert db.rows("SELECT min(ledger) FROM soroban_events") == [(105,)]
    assert db.rows("SELECT count() FROM _kept_contract_versions") == [(1,)]


def test_code_that_was_seen_before_the_window_still_makes_members_and_versions(indexer, workdir):
    class Ping(Row, table="copies_pings"):
        amount = I128()

    role = Contracts("copy", wasm={version: [code] for version, code in CODE.items()}, members_by_wasm=True)
    indexer.registry.add(Protocol("copies", parsers=[role.event("ping", data=Ping.amount)]))
    chain = b.Chain(first=100)
    chain.add(b.deployment(POOL, CODE["v1"]))
    chain.add(b.upgrade(POOL, CODE["v1"], CODE["v2"]))
    chain.add_empty(5)
    chain.add(b.event(POOL, "ping", data=7))
    indexer.follow(b.write_lake(workdir / "source", chain), 100, 107, plugins=["copies"], keep=2)
    assert indexer.writer().rows("SELECT amount, version FROM copies_pings") == [(7, "v2")]


def test_a_pause_is_read_for_what_it_reveals_or_else_reported(sidx, indexer, workdir):
    chain = steady_history(4)
    chain.add(b.event(FACTORY, "pool", "usd", data=LATE_POOL))
    chain.add_empty(5)
    chain.add(b.sighting(LATE_POOL, CODE["v1"]), swap(LATE_POOL, 110))
    forgetful = b.write_lake(workdir / "source", chain[:3])
    indexer.follow(forgetful, 100, 102, plugins=["market"], keep=2)
    with pytest.raises(SourceError, match="does not hold ledgers 103-107"):
        indexer.follow(b.write_lake(forgetful, chain[8:]), last=110, keep=2)
    assert (swaps(indexer.writer()), problems(indexer)) == ([], [("unread", "market", "103-107")])
    assert "market: unread: 5 ledgers (103-107): --keep passed them by" in sidx("status").stdout

    assert indexer.repair(b.write_lake(workdir / "archive", chain)).remaining.ok
    indexer.follow(forgetful, last=110, keep=2)
    assert (swaps(indexer.writer()), problems(indexer), str(indexer.validate().ledgers)) == ([110], [], "109-110")


def test_an_active_plugin_that_is_not_followed_loses_nothing(indexer, source):
    indexer.ingest(source, 100, 100)
    indexer.backfill("market", 101)
    indexer.follow(source, last=108, plugins=[], keep=2, force=True)
    Projector(indexer.writer(), market(edition=1)).backfill()
    assert swaps(indexer.writer()) == [107, 108]


def test_a_plugin_that_comes_later_is_told_where_its_knowledge_starts(indexer, source):
    indexer.follow(source, 100, 103, plugins=[], keep=8)
    indexer.follow(source, last=110, keep=8)
    indexer.backfill("market")
    [notice] = indexer.status().plugins["market"].notices
    assert notice.startswith("the lake starts at ledger 103, after its registry did at 100")


def test_rows_of_ledgers_dropped_with_nothing_kept_are_carried_into_a_rebuild(indexer, source):
    """As 0.2.0 dropped them."""
    db = indexer.writer()
    indexer.ingest(source)
    indexer.backfill("market")
    CommitLog(db).drop([LAKE, *(each.dataset for each in stored_tables(db) if not each.is_context)], Span(0, 108))
    assert problems(indexer) == []
    with pytest.raises(PluginError, match="ledger 100, which --keep has deleted"):
        Projector(db, market(edition=1)).backfill()
    assert Projector(db, market(edition=2)).backfill().is_shown
    assert (db.rows("SELECT pool, label FROM market_pools"), swaps(db)) == ([(POOL, None)], [109, 110, 111])


@pytest.mark.parametrize("job", ["follow", "repair"])
def test_bounds_that_reach_below_the_window_are_reported_and_loaded(sidx, indexer, source, job):
    indexer.follow(source, 105, 111, plugins=["market"], keep=3)
    assert problems(indexer) == []
    assert {(kind, subject) for kind, subject, _ in problems(indexer, 100)} == {("missing", "lake")}
    assert "the lake lacks 9 ledgers (100-108)" in sidx("plugin", "backfill", "market", "--from", 100).stderr
    sidx(job, source, "--from", 100, "--to", 111)
    assert (swaps(indexer.writer()), problems(indexer, 100)) == (ledgers(100, 111), [])


def test_history_is_deleted_only_when_forced(sidx, indexer, source):
    indexer.ingest(source, 100, 108)
    refusal = sidx("follow", source, "--keep", 5, "--to", 109, code=1).stderr
    assert "--keep 5 would delete 5 of the lake's 9 ledgers, 100 to 104" in refusal
    assert indexer.validate().ledgers.count == 9
    sidx("follow", source, "--keep", 5, "--to", 109, "--force")
    indexer.follow(source, last=111, keep=5)
    with pytest.raises(SettingsError, match="--keep 2 would delete 3 of"):
        indexer.follow(source, last=111, keep=2)
    assert str(indexer.validate().ledgers) == "107-111"


def test_short_runs_free_the_space_of_dropped_ledgers(indexer, source, monkeypatch):
    monkeypatch.setattr(upkeep, "GRACE_SECONDS", 0)
    for last in (102, 105, 108):
        indexer.follow(source, 100, last, plugins=["market"], keep=3)
    db = indexer.writer()
    tables = ["_soroban_events", *(table.storage for table in stored_tables(db) if table.name == "market_swaps")]
    assert [db.rows(f"SELECT min(ledger) FROM {table}") for table in tables] == [[(106,)]] * 2
    assert (swaps(db), problems(indexer)) == (ledgers(106, 108), [])


def test_lost_kept_rows_are_found_and_read_again(indexer, source):
    indexer.follow(source, 100, 104, plugins=["market"], keep=3)
    indexer.writer().command("TRUNCATE TABLE _kept_soroban_events")
    assert ("wrong_count", "lake", "100-101") in problems(indexer)
    assert indexer.repair(source).remaining.ok
    indexer.follow(source, last=104, keep=3)
    assert (problems(indexer), indexer.writer().rows("SELECT count() FROM _kept_soroban_events")) == ([], [(2,)])
