"""Withdrawals from the beacon chain."""

from sidx.chain import BY_TIME, Column, lookup_index
from sidx.chains.evm.datasets._columns import BLOCK_HASH, OF_BLOCK, binary, dataset
from sidx.chains.evm.replies import BlockTable, address, data, number

TABLE = BlockTable(
    "evm_withdrawals",
    "One row for each withdrawal from the beacon chain. On a chain without any it is empty.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *binary("withdrawals_root", "The root of its withdrawals", data("withdrawals_digest", is_optional=True)),
        Column("withdrawal_index", "UInt64", "Counted over the whole chain", source=number("withdrawal.index")),
        Column("validator_index", "UInt64", "The validator", source=number("withdrawal.validatorIndex")),
        Column("address", "String", "The recipient", source=address("withdrawal.address")),
        Column("amount", "UInt64", "In gwei", source=number("withdrawal.amount")),
    ),
    order_by=("ledger", "withdrawal_index"),
    key=("withdrawal_index",),
    indexes=(
        BY_TIME,
        lookup_index("by_address", "address"),
    ),
    count_column="withdrawal_count",
    each={"withdrawal": "block.withdrawals"},
)

DATASETS = dataset(TABLE, "Withdrawals from the beacon chain", is_default=True)
