"""`--only`: some contracts' events from an RPC, and an honest account of what is then complete."""

import hashlib
import logging
from functools import partial

import pytest

from sidx import I128, Address, Contracts, Protocol, Row, Sequence, View
from sidx.chains.stellar.selecting import load_contract
from sidx.errors import SourceError
from sidx.lake import tidy
from sidx.projector import selecting
from sidx.testing import builders as b
from tests.operations.histories import FACTORY, FIRST, POOL, decoded_rows, steady_history, swap, swaps
from tests.operations.selections import LATE, STRANGER, asked, emitters, grow, install, make, problems, through
from tests.support.market import CODE, REGISTRY, market
from tests.support.rpc_server import RpcError, serving

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_rate_limit")]

WASM = b"\0asm\1\0\0\0"


def lag_once(node):
    if node.requests[-1]["method"] == "getLedgers" and len(asked(node, "getLedgers")) == 1:
        raise RpcError(-32600, f"start ledger must be between the oldest ledger: 2 and the latest ledger: {FIRST - 1}")


def other_plugin():
    class Tick(Row, table="other_ticks"):
        number = I128()

    whole = View("other_whole", f"SELECT other_ticks_is_whole({FIRST}, {FIRST + 5}) AS is_whole", "")
    return Protocol(
        "other", parsers=[Contracts("clock", pubnet=[STRANGER]).event("tick", data=Tick.number)], views=[whole]
    )


def test_a_plugin_is_complete_where_its_members_are_and_nothing_else_is(indexer, workdir):
    chain, db = b.Chain(first=FIRST), indexer.writer()
    # The pool trades before anything names it, so its events must be fetched back to the start.
    chain.add(swap(POOL, 1), b.event(STRANGER, "tick", data=1), b.event(REGISTRY, "factory", data=FACTORY))
    chain.add(b.sighting(POOL, CODE["v1"]))
    chain.add(b.event(FACTORY, "pool", "xlm", data=POOL), swap(POOL, 2))
    chain.add(b.transaction(b.call(POOL, "upgrade"), b.upgrade(POOL, CODE["v1"], CODE["v2"]), swap(POOL, 3)))
    chain.add(swap(POOL, 4), b.event(STRANGER, "tick", data=2))
    chain.add()
    install(indexer, market(), other_plugin())
    with serving(chain) as node:
        report = indexer.ingest(node.url, only="market")
        assert (str(report.loaded), report.events, report.contracts, report.incomplete) == ("100-105", 7, 3, {})
        assert emitters(db) == {REGISTRY: 1, FACTORY: 1, POOL: 5}
        assert problems(indexer) == []

        assert indexer.backfill("market").incomplete is None
        assert STRANGER in indexer.backfill("other").incomplete[1]
        assert swaps(db) == [1, 2, 3, -4]
        assert problems(indexer) == [("other", "incomplete", "100-105")]
        whole = {table for table, ledger in through(db).items() if ledger}
        assert whole == {"market_factories", "market_pools", "market_swaps"}
        assert (through(db)["market_swaps"], db.rows("SELECT * FROM other_whole")) == (105, [(False,)])
        status = indexer.status().as_json()
        assert (status["lake"]["complete"], status["lake"]["only"]) == ([], [{"first": 100, "last": 105}])
        assert [len(status["plugins"][name]["decoded"]) for name in ("market", "other")] == [1, 0]

        rows = decoded_rows(db)
        indexer.ingest(node.url, only=[STRANGER.lower()])
        indexer.backfill_all(["market", "other"])
        assert (decoded_rows(db), emitters(db)[STRANGER], problems(indexer)) == (rows, 2, [])
        assert (through(db)["other_ticks"], through(db)["ledgers"]) == (105, None)
        assert db.rows("SELECT * FROM other_whole") == [(True,)]

        node.requests.clear()
        assert str(indexer.ingest(node.url, only="market,other").skipped) == "100-105"
        assert not asked(node, "getEvents")

        # Whole ledgers take their place, even with fewer datasets than `--only` has stored rows of.
        indexer.ingest(node.url, datasets=["soroban"], last=103)
        indexer.ingest(node.url, only="market", force=True)
    tidy(db, grace=0)
    indexer.backfill_all(["market", "other"])
    assert db.rows("SELECT sequence FROM ledgers WHERE is_partial ORDER BY 1") == [(104,), (105,)]
    assert (through(db)["soroban_events"], through(db)["market_swaps"], problems(indexer)) == (103, 105, [])


