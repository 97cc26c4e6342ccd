"""Who sent each transaction, what it cost and how it ended."""

from sidx.chain import BY_TIME, Column, Dataset, LakeTable, lookup_index
from sidx.chains.stellar.datasets._columns import TRANSACTION, by_transaction

_INNER_HASH = "if(empty(inner_hash_bytes), NULL, lower(hex(inner_hash_bytes)))"
_MEMO = """multiIf(
    memo_type = 'none', NULL,
    memo_type = 'text', memo_bytes,
    memo_type = 'id', toString(byteSwap(reinterpretAsUInt64(memo_bytes))),
    lower(hex(memo_bytes))
)"""

TABLE = LakeTable(
    "transactions",
    "One row for each transaction, failed ones too.",
    columns=(
        *TRANSACTION,
        Column(
            "source",
            "LowCardinality(String)",
            "The `G…` account that sent it. For a fee bump, that of the inner transaction",
        ),
        Column(
            "fee_payer", "LowCardinality(String)", "The account that paid. It differs from `source` only in a fee bump"
        ),
        Column("fee", "Int64", "What its result says was charged, in stroops, after any refund"),
        Column("successful", "Bool", "Whether it succeeded"),
        Column(
            "result",
            "LowCardinality(String)",
            "`txSUCCESS`, or the first failing code, such as `txBAD_SEQ` or `PAYMENT_UNDERFUNDED`",
        ),
        Column("inner_hash_bytes", "String", codec="LZ4"),
        Column("inner_hash", "Nullable(String)", "The hash of a fee bump's inner transaction", alias=_INNER_HASH),
        Column(
            "memo_type",
            "Enum8('none' = 0, 'text' = 1, 'id' = 2, 'hash' = 3, 'return' = 4)",
            "`none`, `text`, `id`, `hash` or `return`",
        ),
        Column("memo_bytes", "String"),
        Column("memo", "Nullable(String)", "The text, the id in decimal, or the hash in hex", alias=_MEMO),
        Column("operation_types", "Array(LowCardinality(String))", "Each operation's type, such as `payment`"),
    ),
    order_by=("ledger", "tx_index"),
    key=("tx_index",),
    indexes=(
        BY_TIME,
        by_transaction(),
        lookup_index("by_inner_hash", _INNER_HASH),
        lookup_index("by_source", "source"),
        lookup_index("by_fee_payer", "fee_payer"),
    ),
    count_column="tx_count",
)

DATASETS = (Dataset("transactions", "Senders, fees, results and memos", (TABLE,)),)
