"""What several tables have in common."""

from sidx import chain
from sidx.chain import Column, lookup_index

LEDGER = chain.LEDGER._replace(doc="The ledger's number")
CLOSE_TIME = chain.CLOSE_TIME._replace(doc="When it closed")

TRANSACTION = (
    LEDGER,
    CLOSE_TIME,
    Column("tx_hash_bytes", "FixedString(32)", codec="ZSTD(3)"),
    Column("tx_hash", "String", "The transaction's hash, in lower-case hex", alias="lower(hex(tx_hash_bytes))"),
    Column("tx_index", "UInt32", "Its place in the order of application, from 1, as in RPC event ids"),
)
POSITION = (*TRANSACTION, Column("op_index", "UInt32", "The operation's place in it, from 0"))
CONTRACT = Column("contract_id", "LowCardinality(String)", "A `C…` address, or empty if there is none")

OPERATION = ("tx_index", "op_index")


def by_transaction(granules: int = 1) -> str:
    """An index of the hash's text, since that is what the views show and queries compare."""
    return lookup_index("by_transaction", "lower(hex(tx_hash_bytes))", granules)
