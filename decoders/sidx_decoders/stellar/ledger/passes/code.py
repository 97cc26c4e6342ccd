"""A row for each WASM that a successful operation shows."""

from typing import Any

from sidx_decoders.stellar.ledger.kernel import Words, kernel, read
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.passes.common import UPDATED, Marks, Pass, kind_of, place_of, set_transaction
from sidx_decoders.stellar.ledger.workspace import hash_at, opaque_at


@kernel
def fill(
    words: Words, marks: Marks, ledgers: Any, _frames: Any, applied: Any, _calls: Any, rows: Any, _items: Any, _: Marks
) -> tuple[int, int]:
    count = 0
    for number in range(len(applied)):
        tx, op_index = applied[number], 0
        for index in range(tx.meta, tx.meta_end if tx.successful else 0):
            op_index += kind_of(marks, index) == Mark.OPERATION_END
            # An update follows the entry's earlier state, which has the same code.
            if kind_of(marks, index) == Mark.WASM_HASH and read(words, place_of(marks, index - 1)) != UPDATED:
                row = rows[count]
                set_transaction(row, tx)
                row.op_index, row.wasm_hash = op_index, hash_at(place_of(marks, index))
                row.wasm = row.spec = opaque_at(words, place_of(marks, index + 1))
                ledgers[tx.ledger_row].code_count += 1
                count += 1
    return count, 0


PASS = Pass("contract_code", fill, marks=(Mark.CHANGE, Mark.WASM_HASH, Mark.WASM), most=(Mark.WASM,))
