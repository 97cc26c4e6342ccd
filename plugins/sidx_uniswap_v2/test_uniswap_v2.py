import pytest

from sidx.testing import decode_cases, evm
from sidx_uniswap_v2 import fixtures
from sidx_uniswap_v2.fixtures import BOB, PAIR, TOKEN0, TOKEN1, created, swap

STRANGER, LISTED = evm.contract("stranger"), evm.contract("listed")
CASES = {
    "before the pair is made": [swap((100, 0), (0, 50))],
    "in the block that makes it": [created(), swap((100, 0), (0, 50))],
    "token0 for token1": [swap((100, 0), (0, 50))],
    "token1 for token0": [swap((0, 100), (50, 0))],
    "both in": [swap((3, 100), (53, 0))],
    "both in and out": [swap((100, 7), (10, 57))],
    "flash loan": [swap((1004, 0), (1000, 0))],
    "flash loan of both": [swap((1004, 2007), (1000, 2000))],
    "too large for the view": [swap((2**255, 0), (0, 2**255 - 1))],
    "listed pair": [swap((100, 0), (0, 50), LISTED)],
    "stranger": [created(STRANGER, factory=STRANGER), swap((100, 0), (0, 50), STRANGER)],
    "reserve beyond 112 bits": [evm.raw_log(PAIR, evm.keccak(b"Sync(uint112,uint112)"), data=b"\1" * 64)],
}
TRADE = ("token_sold", "amount_sold", "token_bought", "amount_bought")


def test_every_parser(assert_snapshot):
    assert assert_snapshot("uniswap_v2", fixtures.ledgers()).failures == []


@pytest.fixture(scope="module")
def found():
    return decode_cases("uniswap_v2", CASES, contracts={"pair": [LISTED]})


def test_a_trade_is_what_the_pair_gained_and_lost(found):
    assert {case: trades for case in CASES if (trades := found(case, "dex_trades", *TRADE))} == {
        "before the pair is made": [(None, 100, None, 50)],
        "in the block that makes it": [(TOKEN0, 100, TOKEN1, 50)],
        "token0 for token1": [(TOKEN0, 100, TOKEN1, 50)],
        "token1 for token0": [(TOKEN1, 100, TOKEN0, 50)],
        "both in": [(TOKEN1, 100, TOKEN0, 50)],
        "both in and out": [(TOKEN0, 90, TOKEN1, 50)],
        "too large for the view": [(TOKEN0, None, TOKEN1, 2**255 - 1)],
        "listed pair": [(None, 100, None, 50)],
    }
    assert found("both in", "dex_trades", "protocol", "pool", "trader") == [("uniswap_v2", PAIR, BOB)]


def test_a_flash_loan_is_still_a_swap(found):
    assert found("flash loan", "uniswap_v2_swaps", "amount0_in", "amount0_out") == [(1004, 1000)]


@pytest.mark.parametrize("table", ["uniswap_v2_pairs", "uniswap_v2_swaps"])
def test_a_look_alike_gives_nothing(found, table):
    assert found("stranger", table, "address") == []


def test_what_cannot_be_read_is_a_failure(found):
    reasons = {case: reasons for case in CASES if (reasons := found(case, "decode_failures", "reason"))}
    assert reasons == {"reserve beyond 112 bits": ["wrong_shape"]}
