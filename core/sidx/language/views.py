"""SQL views over a plugin's tables, and the views that several plugins fill together."""

from dataclasses import dataclass

from sidx.language.rows import Row
from sidx_decoders.patterns.columns import Plain


@dataclass(frozen=True)
class View:
    """A SELECT over the plugin's tables, for what needs all of history.

    In it, `TABLE_is_whole(first, last)` says whether that table was decoded from complete ledgers all the way from
    `first` to `last`. Where it was not, rows may be missing, and what is added up from them should be NULL.

    `key` names the columns that tell its rows apart. `sidx serve` pages through the view in their order.
    """

    name: str
    sql: str
    doc: str = ""
    key: tuple[str, ...] = ()


class DexTrade(Row, table="dex_trades"):
    """One swap in one pool, or one fill in an order book. A routed swap is here once for each pool, and no more."""

    pool = Plain("String", "NULL for a fill in an order book.", optional=True)
    trader = Plain(
        "String", "The end user where the protocol names one, else the pool's own counterparty.", optional=True
    )
    token_sold = Plain("String", "What the trader paid.", optional=True)
    amount_sold = Plain("Int256", "In the token's base units, fee included.", optional=True)
    token_bought = Plain("String", "What the trader received.", optional=True)
    amount_bought = Plain("Int256", "In the token's base units.", optional=True)


class OraclePrice(Row, table="oracle_prices"):
    """One price that an oracle published."""

    asset = Plain("String", "A contract address or a ticker, as the oracle names it.", optional=True)
    quote = Plain("String", "What the price is in.", optional=True)
    price = Plain("Int256", "In units of 10^-decimals of the quote.", optional=True)
    decimals = Plain("UInt32", optional=True)
    timestamp_ms = Plain("UInt64", "The time that the price is for, in Unix milliseconds.", optional=True)


class Token(Row, table="tokens"):
    """One token contract. A row from `sidx.toml` outranks a plugin's."""

    contract_id = Plain("String")
    symbol = Plain("String", optional=True)
    decimals = Plain("UInt32", "NULL where unknown.", optional=True)
    asset = Plain(
        "String", "`native` or `CODE:ISSUER`, where the contract is proven to be that classic asset's.", optional=True
    )
    is_classic = Plain("Bool", optional=True)
    name = Plain("String", optional=True)
    is_canonical = Plain(
        "Bool", "True for the network's XLM and Circle's USDC, whose symbols many imitate.", optional=True
    )


class PoolReserve(Row, table="pool_reserves"):
    """What one pool now holds of one token. A pool that has not changed in the lake needs a snapshot to be here."""

    pool = Plain("String")
    token_index = Plain("UInt32", "The token's place in the pool, from 0.")
    token = Plain("String", optional=True)
    reserve = Plain("Int256", "In the token's base units.", optional=True)
    as_of = Plain("UInt32", "How far the lake proves it.")
    is_whole = Plain("Bool", "Whether every pool that the plugin watches is here. If not, a sum may be too low.")


class Balance(Row, table="balances"):
    """What one holder has of one token."""

    holder = Plain("String", "An account or a contract.")
    token = Plain("String", "The token's contract, or the pool for a classic pool's shares.")
    amount = Plain("Int256", "In the token's base units.")
    trustline = Plain("String", "The asset, where the balance is an account's trustline.", optional=True)
    ledger = Plain("UInt32", "The ledger that last changed it.")
    as_of = Plain("UInt32", "The last ledger at which it is known to hold.")
    is_whole = Plain("Bool", "Whether every holder is known. If not, a sum over holders or tokens may be too low.")


SHARED_KEYS = {
    Token.__table__.name: ["contract_id"],
    PoolReserve.__table__.name: ["protocol", "pool", "token_index"],
    Balance.__table__.name: ["holder", "token"],
}
"""The key of each shared view whose rows have no position."""

SHARED_ROWS = (DexTrade, OraclePrice, Token, PoolReserve, Balance)


@dataclass(frozen=True)
class Contribution:
    """A plugin's rows in a shared view.

    The SELECT gives the view's columns by name, and for trades and prices the position columns of their source too.
    Trades that are `is_described` also give `sender`, `decimals_sold` and `decimals_bought`, and need no lookup.
    For tokens it may leave out any column but the first.
    """

    row: type[Row]
    sql: str
    is_described: bool = False
