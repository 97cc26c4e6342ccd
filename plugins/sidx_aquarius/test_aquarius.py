import pytest

from sidx.testing import builders as b
from sidx.testing import decode_cases
from sidx_aquarius import deployments as ids
from sidx_aquarius import fixtures
from sidx_aquarius.deployments import ROUTER
from sidx_aquarius.fixtures import ALICE, AQUA, BOB, TOKENS, XLM, add_pool, position, routed_swap, trade

FIRST, SECOND, UPGRADED, REBUILT, QUIET = ids.POOLS[:5]
NEW, UNANNOUNCED, NOVEL, STRANGER = map(b.contract, ["new", "unannounced", "novel", "stranger"])
RUNNING = dict(zip(ids.POOL_WASM, ids.POOLS[10:], strict=False))


def reserves(pool, *amounts):
    return b.event(pool, "update_reserves", data=amounts)


def deposit(pool, *body):
    return b.event(pool, "deposit_liquidity", *TOKENS, data=body)


def withdrawal(pool, *body):
    return b.event(pool, "withdraw_liquidity", *TOKENS, data=body)


def fees(pool, *amounts):
    return b.event(pool, "claim_fees", BOB, *TOKENS, data=amounts)


def routed_deposit(pool, shares):
    return b.event(ROUTER, "deposit", TOKENS, ALICE, data=[pool, [b.u128(2), b.u128(3)], b.u128(shares)])


# Each is one operation, in a ledger of its own.
CASES = {
    "chained": [
        *[trade(FIRST), reserves(FIRST, 1, 2), routed_swap(FIRST, ALICE)],
        b.event(XLM, "transfer", ROUTER, SECOND, data=200),
        *[trade(SECOND, ROUTER, 200, 7), routed_swap(SECOND, ALICE, 200, 7)],
    ],
    "direct, then routed": [trade(FIRST, BOB), trade(FIRST), routed_swap(FIRST, ALICE)],
    "swap of another pool": [trade(FIRST), routed_swap(SECOND, ALICE)],
    "swap of other amounts": [trade(FIRST), routed_swap(FIRST, ALICE, 999)],
    "dust": [trade(FIRST, BOB, 2, 0)],
    "each version": [
        effect
        for version, pool in RUNNING.items()
        for effect in (b.sighting(pool, ids.POOL_WASM[version][0]), trade(pool))
    ],
    "before an upgrade": [trade(UPGRADED)],
    "upgrade": [b.upgrade(UPGRADED, ids.POOL_WASM["v1.5"][0], ids.POOL_WASM["v1.6"][0])],
    "after an upgrade": [trade(UPGRADED)],
    "unlisted build": [b.sighting(REBUILT, b.wasm_hash("new")), trade(REBUILT), reserves(REBUILT, 1, 2)],
    "unknown code": [trade(FIRST), reserves(SECOND, 1, 2)],
    "announced and funded": [add_pool(NEW, "constant", TOKENS, b.u32(30)), deposit(NEW, 1, 2, 3), reserves(NEW, 2, 3)],
    "announced again": [add_pool(NEW, "constant", TOKENS, b.u32(30))],
    "direct before any mention": [trade(UNANNOUNCED, BOB), reserves(UNANNOUNCED, 4, 5)],
    "first mention": [routed_swap(UNANNOUNCED, ALICE)],
    "novel type": [add_pool(NOVEL, "weighted", TOKENS, [b.u32(80), b.u32(20)]), trade(NOVEL, BOB)],
    "tokens never named": [reserves(QUIET, 1, 2)],
    "more reserves than tokens": [reserves(NEW, 1, 2, 3)],
    "no reserves": [reserves(NEW)],
    "direct, then routed deposit": [deposit(FIRST, 1, 2, 3), deposit(FIRST, 1, 2, 3), routed_deposit(FIRST, 1)],
    "deposit of another pool": [deposit(FIRST, 1, 2, 3), routed_deposit(SECOND, 1)],
    "own position": [deposit(FIRST, 1, 2, 3), reserves(FIRST, 4, 5), position(FIRST, 1)],
    "other position": [deposit(FIRST, 1, 2, 3), position(FIRST, -1)],
    "withdrawal with fees": [fees(FIRST, 3, 0), withdrawal(FIRST, 9, 103, 200), reserves(FIRST, 4, 5)],
    "claim, then withdrawal": [fees(FIRST, 3, 0), reserves(FIRST, 4, 5), withdrawal(FIRST, 9, 100, 200)],
    "another pool's claim": [fees(SECOND, 3, 0), withdrawal(FIRST, 9, 100, 200)],
    "stranger": [add_pool(STRANGER, "constant", TOKENS, b.u32(30), router=STRANGER), trade(STRANGER, BOB)],
    "too few amounts": [deposit(FIRST, 1, 2)],
    "too few fees": [b.event(FIRST, "claim_fees", BOB, *TOKENS, data=[1])],
    "three topics": [b.event(FIRST, "trade", AQUA, XLM, data=[1, 2, 3])],
}


