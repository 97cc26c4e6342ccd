"""Lists, sequences and computed columns."""

import hashlib

from stellar_sdk import Asset

from sidx import (
    I128,
    PUBNET,
    U32,
    Address,
    Array,
    Contracts,
    Each,
    Maybe,
    Nearest,
    Protocol,
    Repeated,
    Rest,
    Row,
    Sequence,
    String,
    Symbol,
    contract_address,
)
from sidx.testing import builders as b

POOL, TWIN, ROUTER = map(b.contract, range(3))
pool, router = Contracts("pool", pubnet=[POOL, TWIN]), Contracts("router", pubnet=[ROUTER])


def run(lake, parser, *operations):
    lake.chain.add(*(b.transaction(*events) for events in operations))
    lake.load()
    lake.backfill(Protocol("t", parsers=[parser]))


def say(name, value, emitter=POOL):
    return b.event(emitter, name, data=value)


def test_lists_are_zipped_and_never_misaligned(lake):
    class Leg(Row, table="t_legs"):
        name = Symbol()
        amount = I128()
        fee = I128(optional=True)

    bodies = [[["a", "b"], [1, 2], [3, 4]], [["c", "d"], [5, 6], [7]], [["e"], [8, 9], []], [[], [], []]]
    run(
        lake,
        pool.event("legs", data=[Each(Leg.name), Each(Leg.amount), Each(Leg.fee)]),
        *([say("legs", each)] for each in bodies),
    )
    rows = [(0, "a", 1, 3), (1, "b", 2, 4), (0, "c", 5, None), (1, "d", 6, None)]
    assert lake.rows("t_legs", "item_index, name, amount, fee") == rows
    assert lake.rows("decode_failures", "tx_index, reason") == [(3, "unequal_lists")]


def test_nested_lists_keep_their_empty_parents(lake):
    class Part(Row, table="t_parts"):
        group = Symbol(optional=True)
        place = U32(optional=True)
        amount = I128(optional=True)

    body = Each([Part.group, Each(Part.amount, index=Part.place)])
    run(
        lake, pool.event("parts", data=body), [say("parts", [["a", [1, 2]], ["b", []], ["c", [3]]])], [say("parts", [])]
    )
    rows = [(0, "a", 0, 1), (1, "a", 1, 2), (2, "b", None, None), (3, "c", 0, 3), (0, None, None, None)]
    assert lake.rows("t_parts", "item_index, group, place, amount") == rows


def test_topics_of_any_number(lake):
    class Wide(Row, table="t_wide"):
        first = I128()
        others = Array(Address())

    tokens = [b.contract(1), b.account(2), b.contract(3), b.account(4)]
    run(
        lake,
        pool.event("wide", Wide.first, Rest(Wide.others)),
        *([b.event(POOL, "wide", 1, *each)] for each in (tokens, [], [5])),
    )
    assert (lake.rows("t_wide", "others"), lake.reasons()) == ([tokens, []], ["wrong_shape"])


class Trade(Row, table="t_trades"):
    before = I128(optional=True)
    sold = I128()
    bought = I128()
    fees = Array(I128())
    user = I128(optional=True)


OPEN, SELL, BUY = (
    pool.event(name, data=column)
    for name, column in [("open", Trade.before), ("sell", Trade.sold), ("buy", Trade.bought)]
)
ROUTED = router.event("routed", data=Trade.user)


def test_a_sequence_is_folded_for_each_emitter(lake):
    run(
        lake,
        Sequence(Maybe(OPEN), SELL, Repeated(pool.event("fee", data=Trade.fees)), BUY),
        [say("open", 1), say("sell", 2), say("fee", 3), say("fee", 4), say("buy", 5), say("sell", 6), say("buy", 7)],
        [say("sell", 8), say("sell", 9, TWIN), say("buy", 10), say("buy", 11, TWIN)],
        [say("sell", 12), say("other", 0), say("buy", 13)],
        [say("sell", 14)],
        [say("buy", 15)],
    )
    rows = [(1, 2, 5, [3, 4]), (None, 6, 7, []), (None, 8, 10, []), (None, 9, 11, [])]
    assert lake.rows("t_trades", "before, sold, bought, fees") == rows
    assert lake.reasons() == ["broken_sequence", "unknown_event", *["broken_sequence"] * 3]


def test_adjacent_steps_allow_nothing_between_them(lake):
    trade = [say("sell", 2), say("buy", 3)]
    run(
        lake,
        Sequence(Maybe(OPEN), SELL, BUY, adjacent=True),
        [say("open", 1), *trade],
        [say("open", 1), say("x", 0, b.contract(9)), *trade],
    )
    assert lake.rows("t_trades", "before") == [1, None]


TWO_HOPS = [say("sell", 1), say("buy", 2), say("sell", 3, TWIN), say("buy", 4, TWIN), say("routed", 5, ROUTER)]


def test_another_roles_event_goes_to_the_nearest_row(lake):
    run(lake, Sequence(SELL, BUY, Maybe(ROUTED)), TWO_HOPS, [say("routed", 6, ROUTER), *TWO_HOPS[:2]])
    assert lake.rows("t_trades", "user") == [None, 5, None]


def test_a_shared_event_serves_every_row_before_it(lake):
    run(lake, Sequence(SELL, BUY, Maybe(Nearest(ROUTED, shared=True))), TWO_HOPS)
    assert (lake.rows("t_trades", "user"), lake.reasons()) == ([5, 5], [])


def test_arguments_are_only_those_of_a_call_to_the_emitter(lake):
    trade = TWO_HOPS[:2]
    calls = [b.call(POOL, "trade", 7), b.call(TWIN, "trade", 8), b.call(POOL, "other", 9)]
    run(lake, Sequence(SELL, BUY, Maybe(pool.call("trade", Trade.user))), *([call, *trade] for call in calls))
    assert lake.rows("t_trades", "user") == [7, None, None]


def test_computed_columns_and_their_helpers(lake):
    class Made(Row, table="t_made", where="_number != 0"):
        _number = I128()
        asset = String()
        small = U32(sql="_number")
        child = Address(sql="contract_address(contract_id, SHA256('salt'))")
        token = Address(optional=True, sql="asset_contract(asset)")

    issuer = b.account(1)
    assets = [Asset.native(), Asset("USD", issuer), Asset("LONGNAME", issuer)]
    names = ["native", f"USD:{issuer}", f"LONGNAME:{issuer}", "USD:G", b"\xff" * 60]
    bodies = [[1, b.string(name)] for name in names] + [[0, b.string("")], [-1, b.string("")]]
    run(lake, pool.event("made", data=[Made._number, Made.asset]), [say("made", body) for body in bodies])
    assert lake.rows("t_made", "token") == [*(asset.contract_id(PUBNET) for asset in assets), None, None]
    assert set(lake.rows("t_made", "child")) == {contract_address(POOL, hashlib.sha256(b"salt").digest(), PUBNET)}
    assert lake.reasons() == ["null_in_required_column"]


def test_a_hidden_column_never_stands_in_for_another(lake):
    class Pair(Row, table="t_rows"):
        _raw_amount = I128()
        _versions = I128()
        amount = I128()

    run(lake, pool.event("pair", data=[Pair._raw_amount, Pair._versions, Pair.amount]), [say("pair", [1, 2, 3])])
    assert lake.db.rows("SELECT amount, version FROM t_rows") == [(3, None)]
