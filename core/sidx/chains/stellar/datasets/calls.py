"""Top-level calls."""

from sidx.chain import BY_CONTRACT, Column, Dataset, Kept, LakeTable
from sidx.chains.stellar.datasets._columns import CONTRACT, OPERATION, POSITION, by_transaction

TABLE = LakeTable(
    "contract_calls",
    "One row for each top-level `InvokeContract`.",
    columns=(
        *POSITION,
        CONTRACT,
        Column("function", "LowCardinality(String)", "The name of the function"),
        Column("args_xdr", "String", "The arguments, as one Vec", "ZSTD(3)"),
        Column("successful", "Bool", "Whether the transaction succeeded"),
    ),
    order_by=BY_CONTRACT,
    key=OPERATION,
    indexes=(by_transaction(),),
    count_column="call_count",
    kept=Kept(),
)

DATASETS = (Dataset("calls", "Top-level calls", (TABLE,)),)
