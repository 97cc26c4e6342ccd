"""The test kit, `inspect`, `plugin check` and `plugin capture` on an EVM chain."""

import pytest

from sidx import Indexer
from sidx.authoring.capture import capture
from sidx.authoring.checking import Check
from sidx.authoring.checking.coverage import Coverage, Tally
from sidx.authoring.checking.lake import check_lake
from sidx.authoring.inspection import inspect
from sidx.authoring.matching import Matcher
from sidx.authoring.overview import overview
from sidx.chains.choosing import open_store
from sidx.cli.findings import check_lines, inspection_lines
from sidx.errors import PluginError
from sidx.evm import Address, Bool, Contracts, Indexed, Protocol, Row, Uint256
from sidx.registry import Registry
from sidx.testing import builders, decode, decode_cases, decoding, evm
from tests.support.evm_node import FakeNode

pytestmark = pytest.mark.slow

FACTORY, STALL, ALICE, BOB = evm.contract("factory"), evm.contract("stall"), evm.account("alice"), evm.account("bob")
OPENED, SOLD = "Opened(address)", "Sold(address indexed, uint256)"


class Stall(Row, table="fair_stalls"):
    stall = Address()


class Sale(Row, table="fair_sales"):
    buyer = Address()
    price = Uint256()


class Order(Row, table="fair_orders"):
    item = Uint256()
    buyer = Address()
    paid = Uint256()


class Quote(Row, table="fair_quotes"):
    asker = Address()
    is_open = Bool()


factory, stall = Contracts("factory", gnosis=[FACTORY]), Contracts("stall", discovered_by=Stall.stall)
fair = Protocol(
    "fair",
    parsers=[
        factory.event("Opened", Stall.stall),
        stall.event("Sold", Indexed(Sale.buyer), Sale.price),
        stall.call("order", Order.item, caller=Order.buyer, value=Order.paid),
        stall.invocation("isOpen", returns=Quote.is_open, caller=Quote.asker),
    ],
)
TOPIC = f"0x{evm.keccak(b'Sold(address,uint256)').hex()}"
ORDER = f"0x{evm.keccak(b'order(uint256)')[:4].hex()}"


@pytest.fixture(scope="module")
def decoded():
    chain = evm.Chain(network="gnosis")
    chain.add(evm.log(FACTORY, OPENED, STALL))
    chain.add_empty(2)
    order = evm.call(STALL, "order(uint256)", 256, value=5 << 8)
    chain.add(evm.transaction(order, evm.log(STALL, SOLD, ALICE, 5), sender=ALICE))
    chain.add(evm.transaction(evm.call(BOB), evm.call(STALL, "isOpen() returns (bool)", returns=True)))
    chain.add(evm.log(STALL, SOLD, BOB, 6), evm.log(evm.contract("stranger"), SOLD, BOB, 7))
    chain.add(evm.raw_log(STALL, TOPIC, data=evm.encode("address,uint256", BOB, 8)))
    chain.add(evm.call(STALL, "order(uint256)", 1, reverts=True), evm.call(STALL, value=1))
    return decode(fair, chain)


@pytest.fixture
def db(decoded):
    with open_store(decoded.location, None, read_only=True) as db:
        yield db


def test_a_snapshot_has_the_position_in_its_headings(decoded):
    assert f'fair_sales\n- 1003.0.0 {STALL}\n    buyer: "{ALICE}"\n    price: 5\n- 1005.0.0 {STALL}\n' in decoded.text
    assert decoded.text.endswith(f"- 1006.0.0 {STALL}\n    plugin: fair\n    input: event\n    reason: wrong_shape\n")


def test_cases_run_on_the_plugin_s_network_with_the_datasets_that_it_needs():
    asked = [evm.log(FACTORY, OPENED, STALL), evm.call(STALL, "isOpen() returns (bool)", returns=False)]
    found = decode_cases(fair, {"nothing": [], "asked": asked})
    assert [found(case, "fair_quotes", "is_open") for case in ("nothing", "asked")] == [[], [False]]


def test_fixtures_of_another_chain_are_refused():
    with pytest.raises(TypeError, match=r"parts from sidx\.testing\.evm, found Ledger"):
        decode(fair, builders.Chain().add())
    with pytest.raises(PluginError, match="fair is for evm, and pubnet is of another chain"):
        decode([fair, "blend"], evm.Chain().add())


