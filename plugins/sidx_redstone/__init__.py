"""RedStone's price adapter. Its events hold prices but no feed names, which come from the call and from storage."""

from sidx import (
    U32,
    U64,
    U256,
    Address,
    Array,
    Bool,
    Both,
    Bytes,
    Contracts,
    Contribution,
    Each,
    Maybe,
    Nested,
    OraclePrice,
    Protocol,
    Repeated,
    Row,
    Sequence,
    Shape,
    String,
    Symbol,
    Xdr,
    hookimpl,
    sql_case,
)


class Price(Row, table="redstone_prices"):
    """A price that the adapter accepted. A feed that failed its freshness check leaves no trace in the event."""

    price = U256("8 decimals. The median of the signers' values.")
    package_timestamp = U64("When it was signed, in Unix milliseconds.")
    write_timestamp = U64("When it was written, in Unix milliseconds.")
    updater = Address()
    _accepted_times = Array(U64())
    _caller, _requested = Address(optional=True), Array(String())
    _changed = Array(String())
    _stored_feeds, _stored_prices, _stored_times = Array(String()), Array(U256()), Array(U64())

    _holders = Array(
        String(),
        sql="""arrayFilter(
            (feed, held, signed) -> held = price AND signed = package_timestamp,
            _stored_feeds, _stored_prices, _stored_times
        )""",
    )
    # A feed's times only rise, so equal lists of times prove that no other batch in the operation wrote anything.
    feed_id = Symbol(
        "NULL where it is not certain.",
        optional=True,
        sql="""multiIf(
            _caller = updater AND length(_requested) = length(_accepted_times), _requested[item_index + 1],
            _caller = updater AND arrayCount(feed -> has(_changed, feed), _requested) = length(_accepted_times),
                arrayFilter(feed -> has(_changed, feed), _requested)[item_index + 1],
            length(_holders) = 1 AND arraySort(_stored_times) = arraySort(_accepted_times), _holders[1],
            NULL
        )""",
    )
    attribution = Symbol(
        "What named the feed: zip (the call, all of whose feeds were accepted), storage or none.",
        sql="""multiIf(
            feed_id IS NULL, 'none',
            _caller = updater AND length(_requested) = length(_accepted_times), 'zip',
            'storage'
        )""",
    )
    is_stored = Bool("Whether redstone_stored_prices holds this price too.", sql="notEmpty(_holders)")


class Batch(Row, table="redstone_batches"):
    """One `write_prices`, also where no price was accepted."""

    updater = Address()
    _caller, _requested = Address(optional=True), Array(String())
    feed_ids = Array(
        String(), "Those requested, if the lake has the call.", sql="if(_caller = updater, _requested, [])"
    )
    requested_count = U32(optional=True, sql="if(_caller = updater, length(_requested), NULL)")
    accepted_count = U32()


class Stored(Row, table="redstone_stored_prices"):
    """A feed's price as an operation left it in storage. It is always named, also before the first event."""

    feed_id = Symbol()
    price = U256("8 decimals. NULL, like the times, where the feed was removed.", optional=True)
    package_timestamp = U64("When it was signed, in Unix milliseconds.", optional=True)
    write_timestamp = U64("When it was written, in Unix milliseconds.", optional=True)


# No hashes: the known history of its code has holes, and the event's shape tells all that matters.
adapter = Contracts("adapter", pubnet=["CA526Y2NQWGWVVQ7RFFPGAZMU66PSYJ3UC2MTVAV4ZU7OM5BOPHDXUSG"])


def item(price: Shape = U256, signed: Shape = U64, written: Shape = U64) -> Shape:
    return {"package_timestamp": signed, "price": price, "write_timestamp": written}


def batch(updater: Shape, items: Shape) -> Shape:
    return Nested({"payload": Maybe(Bytes), "updated_feeds": items, "updater": updater})


ACCEPTED = item(Price.price, Both(Price.package_timestamp, Price._accepted_times), Price.write_timestamp)

# The quotes of the known feeds whose names give none. MXNe's is pesos per dollar, so there the dollar is the asset.
IN_USD = """BTC ETH XLM USDC PYUSD EUROC EUROB USDe sUSDe GILTS CETES KTB TESOURO USTRY SPXU SolvBTC
    BENJI_ETHEREUM_FUNDAMENTAL iBENJI_ETHEREUM_FUNDAMENTAL savUSD_FUNDAMENTAL USST_FUNDAMENTAL"""
QUOTES = dict.fromkeys(IN_USD.split(), "USD")
QUOTES |= {"MXNe": "MXN", "SolvBTC_FUNDAMENTAL": "BTC", "SolvBTC.BBN_FUNDAMENTAL": "BTC"}
PRICES = f"""
SELECT * EXCEPT price,
    if(feed_id = 'MXNe', 'USD', substringIndex(feed_id, '/', 1)) AS asset,
    if(feed_id LIKE '%/%', substringIndex(feed_id, '/', -1), {sql_case("feed_id", QUOTES)}) AS quote,
    accurateCastOrNull(source.price, 'Int256') AS price, 8 AS decimals, package_timestamp AS timestamp_ms
FROM ({{}}) AS source
"""

redstone = Protocol(
    "redstone",
    __doc__,
    parsers=[
        Sequence(
            adapter.event("REDSTONE", data=batch(Price.updater, Each(ACCEPTED))),
            Maybe(adapter.call("write_prices", Price._caller, Each(Price._requested), Bytes, nested=True)),
            Repeated(
                adapter.storage(Price._changed, Xdr),
                adapter.storage(Price._stored_feeds, item(Price._stored_prices, Price._stored_times)),
            ),
        ),
        Sequence(
            adapter.event("REDSTONE", data=batch(Batch.updater, Each(item(), count=Batch.accepted_count))),
            Maybe(adapter.call("write_prices", Batch._caller, Each(Batch._requested), Bytes, nested=True)),
        ),
        adapter.storage(
            Stored.feed_id.sent_as(String), item(Stored.price, Stored.package_timestamp, Stored.write_timestamp)
        ),
        adapter.removal(Stored.feed_id.sent_as(String), item()),
    ],
    views=[
        Contribution(OraclePrice, PRICES.format("SELECT * FROM redstone_stored_prices WHERE price IS NOT NULL")),
        Contribution(OraclePrice, PRICES.format("SELECT * FROM redstone_prices WHERE NOT is_stored")),
    ],
    queries={
        "Latest prices": "SELECT feed_id, price / 1e8 AS price FROM redstone_stored_prices "
        "ORDER BY feed_id, ledger DESC, tx_index DESC LIMIT 1 BY feed_id",
        "How feeds were named": "SELECT attribution, count() FROM redstone_prices GROUP BY attribution",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [redstone]
