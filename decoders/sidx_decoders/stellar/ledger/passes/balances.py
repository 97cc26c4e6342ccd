"""A row for each change of an account's or a trustline's balance, in the order in which they were applied.

That is not the order of the meta, which lists a fee and its refund with their transaction.
"""

from typing import Any

from sidx_decoders.stellar.ledger.collector import AFTER_LAST_OPERATION, AFTER_LAST_TRANSACTION
from sidx_decoders.stellar.ledger.kernel import Words, inlined, read, routine, same, span
from sidx_decoders.stellar.ledger.marks import FIRST_OPTIONAL, Mark
from sidx_decoders.stellar.ledger.passes.common import (
    CREATED,
    REMOVED,
    RESTORED,
    STATE,
    Marks,
    Pass,
    amount_at,
    key_before,
    kind_of,
    place_of,
    set_transaction,
)
from sidx_decoders.stellar.ledger.workspace import Workspace

_ACCOUNT_WORDS = 9


@routine
def fill(work: Workspace) -> None:
    words, marks, state, rows = work.words, work.marks, work.state[0], work.rows.balance_changes
    count = 0
    for ledger_row in range(state.ledgers):
        frame, first = work.frames[ledger_row], count
        for stage in range(3):
            for number in range(frame.first, frame.end):
                tx = work.applied[number]
                start, end, tx_index = _stage(marks, tx, stage)
                count = _write_changes(words, marks[start:end], tx, tx_index, rows, count)
        for row in range(first, count):
            rows[row].change_index = row - first
        work.rows.ledgers[ledger_row].balance_change_count = count - first
    state.balance_changes = count


@inlined
def _stage(marks: Marks, tx: Any, stage: int) -> tuple[int, int, int]:
    """The marks and the `tx_index` of the fee, of the transaction itself, or of a refund after all transactions."""
    if stage == 0:
        return tx.result, tx.meta, 0
    if stage == 1:
        return tx.meta, tx.meta_end, tx.tx_index
    end = tx.meta_end + 1
    while kind_of(marks, end) >= FIRST_OPTIONAL:
        end += 1
    return tx.meta_end, end, AFTER_LAST_TRANSACTION


@inlined
def _write_changes(words: Words, marks: Marks, tx: Any, tx_index: int, rows: Any, count: int) -> int:
    """An entry's earlier state comes right before its change. A balance follows the entry's key."""
    op_index = shown_key = shown = 0
    for index in range(len(marks)):
        mark = kind_of(marks, index)
        op_index = AFTER_LAST_OPERATION if mark == Mark.CHANGES_AFTER else op_index + (mark == Mark.OPERATION_END)
        if mark != Mark.HOLDING:
            continue
        change, start, end = read(words, place_of(marks, index - 1)), place_of(marks, index), place_of(marks, index + 1)
        key, after = span(start, end), 0 if change == REMOVED else amount_at(end)
        if change in (STATE, RESTORED):
            shown_key, shown = key, after
            continue
        before = shown if change != CREATED and same(words, key, shown_key) else 0
        shown_key = 0
        if not before or not same(words, before, after):
            row = rows[count]
            set_transaction(row, tx)
            row.tx_index, row.op_index, row.before, row.after = tx_index, op_index, before, after
            row.holder = key_before(start + _ACCOUNT_WORDS)
            row.asset = span(start + _ACCOUNT_WORDS, end)
            count += 1
    return count


PASS = Pass(
    "balance_changes",
    fill,
    marks=(Mark.CHANGE, Mark.CHANGES_AFTER, Mark.HOLDING, Mark.HOLDING_END),
    most=(Mark.HOLDING,),
)
