import hashlib

import pytest

import sidx
from sidx.testing import builders as b
from sidx.testing import decode_cases
from sidx_soroswap import deployments as ids
from sidx_soroswap import fixtures
from sidx_soroswap.fixtures import ALICE, BOB, new_pair, of_router, swap, sync

A, B, C, AB, BC, STRANGER = map(b.contract, ["a", "b", "c", "ab", "bc", "stranger"])
PAIR_TOKENS = {pair: tokens for pair, tokens in ids.PAIRS.items() if all(tokens)}
XLM_USDC = next(pair for pair, tokens in PAIR_TOKENS.items() if tokens == (ids.XLM, ids.USDC))
HOPS = [swap(AB, (100, 0), (0, 50), BC), swap(BC, (50, 0), (0, 20), ALICE)]
ROUTE = of_router("swap", amounts=[100, 50, 20], path=[A, B, C], to=ALICE)

# Each is one operation, in a ledger of its own.
CASES = {
    "routed": [sync(AB, 1, 2), HOPS[0], b.event(B, "transfer", BC, ALICE, data=20), sync(BC, 3, 4), HOPS[1], ROUTE],
    "other amounts before a route": [swap(AB, (99, 0), (0, 50), BC), *HOPS, ROUTE],
    "other tokens before a route": [swap(AB, (0, 100), (50, 0), BC), *HOPS, ROUTE],
    "other recipient before a route": [swap(AB, (100, 0), (0, 50), BOB), *HOPS, ROUTE],
    "other last recipient before a route": [swap(BC, (50, 0), (0, 20), BOB), *HOPS, ROUTE],
    "after a route": [*HOPS, ROUTE, HOPS[0]],
    "two routes": [*HOPS, ROUTE, swap(AB, (9, 0), (0, 8), BOB), of_router("swap", amounts=[9, 8], path=[A, B], to=BOB)],
    "unequal route": [*HOPS, of_router("swap", amounts=[100, 50], path=[A, B, C], to=ALICE)],
    "empty route": [of_router("swap", amounts=[], path=[], to=ALICE)],
    "same pair twice": [sync(AB, 1, 2), HOPS[0], sync(AB, 3, 4), HOPS[0], HOPS[0]],
    "sync of another pair": [sync(AB, 1, 2), sync(BC, 3, 4), HOPS[0]],
    "sync further back": [sync(AB, 1, 2), b.event(A, "transfer", BOB, AB, data=100), HOPS[0]],
    "one token both ways": [swap(AB, (0, 265), (0, 70), BOB)],
    "three legs": [swap(AB, (10, 23), (80, 0), BOB)],
    "negative leg": [swap(AB, (-10, 0), (0, 5), BOB)],
    "seeded pair": [swap(XLM_USDC, (0, 7), (30, 0), BOB)],
    "pair with unknown tokens": [swap(min(ids.PAIRS.keys() - PAIR_TOKENS), (0, 7), (30, 0), BOB)],
    "stranger": [new_pair(STRANGER, A, C, factory=STRANGER), sync(STRANGER, 1, 2), swap(STRANGER, (1, 0), (0, 2), BOB)],
    "symbol for a string": [b.event(AB, "SoroswapPair", "sync", data={"new_reserve_0": 1, "new_reserve_1": 2})],
    "pairs made late": [new_pair(AB, A, B), new_pair(BC, B, C)],
}
TRADE = ("pool", "trader", "token_sold", "amount_sold", "token_bought", "amount_bought")


def test_every_parser(assert_snapshot):
    assert assert_snapshot("soroswap", fixtures.ledgers()).failures == []


@pytest.fixture(scope="module")
def found():
    return decode_cases("soroswap", CASES)


def test_a_routed_swap_is_one_trade_for_each_hop(found):
    assert found("routed", "dex_trades", *TRADE) == [(AB, ALICE, A, 100, B, 50), (BC, ALICE, B, 50, C, 20)]
    assert found("routed", "soroswap_router_swaps", "token_in", "token_out", "hops", "deadline") == [(A, C, 2, None)]


@pytest.mark.parametrize(
    ("case", "users"),
    [
        *((case, [None, ALICE, ALICE]) for case in CASES if case.endswith("before a route")),
        ("after a route", [ALICE, ALICE, None]),
        ("two routes", [ALICE, ALICE, BOB]),
        ("unequal route", [None, None]),
    ],
)
def test_only_a_routes_own_hops_get_its_user(found, case, users):
    assert found(case, "soroswap_swaps", "end_user") == users


@pytest.mark.parametrize(
    ("case", "reserves"),
    [
        ("routed", [(1, 2), (3, 4)]),
        ("same pair twice", [(1, 2), (3, 4), (None, None)]),
        ("sync of another pair", [(None, None)]),
        ("sync further back", [(None, None)]),
    ],
)
def test_reserves_come_from_the_sync_right_before(found, case, reserves):
    assert found(case, "soroswap_swaps", "reserve_0", "reserve_1") == reserves


@pytest.mark.parametrize("case", ["one token both ways", "three legs", "negative leg"])
def test_a_swap_without_a_direction_is_kept_and_has_no_price(found, case):
    assert found(case, "soroswap_swaps", "token_in", "token_out", "amount_in", "amount_out") == [(None,) * 4]
    assert found(case, "dex_trades", "pool") == []


def test_seeds_give_the_tokens_of_pairs_older_than_the_lake(found):
    assert found("seeded pair", "dex_trades", *TRADE) == [(XLM_USDC, BOB, ids.USDC, 7, ids.XLM, 30)]
    assert found("pair with unknown tokens", "dex_trades", *TRADE[2:]) == [(None, 7, None, 30)]


def test_each_seeds_address_follows_from_its_tokens():
    for pair, tokens in PAIR_TOKENS.items():
        first, second = (b.address(token).to_xdr_bytes() for token in tokens)
        assert first < second
        assert sidx.contract_address(ids.FACTORY, hashlib.sha256(first + second).digest(), sidx.PUBNET) == pair


@pytest.mark.parametrize("table", ["soroswap_pairs", "soroswap_swaps", "soroswap_reserves", "decode_failures"])
def test_a_look_alike_gives_nothing(found, table):
    assert found("stranger", table, "contract_id") == []


def test_what_cannot_be_read_is_a_failure(found):
    assert {case: reasons for case in CASES if (reasons := found(case, "decode_failures", "reason"))} == {
        "unequal route": ["null_in_required_column"],
        "empty route": ["null_in_required_column"],
        "symbol for a string": ["unknown_event"],
    }
