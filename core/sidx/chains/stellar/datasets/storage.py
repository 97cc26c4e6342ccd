"""Changes of contract data."""

from sidx.chain import BY_CONTRACT, Column, Dataset, Entries, Expiry, Kept, LakeTable
from sidx.chains.stellar.datasets import lifetimes
from sidx.chains.stellar.datasets._columns import CONTRACT, OPERATION, POSITION, by_transaction

_KEY_HASH = (
    "SHA256(concat(unhex('0000000600000001'), substring(tryBase32Decode(toString(contract_id)), 2, 32), key_xdr, "
    "unhex('00000000')))"
)
"""That of a temporary entry's `LedgerKey`. A persistent entry is only archived, and its value holds."""
_EXPIRY = Expiry("durability = 'temporary'", _KEY_HASH, lifetimes.TABLE, "live_until")

TABLE = LakeTable(
    "contract_storage",
    "One row for each contract data entry whose value changed, instance entries included.",
    columns=(
        *POSITION,
        Column("change_index", "UInt32", "The change's place in its operation"),
        CONTRACT,
        Column("durability", "Enum8('temporary' = 0, 'persistent' = 1)", "`temporary` or `persistent`"),
        Column("key_xdr", "String", "The entry's key", "ZSTD(3)"),
        Column("before_xdr", "String", "Its value before, empty if it was created", "ZSTD(3)"),
        Column("after_xdr", "String", "Its value after, empty if it was removed", "ZSTD(3)"),
    ),
    order_by=(*BY_CONTRACT, "change_index"),
    key=(*OPERATION, "change_index"),
    indexes=(by_transaction(),),
    count_column="storage_count",
    kept=Kept(),
    entries=Entries(("contract_id", "durability", "key_xdr"), "after_xdr = ''", expiry=_EXPIRY, before="before_xdr"),
)

DATASETS = (Dataset("storage", "Changes of contract data", (TABLE,)),)
