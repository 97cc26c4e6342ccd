"""Calls at any depth."""

from sidx.chain import BY_CONTRACT, Column, Dataset, Kept, LakeTable
from sidx.chains.stellar.datasets._columns import CONTRACT, OPERATION, POSITION, by_transaction

# With `AND`, or without the `= 1` below, the engine would not match a query to the index.
_IS_CUT_SHORT = "successful > notEmpty(result_xdr)"

TABLE = LakeTable(
    "contract_invocations",
    "One row for each call of a contract at any depth, failed ones too. They come from a ledger's diagnostics.",
    columns=(
        *POSITION,
        Column("invocation_index", "UInt32", "Its place in its operation, from 0. A caller comes first"),
        CONTRACT,
        Column("caller", "LowCardinality(Nullable(String))", "The contract that called it. NULL at the top"),
        Column("depth", "UInt32", "0 at the top"),
        Column("function", "LowCardinality(String)", "The name of the function"),
        Column(
            "args_xdr",
            "String",
            "The arguments, as one Vec. Below the top, diagnostics show a lone Void as no argument, "
            "and a lone Vec of two or more items as those items",
            "ZSTD(3)",
        ),
        Column("result_xdr", "String", "What it returned, empty if it failed", "ZSTD(3)"),
        Column("error", "LowCardinality(Nullable(String))", "Why it failed, such as `Error(Contract, #3)`"),
        Column("successful", "Bool", "False if it, a call around it or the transaction was rolled back"),
        Column(
            "is_cut_short",
            "Bool",
            "Whether this top-level call used up the budget for diagnostics, so that its result, events and "
            "inner calls are not all known",
            alias=_IS_CUT_SHORT,
        ),
        Column("event_indexes", "Array(UInt32)", "The `event_index` of each event that this very call emitted"),
    ),
    order_by=(*BY_CONTRACT, "invocation_index"),
    key=(*OPERATION, "invocation_index"),
    indexes=(by_transaction(), f"by_cut_short {_IS_CUT_SHORT} TYPE minmax GRANULARITY 1"),
    count_column="invocation_count",
    kept=Kept(),
    cut_short=f"({_IS_CUT_SHORT}) = 1",
)

DATASETS = (Dataset("invocations", "Calls at any depth, with results and errors", (TABLE,)),)