def test_every_parser(assert_snapshot):
    decoded = assert_snapshot("aquarius", fixtures.ledgers(), contracts={"fee_factory": [fixtures.FEE_FACTORY]})
    assert decoded.failures == []


@pytest.fixture(scope="module")
def found():
    return decode_cases("aquarius", CASES)


def test_a_chained_swap_is_one_trade_for_each_pool(found):
    trades = found("chained", "dex_trades", "pool", "trader", "amount_sold", "amount_bought")
    assert trades == [(FIRST, ALICE, 1000, 200), (SECOND, ALICE, 200, 7)]


@pytest.mark.parametrize(
    ("case", "traders"),
    [
        ("direct, then routed", [BOB, ALICE]),
        ("swap of another pool", [ROUTER]),
        ("swap of other amounts", [ROUTER]),
        ("dust", [BOB]),
    ],
)
def test_only_the_routers_own_trade_gets_its_user(found, case, traders):
    assert found(case, "dex_trades", "trader") == traders


def test_the_version_decides_the_fees_token(found):
    sides = {"v1.2": XLM, "v1.3": XLM, "v1.4": XLM, "v1.5": XLM, "v1.6": AQUA, "v2": AQUA, "v2+": AQUA}
    assert dict(found("each version", "aquarius_trades", "version", "fee_token")) == sides


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("before an upgrade", ("v1.5", XLM)),
        ("after an upgrade", ("v1.6", AQUA)),
        ("unlisted build", (None, AQUA)),
        ("unknown code", (None, None)),
    ],
)
def test_the_fees_token_is_proven_or_null(found, case, expected):
    assert found(case, "aquarius_trades", "version", "fee_token") == [expected]


@pytest.mark.parametrize(
    ("case", "pools"), [("direct before any mention", [UNANNOUNCED]), ("novel type", [NOVEL]), ("stranger", [])]
)
def test_pools_are_those_that_the_router_names(found, case, pools):
    assert found(case, "dex_trades", "pool") == pools


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("announced and funded", [(AQUA, 2), (XLM, 3)]),
        ("direct before any mention", [(AQUA, 4), (XLM, 5)]),
        ("tokens never named", [(None, 1), (None, 2)]),
        ("more reserves than tokens", [(None, 1), (None, 2), (None, 3)]),
        ("no reserves", [(None, None)]),
    ],
)
def test_reserves_get_the_tokens_that_the_router_named(found, case, expected):
    assert found(case, "aquarius_reserves", "token", "reserve") == expected


@pytest.mark.parametrize(
    ("case", "users"),
    [
        ("direct, then routed deposit", [None, ALICE]),
        ("deposit of another pool", [None]),
        ("own position", [BOB]),
        ("other position", [None]),
    ],
)
def test_liquidity_gets_a_user_only_from_its_own_echo(found, case, users):
    assert found(case, "aquarius_liquidity", "user") == users


@pytest.mark.parametrize("case", ["withdrawal with fees", "claim, then withdrawal", "another pool's claim"])
def test_fees_are_counted_once(found, case):
    assert found(case, "aquarius_liquidity", "amounts") == [[100, 200]]
    assert found(case, "aquarius_claims", "token", "amount") == [(AQUA, 3), (XLM, 0)]


def test_a_pool_announced_twice_is_one_pool(found):
    assert found("announced and funded", "aquarius_pools", "pool") == [NEW]
    assert found("announced again", "aquarius_pools", "pool") == []
    assert found("announced again", "aquarius_pool_announcements", "pool") == [NEW]


def test_what_cannot_be_read_is_a_failure(found):
    assert {case: reasons for case in CASES if (reasons := found(case, "decode_failures", "reason"))} == {
        "too few amounts": ["null_in_required_column"],
        "too few fees": ["unequal_lists"],
        "three topics": ["wrong_shape"],
    }
