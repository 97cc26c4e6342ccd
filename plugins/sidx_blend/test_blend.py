import math
import random
from fractions import Fraction

import pytest

import sidx
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_blend import deployments as ids
from sidx_blend import fixtures
from sidx_blend.fixtures import ALICE, BOB, LP, POOL_V1, POOL_V2, USDC, XLM, terms

STRANGER = b.contract("stranger")
LISTED_V1, LISTED_V2 = ids.POOLS["v1"][0], ids.POOLS["v2"][0]
AMOUNTS = ("bid_assets", "bid_amounts", "lot_assets", "lot_amounts")
UNKNOWN = ([None], [None], [None], [None])


def test_every_parser_and_version(assert_snapshot):
    decoded = assert_snapshot("blend", fixtures.ledgers())
    assert decoded.failures == []
    # The versions share this name, and only v2 names the pool.
    gulps = [
        row for row in decoded["blend_emissions"] if (row["source"], row["kind"]) == ("backstop", "gulp_emissions")
    ]
    assert [(row["version"], row["recipient"], row["amount"]) for row in gulps] == [
        ("v1", None, 61),
        ("v2", POOL_V2, 63),
    ]
    moves = decoded.pick("blend_backstop_actions", "action", "tokens", "shares")
    assert {("deposit", 52, 51), ("withdraw", 37, 36)} <= set(moves)


def start(user, ledger, bid=1000, lot=4000, pool=POOL_V1):
    return b.event(pool, "new_liquidation_auction", user, data=terms(ledger + 1, {USDC: bid}, {XLM: lot}))


def fill(user, percent, kind=0, pool=POOL_V1):
    return b.event(pool, "fill_auction", user, b.u32(kind), data=[BOB, percent])


def fill_v2(user, block, bid, lot):
    return b.event(LISTED_V2, "fill_auction", b.u32(0), user, data=[BOB, 100, terms(block, bid, lot)])


def random_auctions():
    """For each user: the bid, the lot, and the age and percent of each fill."""
    dice = random.Random(0)
    for number in range(12):
        ages = sorted(dice.sample([0, 1, 67, 199, 200, 201, 333, 399, 400, 401], 4))
        amounts = [dice.randrange(1, 2 ** dice.choice([8, 40, 127])) for _ in range(2)]
        yield b.account(number), *amounts, list(zip(ages, [*dice.choices(range(1, 100), k=3), 100], strict=True))


