from itertools import chain

import pytest

from sidx.testing import builders as b
from sidx.testing import decode_cases
from sidx_phoenix import deployments as ids
from sidx_phoenix import fixtures
from sidx_phoenix.fixtures import (
    ALICE,
    BOB,
    LP,
    PHO,
    POOL,
    STAKE,
    USDC,
    XLM,
    claim,
    creation,
    reward,
    run,
    staking,
    swap,
    withdrawal,
)

LISTED = ids.STAKED_POOLS[0]
BLENDED, FORK = b.contract("blended"), b.contract("fork")


def test_every_parser(assert_snapshot):
    assert assert_snapshot("phoenix", fixtures.ledgers()).failures == []


def test_a_stake_contract_is_at_its_computed_address():
    assert ids.STAKE_ADDRESSES[LISTED] == "CABWEFVXUB3XWYPTWFETEGJR2WRGE2ZKYYLZDLV3EBUVFMOU4ENK4DJC"


@pytest.fixture(scope="module")
def pick():
    first, second = swap(), swap(base=200)
    cases = {
        "before creation": first + staking("bond"),
        "creation": creation() + creation(BLENDED, stake=None),
        "fork": creation(FORK, stake=None, factory=b.contract("other factory")) + swap(FORK),
        "bare creation": creation(b.contract("bare"), stake=None)[-1:],
        "several": first + swap(base=200, without=("actual received amount",)) + swap(LISTED, 300) + swap(base=400),
        "interleaved": list(chain(*zip(first, swap(LISTED, 200), strict=True))),
        "cut short": first[:4] + second,
        "no lead": first[1:] + second,
        "field missing": swap(without=("return_amount",)) + second,
        "out of order": [first[0], first[4], *first[2:4], first[1], *first[5:]],
        "wrong type": [*first[:2], *run(POOL, "swap", {"offer_amount": b.u32(1)}), *first[3:]],
        "interrupted": [*first[:4], *run(POOL, "toggle_trading", {"enabled": True}), *first[4:]],
        "two pools' halves": first[:4] + swap(LISTED)[4:],
        "first half": first[:4],
        "second half": first[4:],
        "symbols": [b.event(POOL, "swap", "sender", data=ALICE)],
        "withdrawals": withdrawal(shares=1) + withdrawal(shares=2, unbonded=True) + withdrawal(LISTED, shares=3),
        "early unbond": staking("unbond", labelled="bond") + staking("bond", BOB),
        "lone unbond": staking("unbond")[:1],
        "two claims": claim() + reward(PHO, 1) + reward(USDC, 2) + claim(BOB) + reward(PHO, 3, BOB),
        "empty claim": claim(),
        "claim in unbond": claim() + reward(PHO, 1) + staking("unbond"),
        "paying unbonds": reward(PHO, 1) + staking("unbond") + reward(PHO, 2) + staking("unbond") + staking("unbond"),
        "claim, then another's unbond": claim() + reward(PHO, 1) + reward(PHO, 2, BOB) + staking("unbond", BOB),
        "no transfer": claim() + reward(PHO, 1)[:1],
    }
    return decode_cases("phoenix", cases)


def test_pools_and_stake_contracts_are_found_backwards(pick):
    assert pick("before creation", "phoenix_swaps", "contract_id") == [POOL]
    assert pick("before creation", "phoenix_stakes", "contract_id") == [STAKE]


def test_a_pool_has_a_stake_contract_only_if_it_set_one_up(pick):
    assert pick("creation", "phoenix_pools", "pool", "token_a", "token_b", "stake_contract", "lp_token") == [
        (POOL, XLM, USDC, STAKE, LP),
        (BLENDED, XLM, USDC, None, None),
    ]
    assert pick("bare creation", "phoenix_pools", "token_a", "stake_contract") == [(None, None)]


def test_another_factorys_pool_is_not_watched(pick):
    for table in ("phoenix_pools", "phoenix_swaps", "decode_failures"):
        assert pick("fork", table, "contract_id") == []


def test_swaps_of_one_operation_stay_apart(pick):
    columns = ("event_index", "contract_id", "offer_amount", "actual_received_amount", "referral_fee_amount")
    assert pick("several", "phoenix_swaps", *columns) == [
        (0, POOL, 100, 101, 104),
        (8, POOL, 200, None, 204),
        (15, LISTED, 300, 301, 304),
        (23, POOL, 400, 401, 404),
    ]
    assert pick("several", "decode_failures", "reason") == []


def test_interleaved_pools_give_a_trade_each_whose_output_is_the_return_amount(pick):
    columns = ("protocol", "pool", "trader", "token_sold", "amount_sold", "token_bought", "amount_bought")
    assert pick("interleaved", "dex_trades", *columns) == [
        ("phoenix", POOL, ALICE, XLM, 100, USDC, 102),
        ("phoenix", LISTED, ALICE, XLM, 200, USDC, 202),
    ]


@pytest.mark.parametrize(
    ("case", "offers", "broken"),
    [
        ("cut short", [200], 4),
        ("no lead", [200], 7),
        ("field missing", [200], 7),
        ("out of order", [], 8),
        ("wrong type", [], 8),
        ("interrupted", [], 8),
        ("two pools' halves", [], 8),
        ("first half", [], 4),
        ("second half", [], 4),
        ("lone unbond", [], 1),
    ],
)
def test_every_event_of_a_broken_run_is_a_failure(pick, case, offers, broken):
    assert pick(case, "phoenix_swaps", "offer_amount") == offers
    assert pick(case, "decode_failures", "reason") == ["broken_sequence"] * broken


def test_a_symbol_is_not_a_string(pick):
    assert pick("symbols", "decode_failures", "reason") == ["wrong_shape"]


def test_an_unbonding_belongs_to_the_next_withdrawal_whose_tokens_are_its_pools(pick):
    assert pick("withdrawals", "phoenix_liquidity", "shares_amount", "auto_unstake_amount", "token_a", "token_b") == [
        (1, None, XLM, USDC),
        (2, 23, XLM, USDC),
        (3, None, None, None),
    ]


def test_an_early_unbond_is_no_bond(pick):
    assert pick("early unbond", "phoenix_stakes", "action", "user") == [("unbond", ALICE), ("bond", BOB)]


@pytest.mark.parametrize(
    ("case", "rewards", "amounts"),
    [
        ("two claims", [(ALICE, PHO), (ALICE, USDC), (BOB, PHO)], [1, 2, 3]),
        ("empty claim", [(ALICE, None)], []),
        ("claim in unbond", [(ALICE, PHO)], [1]),
        ("paying unbonds", [(ALICE, PHO), (ALICE, PHO)], [1, 2]),
        ("claim, then another's unbond", [(None, PHO), (None, PHO)], [None, None]),
        ("no transfer", [(ALICE, PHO)], [None]),
    ],
)
def test_each_reward_is_counted_once(pick, case, rewards, amounts):
    assert pick(case, "phoenix_rewards", "user", "reward_token") == rewards
    assert pick(case, "phoenix_reward_payments", "amount") == amounts
    assert pick(case, "decode_failures", "reason") == []
