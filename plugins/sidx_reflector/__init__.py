"""Reflector's three price feeds. Events begin in March 2026; earlier prices are read from `set_price` calls."""

from sidx import (
    I128,
    U32,
    U64,
    Address,
    Array,
    Bytes,
    Contracts,
    Contribution,
    Each,
    Either,
    Ignored,
    Maybe,
    OraclePrice,
    Protocol,
    Row,
    Sequence,
    Str,
    Symbol,
    View,
    Xdr,
    hookimpl,
    sql_case,
)
from sidx_reflector.deployments import DECIMALS, FEEDS, QUOTES, WASM


class Update(Row, table="reflector_updates"):
    """One feed's prices for a 5-minute period. reflector_prices has a row for each."""

    feed = Symbol("dex, cex or fx.", optional=True, sql=sql_case("contract_id", FEEDS))
    assets = Array(Symbol(), "Contracts or tickers. Empty for a call that left the contract's own list unwritten.")
    prices = Array(I128(), "Of one unit of each asset, in the quote. In a call, 0 stands for none.")
    decimals = U32("Of the prices.", optional=True, sql=sql_case("contract_id", DECIMALS))
    quote = Symbol("USDC's contract for dex, else USD.", optional=True, sql=sql_case("contract_id", QUOTES))
    timestamp_ms = U64("The period's start, in Unix milliseconds.")
    origin = Symbol("event or call.")


oracle = Contracts("oracle", pubnet=list(FEEDS), wasm=WASM, by_shape=True)
TICKER, TOKEN = Update.assets, Update.assets.sent_as(Address)
UPDATES = Each([Either(TICKER, TOKEN), Update.prices])
ASSETS = Each(Either(["Other", TICKER], ["Stellar", TOKEN]))

PRICES = """
SELECT * EXCEPT (assets, prices), toUInt32(place - 1) AS item_index,
    if(origin = 'call', item_index, NULL) AS asset_index,
    CAST(nullIf(named, ''), 'Nullable(String)') AS asset,
    multiIf(asset IS NULL, NULL, length(asset) > 32, 'address', 'symbol') AS asset_type,
    price
FROM reflector_updates
ARRAY JOIN prices AS price, arrayResize(assets, length(prices)) AS named, arrayEnumerate(prices) AS place
WHERE origin = 'event' OR price != 0
"""

reflector = Protocol(
    "reflector",
    __doc__,
    parsers=[
        oracle.event(
            "REFLECTOR", "update", Update.timestamp_ms, data={"update_data": UPDATES}, set={Update.origin: "event"}
        ),
        # A price's place in the call is its asset's place in the list, and 0 stands for none.
        Sequence(
            oracle.version("before_v6").call(
                "set_price", Each(Update.prices), Update.timestamp_ms, nested=True, set={Update.origin: "call"}
            ),
            Maybe(oracle.instance({Str("assets"): ASSETS})),
        ),
        # From v6 the event repeats the call's prices.
        oracle.call("set_price", {"mask": Bytes, "prices": Xdr}, U64, nested=True, into=Ignored),
    ],
    views=[
        View("reflector_prices", PRICES, "One asset's price for a period. Only calls give `asset_index`."),
        Contribution(OraclePrice, "SELECT * FROM reflector_prices"),
    ],
    queries={
        "Latest prices": "SELECT feed, asset, argMax(price, timestamp_ms) / 1e14 AS price "
        "FROM reflector_prices WHERE asset IS NOT NULL GROUP BY feed, asset ORDER BY feed, asset"
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [reflector]
