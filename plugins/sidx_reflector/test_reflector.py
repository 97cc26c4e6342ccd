import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_reflector.deployments import CEX, DEX, FX, USDC
from sidx_reflector.fixtures import PERIOD, START, TOKENS, V7, ledgers, new_call, old_call, update

ADDED, STRANGER = b.contract("added by the operator"), b.contract("stranger")
EMPTY, FOREIGN, LATE, OVERHANG, MALFORMED, OLD_FORM, UPGRADED, INNER = (START + n * PERIOD for n in range(2, 10))
"""Each case is told by its timestamp."""


@pytest.fixture(scope="module")
def decoded():
    chain = ledgers()
    chain.add(
        new_call(FX, EMPTY, {}),
        new_call(STRANGER, FOREIGN, {"BTC": 61}),
        old_call(STRANGER, FOREIGN, [62], [["Other", "BTC"]]),
        b.call(ADDED, "set_price", [0, 63], b.u64(LATE)),
        old_call(ADDED, OVERHANG, [64, 65], [["Other", "ETH"]]),
        b.event(CEX, "REFLECTOR", "update", b.u64(MALFORMED), data=[["BTC", 66]]),
        b.transaction(b.call(CEX, "set_price", [67], b.u64(OLD_FORM)), update(CEX, OLD_FORM, {"BTC": 67})),
    )
    old = b.call(ADDED, "set_price", [69], b.u64(INNER))
    new = b.invocation(
        CEX, "set_price", {"mask": b"1", "prices": [70]}, b.u64(INNER), does=[update(CEX, INNER, {"BTC": 70})]
    )
    chain.add(b.invocation(STRANGER, "set_price", [71], b.u64(INNER), does=[old, new]))
    chain.add(b.upgrade(FX, V7, b.wasm_hash("unlisted")), new_call(FX, UPGRADED, {"EUR": 68}))
    return decode("reflector", chain, contracts={"oracle": [ADDED]})


def at(decoded, time, *columns, table="reflector_prices"):
    return [tuple(row[name] for name in columns) for row in decoded[table] if row["timestamp_ms"] == time]


def test_calls_and_events(decoded, assert_snapshot):
    assert_snapshot(decoded)


def test_an_old_call_is_named_by_the_asset_list_and_skips_zeros(decoded):
    assert at(decoded, START, "asset_index", "asset", "asset_type", "price", "origin") == [
        (0, TOKENS[0], "address", 11, "call"),
        (2, TOKENS[2], "address", 13, "call"),
        (0, "BTC", "symbol", 21, "call"),
        (1, "XLM", "symbol", 22, "call"),
    ]


def test_a_call_and_its_event_give_each_price_once_in_the_feeds_quote(decoded):
    assert at(decoded, START + PERIOD, "contract_id", "asset", "price", "quote", "decimals", table="oracle_prices") == [
        (DEX, TOKENS[0], 31, USDC, 14),
        (DEX, TOKENS[1], 32, USDC, 14),
        (CEX, "BTC", 10**19, "USD", 14),
        (FX, "EUR", 51, "USD", 14),
        (FX, "XAU", 52, "USD", 14),
    ]
    assert at(decoded, OLD_FORM, "price", "origin") == [(67, "event")]


def test_a_call_through_another_contract_gives_each_price_once(decoded):
    assert sorted(at(decoded, INNER, "price", "origin")) == [(69, "call"), (70, "event")]


def test_a_price_with_no_known_asset_keeps_its_index(decoded):
    assert at(decoded, LATE, "asset_index", "asset", "price") == [(1, None, 63)]
    assert at(decoded, OVERHANG, "asset_index", "asset", "price") == [(0, "ETH", 64), (1, None, 65)]


def test_another_deployments_settings_are_unknown(decoded):
    assert set(at(decoded, OVERHANG, "feed", "quote", "decimals")) == {(None, None, None)}


def test_an_empty_update_is_kept_but_is_no_price(decoded):
    assert at(decoded, EMPTY, "feed", "assets", "prices", table="reflector_updates") == [("fx", [], [])]
    assert at(decoded, EMPTY, "price", table="oracle_prices") == []


def test_the_contract_decides_and_not_its_code(decoded):
    assert at(decoded, FOREIGN, "price") == []
    assert at(decoded, UPGRADED, "version", "price") == [(None, 68)]


def test_odd_inputs_are_failures(decoded):
    assert decoded.pick("decode_failures", "input", "reason") == [("event", "wrong_shape"), ("call", "wrong_shape")]
