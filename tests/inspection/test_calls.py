"""`inspect`, `check` and `capture` on calls at any depth and storage; accounts; the busiest contracts."""

import pytest

from sidx import I128, U32, U64, Address, Array, Contracts, Each, Indexer, Protocol, Row, Sequence, SidxError, Symbol
from sidx.authoring.capture import capture
from sidx.authoring.checking.lake import check_lake
from sidx.authoring.inspection import inspect
from sidx.authoring.matching import Matcher
from sidx.authoring.overview import overview
from sidx.chains.choosing import open_store
from sidx.cli.findings import inspection_lines
from sidx.testing import builders as b
from sidx.testing import decode
from tests.shared import SHARED, needs_shared
from tests.support.orchard import ALICE, BATCHER, BOB, ORCHARD, TOKEN, history


class Pick(Row, table="orchard_picks"):
    rows = Array(U32())
    fruit = I128()
    caller = Address(optional=True)


class Plant(Row, table="orchard_plants"):
    amount = U64()


class Sale(Row, table="orchard_sales"):
    price = I128()
    buyer = Symbol()


role = Contracts("orchard", pubnet=[ORCHARD])
protocol = Protocol(
    "orchard",
    parsers=[
        role.invocation("pick", Each(Pick.rows), returns=Pick.fruit, caller=Pick.caller),
        role.call("plant", Address, Plant.amount),
        Sequence(role.event("sold", data=Sale.price), role.call("sell", Sale.buyer, nested=True)),
    ],
)


def sell(buyer, price):
    return b.invocation(ORCHARD, "sell", buyer, does=[b.event(ORCHARD, "sold", data=price)])


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    folder, chain = tmp_path_factory.mktemp("orchard"), history()
    chain.add(b.invocation(BATCHER, "run", does=[sell("ann", 1), b.event(ORCHARD, "tick"), sell("ben", 2)]))
    chain.diagnostics = False
    chain.add(b.call(ORCHARD, "plant", BOB, 1))
    with Indexer(folder / "db") as indexer:
        indexer.ingest(b.write_lake(folder / "ledgers", chain))
    return str(folder / "db")


@pytest.fixture
def db(location):
    with open_store(location, None, read_only=True) as opened:
        yield opened


def shown(db, address):
    return "\n".join(inspection_lines(inspect(db, [protocol], address), 1))


def test_calls_have_their_arguments_results_and_names(db):
    text = shown(db, ORCHARD)
    assert "Calls\n  3  plant\n" in text
    assert "Calls by contracts\n  2  pick\n  2  sell\n" in text
    assert "Calls by contracts that were undone\n  1  pick\n" in text
    assert (
        "invocation('pick', Each(U32), returns=I128)\n  2 calls, in ledger 1002\n"
        "  declared as pick(rows: Vec<U32>) -> Result<I128, Fault>\n  claimed by orchard, for orchard_picks\n"
    ) in text
    assert f"invocation('pick', [3], returns=4, caller={BATCHER})" in text
    assert "invocation('plant', Address, I128, returns=None)\n  3 calls, from ledger 1001 to 1005" in text
    assert "arguments[1]: expected U64 for Plant.amount, found I128" in text
    assert "Other functions in its spec\n  hand_over(caller: Address)\n" in text


def test_an_error_is_named_only_where_it_is_the_contract_s_own(db):
    assert inspect(db, [], ORCHARD).errors == {
        ("pick", "Error(Contract, #3) Unripe"): 1,
        ("pick", "Error(Contract, #10), which a contract that it called gave too"): 1,
    }


def test_storage_keys_of_one_length_stay_apart(db):
    shapes = {str(shape).partition(", {")[0]: shape.count for shape in inspect(db, [], ORCHARD).storage_shapes}
    assert [shapes[f"{kind}([{name!r}, Address]"] for kind, name in KEYS] == [2, 1, 1]
    assert "declared as Tree {stake: I128, grade: Option<U32>}" in shown(db, ORCHARD)


KEYS = [("storage", "Tree"), ("storage", "Debt"), ("removal", "Tree")]


def test_a_ledger_without_diagnostics_is_never_taken_to_have_no_calls(db):
    caveat = "Not in this source for 1 ledger (1005), and so not shown: invocations"
    assert shown(db, ORCHARD).endswith(f"{caveat}.")
    with pytest.raises(SidxError, match="holds nothing of") as raised:
        inspect(db, [], b.contract("absent"))
    assert caveat in str(raised.value)


def test_a_function_that_only_failed_shows_its_arguments(db):
    assert "invocation('transfer')\n  1 failed call, in ledger 1003" in shown(db, TOKEN)


def test_an_account_shows_its_activity(db):
    text = shown(db, ALICE)
    assert text.startswith(f"{ALICE}: 1 transaction sent, 0.0000100 XLM paid in fees\n")
    assert f"Contracts called\n  1  {ORCHARD}  plant\n" in text
    assert "2.5000000  native  at ledger 1001" in text


def test_the_busiest_contracts_come_with_their_claims(db):
    found = overview(db, [protocol])
    assert [(each.contract, each.calls, each.events, each.claims) for each in found.contracts[:3]] == [
        (ORCHARD, 9, 3, {"orchard": "orchard"}),
        (BATCHER, 2, 0, {}),
        (TOKEN, 1, 0, {}),
    ]


def test_check_finds_a_call_that_no_parser_fits(db):
    missed = {str(miss.shape): miss.shape.count for miss in check_lake(Matcher(db, protocol)).misses}
    assert missed == {"call('plant', Address, I128)": 3, "event('tick', data=None)": 1}


def test_capture_keeps_each_call_with_its_caller_and_its_events(location, tmp_path):
    with open_store(location, None, read_only=True) as db:
        captured = capture(db, protocol, tmp_path, force=False)
    again = decode(protocol, tmp_path)
    assert [parser.table.name for parser in captured.absent] == ["orchard_plants"]
    assert again.pick("orchard_picks", "rows", "fruit", "caller") == [([1, 2], 30, BATCHER), ([3], 4, BATCHER)]
    assert again.pick("orchard_sales", "buyer", "price") == [("ann", 1), ("ben", 2)]


@pytest.mark.slow
@needs_shared
def test_a_snapshot_alone_shows_storage_and_specs_and_says_that_it_has_no_calls(tmp_path):
    with Indexer(tmp_path / "db", "testnet") as indexer:
        indexer.snapshot(SHARED / "data" / "archives" / "testnet-p22")
        found = indexer.inspect()
        oracle = indexer.inspect(found.contracts[0].contract)
    assert found.total >= 296
    assert [each.dataset for each in found.missing] == oracle.lacking == ["soroban", "calls", "invocations"]
    assert "storage(U128, I128)" in map(str, oracle.storage_shapes)
    assert "lastprice(asset: Asset) -> Option<PriceData>" in oracle.other_functions
