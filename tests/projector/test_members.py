"""Who is decoded, as which version, and what a later ledger does to earlier ones."""

import pytest

from sidx import I128, Contracts, Protocol, Row
from sidx.compiler import lists
from sidx.errors import PluginError
from sidx.lake import LakeWriter
from sidx.projector import Projector, chunks
from sidx.ranges import Span, Spans
from sidx.testing import builders as b
from tests.projector.market import (
    FACTORY,
    LISTED_POOL,
    NEW_FACTORY,
    NEW_POOL,
    OTHER_CODE,
    POOL,
    STRANGER,
    TOKEN,
    V1,
    V2,
    market,
    swap,
)

pytestmark = pytest.mark.slow


def test_discovery_is_retroactive_and_of_any_depth(lake):
    for event in (swap(1, POOL), NEW_POOL, swap(2, STRANGER), b.event(STRANGER, "pool", data=[STRANGER, TOKEN])):
        lake.chain.add(event)
    lake.load()
    lake.backfill(market())
    assert lake.rows("market_swaps", "amount") == []

    lake.chain.add(NEW_FACTORY)
    lake.load()
    lake.backfill(market(), Span(100, 100))
    assert lake.rows("market_swaps", "amount, token") == [(1, TOKEN)]
    lake.backfill(market())
    assert lake.rows("market_pools", "ledger, pool") == [(0, LISTED_POOL), (101, POOL)]
    assert (lake.reasons(), lake.stale(market())) == ([], {})
    assert not lake.backfill(market()).ledgers


def test_members_go_when_a_real_ledger_replaces_the_excerpt_that_named_them(lake):
    lake.chain.add_empty(1)
    lake.chain.add(NEW_POOL, swap(1, POOL))
    lake.load(lake.chain[1:])
    lake.load_excerpt(b.event_line(NEW_FACTORY, 100, 1, 0, 0))
    lake.backfill(market())
    assert lake.rows("market_swaps", "amount") == [1]

    lake.load()
    assert lake.stale(market())["market_factories"] == "100"
    lake.backfill(market())
    assert lake.rows("market_swaps", "amount") == []
    assert lake.rows("market_pools", "pool") == [LISTED_POOL]


def test_a_changed_lookup_redoes_its_readers_alone(lake):
    other = b.contract("other token")
    lake.chain.add(NEW_FACTORY, swap(1))
    lake.chain.add_empty(2)
    lake.load()
    lake.backfill(market())
    assert lake.rows("market_swaps", "token") == [TOKEN]

    lake.chain.add(b.event(FACTORY, "pool", data=[LISTED_POOL, other]))
    lake.load()
    assert str(lake.backfill(market()).ledgers) == "100, 103"
    assert lake.rows("market_swaps", "token") == [other]
    assert lake.rows("market_pools", "ledger, token") == [(103, other)]


def test_a_hash_picks_the_version_at_each_position(lake):
    lake.chain.add(swap(1))
    lake.chain.add(
        swap(2), b.transaction(b.call(LISTED_POOL, "upgrade"), b.upgrade(LISTED_POOL, V1, V2), swap(3)), swap(4)
    )
    lake.chain.add(b.upgrade(LISTED_POOL, V2, OTHER_CODE), swap(5))
    lake.load()
    lake.backfill(market())
    old, new = ("v1", "out"), ("v2", "in")
    assert lake.rows("market_swaps", "amount, version, fee_side") == [(1, *old), (2, *old), (3, *old), (4, *new)]
    assert lake.reasons() == ["unknown_wasm"]

    lake.backfill(market(by_shape=True))
    assert lake.rows("market_swaps", "amount, version, fee_side")[-1] == (5, None, None)


def test_a_sighting_does_not_hold_across_a_gap_until_it_is_filled(lake):
    lake.chain.add(swap(1))
    lake.chain.add_empty(1)
    lake.chain.add(b.sighting(LISTED_POOL, V1), swap(2))
    lake.load([lake.chain[0], lake.chain[2]])
    lake.backfill(market())
    assert lake.rows("market_swaps", "version") == [None, "v1"]

    lake.load()
    assert lake.stale(market())["market_swaps"] == "100"
    lake.backfill(market())
    assert lake.rows("market_swaps", "version") == ["v1", "v1"]


def test_where_the_code_is_unknown_versions_must_agree(lake):
    moves = [b.event(LISTED_POOL, "move", data=amounts) for amounts in ([1, 2], [3, 3])]
    lake.chain.add(swap(9), *moves, b.event(LISTED_POOL, "gain", data=[4, 5]))
    lake.load()
    lake.backfill(market())
    assert lake.rows("market_swaps", "amount, fee_side") == [(9, None)]
    assert lake.rows("market_moves", "gained, lost") == [(3, 3)]
    assert lake.rows("decode_failures", "tx_index, reason") == [(2, "ambiguous_version"), (4, "ambiguous_version")]

    lake.backfill(market(immutable=True))
    assert lake.rows("market_moves", "gained, lost, version") == [(2, 1, "v2"), (3, 3, "v2")]
    assert lake.reasons() == []


