"""What a pass is, and the operations that several use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import inlined, span
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.schema import stellar_schema
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS
from sidx_decoders.stellar.ledger.walker import MARK_BITS, MARK_MASK
from sidx_decoders.stellar.ledger.workspace import Workspace

Marks = NDArray[np.int64]

CREATED, UPDATED, REMOVED, STATE, RESTORED = (
    stellar_schema().value(f"LEDGER_ENTRY_{kind}") for kind in ("CREATED", "UPDATED", "REMOVED", "STATE", "RESTORED")
)


class Pass(NamedTuple):
    """`fill` runs after the collector. It writes its rows, and counts them in the state and in each ledger's row."""

    table: str
    fill: Callable[[Workspace], None]
    marks: tuple[Mark, ...]
    """The optional marks that it reads."""
    most: tuple[Mark, ...]
    """An input has no more rows, and no more items, than it has of these marks together."""
    needs_envelopes: bool = False
    """Whether every transaction must be paired with its envelope."""


@inlined
def kind_of(marks: Marks, index: int) -> Any:
    return marks[index] & MARK_MASK


@inlined
def place_of(marks: Marks, index: int) -> Any:
    return marks[index] >> MARK_BITS


@inlined
def key_before(position: int) -> int:
    """An account's key is its last field, muxed or not."""
    return span(position - DIGEST_WORDS, position)


@inlined
def amount_at(position: int) -> int:
    return span(position, position + 2)


@inlined
def set_transaction(row: Any, tx: Any) -> None:
    row.ledger, row.ledger_close_time = tx.ledger, tx.close_time
    row.tx_hash_bytes, row.tx_index = tx.tx_hash, tx.tx_index