def test_event_files_keep_their_other_contracts_and_lose_to_the_node(indexer, workdir):
    chain, db = steady_history(4), indexer.writer()

    def load(*lines):
        (workdir / "saved.jsonl").write_text("".join(lines))
        return indexer.ingest(workdir / "saved.jsonl").excerpt.added

    load(b.event_line(swap(POOL, 7), 101, 9), b.event_line(b.event(STRANGER, "tick"), 101, 8))
    with serving(chain) as node:
        indexer.ingest(node.url, 101, 102, only=[POOL])
    assert emitters(db) == {POOL: 2, STRANGER: 1}
    later = [
        b.event_line(each, ledger, 7, 0, n)
        for ledger in (100, 102, 103)
        for n, each in enumerate([swap(POOL, 7), b.event(STRANGER, "tick")])
    ]
    assert (load(*later), load(*later)) == (5, 0)
    assert emitters(db) == {POOL: 4, STRANGER: 4}
    assert problems(indexer) == [("lake", "partial", "100"), ("lake", "partial", "103")]


def test_short_pages_many_contracts_and_a_window_that_moves_on(indexer, monkeypatch, caplog):
    monkeypatch.setattr("tests.support.rpc_contracts.SCANNED_LEDGERS", 3)
    tokens, chain = [b.contract(f"token {number}") for number in range(60)], b.Chain(first=FIRST)
    for ledger in range(12):
        chain.add(
            b.transaction(
                *(
                    b.event(token, "tick")
                    for token in tokens[:: 7 if ledger % 5 == 1 else 59] * (ledger not in (7, 8, 9))
                )
            )
        )
    with serving(chain) as node, caplog.at_level(logging.WARNING):
        node.contracts.largest_page = 2
        node.faults.extend([None, None, RpcError(-32001, "request exceeded processing limit threshold")])
        node.before_answer = lambda: setattr(node, "retention", 11 if asked(node, "getEvents") else 12)
        report = indexer.ingest(node.url, only=tokens)
    assert (str(report.loaded), report.unavailable.count) == ("101-111", 0)
    assert "ledgers 100 left their source" in caplog.text
    assert report.events == sum(emitters(indexer.writer()).values()) == len(list(b.event_lines(chain[1:])))


def test_an_instance_proves_its_code_back_to_its_last_change_or_through_upgrade_events(indexer):
    still, upgraded, unborn = (b.contract(name) for name in ("still", "upgraded", "unborn"))
    digest, chain, db = hashlib.sha256(WASM).hexdigest(), b.Chain(first=FIRST), indexer.writer()
    for _ in range(2):
        chain.add(b.event(still, "tick"), b.event(upgraded, "tick"))
    chain.add(b.upgrade(upgraded, CODE["v1"], CODE["v2"]), b.deployment(unborn, CODE["v1"]))
    chain.add(b.upgrade(upgraded, CODE["v2"], digest))
    versions = "SELECT ledger, contract_id, wasm_hash FROM contract_versions"
    with serving(chain) as node:
        node.contracts.add_instance(still, node.contracts.add_code(WASM))
        indexer.ingest(node.url, last=101, only=[still, upgraded, unborn])
        assert set(db.rows(versions)) == {(101, still, digest), (101, upgraded, CODE["v1"])}
        assert db.rows("SELECT wasm_hash, hex(wasm) FROM contract_code") == [(digest, WASM.hex().upper())]

        [source] = indexer.sources(node.url)
        found = load_contract(db, source, upgraded)
        assert (found.events, str(found.ledgers), found.wasm) == (4, "100-103", WASM)
        assert bytes.fromhex(digest) in found.instance
        with pytest.raises(SourceError, match=f"knows no contract {STRANGER}"):
            load_contract(db, source, STRANGER)
    assert problems(indexer) == []


def test_a_version_whose_proof_a_whole_ledger_replaced_is_a_failure_until_it_is_proven_again(indexer):
    chain, db = b.Chain(first=FIRST), indexer.writer()
    chain.add(b.sighting(POOL, CODE["v1"]))
    chain.add(b.event(REGISTRY, "factory", data=FACTORY), b.event(FACTORY, "pool", "xlm", data=POOL), swap(POOL, 1))
    chain.add_empty(2)
    install(indexer, market())

    def after_ingest(first, only=None):
        indexer.ingest(node.url, first, only=only)
        indexer.backfill("market")
        return swaps(db), db.rows("SELECT reason FROM decode_failures")

    with serving(chain) as node:
        assert after_ingest(FIRST + 1, "market") == ([1], [])
        assert after_ingest(FIRST + 3) == ([], [("ambiguous_version",)])
        assert after_ingest(FIRST + 1, "market") == ([1], [])


