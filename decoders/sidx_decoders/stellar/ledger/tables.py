"""The lake's tables as the scanner fills them. A kernel's row holds one integer a column: a number, or a span."""

from collections.abc import Mapping
from enum import Enum

import numpy as np

DATASETS = ("soroban", "classic", "fees", "calls", "storage")
ASSET_DATASETS = frozenset({"classic", "fees"})
"""What only unified meta holds (CAP-67)."""

# From HASH on, a column is a span. A flag `has_<column>` is not stored: where it is false, that column is NULL.
Kind = Enum("Kind", "NUMBER TIME FLAG DURABILITY HASH CONTRACT BYTES ARGUMENTS EXECUTABLE")

Columns = Mapping[str, Kind]

POSITION = {
    "ledger": Kind.NUMBER,
    "ledger_close_time": Kind.TIME,
    "tx_hash_bytes": Kind.HASH,
    "tx_index": Kind.NUMBER,
    "op_index": Kind.NUMBER,
    "contract_id": Kind.CONTRACT,
}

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
        # These two go into the commit log, not into the table.
        "transaction_count": Kind.NUMBER,
        "lacks_asset_events": Kind.FLAG,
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
    # The items of the events' `later_topic_sizes`.
    "later_topics": {"byte_count": Kind.NUMBER},
}

OWN_TOPIC_COLUMNS = 4


def record(*names: str) -> np.dtype[np.void]:
    return np.dtype([(name, np.int64) for name in names], align=True)
