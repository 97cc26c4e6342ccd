"""Fills in the order book and in classic pools."""

from sidx.chain import BY_TIME, Column, Dataset, LakeTable, lookup_index
from sidx.chains.stellar.datasets._columns import OPERATION, POSITION, by_transaction

TABLE = LakeTable(
    "classic_trades",
    "One row for each fill in the order book or a classic pool, from the side of the trader whose operation took it.",
    columns=(
        *POSITION,
        Column("trade_index", "UInt32", "The fill's place in its operation, from 0"),
        Column("venue", "Enum8('order_book' = 0, 'pool' = 1)", "`order_book` or `pool`"),
        Column("sender", "LowCardinality(String)", "The transaction's source, as a `G…` account"),
        Column("trader", "LowCardinality(String)", "The operation's source, which is most often the same"),
        Column("maker", "Nullable(String)", "The owner of the offer. NULL in a pool"),
        Column("offer_id", "Nullable(Int64)", "That offer"),
        Column("pool", "Nullable(String)", "The pool's `L…` address. NULL in the order book"),
        Column("asset_sold", "LowCardinality(String)", "What the trader gave: `native` or `CODE:ISSUER`"),
        Column("token_sold", "LowCardinality(String)", "That asset's contract, deployed or not"),
        Column("amount_sold", "Int64", "How much, in units of 0.0000001"),
        Column("asset_bought", "LowCardinality(String)", "What the trader got"),
        Column("token_bought", "LowCardinality(String)", "Its contract"),
        Column("amount_bought", "Int64", "How much"),
    ),
    order_by=("ledger", *OPERATION, "trade_index"),
    key=(*OPERATION, "trade_index"),
    indexes=(BY_TIME, by_transaction(), lookup_index("by_trader", "trader"), lookup_index("by_maker", "maker")),
    count_column="trade_count",
)

DATASETS = (Dataset("trades", "Fills in the order book and in classic pools", (TABLE,)),)