def history():
    """Events by ledger. Ledger 1410 is left out of the lake."""
    again, unstarted, cut, odd = map(b.account, ["again", "unstarted", "cut", "odd"])
    supply = ("supply", USDC, ALICE)
    yield 1000, b.event(ids.FACTORY_V1, "deploy", data=POOL_V1)
    for user, bid, lot, fills in random_auctions():
        yield 1000, start(user, 1000, bid, lot, LISTED_V1)
        yield from ((1001 + age, fill(user, percent, pool=LISTED_V1)) for age, percent in fills)

    yield from [(1000, start(again, 1000, 7, 9, LISTED_V1)), (1002, fill(again, 50, pool=LISTED_V1))]
    yield 1003, b.event(LISTED_V1, "delete_liquidation_auction", again)
    yield from [(1003, start(again, 1003, pool=LISTED_V1)), (1104, fill(again, 100, pool=LISTED_V1))]
    yield 1002, fill(unstarted, 100, pool=LISTED_V1)
    yield from [(1400, start(cut, 1400, pool=LISTED_V1)), (1409, fill(cut, 10, pool=LISTED_V1))]
    yield from [(1410, fill(cut, 50, pool=LISTED_V1)), (1411, fill(cut, 100, pool=LISTED_V1))]
    yield from [(1000, start(odd, 1000, pool=LISTED_V1)), (1002, fill(odd, -5, pool=LISTED_V1))]
    yield 1003, fill(odd, 100, pool=LISTED_V1)
    yield 1000, start(b.account("endless"), 1000, 10**9, pool=LISTED_V1)
    yield 1002, b.transaction(*[fill(b.account("endless"), 1, pool=LISTED_V1)] * 1002)

    yield 1400, b.event(LISTED_V2, "new_auction", b.u32(0), ALICE, data=[b.u32(9), terms(1401, {USDC: 5}, {XLM: 6})])
    yield from [(1411, fill_v2(ALICE, 1401, {}, {XLM: 6})), (1412, fill_v2(ALICE, 1411, {USDC: 5}, {}))]

    # A borrower is liquidated, the rest of her debt goes to the backstop, half is auctioned and half written off.
    yield 1000, b.event(POOL_V1, "supply_collateral", XLM, ALICE, data=[1, 4000])
    yield from [(1000, b.event(POOL_V1, "borrow", USDC, ALICE, data=[2, 1200])), (1000, start(ALICE, 1000))]
    yield from [(1201, fill(ALICE, 100)), (1202, b.event(POOL_V1, "bad_debt", ALICE, data=[USDC, 200]))]
    yield 1203, b.event(POOL_V1, "new_auction", b.u32(1), data=terms(1204, {USDC: 200}, {LP: 80}))
    yield 1304, fill(ids.BACKSTOP_V1, 50, kind=1)
    yield 1305, b.event(POOL_V1, "bad_debt", ids.BACKSTOP_V1, data=[USDC, 100])

    # This pool emits before its factory names it, and twice for one user in one operation.
    twice = [b.event(POOL_V2, *supply, data=[3, 4])] * 2
    yield 1400, b.transaction(*twice, b.event(ids.FACTORY_V2, "deploy", data=POOL_V2))
    yield 1411, b.event(POOL_V2, *supply, data=[5, 6])

    yield 1005, b.event(STRANGER, "deploy", data=b.contract("stranger's pool"))
    yield from ((1005, b.event(each, *supply, data=[7, 8])) for each in [STRANGER, b.contract("stranger's pool")])
    yield 1005, b.event(LISTED_V2, *supply, data=[7, 8])
    yield 1006, b.event(LISTED_V2, "bad_debt", ALICE, data=[USDC, 9])


@pytest.fixture(scope="module")
def decoded():
    chain, events = b.Chain(), list(history())
    for ledger in range(1000, 1413):
        chain.add(*(event for at, event in events if at == ledger))
    return decode("blend", [ledger for ledger in chain if ledger.sequence != 1410])


def fills_of(decoded, user, *columns, pool=LISTED_V1):
    rows = [row for row in decoded["blend_liquidations"] if (row["contract_id"], row["user"]) == (pool, user)]
    return [tuple(row[column] for column in columns) for row in rows]


def test_v1_fills_follow_the_contracts_arithmetic(decoded):
    for user, bid, lot, fills in random_auctions():
        expected = []
        for age, percent in fills:
            bid_part, lot_part = math.ceil(Fraction(bid * percent, 100)), math.floor(Fraction(lot * percent, 100))
            bid, lot = bid - bid_part, lot - lot_part
            paid = math.ceil(bid_part * (1 if age <= 200 else max(2 - Fraction(age, 200), 0)))
            received = math.floor(lot_part * min(Fraction(age, 200), 1))
            expected.append(
                (*([[USDC], [paid]] if paid else [[], []]), *([[XLM], [received]] if received else [[], []]))
            )
        assert fills_of(decoded, user, *AMOUNTS) == expected


def test_a_new_auction_of_the_same_user_starts_afresh(decoded):
    found = fills_of(decoded, b.account("again"), "auction_ledger", "bid_amounts", "lot_amounts")
    assert found == [(1000, [4], []), (1003, [1000], [2000])]


def test_a_fill_without_its_start_is_unknown(decoded):
    assert fills_of(decoded, b.account("unstarted"), "auction_ledger", "block", *AMOUNTS) == [(None, None, *UNKNOWN)]
    legs = [row for row in decoded["blend_auction_legs"] if row["user"] == b.account("unstarted")]
    assert [(row["side"], row["asset"], row["amount"]) for row in legs] == [("bid", None, None), ("lot", None, None)]


