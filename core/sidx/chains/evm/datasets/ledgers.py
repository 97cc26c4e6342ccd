"""The headers."""

from sidx.chain import Column
from sidx.chains.evm.datasets._columns import CLOSE_TIME, LEDGER
from sidx.chains.evm.naming import hex_of
from sidx.chains.evm.replies import BlockTable

_ROWS = "block transaction log withdrawal trace contract native_transfer balance_diff code_diff nonce_diff storage_diff"
COUNTED = {f"{row}_count": f"_evm_{row}s" for row in _ROWS.split()}
"""The tables, by the column that counts their rows."""

TABLE = BlockTable(
    "ledgers",
    "One row for each block that is loaded, whatever the datasets.",
    columns=(
        LEDGER._replace(doc="The block's number"),
        CLOSE_TIME._replace(doc="Its time"),
        Column("hash_bytes", "FixedString(32)", codec="NONE", source="block_digest"),
        Column("previous_hash_bytes", "FixedString(32)", codec="NONE", source="parent_digest"),
        Column("hash", "String", "Its hash", alias=hex_of("hash_bytes")),
        Column("previous_hash", "String", "That of the block before", alias=hex_of("previous_hash_bytes")),
        *(
            Column(name, "UInt32", f"Its rows in `{storage[1:]}`", source=f"length({storage})")
            for name, storage in COUNTED.items()
        ),
    ),
    order_by=("ledger",),
    key=("ledger",),
    is_always_written=True,
)

DATASETS = ()
