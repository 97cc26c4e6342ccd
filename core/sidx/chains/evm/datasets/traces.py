"""Calls at every depth, creations, selfdestructs and rewards."""

from sidx.chain import BY_CONTRACT, BY_TIME, Column, Kept, lookup_index
from sidx.chains.evm.datasets._columns import BLOCK_HASH, BY_OPTIONAL_TRANSACTION, OF_BLOCK, contract, dataset, position
from sidx.chains.evm.naming import hex_of
from sidx.chains.evm.replies import TRACES, BlockTable, address, data, number, number_or_null

_WORD = "LowCardinality(String)"
_CALL_TYPES = "['callcode', 'delegatecall', 'staticcall', ''], ['call_code', 'delegate_call', 'static_call', 'none']"
_REWARD_TYPES = "['block', 'emptyStep'], ['reward', 'empty_step']"


def _bytes_of(kind: str, name: str, doc: str, stored_as: str) -> Column:
    """Hex where the trace has such bytes, even none, and otherwise empty text."""
    has_it = f"action_type = '{kind}'" + (" AND isNotNull(result_gas_used)" if name.startswith("result") else "")
    return Column(name, "String", doc, alias=f"if({has_it}, {hex_of(stored_as)}, '')")


TABLE = BlockTable(
    "evm_traces",
    "One row for each call at any depth, each creation, each selfdestruct and each reward.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *position("trace.transactionHash", "position", is_optional=True),
        Column("trace_index", "UInt32", "The trace's place in it, depth first, from 0", source="place - 1"),
        Column(
            "trace_address",
            "String",
            "Its path from the transaction's own call, such as `0_1`",
            source="arrayStringConcat(trace.traceAddress, '_')",
        ),
        Column("subtraces", "UInt32", "The number of its children", source="trace.subtraces"),
        Column("action_type", _WORD, "`call`, `create`, `suicide` or `reward`", source="trace.type"),
        Column(
            "action_call_type",
            _WORD,
            "Of a call: `call`, `call_code`, `delegate_call`, `static_call` or `none`",
            source=f"if(trace.type = 'call', transform(trace.action.callType, {_CALL_TYPES}), '')",
        ),
        Column(
            "action_reward_type",
            _WORD,
            "Of a reward: `reward`, `uncle`, `empty_step` or `external`",
            source=f"transform(trace.action.rewardType, {_REWARD_TYPES})",
        ),
        Column(
            "action_from",
            "String",
            "The caller, the contract that destroys itself, or whoever is rewarded",
            source=address("sender"),
        ),
        *contract("action_to", "The callee, or the heir of a selfdestruct", "recipient", is_optional=True),
        Column("action_value", "UInt256", "In wei", source=number("value", 256, is_optional=True)),
        Column(
            "action_gas", "Nullable(UInt64)", "The gas that it was given", source=number_or_null("trace.action.gas")
        ),
        Column("input_bytes", "String", source=data("trace.action.input", is_optional=True)),
        _bytes_of("call", "action_input", "A call's data", "input_bytes"),
        Column("init_bytes", "String", source=data("trace.action.init", is_optional=True)),
        _bytes_of("create", "action_init", "A creation's init code", "init_bytes"),
        Column(
            "result_gas_used", "Nullable(UInt64)", "The gas that it used", source=number_or_null("trace.result.gasUsed")
        ),
        Column("output_bytes", "String", source=data("trace.result.output", is_optional=True)),
        _bytes_of("call", "result_output", "What a call returned", "output_bytes"),
        Column("code_bytes", "String", source=data("trace.result.code", is_optional=True)),
        _bytes_of("create", "result_code", "The new contract's code", "code_bytes"),
        Column("result_address", "String", "Its address", source=address("trace.result.address", is_optional=True)),
        Column("error", _WORD, "Why it failed, in the node's words", source="trace.error"),
        Column("is_undone", "Bool", "Whether it, or a trace above it, failed", source="undone"),
    ),
    order_by=(*BY_CONTRACT, "trace_index"),
    key=("tx_index", "trace_index"),
    indexes=(BY_TIME, BY_OPTIONAL_TRANSACTION, lookup_index("by_sender", "action_from")),
    count_column="trace_count",
    kept=Kept(),
    reply=TRACES,
    each={
        "trace": "traces",
        "position": "trace_positions",
        "place": "arrayEnumerateUniq(trace_positions)",
        "sender": "trace_senders",
        "recipient": "trace_recipients",
        "value": "trace_values",
        "undone": "traces_undone",
    },
)

DATASETS = dataset(TABLE, "Calls at every depth, creations, selfdestructs and rewards")
