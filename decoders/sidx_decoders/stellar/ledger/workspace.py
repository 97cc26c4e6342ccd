"""What the kernels work on while they turn the marks of one input into rows."""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sidx_decoders.stellar.ledger.kernel import Words, inlined, read, span
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS
from sidx_decoders.stellar.ledger.tables import COLLECTED, TABLES, record

BUCKETS = 4096

STATE = record(
    # Rows so far, by table, and as they were when the ledger began.
    *TABLES,
    *("kept_events", "kept_calls", "kept_versions", "kept_storage", "kept_later_topics"),
    *("applied", "kept_applied"),
    # What is asked for: the ledgers to keep, whether to pair every envelope, and a flag for each dataset.
    *("first", "last", "pairs_all"),
    *COLLECTED,
    # The ledger.
    *("ledger", "close_time", "ledgers_read", "first_read", "before_all_index", "after_all_index"),
    *("lacks_asset_events", "awaits_fee_event"),
    *("envelopes_read", "envelopes", "paired", "invocations", "first_invocation"),
    # The transaction.
    *("tx_hash", "tx_index", "successful", "keeps_operation_events", "after_transaction_index"),
    *("own_invocation", "invocations_end", "first_mark"),
    # The operation.
    *("op_index", "event_index", "change_index", "entries"),
)

# An envelope that was hashed, and its InvokeContract operations.
ENVELOPE = record("first_invocation", "invocations_end", "paired", "first_mark", "last_mark")
INVOCATION = record("op_index", "contract", "function", "arguments")

# For the passes: a transaction, with the indexes of the marks that bound its parts, and a ledger's run of those.
APPLIED = record(
    *("ledger_row", "ledger", "close_time", "tx_hash", "tx_index", "successful", "own_invocation", "invocations_end"),
    *("envelope", "envelope_end", "result", "meta", "meta_end"),
)
FRAME = record("first", "end", "last_mark")

# One side of a change to contract data. `replaced` means that a later entry of the operation took it as its "before".
ENTRY = record(
    "end_mark", "contract", "key", "persistent", "value", "is_version", "tag", "executable", "before", "replaced"
)


Rows = namedtuple("Rows", TABLES)  # type: ignore[misc]


class Workspace(NamedTuple):
    """`at` holds the latest position of each mark. An index is BUCKETS chain heads, then a link for each row."""

    words: Words
    marks: NDArray[np.int64]
    state: Any
    at: NDArray[np.int64]
    signed_prefix: Words
    scratch: Words
    messages: NDArray[np.int64]
    digests: Words
    envelopes: Any
    envelope_index: NDArray[np.int64]
    invocations: Any
    applied: Any
    frames: Any
    entries: Any
    sighting_index: NDArray[np.int64]
    for_passes: NDArray[np.int64]
    """BUCKETS numbers, and three for each row that a pass may write."""
    rows: Any
    """An array for each table."""


# The arrays that grow: an item's type, the mark for each of which an input may need one, and how many it needs besides.
GROWING: dict[str, tuple[DTypeLike, Mark, int]] = {
    "messages": ((np.int64, (2,)), Mark.ENVELOPE, 1),
    "digests": ((np.uint32, (DIGEST_WORDS,)), Mark.ENVELOPE, 1),
    "envelopes": (ENVELOPE, Mark.ENVELOPE, 0),
    "envelope_index": (np.int64, Mark.ENVELOPE, BUCKETS),
    "invocations": (INVOCATION, Mark.CALL_END, 0),
    "applied": (APPLIED, Mark.META, 0),
    "frames": (FRAME, Mark.LEDGER_END, 0),
    "entries": (ENTRY, Mark.KEY, 0),
    "sighting_index": (np.int64, Mark.KEY, BUCKETS),
}
MOST_ROWS: dict[str, tuple[Mark, ...]] = {
    "ledgers": (Mark.LEDGER_END,),
    "soroban_events": (Mark.BODY,),
    "later_topic_sizes": (Mark.TOPIC,),
    "contract_calls": (Mark.CALL_END,),
    "contract_versions": (Mark.KEY,),
    "contract_storage": (Mark.KEY,),
}
"""The collector's tables. An input gives one no more rows than it has of these marks."""


@inlined
def clear_index(index: NDArray[np.int64]) -> None:
    for bucket in range(BUCKETS):
        index[bucket] = -1


@inlined
def add_to_index(index: NDArray[np.int64], key: int, row: int) -> None:
    index[BUCKETS + row] = index[key % BUCKETS]
    index[key % BUCKETS] = row


@inlined
def in_part(at: NDArray[np.int64], mark: Mark) -> Any:
    """Whether the event, call or entry being read has this mark."""
    return at[mark.value] > at[Mark.PART.value]


@inlined
def between(at: NDArray[np.int64], start: Mark, end: Mark) -> int:
    return span(at[start.value], at[end.value])


@inlined
def hash_at(position: int) -> int:
    return span(position, position + DIGEST_WORDS)


@inlined
def contract_of_part(at: NDArray[np.int64]) -> int:
    return hash_at(at[Mark.CONTRACT.value]) if in_part(at, Mark.CONTRACT) else 0


@inlined
def opaque_at(words: Words, position: int) -> Any:
    """The span of bytes or a string, without its length and padding."""
    return position + 1 << 32 | read(words, position)


@inlined
def set_position(row: Any, state: Any, contract: int) -> None:
    row.ledger = state.ledger
    row.ledger_close_time = state.close_time
    row.tx_hash_bytes = state.tx_hash
    row.tx_index = state.tx_index
    row.op_index = state.op_index
    row.contract_id = contract
