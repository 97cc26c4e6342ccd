"""Transactions, with what their receipts say of them."""

from sidx.chain import BY_CONTRACT, BY_TIME, Column, Kept, lookup_index
from sidx.chains.evm.datasets._columns import (
    BLOCK_HASH,
    BY_TRANSACTION,
    OF_BLOCK,
    TIMESTAMP,
    binary,
    contract,
    dataset,
    position,
)
from sidx.chains.evm.replies import RECEIPTS, BlockTable, address, data, number, number_or_null


def _signature(name: str, doc: str) -> tuple[Column, Column]:
    source = f"if(tx.{name} = '', '', reverse(reinterpretAsFixedString({number(f'tx.{name}', 256, True)})))"
    stored, shown = binary(name, doc, source, is_optional=True)
    return stored._replace(codec="NONE"), shown


TABLE = BlockTable(
    "evm_transactions",
    "One row for each transaction, failed ones too.",
    columns=(
        *OF_BLOCK,
        *BLOCK_HASH,
        *position("tx.hash", "place - 1"),
        Column("nonce", "Nullable(UInt64)", "The sender's nonce", source=number_or_null("tx.nonce")),
        Column("from_address", "String", "The sender", source=address("tx.from")),
        *contract("to_address", "The recipient. Empty where it creates a contract", "tx.to", is_optional=True),
        Column("value", "UInt256", "In wei", source=number("tx.value", 256)),
        *binary("input", "The call's data, or the new contract's init code", data("tx.input")),
        Column("gas_limit", "UInt64", "The most gas that it could use", source=number("tx.gas")),
        Column("gas_used", "UInt64", "The gas that it used", source="used"),
        Column(
            "gas_price", "Nullable(UInt256)", "What it paid for each, in wei", source=number_or_null("tx.gasPrice", 256)
        ),
        Column("transaction_type", "UInt32", "As in EIP-2718. 0 is legacy", source=number("tx.type", 32, True)),
        Column(
            "max_priority_fee_per_gas",
            "Nullable(UInt256)",
            "As in EIP-1559",
            source=number_or_null("tx.maxPriorityFeePerGas", 256),
        ),
        Column("max_fee_per_gas", "Nullable(UInt256)", "As in EIP-1559", source=number_or_null("tx.maxFeePerGas", 256)),
        Column(
            "success",
            "Nullable(Bool)",
            "Whether it succeeded. NULL where the receipt does not tell, as before Byzantium",
            source=f"{number_or_null('status')} = 1",
        ),
        Column("n_input_bytes", "UInt32", "The length of `input`", alias="length(input_bytes)"),
        Column("n_input_zero_bytes", "UInt32", "Its zero bytes", alias=r"countSubstrings(input_bytes, '\0')"),
        Column("n_input_nonzero_bytes", "UInt32", "Its other bytes", alias="n_input_bytes - n_input_zero_bytes"),
        Column(
            "n_rlp_bytes",
            "Nullable(UInt32)",
            "Its length as it is signed and encoded. NULL for a type that Ethereum does not have",
            source="encoded_size",
        ),
        TIMESTAMP,
        *_signature("r", "Of the signature, as 32 bytes"),
        *_signature("s", "The same"),
        Column("v", "Nullable(UInt64)", "Of the signature", source=number_or_null("tx.v")),
    ),
    order_by=BY_CONTRACT,
    key=("tx_index",),
    indexes=(BY_TIME, BY_TRANSACTION, lookup_index("by_sender", "from_address")),
    count_column="transaction_count",
    kept=Kept(),
    reply=RECEIPTS,
    each={
        "tx": "block.transactions",
        "place": "arrayEnumerate(block.transactions)",
        "encoded_size": "encoded_sizes",
        # Celo's older blocks have one more receipt, for the logs of no transaction.
        "used": "arrayResize(receipts_gas, transaction_count)",
        "status": "arrayResize(receipts.status, transaction_count)",
    },
)

DATASETS = dataset(TABLE, "Transactions", is_default=True)
