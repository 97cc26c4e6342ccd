"""What the views of decoded rows call the core's columns: cryo-indexer's names, where it has one."""

from sidx.naming import Naming, Shown


def hex_of(value: str) -> str:
    return f"concat('0x', lower(hex({value})))"


NAMING = Naming(
    {
        "ledger": Shown("block_number", "The block's number."),
        "ledger_close_time": Shown("block_timestamp", "The block's time."),
        "tx_hash": Shown("transaction_hash", "The transaction's hash.", hex_of("tx_hash_bytes")),
        "tx_index": Shown("transaction_index", "The transaction's place in the block, from 0."),
        "op_index": None,
        "event_index": Shown(
            "log_index",
            "The log's place in the block, from 0. It is 0 for a call, and an invocation's place in its transaction.",
        ),
        "contract_id": Shown("address", "The contract's address."),
        "input": Shown("input", "`event`, `call` or `invocation`."),
        "topics_xdr": Shown(
            "topics", "A log's topics, or a function's selector.", f"arrayMap(topic -> {hex_of('topic')}, topics_xdr)"
        ),
        "body_xdr": Shown("data", "A log's data, or the input after the selector.", hex_of("body_xdr")),
        "asset": None,
        "is_classic": None,
        "is_canonical": None,
        "trustline": None,
    }
)
