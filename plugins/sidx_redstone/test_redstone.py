import pytest

from sidx.testing import builders as b
from sidx.testing import decode_cases
from sidx_redstone.fixtures import ADAPTER, SIGNED, UPDATER, accepted, item, ledgers, request, stored

WRAPPER = b.contract("wrapper")
UNNAMED = (None, "none")
LATER = SIGNED + 1_000


def inner(feeds, *items, error=None):
    return b.invocation(ADAPTER, "write_prices", *request(*feeds).args, does=[accepted(*items)], error=error)


# One operation each, and the feed and attribution of each of its prices.
NAMING = {
    "all accepted": ([request("A", "B"), accepted(item(2), item(3))], [("A", "zip"), ("B", "zip")]),
    "no call and no storage": ([accepted(item(2))], [UNNAMED]),
    "some accepted, no storage": ([request("ETH", "BTC"), accepted(item(2))], [UNNAMED]),
    "some accepted": ([request("ETH", "BTC"), accepted(item(2)), stored("BTC", item(2))], [("BTC", "storage")]),
    "an entry of another shape": ([request("ETH", "BTC"), accepted(item(2)), stored("BTC", 2)], [("BTC", "storage")]),
    "more accepted than requested": ([request("A"), accepted(item(2), item(3))], [UNNAMED] * 2),
    "a feed requested twice": (
        [request("A", "A", "B"), accepted(item(2), item(3)), stored("A", item(2)), stored("B", item(3))],
        [("A", "storage"), ("B", "storage")],
    ),
    "a wrapper's arguments": ([request("ETH", contract=WRAPPER), accepted(item(2))], [UNNAMED]),
    "a wrapper's arguments, with storage": (
        [request("ETH", contract=WRAPPER), accepted(item(2)), stored("BTC", item(2))],
        [("BTC", "storage")],
    ),
    "several calls through a wrapper": (
        [
            b.invocation(
                WRAPPER,
                "write_prices",
                *request("ETH").args,
                does=[inner("A", item(9), error=1), inner("BC", item(2), item(2)), inner("D", item(2))],
            )
        ],
        [("B", "zip"), ("C", "zip"), ("D", "zip")],
    ),
    "another caller": ([request("ETH", caller=b.account("other")), accepted(item(2))], [UNNAMED]),
    "another function": ([request("ETH", function="get_prices"), accepted(item(2))], [UNNAMED]),
    "a wrapper's storage": ([request("A", "B"), accepted(item(2)), stored("A", item(2), WRAPPER)], [UNNAMED]),
    "equal prices and no order": (
        [accepted(item(2), item(2), item(3)), stored("A", item(2)), stored("B", item(2)), stored("C", item(3))],
        [UNNAMED, UNNAMED, ("C", "storage")],
    ),
    "a price overwritten, and equal to another feed's": (
        [
            accepted(item(2), item(3, SIGNED - 1_000)),
            accepted(item(4, LATER), item(2)),
            stored("A", item(4, LATER)),
            stored("B", item(2)),
        ],
        [UNNAMED, UNNAMED, ("A", "storage"), ("B", "storage")],
    ),
}
QUOTES = {
    "XLM": ("XLM", "USD"),
    "EUROC/EUR": ("EUROC", "EUR"),
    "SolvBTC": ("SolvBTC", "USD"),
    "SolvBTC_FUNDAMENTAL": ("SolvBTC_FUNDAMENTAL", "BTC"),
    "SolvBTC.BBN_FUNDAMENTAL": ("SolvBTC.BBN_FUNDAMENTAL", "BTC"),
    "SolvBTC_FUNDAMENTAL/USD": ("SolvBTC_FUNDAMENTAL", "USD"),
    "MXNe": ("USD", "MXN"),
    "a feed added tomorrow": ("a feed added tomorrow", None),
    "NEW_FUNDAMENTAL": ("NEW_FUNDAMENTAL", None),
    "NEW/CHF": ("NEW", "CHF"),
}
OTHERS = {
    "quotes": [request(*QUOTES), accepted(*(item(price) for price, _ in enumerate(QUOTES)))],
    "before events": [request("A"), stored("A", item(5))],
    "removed": [b.storage(ADAPTER, b.string("A"), before=item(5))],
    "huge": [request("A"), accepted(item(2**256 - 1))],
    "look-alike": [request("A", contract=WRAPPER), accepted(item(2), emitter=WRAPPER)],
    "a map for a body": [b.event(ADAPTER, "REDSTONE", data={"updated_feeds": [item(2)], "updater": UPDATER})],
    "cut bytes": [b.event(ADAPTER, "REDSTONE", data=b.val({"updated_feeds": [item(2)]}).to_xdr_bytes()[:-9])],
}
CASES = {name: effects for name, (effects, _) in NAMING.items()} | OTHERS


@pytest.fixture(scope="module")
def cases():
    return decode_cases("redstone", CASES)


def test_batches(assert_snapshot):
    assert_snapshot("redstone", ledgers())


@pytest.mark.parametrize("case", NAMING)
def test_a_price_gets_its_own_feeds_name_or_none(cases, case):
    assert cases(case, "redstone_prices", "feed_id", "attribution") == NAMING[case][1]


@pytest.mark.parametrize(
    ("case", "prices"),
    [
        ("all accepted", [("A", 2), ("B", 3)]),
        ("some accepted", [("BTC", 2)]),
        ("some accepted, no storage", [(None, 2)]),
        ("equal prices and no order", [("A", 2), ("B", 2), ("C", 3)]),
    ],
)
def test_oracle_prices_holds_each_price_once(cases, case, prices):
    assert cases(case, "oracle_prices", "asset", "price") == prices


@pytest.mark.parametrize("case", ["a wrapper's arguments", "another caller", "another function"])
def test_a_batch_does_not_borrow_arguments(cases, case):
    assert cases(case, "redstone_batches", "feed_ids", "requested_count", "accepted_count") == [([], None, 1)]


def test_storage_alone_gives_feed_and_price(cases):
    assert cases("before events", "oracle_prices", "asset", "price", "decimals", "timestamp_ms") == [
        ("A", 5, 8, SIGNED)
    ]


def test_a_removed_feed_has_no_price(cases):
    assert cases("removed", "redstone_stored_prices", "feed_id", "price") == [("A", None)]
    assert cases("removed", "oracle_prices", "asset") == cases("removed", "decode_failures", "reason") == []


def test_quotes(cases):
    found = sorted(cases("quotes", "oracle_prices", "price", "asset", "quote"))
    assert [(asset, quote) for _, asset, quote in found] == list(QUOTES.values())


def test_a_price_too_large_for_the_shared_view_does_not_turn_negative(cases):
    assert cases("huge", "redstone_prices", "price") == [2**256 - 1]
    assert cases("huge", "oracle_prices", "price") == [None]


@pytest.mark.parametrize(
    ("case", "reasons"),
    [("look-alike", []), ("a map for a body", ["wrong_shape"]), ("cut bytes", ["wrong_shape"])],
)
def test_bad_events_give_no_row(cases, case, reasons):
    assert cases(case, "redstone_prices", "price") == cases(case, "redstone_batches", "updater") == []
    assert cases(case, "decode_failures", "reason") == reasons
