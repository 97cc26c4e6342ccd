"""Changes of the balances of accounts and trustlines."""

from sidx.chain import Column, Dataset, Entries, LakeTable
from sidx.chains.stellar.datasets._columns import OPERATION, POSITION, by_transaction

TABLE = LakeTable(
    "balance_changes",
    "One row for each change of an account's or a trustline's balance. "
    "Fees and refunds count, and have the `tx_index` and `op_index` of their events.",
    columns=(
        *POSITION,
        Column("change_index", "UInt32", "The change's place in its ledger, from 0"),
        Column("holder", "LowCardinality(String)", "A `G…` account"),
        Column("asset", "LowCardinality(String)", "`native`, `CODE:ISSUER`, or for a pool's shares its `L…` address"),
        Column("token", "LowCardinality(String)", "The asset's contract, deployed or not, or that `L…` address"),
        Column("before", "Nullable(Int64)", "In units of 0.0000001. NULL if the account or trustline was created"),
        Column("after", "Nullable(Int64)", "NULL if it was removed"),
    ),
    order_by=("holder", "asset", "ledger", "change_index"),
    key=(*OPERATION, "change_index"),
    indexes=(by_transaction(),),
    count_column="balance_change_count",
    entries=Entries(("holder", "asset"), "after IS NULL", before="before"),
)

DATASETS = (Dataset("balance_changes", "Changes of the balances of accounts and trustlines", (TABLE,)),)
