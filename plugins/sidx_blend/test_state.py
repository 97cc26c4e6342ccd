"""Reserves, rates, TVL and positions, from storage. The history is synthetic, and starts with the chain."""

import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_blend import deployments as ids
from sidx_blend.fixtures import ALICE, POOL_V1, POOL_V2, USDC, reserve, stored_pool

YEAR = 365 * 86_400


def history():
    chain = b.Chain(first=2)
    for factory, pool, version in [(ids.FACTORY_V1, POOL_V1, "v1"), (ids.FACTORY_V2, POOL_V2, "v2")]:
        chain.add(b.transaction(b.event(factory, "deploy", data=pool), *stored_pool(factory, pool, version)))
    chain.add(reserve(POOL_V2, 1000, 1155 * 10**9, 800, 1320 * 10**9 + 1, 2 * 10**7, 1_700_000_000 + YEAR // 2))
    chain.add(reserve(b.contract("fork"), 9, 9, 9, 9, 9, 9))
    return chain


@pytest.fixture(scope="module")
def decoded():
    return decode("blend", history())


def test_a_reserve_follows_its_versions_decimals_and_its_curve(decoded):
    columns = "supplied", "borrowed", "utilization", "borrow_apr", "supply_apr"
    found = dict(zip(decoded.pick("blend_reserves", "pool"), decoded.pick("blend_reserves", *columns), strict=True))
    low, high = 600 / 1100, 1057 / 1155
    below, above = 2 * (0.01 + 0.04 * low / 0.8), 2 * (0.01 + 0.04 + 0.2 * (high - 0.8) / 0.15)
    assert found == {
        POOL_V1: pytest.approx((1100, 600, low, below, below * low * 0.8)),
        POOL_V2: pytest.approx((1155, 1057, high, above, above * high * 0.8)),
    }


def test_rates_are_the_growth_of_a_share_in_a_year(decoded):
    rates = decoded.pick("blend_rates", "borrow_apr", "supply_apr")
    assert rates == [(None, None), (None, None), pytest.approx((0.2, 0.1))]


def test_a_position_is_rounded_against_its_user(decoded):
    rows = decoded.pick("blend_current_positions", "pool", "user", "kind", "asset", "shares", "amount")
    assert {row[2:] for row in rows if row[:2] == (POOL_V1, ALICE)} == {
        ("supply", USDC, 700, 770),
        ("collateral", USDC, 299, 328),
        ("collateral", None, 5, None),
        ("debt", USDC, 499, 599),
    }


def test_whole_state_has_a_total(decoded):
    assert decoded.pick("blend_tvl", "asset", "pools", "supplied", "borrowed", "tvl") == [(USDC, 2, 2255, 1657, 598)]


@pytest.mark.slow
def test_a_pool_of_unknown_version_has_shares_and_no_amounts():
    added = b.contract("added")
    _, _, *entries = stored_pool(ids.FACTORY_V2, added, "v2")
    decoded = decode("blend", b.transaction(*entries), contracts={"pool": [added]})
    assert decoded.pick("blend_reserves", "supplied", "borrowed", "borrow_apr") == [(None, None, None)]
    assert set(decoded.pick("blend_current_positions", "amount")) == {None}


@pytest.mark.slow
@pytest.mark.parametrize("is_readable", [True, False])
def test_a_pool_that_is_not_watched_leaves_no_total(is_readable):
    chain, pool = history(), b.contract("unannounced")
    listing, *entries = stored_pool(ids.FACTORY_V2, pool, "v2")
    chain.add(
        b.transaction(listing if is_readable else b.storage(ids.FACTORY_V2, ["Contracts", pool], after=1), *entries)
    )
    assert decode("blend", chain).pick("blend_tvl", "pools", "tvl") == [(2, None)]
