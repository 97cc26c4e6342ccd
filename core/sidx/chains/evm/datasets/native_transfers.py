"""Movements of the chain's own coin."""

from sidx.chain import BY_TIME, Column, lookup_index
from sidx.chains.evm.datasets._columns import BLOCK_HASH, BY_OPTIONAL_TRANSACTION, OF_BLOCK, dataset, position
from sidx.chains.evm.replies import TRACES, ZERO_ADDRESS, BlockTable, address, number

TABLE = BlockTable(
    "evm_native_transfers",
    "One row for each trace that moved the chain's own coin. Fees and withdrawals are not among them.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *position("hash", "position", is_optional=True),
        Column("transfer_index", "UInt32", "The trace's place among all of the block's, from 0", source="place - 1"),
        Column(
            "from_address",
            "String",
            "The payer. For a reward, the zero address",
            source=f"if(kind = 'reward', '{ZERO_ADDRESS}', {address('sender')})",
        ),
        Column(
            "to_address",
            "String",
            "The callee, the new contract, the heir of a selfdestruct, or whoever is rewarded",
            source=address("payee"),
        ),
        Column("value", "UInt256", "In wei", source=number("value", 256)),
    ),
    order_by=("ledger", "transfer_index"),
    key=("transfer_index",),
    indexes=(
        BY_TIME,
        BY_OPTIONAL_TRANSACTION,
        lookup_index("by_sender", "from_address"),
        lookup_index("by_payee", "to_address"),
    ),
    count_column="native_transfer_count",
    reply=TRACES,
    each={
        "hash": "traces.transactionHash",
        "position": "trace_positions",
        "place": "arrayEnumerate(trace_positions)",
        "kind": "traces.type",
        "call_type": "traces.action.callType",
        "sender": "trace_senders",
        "payee": "arrayMap((a, b, c) -> a || b || c, trace_recipients, traces.result.address, traces.action.author)",
        "value": "trace_values",
        "undone": "traces_undone",
    },
    # These two kinds of call show a value, and run in the caller's own account.
    where="trimLeft(value, '0x') != '' AND NOT undone AND call_type NOT IN ('delegatecall', 'callcode')",
)

DATASETS = dataset(TABLE, "Movements of the chain's own coin")