def test_a_live_run_sees_what_a_backfill_would(lake):
    live = lake.projector(market())
    rounds = [[swap(1, POOL), swap(2)], [NEW_FACTORY], [], [NEW_POOL], [b.sighting(POOL, V1)], [swap(3, POOL)]]
    for effects in [*rounds, [b.upgrade(POOL, V1, V2), swap(4, POOL)]]:
        lake.chain.add(*effects)
        lake.load()
        live.catch_up()
    expected = [(1, "v1", TOKEN), (2, None, TOKEN), (3, "v1", TOKEN), (4, "v2", TOKEN)]
    assert lake.rows("market_swaps", "amount, version, token") == expected
    assert not lake.backfill(market()).ledgers


class Ping(Row, table="copies_pings"):
    amount = I128()


@pytest.mark.parametrize(
    ("options", "amounts"),
    [({"wasm": [V1]}, []), ({"wasm": [V1], "members_by_wasm": True}, [1]), ({"any_contract": True}, [1, 2])],
)
def test_membership_by_code_or_of_anyone_is_a_choice(lake, options, amounts):
    lake.chain.add(b.sighting(POOL, V1), swap(1, POOL), swap(2, STRANGER), b.event(STRANGER, "swap", data="odd"))
    lake.load()
    lake.backfill(Protocol("copies", parsers=[Contracts("copy", **options).event("swap", data=Ping.amount)]))
    assert (lake.rows("copies_pings", "amount"), lake.reasons()) == (amounts, [])


def test_thousands_of_members_fit_in_a_statement(lake):
    pools = [b.contract(f"pool {number}") for number in range(5000)]
    lake.chain.add(swap(1, pools[-1]))
    lake.load()
    Projector(lake.db, market().extended({"pool": {"contracts": pools}})).backfill()
    assert lake.rows("market_swaps", "contract_id") == [pools[-1]]


def test_a_long_list_is_stored_once_for_the_present_members(lake, monkeypatch):
    monkeypatch.setattr(lists, "LONG", 1)
    monkeypatch.setattr(chunks, "FEW_LEDGERS", 0)
    lake.chain.add(NEW_FACTORY, b.upgrade(LISTED_POOL, V1, V2))
    stored = []
    for pool in map(b.contract, "abc"):
        lake.chain.add(b.event(FACTORY, "pool", data=[pool, TOKEN]), swap(1, pool))
        lake.load()
        lake.backfill(market())
        stored.append(lake.db.rows("SELECT uniqExact(context) FROM _lists")[0][0])
    assert (lake.rows("market_swaps", "token"), stored) == ([TOKEN] * 3, [1] * 3)


def test_a_missing_dataset_is_named(lake):
    lake.chain.add(swap(1))
    lake.load(datasets=["calls"])
    with pytest.raises(PluginError, match="needs the datasets soroban, which ledgers 100 were loaded without"):
        lake.backfill(market())
    lake.load(datasets=["soroban"])
    lake.backfill(market())
    assert lake.rows("market_swaps", "amount") == [1]


def test_a_backfill_reports_only_the_ledgers_that_an_excerpt_holds(lake):
    lake.load_excerpt(*(b.event_line(swap(1), ledger, 1, 0, 0) for ledger in (100, 9000)))
    assert lake.backfill(market()).ledgers == Spans.of([100, 9000])


def test_a_live_commit_keeps_growing_through_discoveries(lake, tmp_path):
    projector = lake.projector(market())
    lake.chain.add(NEW_FACTORY)
    for pool in map(b.contract, "abc"):
        lake.chain.add(b.event(FACTORY, "pool", data=[pool, TOKEN]), swap(1, pool))
    [source], writer = lake.indexer.sources(b.write_lake(tmp_path / "live", lake.chain)), LakeWriter(lake.db)
    for ledger in range(100, 104):
        writer.write(source, Span(ledger, ledger))
        projector.catch_up(Span(ledger, ledger))
    owners = [state.owners for state in lake.projector(market()).audit()]
    assert {span for owned in owners for span, _ in owned} == {Span(100, 103)}


def test_only_commits_that_a_discovery_leaves_alone_take_the_new_context(lake):
    def contexts():
        [swaps] = [state for state in lake.projector(market()).audit() if state.table.name == "market_swaps"]
        return [commit.context for _, commit in swaps.owners]

    for events in ([NEW_FACTORY, swap(1)], [swap(2, POOL)], [NEW_POOL]):
        lake.chain.add(*events)
        lake.load()
        lake.backfill(market(), Span(ledger := 99 + len(lake.chain), ledger))
    untouched, touched, latest = contexts()
    assert untouched == latest != touched
    assert lake.stale(market())["market_swaps"] == "101"
