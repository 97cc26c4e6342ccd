"""A row for each transaction, from its envelope and its result."""

from typing import Any

from sidx_decoders.stellar.ledger.kernel import Words, inlined, read, routine, span
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.names import CODE_BITS, INNER_CODES, OPERATION_CODES
from sidx_decoders.stellar.ledger.passes.common import (
    Marks,
    Pass,
    amount_at,
    key_before,
    kind_of,
    place_of,
    set_transaction,
)
from sidx_decoders.stellar.ledger.schema import stellar_schema
from sidx_decoders.stellar.ledger.workspace import Workspace, hash_at, opaque_at

_TEXT = stellar_schema().value("MEMO_TEXT")
_CODE_MASK = (1 << CODE_BITS) - 1
_FAILED = stellar_schema().value("txFAILED") & _CODE_MASK


@routine
def fill(work: Workspace) -> None:
    words, marks, state, rows = work.words, work.marks, work.state[0], work.rows.transactions
    item_count = 0
    for number in range(state.applied):
        tx, row = work.applied[number], rows[number]
        set_transaction(row, tx)
        row.successful = tx.successful
        row.fee_payer = row.operation_types = 0
        for index in range(tx.envelope, tx.envelope_end):
            mark, at = kind_of(marks, index), place_of(marks, index)
            if mark == Mark.OPERATION_TYPE:
                work.rows.operation_types[item_count].item = read(words, at)
                item_count += 1
                row.operation_types += 1
            elif mark == Mark.FEE_SOURCE_END:
                row.fee_payer = key_before(at)
            elif mark == Mark.SOURCE_END:
                row.source = key_before(at)
                row.fee_payer = row.fee_payer if row.fee_payer else row.source
            elif mark == Mark.MEMO:
                row.memo_type, end = read(words, at), place_of(marks, index + 1)
                row.memo_bytes = opaque_at(words, at + 1) if row.memo_type == _TEXT else span(at + 1, end)
        _read_result(words, marks, tx, row)
        work.rows.ledgers[tx.ledger_row].tx_count += 1
    state.transactions, state.operation_types = state.applied, item_count


@inlined
def _read_result(words: Words, marks: Marks, tx: Any, row: Any) -> None:
    """A fee bump's inner code follows the outer one, and so replaces it."""
    row.inner_hash_bytes = 0
    for index in range(tx.result, tx.meta):
        mark, at = kind_of(marks, index), place_of(marks, index)
        if mark == Mark.FEE_CHARGED:
            row.fee = amount_at(at)
        elif mark == Mark.INNER_HASH:
            row.inner_hash_bytes = hash_at(at)
        elif mark == Mark.RESULT_CODE:
            row.result = read(words, at) & _CODE_MASK
        elif mark == Mark.OPERATION_RESULT and row.result == _FAILED:
            # An operation that ran has the code 0, its type, and a code of its own, which is negative if it failed.
            if read(words, at):
                row.result = OPERATION_CODES << CODE_BITS | read(words, at) & _CODE_MASK
            elif read(words, at + 2) >> 31:
                row.result = INNER_CODES + read(words, at + 1) << CODE_BITS | read(words, at + 2) & _CODE_MASK


PASS = Pass(
    "transactions",
    fill,
    marks=(
        *(Mark.SOURCE_END, Mark.FEE_SOURCE_END, Mark.MEMO, Mark.MEMO_END, Mark.OPERATION_TYPE),
        *(Mark.RESULT_CODE, Mark.INNER_HASH, Mark.OPERATION_RESULT),
    ),
    most=(Mark.META, Mark.OPERATION_TYPE),
    needs_envelopes=True,
)
