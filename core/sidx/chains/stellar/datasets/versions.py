"""Which code contracts run."""

from sidx.chain import BY_CONTRACT, Column, Entries, Kept, LakeTable
from sidx.chains.stellar.datasets._columns import CONTRACT, OPERATION, POSITION

TABLE = LakeTable(
    "contract_versions",
    "One row for each change of a contract's executable and each write to a tag. "
    "A ledger that merely shows a contract's instance gives one row too: a *sighting*.",
    columns=(
        *POSITION,
        CONTRACT,
        Column(
            "wasm_hash",
            "Nullable(String)",
            "The hash after the operation, in hex. NULL for an asset contract or an external reference",
            alias=r"if(startsWith(executable, '\0\0\0\0'), lower(hex(substring(executable, 5))), NULL)",
        ),
        Column(
            "tag",
            "Nullable(String)",
            "NULL for the contract's own code. "
            "Otherwise the row is about the code that it publishes under this tag (CAP-85)",
        ),
        Column(
            "previous_executable",
            "String",
            "ContractExecutable XDR before the operation, empty on creation",
            holds_bytes=True,
        ),
        Column("executable", "String", "The same after it. For a sighting the two are equal", holds_bytes=True),
    ),
    order_by=BY_CONTRACT,
    key=(*OPERATION, "contract_id", "isNull(tag)", "ifNull(tag, '')", "previous_executable", "executable"),
    count_column="version_count",
    is_always_written=True,
    kept=Kept(all_but="tag IS NULL AND previous_executable = executable"),
    entries=Entries(("contract_id", "tag"), is_folded=False),
)

DATASETS = ()
