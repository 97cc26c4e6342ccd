import pytest

from sidx.testing import builders as b
from sidx.testing import decode
from sidx_band import band, reference
from sidx_band.fixtures import BAND, RELAYER, TIME, batch, entry, ledgers, stored

LATEST = 2**64 - 1
WRAPPER = b.contract("wrapper")
FAILED, WRAPPED, FOREIGN, TWICE, FAR, EMPTY, MALFORMED, UPGRADED, INNER, UNDONE = range(21, 31)
"""Each case is told by its request ID."""


def relay(request, time=TIME, contract=BAND, **rates):
    return b.call(contract, "relay", RELAYER, *batch(request, time, **rates))


@pytest.fixture(scope="module")
def decoded():
    chain = ledgers()
    twice = [["DOT", b.u64(4)], ["DOT", b.u64(5)]]
    chain.add(
        b.transaction(relay(FAILED, BTC=0), successful=False),
        b.transaction(relay(WRAPPED, contract=WRAPPER, ETH=1), stored("SOL", None, entry(2, WRAPPED))),
        b.transaction(
            relay(FOREIGN, contract=WRAPPER, BTC=3), b.storage(WRAPPER, ["RefData", "BTC"], after=entry(3, FOREIGN))
        ),
        b.transaction(
            b.call(BAND, "relay", RELAYER, twice, b.u64(TIME), b.u64(TWICE)), stored("DOT", None, entry(4, TWICE))
        ),
        b.transaction(relay(FAR, LATEST, ADA=LATEST), stored("ADA", None, entry(LATEST, FAR, LATEST))),
        relay(EMPTY),
        b.call(BAND, "relay", *batch(MALFORMED, BTC=6)),
        b.call(BAND, "get_ref_data", ["BTC"]),
        b.transaction(stored("BTC", None, b.u64(MALFORMED)), b.storage(BAND, ["Relayer", RELAYER], after=True)),
    )
    undone = b.invocation(BAND, "relay", RELAYER, *batch(UNDONE, SUI=1), error=1)
    inner = [undone, relay(INNER, SUI=9, USD=1), b.call(BAND, "delist", ["ARB", "OP"])]
    chain.add(b.transaction(b.invocation(WRAPPER, "run", does=inner), stored("SUI", None, entry(9, INNER))))
    chain.add(b.upgrade(BAND, *reference.wasm, b.wasm_hash("unlisted")), relay(UPGRADED, BTC=7))
    chain.add(b.transaction(relay(UPGRADED, contract=WRAPPER, BTC=8), stored("BTC", None, entry(8, UPGRADED))))
    return decode("band", chain)


def of_request(decoded, table, request, *columns):
    return [tuple(row[name] for name in columns) for row in decoded[table] if row["request_id"] == request]


def test_calls_and_storage(decoded, assert_snapshot):
    assert_snapshot(decoded)


def test_only_a_changed_entry_proves_that_a_rate_was_applied(decoded):
    assert of_request(decoded, "band_rates", 11, "symbol", "applied") == [
        ("BTC", True),
        ("USD", False),
        ("ETH", False),
        ("XLM", True),
    ]


def test_force_relay_has_no_sender(decoded):
    assert of_request(decoded, "band_rates", 13, "from", "rate", "resolve_time", "applied") == [
        (None, 2_400 * 10**9, TIME - 9, True)
    ]


@pytest.mark.parametrize("request_id", [FAILED, FOREIGN, MALFORMED, UPGRADED, UNDONE])
def test_calls_that_prove_nothing_give_no_row(decoded, request_id):
    assert request_id not in decoded.pick("band_rates", "request_id") + decoded.pick("band_stored_rates", "request_id")


def test_calls_through_another_contract_are_read(decoded):
    assert of_request(decoded, "band_rates", INNER, "symbol", "applied") == [("SUI", True), ("USD", False)]
    assert ("delist", ["ARB", "OP"]) in decoded.pick("band_admin_calls", "function", "symbols")


def test_a_relay_whose_call_the_lake_lacks_shows_only_as_stored(decoded):
    assert of_request(decoded, "band_rates", WRAPPED, "symbol") == []
    assert of_request(decoded, "band_stored_rates", WRAPPED, "symbol", "rate") == [("SOL", 2)]


def test_of_two_rates_for_one_symbol_the_stored_one_is_applied(decoded):
    assert of_request(decoded, "band_rates", TWICE, "rate", "applied") == [(4, True), (5, False)]


def test_an_empty_relay_is_kept(decoded):
    assert of_request(decoded, "band_rates", EMPTY, "from", "symbol", "rate", "applied") == [
        (RELAYER, None, None, None)
    ]


def test_oracle_prices_holds_each_applied_rate_once(decoded):
    assert set(decoded.pick("oracle_prices", "quote", "decimals")) == {("USD", 9)}
    assert sorted(decoded.pick("oracle_prices", "asset", "price", "timestamp_ms")) == [
        ("ADA", LATEST, None),
        ("BTC", 61_000 * 10**9, TIME * 1000),
        ("DOT", 4, TIME * 1000),
        ("ETH", 2_400 * 10**9, (TIME - 9) * 1000),
        ("SOL", 2, TIME * 1000),
        ("SUI", 9, TIME * 1000),
        ("XLM", 10**8, TIME * 1000),
    ]


def test_a_relay_or_a_stored_rate_that_cannot_be_read_is_a_failure(decoded):
    assert decoded.pick("decode_failures", "input", "reason") == [
        ("call", "wrong_shape"),
        ("storage", "wrong_shape"),
        ("call", "unknown_wasm"),
        ("storage", "unknown_wasm"),
    ]


def test_a_delisted_symbol_has_no_latest_rate(decoded):
    latest = dict(decoded.query(band.queries["Latest rates"]))
    assert (latest["ETH"], latest["XLM"]) == (2_400, None)
    assert None not in decoded.pick("oracle_prices", "price")
