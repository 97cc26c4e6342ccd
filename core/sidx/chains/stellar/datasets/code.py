"""Contracts' WASM."""

from sidx.chain import Column, Dataset, Entries, LakeTable
from sidx.chains.stellar.datasets._columns import OPERATION, POSITION

TABLE = LakeTable(
    "contract_code",
    "One row for each WASM that an operation uploaded or restored. So a hash may have several. "
    "It outlives `--keep`, and has the code of a snapshot too.",
    columns=(
        *POSITION,
        Column("wasm_hash", "String", "In lower-case hex"),
        Column("wasm", "String", "The file", "ZSTD(3)", holds_bytes=True),
        Column("spec", "String", "Its interface: `SCSpecEntry` XDR, one after another, or empty", holds_bytes=True),
    ),
    order_by=("wasm_hash", "ledger", *OPERATION),
    key=(*OPERATION, "wasm_hash"),
    # A row may be 128 KB, and a granule is read whole.
    granule_rows=16,
    count_column="code_count",
    entries=Entries(("wasm_hash",), is_shown=True),
)

DATASETS = (Dataset("code", "Contracts' WASM, with its interface", (TABLE,)),)
