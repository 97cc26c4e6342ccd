"""What several tables have in common."""

from sidx import chain
from sidx.chain import Column, Dataset, lookup_index
from sidx.chains.evm.naming import hex_of
from sidx.chains.evm.replies import BlockTable, address, data


def hex_or_empty(column: str) -> str:
    """The engine would rewrite `= ''` as `empty`, and then not recognise an index of the expression."""
    return f"if(empty({column}), '', {hex_of(column)})"


def binary(name: str, doc: str, source: str, stored_as: str = "", is_optional: bool = False) -> tuple[Column, Column]:
    """Bytes, which the view shows as hex. It shows optional ones as empty text where they are absent."""
    stored = stored_as or f"{name}_bytes"
    shown = hex_or_empty(stored) if is_optional else hex_of(stored)
    return Column(stored, "String", source=source), Column(name, "String", doc, alias=shown)


def position(hash_text: str, index: str, is_optional: bool = False) -> tuple[Column, ...]:
    """An operation is a transaction. A row of no transaction, if there may be such, has a hash of zeros."""
    shown = hex_or_empty if is_optional else hex_of
    shown_index = "if(empty(tx_hash_bytes), NULL, tx_index)" if is_optional else "tx_index"
    return (
        Column("tx_hash_bytes", "FixedString(32)", source=f"toFixedString({data(hash_text, 32, is_optional)}, 32)"),
        Column("tx_index", "UInt32", source=index),
        Column("op_index", "UInt32", source="0"),
        Column(
            "transaction_index",
            "Nullable(UInt32)" if is_optional else "UInt32",
            "The transaction's place in the block, from 0",
            alias=shown_index,
        ),
        Column("transaction_hash", "String", "The transaction's hash", alias=shown("tx_hash_bytes")),
    )


def contract(name: str, doc: str, text: str, is_optional: bool = False) -> tuple[Column, Column]:
    """The address that the table is sorted by."""
    return (
        Column("contract_id", "LowCardinality(String)", source=address(text, is_optional)),
        Column(name, None, doc, alias="contract_id"),
    )


def dataset(table: BlockTable, doc: str, is_default: bool = False) -> tuple[Dataset]:
    return (Dataset(table.name.removeprefix("evm_"), doc, (table,), is_default),)


LEDGER = chain.LEDGER._replace(source="block_number")
CLOSE_TIME = chain.CLOSE_TIME._replace(source="block_time")
OF_BLOCK = (
    LEDGER,
    CLOSE_TIME,
    Column("block_number", None, "The block's number", alias="ledger"),
    Column("block_timestamp", None, "Its time", alias="ledger_close_time"),
)
BLOCK_HASH = (
    Column("block_hash_bytes", "FixedString(32)", source="block_digest"),
    Column("block_hash", "String", "Its hash", alias=hex_of("block_hash_bytes")),
)
TIMESTAMP = Column("timestamp", "UInt32", "The block's time in seconds since 1970", alias="toUInt32(ledger_close_time)")

# Of the text, since that is what the views show and queries compare.
BY_TRANSACTION = lookup_index("by_transaction", hex_of("tx_hash_bytes"))
BY_OPTIONAL_TRANSACTION = lookup_index("by_transaction", hex_or_empty("tx_hash_bytes"))
