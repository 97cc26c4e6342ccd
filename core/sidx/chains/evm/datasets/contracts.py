"""Contracts that were created."""

from sidx.chain import BY_CONTRACT, BY_TIME, Column, lookup_index
from sidx.chains.evm.datasets._columns import BLOCK_HASH, BY_TRANSACTION, OF_BLOCK, binary, contract, dataset, position
from sidx.chains.evm.naming import hex_of
from sidx.chains.evm.replies import TRACES, BlockTable, address, data

_CODE, _INIT = data("trace.result.code", is_optional=True), data("trace.action.init", is_optional=True)

TABLE = BlockTable(
    "evm_contracts",
    "One row for each creation that was not undone. A contract that later destroys itself stays.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *position("trace.transactionHash", "position"),
        Column(
            "create_index", "UInt32", "Its place among the block's creations that have a result", source="place - 1"
        ),
        *contract("contract_address", "The new contract", "trace.result.address"),
        Column("deployer", "String", "The transaction's sender", source=address("origin")),
        Column("factory", "String", "The account that created it", source=address("trace.action.from")),
        *binary("init_code", "The code that made it", _INIT),
        *binary("code", "Its own code", _CODE),
        *binary("init_code_hash", "The Keccak of `init_code`", f"keccak256({_INIT})"),
        Column("n_init_code_bytes", "UInt32", "The length of `init_code`", alias="length(init_code_bytes)"),
        Column("n_code_bytes", "UInt32", "The length of `code`", alias="length(code_bytes)"),
        *binary("code_hash", "The Keccak of `code`", f"keccak256({_CODE})"),
    ),
    order_by=BY_CONTRACT,
    key=("create_index",),
    indexes=(
        BY_TIME,
        BY_TRANSACTION,
        lookup_index("by_deployer", "deployer"),
        lookup_index("by_factory", "factory"),
        lookup_index("by_code", hex_of("code_hash_bytes")),
    ),
    count_column="contract_count",
    reply=TRACES,
    each={
        "trace": "traces",
        "position": "trace_positions",
        "place": "arrayCumSum(arrayMap(created -> created != '', traces.result.address))",
        "origin": "arrayFill((sender, path) -> empty(path), trace_senders, traces.traceAddress)",
        "undone": "traces_undone",
    },
    where="trace.type = 'create' AND NOT undone",
)

DATASETS = dataset(TABLE, "Contracts that were created")
