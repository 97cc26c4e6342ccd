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
    String,
    Symbol,
    Xdr,
    hookimpl,
    sql_case,
)
from sidx_reflector.deployments import DECIMALS, FEEDS, QUOTES, WASM


class Price(Row, table="reflector_prices", where="origin = 'event' OR price != 0"):
    """One asset's price for a 5-minute period. An event with no prices is a row with no asset and no price."""

    feed = Symbol("dex, cex or fx.", optional=True, sql=sql_case("contract_id", FEEDS))
    asset_index = U32("The asset's place in the contract's list. Only calls give it.", optional=True)
    _named, _listed = String(optional=True), Array(String())
    asset = Symbol(
        "A contract or a ticker. NULL for a call that left the contract's instance, and so its list, unwritten.",
        optional=True,
        sql="ifNull(_named, arrayElementOrNull(_listed, asset_index + 1))",
    )
    asset_type = Symbol(
        "address or symbol.",
        optional=True,
        sql="multiIf(asset IS NULL, NULL, length(asset) > 32, 'address', 'symbol')",
    )
    price = I128("Of one unit of the asset, in the quote.", optional=True)
    decimals = U32("Of the price.", optional=True, sql=sql_case("contract_id", DECIMALS))
    quote = Symbol("USDC's contract for dex, else USD.", optional=True, sql=sql_case("contract_id", QUOTES))
    timestamp_ms = U64("The period's start, in Unix milliseconds.")
    origin = Symbol("event or call.")


oracle = Contracts("oracle", pubnet=list(FEEDS), wasm=WASM, by_shape=True)
UPDATES = Each([Either(Price._named.sent_as(Symbol), Price._named.sent_as(Address)), Price.price])
ASSETS = Each(Either(["Other", Price._listed.sent_as(Symbol)], ["Stellar", Price._listed.sent_as(Address)]))

reflector = Protocol(
    "reflector",
    __doc__,
    parsers=[
        oracle.event(
            "REFLECTOR", "update", Price.timestamp_ms, data={"update_data": UPDATES}, set={Price.origin: "event"}
        ),
        # A price's place in the call is its asset's place in the list, and 0 stands for none.
        Sequence(
            oracle.version("before_v6").call(
                "set_price", Each(Price.price, index=Price.asset_index), Price.timestamp_ms, set={Price.origin: "call"}
            ),
            Maybe(oracle.instance({Str("assets"): ASSETS})),
        ),
        # From v6 the event repeats the call's prices.
        oracle.call("set_price", {"mask": Bytes, "prices": Xdr}, U64, into=Ignored),
    ],
    views=[Contribution(OraclePrice, "SELECT * FROM reflector_prices WHERE price IS NOT NULL")],
    queries={
        "Latest prices": "SELECT feed, asset, argMax(price, timestamp_ms) / 1e14 AS price "
        "FROM reflector_prices WHERE asset IS NOT NULL GROUP BY feed, asset ORDER BY feed, asset"
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [reflector]