def test_a_new_member_is_complete_in_dropped_history_only_if_it_was_made_later(indexer):
    chain, db, older = steady_history(3), indexer.writer(), b.contract("older")
    with serving(chain) as node:
        node.retention = 3
        node.contracts.add_instance(older, CODE["v1"])
        indexer.follow(node.url, FIRST, 102, only="market")
        never_made = b.event(FACTORY, "pool", "eur", data=b.contract("never made"))
        grow(node, chain.add(), chain.add(make(LATE), never_made), chain.add(swap(LATE, 5)))
        indexer.follow(node.url, last=105, only="market")
        assert (swaps(db), through(db)["market_swaps"], problems(indexer)) == ([100, 101, 102, 5], 105, [])

        # Whole ledgers show a pool being made too.
        grow(node, chain.add(make(b.contract("newest"))), chain.add())
        indexer.follow(node.url, last=107)
        assert (through(db)["market_swaps"], problems(indexer)) == (107, [])

        grow(node, chain.add(b.event(FACTORY, "pool", "old", data=older)))
        ledgers, cause = indexer.ingest(node.url, only="market").incomplete["market"]
        indexer.backfill("market")
        assert (str(ledgers), older in cause, through(db)["market_swaps"]) == ("100-105", True, None)
        assert problems(indexer) == [("market", "incomplete", "100-105")]
        assert indexer.repair(node.url, only="market").remaining.problems == indexer.validate().problems

        node.retention = 100
        assert indexer.repair(node.url, only="market").remaining.ok
    assert through(db)["market_swaps"] == 108


def test_the_oldest_ledgers_wait_until_the_members_are_known(indexer, monkeypatch):
    """The window moves on by a ledger after the first pass, which is when an old pool is discovered."""
    monkeypatch.setattr(selecting, "SLIPPING_LEDGERS", 2)
    chain = b.Chain(first=FIRST)
    for ledger in range(FIRST, FIRST + 7):
        making = [b.event(REGISTRY, "factory", data=FACTORY), b.event(FACTORY, "pool", "xlm", data=POOL)]
        chain.add(swap(POOL, ledger), *making * (ledger == 104))
    with serving(chain) as node:
        node.contracts.add_instance(POOL, CODE["v1"])
        node.before_answer = lambda: setattr(node, "retention", 6 if len(asked(node, "getEvents")) > 1 else 7)
        assert indexer.ingest(node.url, only="market").incomplete == {}
    indexer.backfill("market")
    assert (swaps(indexer.writer()), problems(indexer)) == (list(range(101, 107)), [])


def test_discovery_reads_the_call_that_it_needs_and_other_tables_are_left_out(indexer):
    class Made(Row, table="shop_stalls"):
        stall = Address()

    class Sale(Row, table="shop_sales"):
        price = I128()

    class Order(Row, table="shop_orders"):
        stall = Address()

    maker, stall = Contracts("maker", pubnet=[FACTORY]), Contracts("stall", discovered_by=Made.stall)
    opening = Sequence(maker.event("opened"), maker.call("open", Made.stall))
    parsers = [opening, stall.event("sold", data=Sale.price), maker.call("open", Order.stall)]
    install(indexer, Protocol("shop", parsers=parsers))
    chain, db = b.Chain(first=FIRST), indexer.writer()
    chain.add(b.transaction(b.call(FACTORY, "open", POOL), b.event(FACTORY, "opened")), b.call(STRANGER, "open", LATE))
    chain.add(b.event(POOL, "sold", data=5))
    with serving(chain) as node:
        node.before_answer = partial(lag_once, node)
        indexer.ingest(node.url, only="shop")
    [left_out] = indexer.backfill("shop").left_out
    assert "left out shop_orders in ledgers 100-101: --only does not load" in left_out.describe("ledger")
    assert db.rows("SELECT price FROM shop_sales") == [(5,)]
    assert db.rows("SELECT contract_id FROM contract_calls") == [(FACTORY,)]
    assert db.rows("SELECT count() FROM decode_failures") == db.rows("SELECT count() FROM shop_orders") == [(0,)]
    assert [through(db)[f"shop_{name}"] for name in ("stalls", "sales", "orders")] == [101, 101, None]
    assert problems(indexer) == []


def test_members_known_only_by_their_code_leave_a_plugin_incomplete(indexer):
    class Tick(Row, table="clocks_ticks"):
        number = I128()

    clock = Contracts("clock", pubnet=[POOL], wasm=[CODE["v1"]], members_by_wasm=True)
    install(indexer, Protocol("clocks", parsers=[clock.event("tick", data=Tick.number)]))
    chain = b.Chain(first=FIRST)
    chain.add(b.event(POOL, "tick", data=1), b.deployment(LATE, CODE["v1"]), b.event(LATE, "tick", data=2))
    with serving(chain) as node:
        assert "any contract that runs its code" in indexer.ingest(node.url, only="clocks").incomplete["clocks"][1]
    assert indexer.backfill("clocks").rows == {"clocks_ticks": 1}
    assert (problems(indexer), through(indexer.writer())["clocks_ticks"]) == ([("clocks", "incomplete", "100")], None)
