"""What gives neither a row nor a failure still shows in `inspect` and `check`."""

import pytest

from sidx import I128, U32, Address, Contracts, Protocol, Row
from sidx.authoring.capture import capture
from sidx.authoring.checking import Check
from sidx.authoring.checking.coverage import Coverage
from sidx.authoring.checking.lake import check_lake
from sidx.authoring.checking.overlaps import find_overlaps
from sidx.authoring.inspection import inspect
from sidx.authoring.matching import Matcher
from sidx.chains.choosing import open_store
from sidx.cli.findings import check_lines, inspection_lines
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support.maps import map_in_order

pytestmark = pytest.mark.slow

FARM, STRANGER, REFUSER, QUIET = map(b.contract, ["farm", "stranger", "refuser", "quiet"])
ALICE, CODE = b.account("alice"), b.wasm_hash("farm")


class Misspelt(Row, table="farm_misspelt"):
    value = U32()


class Index(Row, table="farm_indexes"):
    value = U32()


class Debt(Row, table="farm_debts"):
    owner = Address()
    was = I128()


class Approval(Row, table="farm_approvals"):
    amount = I128()


farm, anyone = Contracts("farm", pubnet=[FARM]), Contracts("anyone", any_contract=True)
protocol = Protocol(
    "farm",
    parsers=[
        farm.instance({"FarmIndex": Misspelt.value}),
        farm.storage("Count", Misspelt.value),
        farm.storage("Unused", Misspelt.value),
        farm.instance({("FarmIndex",): Index.value}),
        farm.storage(["Debt", Debt.owner], I128, before=Debt.was),
        farm.removal(["Debt", Debt.owner], Debt.was),
        anyone.event("approve", data={"amount": Approval.amount}),
    ],
)


@pytest.fixture(scope="module")
def decoded():
    chain = b.Chain()
    deployed = b.deployment(FARM, CODE)
    deployed.entries[0].created.data.contract_data.val.instance.storage = map_in_order((["FarmIndex"], b.u32(2))).map
    chain.add(deployed)
    chain.add(b.storage(FARM, ["Count"], after=b.u32(1)))
    chain.add(b.storage(FARM, ["Debt", ALICE], 600, 100), b.storage(FARM, ["Debt", ALICE], 100))
    chain.add(*[b.event(STRANGER, "approve", data={"amount": 1, "until": b.u32(9)})] * 2)
    chain.add(b.event(STRANGER, "approve", data={"amount": 1}), b.event(STRANGER, "other", data=1))
    chain.add(*[b.transaction(b.call(REFUSER, "swap"), successful=False)] * 2, b.storage(QUIET, b.u32(1), after=2))
    return decode(protocol, chain)


def opened(decoded):
    return open_store(decoded.location, None, read_only=True)


@pytest.fixture(scope="module")
def checked(decoded):
    with opened(decoded) as db:
        return Check("farm", find_overlaps(protocol), Coverage([]), check_lake(Matcher(db, protocol)))


def test_a_storage_parser_that_never_fits_is_a_problem_and_the_real_key_is_named(checked):
    assert [(each.changes, *each.closest.differences) for each in checked.lake.idle] == [
        (1, "a key of data: expected 'FarmIndex', found ('FarmIndex',)"),
        (1, "topics[0]: expected 'Count', found ['Count']"),
    ]
    assert checked.problems == 2
    assert "    instance({('FarmIndex',): 2})" in check_lines(checked)


def test_the_near_misses_of_any_contract_are_counted(checked):
    [miss] = checked.lake.near_misses
    assert (miss.shape.count, miss.closest.differences) == (2, ["data['until']: expected nothing, found U32"])
    assert any(line.startswith("Note: 2 events in 1 shape") for line in check_lines(checked))


def test_inspect_shows_failed_calls_and_storage(decoded):
    with opened(decoded) as db:
        refuser, quiet, own = ("\n".join(inspection_lines(inspect(db, [], each), 1)) for each in (REFUSER, QUIET, FARM))
    assert "Failed calls\n  2  swap" in refuser
    assert "storage(U32, I128)\n  1 storage change" in quiet
    assert "storage(['Debt', Address], I128)\n  1 storage change" in own
    assert "removal(['Debt', Address], I128)\n  1 storage change" in own
    assert "instance({('FarmIndex',): U32})\n  1 storage change" in own


def test_capture_keeps_removals_and_earlier_values(decoded, tmp_path):
    with opened(decoded) as db:
        capture(db, protocol, tmp_path, force=False)
    assert decode(protocol, tmp_path).pick("farm_debts", "was") == [600, 100]
