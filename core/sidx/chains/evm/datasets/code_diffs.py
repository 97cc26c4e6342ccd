"""Changes of code."""

from sidx.chains.evm.datasets._columns import binary, dataset
from sidx.chains.evm.datasets._diffs import diffs_table
from sidx.chains.evm.replies import data

TABLE = diffs_table(
    "code",
    "One row for each account whose code a transaction changed.",
    zero="0x",
    values=(
        *binary("from_value", "Its code before", data("before")),
        *binary("to_value", "Its code after", data("after")),
    ),
)

DATASETS = dataset(TABLE, "Changes of code")
