"""Changes of nonces."""

from sidx.chain import Column
from sidx.chains.evm.datasets._columns import dataset
from sidx.chains.evm.datasets._diffs import diffs_table
from sidx.chains.evm.replies import number

TABLE = diffs_table(
    "nonce",
    "One row for each account whose nonce a transaction changed.",
    zero="0x0",
    values=(
        Column("from_value", "UInt64", "Its nonce before", source=number("before")),
        Column("to_value", "UInt64", "Its nonce after", source=number("after")),
    ),
)

DATASETS = dataset(TABLE, "Changes of nonces")
