"""What analysts read of the plugins' trades and prices: `dex_trades` in full, `usd_prices` and `dex_candles`."""

from collections.abc import Collection, Sequence

from sidx.chain import USD, Chain, Ticker
from sidx.compiler.schema import DESCRIBED, PRICES, SHARED_VIEWS, TRADES, USD_PRICES, shared_columns, united_parts
from sidx.naming import Columns, keyed
from sidx.store.trades import LOOKED_UP, PLAIN_TRADES
from sidx.store.views import PLUGIN, create_view, part_name
from sidx_decoders.sql.expr import quote
from sidx_templates import render

CANDLES = "dex_candles"
MARKET_VIEWS = (USD_PRICES, PLAIN_TRADES, TRADES, CANDLES)

MAX_PRICE_AGE = 900
"""In seconds."""
DUST = 10_000
"""In base units. The rounding of a smaller fill says more about its price than the market does."""

_USD_PRICE: Columns = {
    "token": ("String", "The contract that the oracle names, or that its ticker means."),
    "price": ("Decimal(76, 18)", "Dollars for one whole token."),
    "as_of": ("DateTime('UTC')", "The time that the price is for, and no later than it was published."),
}
_USD_PRICES_DOC = "The oracles' prices that may value a trade: those in USD, from a contract that its plugin lists."
_PLAIN_DOC = "`dex_trades` without the columns that it looks up."
CANDLE_ARGUMENTS = {"base": "String", "quote": "String", "seconds": "UInt32"}
CANDLE_COLUMNS: Columns = {
    "time": ("DateTime('UTC')", "When the candle starts."),
    **dict.fromkeys(("open", "high", "low", "close"), ("Nullable(Float64)", "In `quote`, for one `base`.")),
    **dict.fromkeys(("base_volume", "quote_volume", "usd_volume"), ("Nullable(Decimal(76, 18))", "In whole units.")),
    "trades": ("UInt64", "How many there were."),
    "is_whole": ("Bool", "Whether no ledger of its time is missing."),
}
"""The database does not know the columns of a view that has parameters."""
_CANDLES_DOC = "OHLCV of one pair, as in `dex_candles(base = …, quote = …, seconds = 60)`."


def market_ddl(chain: Chain, tickers: Sequence[Ticker], existing: Collection[str]) -> list[str]:
    """Of `MARKET_VIEWS`, over the parts among `existing`. Each may read those before it."""
    naming, columns = chain.naming, shared_columns(TRADES, chain.naming)
    order = naming.order
    common = {"name": naming.name, "contract_pattern": quote(chain.contract_pattern)}

    def plugins(shared: str) -> list[str]:
        prefix = part_name(shared, "")
        return sorted(name.removeprefix(prefix) for name in existing if name.startswith(prefix))

    def union(shared: str, names: list[str], like: str = "") -> str:
        return united_parts([part_name(shared, plugin) for plugin in names], shared_columns(like or shared, naming))

    priced = [each for each in tickers if each.name != USD]
    prices = render(
        "ddl/usd_prices.sql.j2",
        **common,
        position=", ".join(naming.position),
        parts=union(USD_PRICES, plugins(USD_PRICES), like=PRICES),
        tickers=_texts([each.name for each in priced]),
        tokens=_texts([each.contract for each in priced]),
    )
    decimals = {each.contract: each.decimals for each in tickers if each.decimals is not None}
    listed = f"transform({{}}, {quote(list(decimals))}, {quote(list(decimals.values()))}, NULL)"
    trades = render(
        "ddl/dex_trades.sql.j2",
        **common,
        plain=", ".join(columns),
        described=[DESCRIBED + plugin for plugin in plugins(TRADES) if DESCRIBED + plugin in existing],
        others=union(TRADES, [plugin for plugin in plugins(TRADES) if DESCRIBED + plugin not in existing]),
        transactions=chain.parties[0].table.name,
        sender=next(iter(chain.parties[0].roles)),
        known_decimals=lambda token, found: f"coalesce({listed.format(token)}, {found})" if decimals else found,
        dollars=_texts([each.contract for each in tickers if each.name == USD]),
        within_transaction=", ".join(order[2:]),
        max_age=MAX_PRICE_AGE,
    )
    candles = render(
        "ddl/dex_candles.sql.j2",
        **common,
        order=", ".join(order),
        order_types=", ".join(["UInt32"] * len(order)),
        dust=DUST,
        activity_lines=[],
    )
    return [
        create_view(USD_PRICES, prices, _USD_PRICES_DOC, {"protocol": PLUGIN, **naming.position, **_USD_PRICE}),
        create_view(PLAIN_TRADES, union(TRADES, plugins(TRADES)), _PLAIN_DOC, columns),
        create_view(TRADES, trades, SHARED_VIEWS[TRADES], {**columns, **LOOKED_UP}),
        create_view(CANDLES, candles, keyed(_CANDLES_DOC, ["time"])),
    ]


def _texts(texts: list[str]) -> str:
    return f"CAST({quote(texts)}, 'Array(String)')"
