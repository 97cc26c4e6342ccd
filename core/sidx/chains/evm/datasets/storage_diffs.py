"""Changes of storage."""

from sidx.chains.evm.datasets._columns import binary, dataset
from sidx.chains.evm.datasets._diffs import diffs_table
from sidx.chains.evm.replies import data

TABLE = diffs_table(
    "storage",
    "One row for each storage slot that a transaction changed.",
    zero="0x" + "00" * 32,
    values=(
        *binary("slot", "The slot, as 32 bytes", data("diff.slot", 32)),
        *binary("from_value", "Its 32 bytes before", data("before", 32)),
        *binary("to_value", "Its 32 bytes after", data("after", 32)),
    ),
    key=("slot_bytes",),
)

DATASETS = dataset(TABLE, "Changes of storage")
