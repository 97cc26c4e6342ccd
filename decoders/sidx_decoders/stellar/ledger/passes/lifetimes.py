"""A row for each change of a TTL entry, and for each eviction, which names the TTL entry beside what it evicts."""

from typing import Any

from sidx_decoders.stellar.ledger.collector import AFTER_LAST_TRANSACTION
from sidx_decoders.stellar.ledger.kernel import Words, inlined, read, routine, same
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.passes.common import REMOVED, RESTORED, STATE, UPDATED, Marks, Pass, kind_of, place_of
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS
from sidx_decoders.stellar.ledger.workspace import BUCKETS, Workspace, add_to_index, clear_index, hash_at


@routine
def fill(work: Workspace) -> None:
    words, marks, state, rows = work.words, work.marks, work.state[0], work.rows.contract_lifetimes
    count, by_key = 0, work.for_passes
    for ledger_row in range(state.ledgers):
        ledger, frame, first = work.rows.ledgers[ledger_row], work.frames[ledger_row], count
        clear_index(by_key)
        for number in range(frame.first, frame.end):
            if work.applied[number].successful:
                count = _write_changes(words, marks, work.applied[number], rows, count, by_key)
        start = frame.last_mark
        while kind_of(marks, start - 1) == Mark.EVICTED:
            start -= 1
        for index in range(start, frame.last_mark):
            row = rows[count]
            row.tx_index, row.key_hash_bytes = AFTER_LAST_TRANSACTION, hash_at(place_of(marks, index))
            row.op_index = row.live_until = row.restored = 0
            row.evicted = 1
            count += 1
        for index in range(first, count):
            row = rows[index]
            row.ledger, row.ledger_close_time, row.change_index = ledger.ledger, ledger.ledger_close_time, index - first
        ledger.lifetime_count = count - first
    state.contract_lifetimes = count


@inlined
def _write_changes(words: Words, marks: Marks, tx: Any, rows: Any, count: int, by_key: Marks) -> int:
    """Transactions that ran side by side each show their own extension of an entry, and the longest one holds."""
    op_index = shown_key = shown = 0
    for index in range(tx.meta, tx.meta_end):
        op_index += kind_of(marks, index) == Mark.OPERATION_END
        if kind_of(marks, index) != Mark.LIFETIME:
            continue
        change, at = read(words, place_of(marks, index - 1)), place_of(marks, index)
        key, live_until = hash_at(at), 0 if change == REMOVED else read(words, at + DIGEST_WORDS)
        if change == STATE:
            shown_key, shown = key, live_until
            continue
        known = max(shown if same(words, key, shown_key) else -1, _latest(words, rows, by_key, key))
        shown_key = 0
        if change != UPDATED or live_until > known:
            row = rows[count]
            row.tx_index, row.op_index, row.key_hash_bytes, row.live_until = tx.tx_index, op_index, key, live_until
            row.restored, row.evicted = change == RESTORED, 0
            add_to_index(by_key, read(words, at), count)
            count += 1
    return count


@inlined
def _latest(words: Words, rows: Any, by_key: Marks, key: int) -> Any:
    row = by_key[read(words, key >> 32) % BUCKETS]
    while row >= 0 and not same(words, rows[row].key_hash_bytes, key):
        row = by_key[BUCKETS + row]
    return rows[row].live_until if row >= 0 else -1


PASS = Pass(
    "contract_lifetimes", fill, marks=(Mark.CHANGE, Mark.LIFETIME, Mark.EVICTED), most=(Mark.LIFETIME, Mark.EVICTED)
)
