"""The lake's tables as the scanner fills them. A kernel's row holds one integer a column: a number, or a span."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

COLLECTED = ("soroban", "classic", "fees", "calls", "storage")
"""The datasets that the collector makes. Each of the others has a pass."""
DATASETS = (*COLLECTED, "transactions", "invocations", "trades", "balance_changes", "code", "lifetimes")
ASSET_DATASETS = frozenset({"classic", "fees"})
"""What only unified meta holds (CAP-67)."""

# From HASH on, a column is a span. A flag `has_<column>` is not stored: where it is false, that column is NULL.
# From ACCOUNT on, an empty span is NULL. A TOKEN is made of the ASSET before it, whatever a kernel writes there.
Kind = IntEnum(
    "Kind",
    """
    NUMBER TIME FLAG DURABILITY VENUE MEMO_TYPE RESULT OPERATION_TYPE TOKEN
    HASH CONTRACT BYTES ARGUMENTS EXECUTABLE ASSET SPEC
    ACCOUNT POOL CALLER AMOUNT ERROR HEX
    """,
)

Columns = Mapping[str, Kind]

_LEDGER = {"ledger": Kind.NUMBER, "ledger_close_time": Kind.TIME}
_TRANSACTION = _LEDGER | {"tx_hash_bytes": Kind.HASH, "tx_index": Kind.NUMBER}
_OPERATION = _TRANSACTION | {"op_index": Kind.NUMBER}
POSITION = _OPERATION | {"contract_id": Kind.CONTRACT}

FOR_THE_LOG = {
    "transaction_count": Kind.NUMBER,
    "lacks_asset_events": Kind.FLAG,
    "lacks_invocations": Kind.FLAG,
}
"""The columns of `ledgers` that go into the commit log, not into the table."""

TABLES: Mapping[str, Columns] = {
    "ledgers": {
        "ledger": Kind.NUMBER,
        "hash_bytes": Kind.HASH,
        "previous_hash_bytes": Kind.HASH,
        "ledger_close_time": Kind.TIME,
        "protocol": Kind.NUMBER,
        "event_count": Kind.NUMBER,
        "call_count": Kind.NUMBER,
        "version_count": Kind.NUMBER,
        "storage_count": Kind.NUMBER,
        "tx_count": Kind.NUMBER,
        "invocation_count": Kind.NUMBER,
        "trade_count": Kind.NUMBER,
        "balance_change_count": Kind.NUMBER,
        "code_count": Kind.NUMBER,
        "lifetime_count": Kind.NUMBER,
        **FOR_THE_LOG,
    },
    "soroban_events": POSITION
    | {
        "event_index": Kind.NUMBER,
        "is_system": Kind.FLAG,
        "topic_count": Kind.NUMBER,
        "topic_0_xdr": Kind.BYTES,
        "topic_1_xdr": Kind.BYTES,
        "topic_2_xdr": Kind.BYTES,
        "topic_3_xdr": Kind.BYTES,
        "later_topics_xdr": Kind.BYTES,
        "body_xdr": Kind.BYTES,
        "op_args_xdr": Kind.ARGUMENTS,
        "has_op_args_xdr": Kind.FLAG,
        "later_topic_sizes": Kind.NUMBER,
    },
    "contract_calls": POSITION | {"function": Kind.BYTES, "args_xdr": Kind.ARGUMENTS, "successful": Kind.FLAG},
    "contract_versions": POSITION
    | {"tag": Kind.BYTES, "has_tag": Kind.FLAG, "previous_executable": Kind.EXECUTABLE, "executable": Kind.EXECUTABLE},
    "contract_storage": POSITION
    | {
        "change_index": Kind.NUMBER,
        "durability": Kind.DURABILITY,
        "key_xdr": Kind.BYTES,
        "before_xdr": Kind.BYTES,
        "after_xdr": Kind.BYTES,
    },
    "transactions": _TRANSACTION
    | {
        "source": Kind.ACCOUNT,
        "fee_payer": Kind.ACCOUNT,
        "fee": Kind.AMOUNT,
        "successful": Kind.FLAG,
        "result": Kind.RESULT,
        "inner_hash_bytes": Kind.BYTES,
        "memo_type": Kind.MEMO_TYPE,
        "memo_bytes": Kind.BYTES,
        "operation_types": Kind.NUMBER,
    },
    "contract_invocations": POSITION
    | {
        "invocation_index": Kind.NUMBER,
        "caller": Kind.CALLER,
        "depth": Kind.NUMBER,
        "function": Kind.BYTES,
        "args_xdr": Kind.ARGUMENTS,
        "result_xdr": Kind.BYTES,
        "error": Kind.ERROR,
        "successful": Kind.FLAG,
        "event_indexes": Kind.NUMBER,
    },
    "classic_trades": _OPERATION
    | {
        "trade_index": Kind.NUMBER,
        "venue": Kind.VENUE,
        "sender": Kind.ACCOUNT,
        "trader": Kind.ACCOUNT,
        "maker": Kind.ACCOUNT,
        "offer_id": Kind.AMOUNT,
        "pool": Kind.POOL,
        "asset_sold": Kind.ASSET,
        "token_sold": Kind.TOKEN,
        "amount_sold": Kind.AMOUNT,
        "asset_bought": Kind.ASSET,
        "token_bought": Kind.TOKEN,
        "amount_bought": Kind.AMOUNT,
    },
    "balance_changes": _OPERATION
    | {
        "change_index": Kind.NUMBER,
        "holder": Kind.ACCOUNT,
        "asset": Kind.ASSET,
        "token": Kind.TOKEN,
        "before": Kind.AMOUNT,
        "after": Kind.AMOUNT,
    },
    "contract_code": _OPERATION | {"wasm_hash": Kind.HEX, "wasm": Kind.BYTES, "spec": Kind.SPEC},
    "contract_lifetimes": _LEDGER
    | {
        "tx_index": Kind.NUMBER,
        "op_index": Kind.NUMBER,
        "change_index": Kind.NUMBER,
        "key_hash_bytes": Kind.HASH,
        "live_until": Kind.NUMBER,
        "restored": Kind.FLAG,
        "evicted": Kind.FLAG,
    },
    "later_topic_sizes": {"item": Kind.NUMBER},
    "operation_types": {"item": Kind.OPERATION_TYPE},
    "event_indexes": {"item": Kind.NUMBER},
}

LISTS = {
    "soroban_events": "later_topic_sizes",
    "transactions": "operation_types",
    "contract_invocations": "event_indexes",
}
"""A table's column of lists. A kernel counts the items there, and writes them to the table of that name."""

OWN_TOPIC_COLUMNS = 4


def record(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names], align=True)
