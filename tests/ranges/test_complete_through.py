"""The view that tells a poller how far it may read."""

import json

import pytest

from sidx.database import quote
from sidx.errors import OTHER_NETWORK
from sidx.lake import ingest
from sidx.projector import Projector
from sidx.ranges import LAST_LEDGER, Commit, CommitLog, Span, Status, cleanup, compact
from sidx.ranges.commits import COMPLETE
from tests.projector.market import market
from tests.support.lake import MemorySource, chain_of


def through(db):
    return dict(db.rows("SELECT table, ledger FROM complete_through WHERE table != 'account_activity'"))


def entry(first, last, status=Status.COMMITTED, line="lake", is_excerpt=False, **fields):
    return line, is_excerpt, Span(first, last), status, fields


def decoded(first, last, status=Status.COMMITTED, line="a_swaps@1", **fields):
    return entry(first, last, status, line, **{"source_attempt": COMPLETE} | fields)


def record(db, *entries):
    log = CommitLog(db)
    log.record(
        Commit(line, log.new_attempt(is_excerpt), span, status, **fields)
        for line, is_excerpt, span, status, fields in entries
    )


def release(db, plugin, tables, parts):
    body = {
        "tables": [{"name": name, "dataset": f"{name}@1"} for name in tables],
        "views": [*tables, *(f"_{shared}__{plugin}" for shared in parts)],
    }
    attempt = CommitLog(db).new_attempt()
    db.command(f"INSERT INTO _plugins VALUES ('{plugin}', {attempt}, {quote(json.dumps(body))}, now())")


LAKES = {
    "empty": ([], None),
    "a late start": ([entry(10, 19), entry(20, 29)], 29),
    "a gap": ([entry(10, 19), entry(21, 29)], 19),
    "begun earlier": ([entry(5, 9, Status.PROCESSING), entry(10, 19)], None),
    "failed earlier": ([entry(5, 9, Status.FAILED), entry(10, 19)], None),
    "refused earlier": ([entry(5, 9, Status.FAILED, error_code=OTHER_NETWORK), entry(10, 19)], 19),
    "an event file": ([entry(10, 19), entry(20, 29, is_excerpt=True), entry(30, 39)], 19),
    "retracted": ([entry(10, 29), entry(25, LAST_LEDGER, Status.RETRACTED)], 24),
    "loaded again": ([entry(10, 29), entry(25, LAST_LEDGER, Status.RETRACTED), entry(25, 26)], 26),
    "dropped": ([entry(10, 19), entry(30, 39), entry(10, 32, Status.DROPPED)], 39),
    "dropped between": ([entry(10, 39), entry(20, 29, Status.DROPPED)], 39),
    "all dropped": ([entry(10, 19), entry(10, 19, Status.DROPPED)], None),
}

TABLES = {
    "not begun": ([], None),
    "behind": ([decoded(10, 15)], 15),
    "begun late": ([decoded(11, 29)], None),
    "of an event file": ([decoded(10, 15), decoded(16, 29, source_attempt=1)], 15),
    "not in the source": ([decoded(10, 15), decoded(16, 29, parts=frozenset({"classic"}))], 15),
    "its plugin was dropped once": ([decoded(0, LAST_LEDGER, Status.DROPPED), decoded(10, 15)], 15),
    "the lake's ledgers are dropped": ([entry(10, 19, Status.DROPPED), decoded(20, 29)], 29),
    "the lake's ledgers are retracted": ([decoded(10, 29), entry(20, 29, Status.RETRACTED)], 19),
}


@pytest.mark.parametrize(("table", "before", "cases"), [("ledgers", [], LAKES), ("a_swaps", [entry(10, 29)], TABLES)])
def test_a_table_is_whole_up_to_its_first_gap(db, table, before, cases):
    release(db, "a", ["a_swaps"], [])
    for name, (entries, expected) in cases.items():
        db.command("TRUNCATE TABLE _commits")
        record(db, *before, *entries)
        assert through(db)[table] == expected, name


def test_a_shared_view_has_the_least_of_its_plugins_tables(db):
    release(db, "a", ["a_swaps", "a_pools"], ["dex_trades", "tokens"])
    release(db, "b", ["b_swaps"], ["dex_trades"])
    record(db, entry(10, 29), decoded(10, 25), decoded(10, 22, line="a_pools@1"))
    assert through(db) == {
        "ledgers": 29,
        "a_swaps": 25,
        "a_pools": 22,
        "tokens": 22,
        "b_swaps": None,
        "dex_trades": None,
        "dex_trades_plain": None,
        "dex_candles": None,
    }
    record(db, decoded(10, 20, line="b_swaps@1"))
    assert through(db)["dex_trades"] == 20
    release(db, "b", [], [])
    assert through(db)["dex_trades"] == 22


def test_it_follows_an_ingest_and_a_backfill(db):
    ingest(db, [MemorySource(chain_of(6))])
    Projector(db, market()).backfill(Span(100, 103))
    found = through(db)
    assert [found[name] for name in ("ledgers", "soroban_events", "market_swaps", "decode_failures")] == [
        105,
        105,
        103,
        103,
    ]


def test_compaction_changes_nothing_of_it(db, monkeypatch):
    """The retraction is older than the last commit of the pack, and newer than the first."""
    monkeypatch.setattr(cleanup, "PACK_COMMITS", 2)
    release(db, "a", ["a_swaps", "a_pools"], [])
    record(db, entry(10, 19), entry(20, 29), decoded(10, 19, line="a_pools@1"), decoded(20, 29, line="a_pools@1"))
    record(db, decoded(10, 19), decoded(15, 29, Status.RETRACTED), decoded(20, 29))
    compact(db, grace=0)
    assert db.rows("SELECT count() FROM _commits FINAL") == [(4,)]
    assert through(db) == {"ledgers": 29, "a_pools": 29, "a_swaps": 14}
