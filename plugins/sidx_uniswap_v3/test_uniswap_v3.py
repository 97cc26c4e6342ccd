import pytest

from sidx.testing import decode_cases, evm
from sidx_uniswap_v3 import fixtures
from sidx_uniswap_v3.fixtures import BOB, POOL, TOKEN0, TOKEN1, created, swap

STRANGER, LISTED = evm.contract("stranger"), evm.contract("listed")
INITIALIZE = evm.keccak(b"Initialize(uint160,int24)")
CASES = {
    "before the pool is made": [swap(100, -50)],
    "in the block that makes it": [created(), swap(100, -50)],
    "token0 for token1": [swap(100, -50)],
    "token1 for token0": [swap(-50, 100)],
    "too little to buy anything": [swap(0, 1)],
    "only the price moves": [swap(0, 0)],
    "too large for the view": [swap(2**255 - 1, -(2**255))],
    "listed pool": [swap(100, -50, LISTED)],
    "stranger": [created(STRANGER, factory=STRANGER), swap(100, -50, STRANGER)],
    "tick without its sign": [evm.raw_log(POOL, INITIALIZE, data=evm.encode("uint160,uint24", 1, 2**24 - 5))],
}
TRADE = ("token_sold", "amount_sold", "token_bought", "amount_bought")


def test_every_parser(assert_snapshot):
    assert assert_snapshot("uniswap_v3", fixtures.ledgers()).failures == []


@pytest.fixture(scope="module")
def found():
    return decode_cases("uniswap_v3", CASES, contracts={"pool": [LISTED]})


def test_the_trader_sold_what_the_pool_gained(found):
    assert {case: trades for case in CASES if (trades := found(case, "dex_trades", *TRADE))} == {
        "before the pool is made": [(None, 100, None, 50)],
        "in the block that makes it": [(TOKEN0, 100, TOKEN1, 50)],
        "token0 for token1": [(TOKEN0, 100, TOKEN1, 50)],
        "token1 for token0": [(TOKEN1, 100, TOKEN0, 50)],
        "too little to buy anything": [(TOKEN1, 1, TOKEN0, 0)],
        "too large for the view": [(TOKEN0, 2**255 - 1, TOKEN1, None)],
        "listed pool": [(None, 100, None, 50)],
    }
    assert found("token0 for token1", "dex_trades", "protocol", "pool", "trader") == [("uniswap_v3", POOL, BOB)]


@pytest.mark.parametrize("table", ["uniswap_v3_pools", "uniswap_v3_swaps"])
def test_a_look_alike_gives_nothing(found, table):
    assert found("stranger", table, "address") == []


def test_what_cannot_be_read_is_a_failure(found):
    reasons = {case: reasons for case in CASES if (reasons := found(case, "decode_failures", "reason"))}
    assert reasons == {"tick without its sign": ["wrong_shape"]}
