"""The headers."""

from sidx.chain import Column, LakeTable
from sidx.chains.stellar.datasets._columns import CLOSE_TIME, LEDGER

_AUDITED = ("tx", "invocation", "trade", "balance_change", "code", "lifetime")
"""The view leaves these counts out, since a 0 may only mean that the dataset was not loaded."""

TABLE = LakeTable(
    "ledgers",
    "One row for each ledger, empty ones too.",
    columns=(
        Column("sequence", None, "The same as `ledger`", alias="ledger"),
        Column("hash_bytes", "FixedString(32)", codec="NONE"),
        Column("previous_hash_bytes", "FixedString(32)", codec="NONE"),
        Column("hash", "String", "In lower-case hex", alias="if(is_partial, '', lower(hex(hash_bytes)))"),
        Column(
            "previous_hash",
            "String",
            "That of the ledger before",
            alias="if(is_partial, '', lower(hex(previous_hash_bytes)))",
        ),
        Column("close_time", None, "The same as `ledger_close_time`", alias="ledger_close_time"),
        Column("protocol", "UInt32", "The protocol's version"),
        Column("event_count", "UInt32", "Its rows in `soroban_events`"),
        Column("call_count", "UInt32", "Its rows in `contract_calls`"),
        Column("version_count", "UInt32", "Its rows in `contract_versions`"),
        Column("storage_count", "UInt32", "Its rows in `contract_storage`"),
        *(Column(f"{row}_count", "UInt32") for row in _AUDITED),
        Column(
            "is_partial",
            "Bool",
            "Whether it comes from an event file or from `--only`",
            alias="NOT bitTest(_attempt, 63)",
        ),
        LEDGER,
        CLOSE_TIME,
    ),
    order_by=("ledger",),
    key=("ledger",),
    is_always_written=True,
)

DATASETS = ()
