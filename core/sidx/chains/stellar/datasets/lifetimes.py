"""How long contract data and code live."""

from sidx.chain import Column, Dataset, Entries, LakeTable, lookup_index
from sidx.chains.stellar.datasets._columns import CLOSE_TIME, LEDGER, OPERATION

_KEY_HASH = "lower(hex(key_hash_bytes))"

TABLE = LakeTable(
    "contract_lifetimes",
    "One row each time that an entry of contract data or code is created, extended, restored, removed or evicted.",
    columns=(
        LEDGER,
        CLOSE_TIME,
        Column("tx_index", "UInt32", "The transaction's place, from 1. An eviction comes last, at 1048575"),
        Column("op_index", "UInt32", "The operation's place in it, from 0"),
        Column("change_index", "UInt32", "The change's place in its ledger, from 0"),
        Column("key_hash_bytes", "FixedString(32)"),
        Column("key_hash", "String", "SHA-256 of the entry's `LedgerKey`, in hex", alias=_KEY_HASH),
        Column("live_until", "UInt32", "The last ledger in which it is live. 0 if it was removed or evicted"),
        Column("restored", "Bool", "Whether it came back from the archive"),
        Column("evicted", "Bool", "Whether it was evicted: a temporary entry is then gone, and any other archived"),
    ),
    order_by=("key_hash_bytes", "ledger", "change_index"),
    key=(*OPERATION, "change_index"),
    indexes=(lookup_index("by_key", _KEY_HASH),),
    count_column="lifetime_count",
    entries=Entries(("key_hash_bytes",)),
)

DATASETS = (Dataset("lifetimes", "Lifetimes of contract data and code, with evictions and restores", (TABLE,)),)