def test_a_fill_after_a_gap_in_the_lake_is_unknown(decoded):
    found = fills_of(decoded, b.account("cut"), "auction_ledger", *AMOUNTS)
    assert found == [(1400, [USDC], [100], [XLM], [16]), (None, *UNKNOWN)]


def test_an_impossible_percent_leaves_the_rest_of_its_auction_unknown(decoded):
    assert fills_of(decoded, b.account("odd"), *AMOUNTS) == [UNKNOWN, UNKNOWN]


def test_endless_fills_are_not_worked_out_for_ever(decoded):
    assert [each == UNKNOWN for each in fills_of(decoded, b.account("endless"), *AMOUNTS)] == [False] * 1000 + [
        True
    ] * 2


def test_a_v2_fill_keeps_its_amounts_and_finds_its_start_by_block(decoded):
    found = fills_of(decoded, ALICE, "auction_ledger", *AMOUNTS, pool=LISTED_V2)
    assert found == [(1400, [], [], [XLM], [6]), (None, [USDC], [5], [], [])]


def test_only_a_borrowers_auction_is_a_liquidation(decoded):
    fills = [row for row in decoded["blend_auction_fills"] if row["contract_id"] == POOL_V1]
    assert [row["auction_type"] for row in fills] == [0, 1]
    assert [row for row in decoded["blend_liquidations"] if row["contract_id"] == POOL_V1] == fills[:1]


def test_a_v1_write_off_is_not_more_bad_debt(decoded):
    assert decoded.pick("blend_debt_events", "kind", "d_tokens") == [("bad_debt", 200), ("defaulted_debt", 100)]


def positions(rows, pool):
    return {(row["user"], row["kind"]): row["shares"] for row in rows if row["pool"] == pool}


def test_positions_count_fills_and_bad_debt(decoded):
    assert positions(decoded["blend_positions"], POOL_V1) == {
        (ALICE, "collateral"): 0,
        (ALICE, "debt"): 0,
        (BOB, "collateral"): 4000,
        (BOB, "debt"): 1100,
        (ids.BACKSTOP_V1, "debt"): 0,
    }


@pytest.mark.parametrize("pool", [POOL_V2, LISTED_V1, LISTED_V2], ids=["gap", "v1 without deploy", "v2 without deploy"])
def test_positions_need_every_ledger_since_the_deploy(decoded, pool):
    assert set(positions(decoded["blend_positions"], pool).values()) == {None}


def test_only_the_factorys_pools_count(decoded):
    supplies = [row for row in decoded["blend_actions"] if row["action"] == "supply"]
    assert [row["contract_id"] for row in supplies] == [LISTED_V2, POOL_V2, POOL_V2, POOL_V2]
    assert decoded.pick("blend_pools", "pool") == [POOL_V1, POOL_V2]


def test_a_v1_layout_from_a_v2_pool_is_a_failure(decoded):
    assert decoded.pick("decode_failures", "ledger", "reason") == [(1006, "wrong_shape")]


def test_a_fill_is_unknown_until_all_ledgers_since_its_start_are_decoded(tmp_path):
    chain = b.Chain()
    for event in [
        start(ALICE, 1000, pool=LISTED_V1),
        fill(ALICE, 50, pool=LISTED_V1),
        fill(ALICE, 100, pool=LISTED_V1),
    ]:
        chain.add(event)
    excerpt = tmp_path / "events.jsonl"
    excerpt.write_text("".join(b.event_lines(chain)))
    with sidx.Indexer(db=str(tmp_path / "db")) as indexer:

        def last_bid():
            return next(indexer.query("SELECT bid_amounts FROM blend_liquidations WHERE ledger = 1002").rows())[0]

        indexer.ingest(str(excerpt))
        indexer.backfill("blend")
        assert last_bid() == [None]
        indexer.ingest(str(b.write_lake(tmp_path / "lake", chain)))
        assert last_bid() == [None]
        indexer.backfill("blend")
        assert last_bid() == [500]
