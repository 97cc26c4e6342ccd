import pytest

from sidx.testing import decode_cases, evm
from sidx_erc20 import fixtures
from sidx_erc20.fixtures import ALICE, BOB, TOKEN, TRANSFER

LISTED = evm.contract("listed")
TOPIC = evm.keccak(b"Transfer(address,address,uint256)")
FIVE = evm.encode("uint256", 5)


def misfits(token):
    return {
        "ERC-721": evm.raw_log(token, TOPIC, ALICE, BOB, 5),
        "ERC-721 with data": evm.raw_log(token, TOPIC, ALICE, BOB, 5, data=FIVE),
        "nothing indexed": evm.log(token, "Transfer(address,address,uint256)", ALICE, BOB, 5),
        "no amount": evm.raw_log(token, TOPIC, ALICE, BOB),
        "short amount": evm.raw_log(token, TOPIC, ALICE, BOB, data=FIVE[1:]),
        "two amounts": evm.raw_log(token, TOPIC, ALICE, BOB, data=FIVE * 2),
        "dirty address": evm.raw_log(token, TOPIC, ALICE, 2**160 + int(BOB, 16), data=FIVE),
    }


CASES = {
    **{case: [log] for case, log in misfits(TOKEN).items()},
    **{f"listed {case}": [log] for case, log in misfits(LISTED).items()},
    "listed": [evm.log(LISTED, TRANSFER, ALICE, BOB, 2**256 - 1)],
    "reverted": [evm.call(TOKEN, inside=[evm.log(TOKEN, TRANSFER, ALICE, BOB, 5)], reverts=True)],
}


def test_every_parser(assert_snapshot):
    assert assert_snapshot("erc20", fixtures.ledgers()).failures == []


@pytest.fixture(scope="module")
def found():
    return decode_cases("erc20", CASES, contracts={"token": [LISTED]})


def test_only_a_whole_transfer_gives_a_row(found):
    rows = {case: rows for case in CASES if (rows := found(case, "erc20_transfers", "address", "from", "to", "amount"))}
    assert rows == {"listed": [(LISTED, ALICE, BOB, 2**256 - 1)]}


def test_a_misfit_is_a_failure_only_of_a_listed_token(found):
    reasons = {case: reasons for case in CASES if (reasons := found(case, "decode_failures", "reason"))}
    assert reasons == {f"listed {case}": ["wrong_shape"] for case in misfits(LISTED)}
