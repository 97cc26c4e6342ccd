"""Whole headers."""

from sidx.chain import BY_TIME, Column, lookup_index
from sidx.chains.evm.datasets._columns import BLOCK_HASH, OF_BLOCK, TIMESTAMP, binary, dataset
from sidx.chains.evm.naming import hex_of
from sidx.chains.evm.replies import BlockTable, address, data, number_or_null


def _optional(name: str, doc: str, field: str, size: int | None = None) -> tuple[Column, Column]:
    return binary(name, doc, data(f"block.{field}", size, is_optional=True), is_optional=True)


TABLE = BlockTable(
    "evm_blocks",
    "One row for each block.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *binary("parent_hash", "That of the block before", "parent_digest"),
        *_optional("uncles_hash", "The hash of its list of uncles", "sha3Uncles", 32),
        Column("author", "String", "Its miner or fee recipient", source=address("block.miner", is_optional=True)),
        *_optional("state_root", "The root of the state after it", "stateRoot"),
        *_optional("transactions_root", "The root of its transactions", "transactionsRoot"),
        *_optional("receipts_root", "The root of its receipts", "receiptsRoot"),
        Column("gas_used", "UInt64", "The gas that it used", source="block_gas"),
        Column("gas_limit", "Nullable(UInt64)", "The most that it could use", source=number_or_null("block.gasLimit")),
        *binary("extra_data", "What its author added", data("block.extraData", is_optional=True)),
        *_optional("logs_bloom", "The bloom filter of its logs", "logsBloom", 256),
        TIMESTAMP,
        Column("size", "Nullable(UInt64)", "In bytes", source=number_or_null("block.size")),
        *_optional("mix_hash", "Of the proof of work, and since the merge the beacon's randomness", "mixHash"),
        *_optional("nonce", "Of the proof of work", "nonce"),
        Column("base_fee_per_gas", "Nullable(UInt256)", "In wei", source=number_or_null("block.baseFeePerGas", 256)),
        *_optional("withdrawals_root", "The root of its withdrawals", "withdrawalsRoot"),
    ),
    order_by=("ledger",),
    key=("ledger",),
    indexes=(
        BY_TIME,
        lookup_index("by_hash", hex_of("block_hash_bytes")),
    ),
    count_column="block_count",
)

DATASETS = dataset(TABLE, "Whole headers", is_default=True)
