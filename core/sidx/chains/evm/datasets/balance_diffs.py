"""Changes of balances."""

from sidx.chain import Column
from sidx.chains.evm.datasets._columns import dataset
from sidx.chains.evm.datasets._diffs import diffs_table
from sidx.chains.evm.replies import number

TABLE = diffs_table(
    "balance",
    "One row for each account whose balance a transaction changed. Withdrawals and rewards are not among them.",
    zero="0x0",
    values=(
        Column("from_value", "UInt256", "Its balance before, in wei", source=number("before", 256)),
        Column("to_value", "UInt256", "Its balance after", source=number("after", 256)),
    ),
)

DATASETS = dataset(TABLE, "Changes of balances")
