import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_comet import deployments as ids
from sidx_comet import fixtures
from sidx_comet.fixtures import BLND, USDC, new_pool, of_pool, swap

LISTED = ids.POOLS["v1"][0]
MADE, UNANNOUNCED, FORK, STRANGER = map(b.contract, ["made", "unannounced", "fork", "stranger"])


def test_every_parser_and_version(assert_snapshot):
    assert assert_snapshot("comet", fixtures.ledgers()).failures == []


@pytest.fixture(scope="module")
def decoded():
    chain = b.Chain()
    chain.add(*map(swap, [MADE, UNANNOUNCED, FORK, STRANGER]))
    chain.add(
        new_pool(MADE),
        new_pool(STRANGER, factory=STRANGER),
        b.sighting(UNANNOUNCED, ids.POOL_WASM["v1.1"][0]),
        b.sighting(FORK, b.wasm_hash("other code")),
    )
    chain.add(b.transaction(swap(LISTED), swap(LISTED, token_out=BLND), swap(LISTED)))
    chain.add(of_pool(LISTED, "swap", token_in=BLND), b.event(LISTED, "pool", "swap"))
    return decode("comet", chain)


def test_pools_are_listed_or_announced_or_run_the_code(decoded):
    members = dict(decoded.pick("comet_swaps", "contract_id", "version"))
    assert members == {MADE: None, UNANNOUNCED: "v1.1", LISTED: "v1"}


def test_a_pool_made_through_another_contract_has_no_terms(decoded):
    assert decoded.pick("comet_pools", "pool", "tokens", "swap_fee") == [(MADE, [], None)]


def test_a_self_swap_is_flagged_and_is_no_trade(decoded):
    assert decoded.pick("comet_swaps", "is_self_swap")[2:] == [False, True, False]
    assert decoded.pick("dex_trades", "event_index", "token_bought")[2:] == [(0, USDC), (2, USDC)]


def test_what_cannot_be_read_is_a_failure(decoded):
    assert decoded.pick("decode_failures", "ledger", "reason") == [(1003, "wrong_shape"), (1003, "unknown_event")]