def test_inspect_shows_logs_by_topic_and_calls_by_selector(db):
    shown = "\n".join(inspection_lines(inspect(db, [fair], STALL), 1))
    assert shown.startswith(
        f"{STALL}: 3 events in 2 shapes, 2 calls in 2 shapes, 1 failed call\n\nRoles\n  stall of fair\n\nCalls\n"
    )
    assert f"Failed calls\n  1  {ORDER}, which fair knows as order(uint256)\n" in shown
    assert "  1  no input\n" in shown
    assert "as isOpen()" in shown.partition("Calls by contracts")[2]
    assert f"event({TOPIC}, topics=2, data=32 bytes)\n  2 events, from block 1003 to 1005\n  claimed by fair" in shown
    assert f"event({TOPIC}, topics=1, data=64 bytes)\n  1 event, in block 1006\n  missed by fair" in shown


def test_check_says_how_a_log_differs_from_the_closest_parser(db):
    found = Check("fair", [], Coverage([]), check_lake(Matcher(db, fair)))
    shown = "\n".join(check_lines(found))
    assert "topics: expected 2, found 1\n    data: expected 32 bytes, found 64\n  example: block 1006" in shown
    assert (found.problems, found.lake.lookalikes) == (1, {evm.contract("stranger"): 1})


def test_what_is_captured_gives_the_same_rows_and_reaches_every_parser(decoded, tmp_path, monkeypatch):
    with open_store(decoded.location, None, read_only=True) as db:
        assert capture(db, fair, tmp_path, force=False).absent == []
        with pytest.raises(PluginError, match="--force"):
            capture(db, fair, tmp_path, force=False)
    monkeypatch.setattr(decoding, "observers", [tally := Tally(fair)])
    again = decode(fair, tmp_path)
    assert again.pick("fair_orders", "block_number", "item", "buyer", "paid") == [(1003, 256, ALICE, 5 << 8)]
    assert again.pick("fair_quotes", "block_timestamp", "asker", "is_open") == [
        (decoded["fair_quotes"][0]["block_timestamp"], BOB, True)
    ]
    assert (tally.unreached, again.failures) == ({}, [])


def test_the_commands_name_a_mismatch_of_chains(decoded, sidx):
    options = "--db", decoded.location
    assert "an address of Stellar, and the database" in sidx("inspect", builders.contract(1), *options, code=1).stderr
    assert "blend is for stellar" in sidx("plugin", "capture", "blend", "--dir", "f", *options, code=1).stderr
    assert "holds nothing of" in sidx("inspect", evm.account("absent"), *options, code=1).stderr


def test_inspect_shows_an_account_and_the_busiest_contracts(db):
    assert inspect(db, [fair], ALICE).calls == {f"{STALL}  {ORDER}": 1}
    busiest = {each.contract: each for each in overview(db, [fair]).contracts}
    assert (busiest[STALL].events, busiest[STALL].claims) == (3, {"fair": "stall"})


def test_check_leaves_a_lake_of_another_chain_alone(decoded, sidx):
    shown = sidx("plugin", "check", "rozo", "--db", decoded.location).stdout
    assert shown.startswith("The database is of gnosis, and rozo is for another chain, so no events were checked.")


def test_capture_takes_along_a_discovery_that_is_older_than_the_lake(tmp_path):
    chain = evm.Chain(first=0, network="gnosis")
    chain.add_empty(1)
    chain.add(evm.log(FACTORY, OPENED, STALL))
    chain.add_empty(3)
    chain.add(evm.log(STALL, SOLD, ALICE, 5))
    events = Protocol("fair", parsers=fair.parsers[:2])
    with FakeNode(chain) as node, Indexer(tmp_path / "db", chain.network) as indexer:
        indexer.registry = Registry()
        indexer.registry.add(events)
        indexer.ingest(node.url, first=4)
        indexer.follow(node.url, 4, 5, plugins=["fair"])
        assert indexer.inspect(STALL).lacking == ["traces"]
        indexer.capture_fixtures("fair", tmp_path / "fixtures")
    assert decode(events, tmp_path / "fixtures").pick("fair_sales", "price") == [5]
