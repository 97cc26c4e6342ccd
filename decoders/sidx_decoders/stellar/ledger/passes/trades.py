"""A row for each offer or pool that a successful operation claimed something from."""

from typing import Any

from sidx_decoders.stellar.ledger.kernel import Words, inlined, read, routine, span
from sidx_decoders.stellar.ledger.marks import Mark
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
from sidx_decoders.stellar.ledger.workspace import Workspace

_POOL = stellar_schema().value("CLAIM_ATOM_TYPE_LIQUIDITY_POOL")


@routine
def fill(work: Workspace) -> None:
    words, marks, state, rows = work.words, work.marks, work.state[0], work.rows.classic_trades
    count = 0
    for number in range(state.applied):
        tx, op_index, first, sender, trader = work.applied[number], -1, count, 0, 0
        for index in range(tx.result, tx.meta if tx.successful else 0):
            if kind_of(marks, index) == Mark.OPERATION_RESULT:
                op_index, first = op_index + 1, count
            elif kind_of(marks, index) == Mark.CLAIM and _read_claim(words, marks, index, rows[count]):
                row = rows[count]
                if count == first:
                    sender, trader = _sources(marks, tx, op_index)
                set_transaction(row, tx)
                row.op_index, row.trade_index, row.sender, row.trader = op_index, count - first, sender, trader
                work.rows.ledgers[tx.ledger_row].trade_count += 1
                count += 1
    state.classic_trades = count


@inlined
def _read_claim(words: Words, marks: Marks, index: int, row: Any) -> Any:
    """Whether anything changed hands. A claim is written from the other side: it first names what the trader bought."""
    bought, bought_end = place_of(marks, index + 1), place_of(marks, index + 2)
    sold, sold_end = place_of(marks, index + 3), place_of(marks, index + 4)
    row.venue = read(words, place_of(marks, index)) == _POOL
    row.pool = key_before(bought) if row.venue else 0
    row.maker = 0 if row.venue else key_before(bought - 2)
    row.offer_id = 0 if row.venue else amount_at(bought - 2)
    row.asset_bought = span(bought, bought_end)
    row.asset_sold = span(sold, sold_end)
    row.amount_bought, row.amount_sold = amount_at(bought_end), amount_at(sold_end)
    return read(words, bought_end) | read(words, bought_end + 1) | read(words, sold_end) | read(words, sold_end + 1)


@inlined
def _sources(marks: Marks, tx: Any, op_index: int) -> tuple[int, int]:
    """That of the transaction, and that of the operation."""
    sender, trader, current = 0, 0, -1
    for index in range(tx.envelope, tx.envelope_end):
        mark = kind_of(marks, index)
        current += mark == Mark.ENVELOPE_OPERATION
        if mark == Mark.SOURCE_END:
            sender = trader = key_before(place_of(marks, index))
        elif mark == Mark.OPERATION_SOURCE_END and current == op_index:
            trader = key_before(place_of(marks, index))
    return sender, trader


PASS = Pass(
    "classic_trades",
    fill,
    marks=(Mark.SOURCE_END, Mark.OPERATION_SOURCE_END, Mark.OPERATION_RESULT, Mark.CLAIM, Mark.ASSET, Mark.ASSET_END),
    most=(Mark.CLAIM,),
    needs_envelopes=True,
)
