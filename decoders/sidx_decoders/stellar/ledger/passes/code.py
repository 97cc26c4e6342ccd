"""A row for each WASM that a successful operation shows."""

from sidx_decoders.stellar.ledger.kernel import read, routine
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.passes.common import UPDATED, Pass, kind_of, place_of, set_transaction
from sidx_decoders.stellar.ledger.workspace import Workspace, hash_at, opaque_at


@routine
def fill(work: Workspace) -> None:
    words, marks, state, rows = work.words, work.marks, work.state[0], work.rows.contract_code
    count = 0
    for number in range(state.applied):
        tx, op_index = work.applied[number], 0
        for index in range(tx.meta, tx.meta_end if tx.successful else 0):
            op_index += kind_of(marks, index) == Mark.OPERATION_END
            # An update follows the entry's earlier state, which has the same code.
            if kind_of(marks, index) == Mark.WASM_HASH and read(words, place_of(marks, index - 1)) != UPDATED:
                row = rows[count]
                set_transaction(row, tx)
                row.op_index, row.wasm_hash = op_index, hash_at(place_of(marks, index))
                row.wasm = row.spec = opaque_at(words, place_of(marks, index + 1))
                work.rows.ledgers[tx.ledger_row].code_count += 1
                count += 1
    state.contract_code = count


PASS = Pass("contract_code", fill, marks=(Mark.CHANGE, Mark.WASM_HASH, Mark.WASM), most=(Mark.WASM,))
