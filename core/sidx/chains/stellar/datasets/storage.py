"""Changes of contract data."""

from sidx.chain import Column, Dataset, Entries, Kept, LakeTable
from sidx.chains.stellar.datasets._columns import BY_CONTRACT, CONTRACT, OPERATION, POSITION, by_transaction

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
    entries=Entries(("contract_id", "durability", "key_xdr"), "after_xdr = ''"),
)

DATASETS = (Dataset("storage", "Changes of contract data", (TABLE,)),)
