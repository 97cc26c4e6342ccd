"""Turns the marks of one input into rows, and checks what only a whole ledger or batch can show."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.changes import end_operation, note_entry
from sidx_decoders.stellar.ledger.events import end_event
from sidx_decoders.stellar.ledger.faults import Fault
from sidx_decoders.stellar.ledger.kernel import inlined, kernel, read
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.sha256 import sha256
from sidx_decoders.stellar.ledger.transactions import (
    begin_transaction,
    end_envelope,
    end_transaction,
    is_digest_at,
    note_invocation,
)
from sidx_decoders.stellar.ledger.walker import MARK_BITS, MARK_MASK
from sidx_decoders.stellar.ledger.workspace import Workspace, clear_index, hash_at


@kernel
def collect(work: Workspace, marks: NDArray[np.int64]) -> Fault:
    state, first_value = work.state[0], 0
    for index in range(len(marks)):
        mark, fault = marks[index] & MARK_MASK, Fault.NONE
        work.at[mark] = marks[index] >> MARK_BITS
        if mark < Mark.TOPIC or mark > Mark.BODY:
            if Mark.SOROBAN_EVENT_END <= mark <= Mark.FEE_EVENT_END:
                end_event(work, state, mark, marks[first_value : index + 1])
            first_value = index + 1
        if mark == Mark.OPERATION_END:
            end_operation(work, state)
        elif Mark.STATE_END <= mark <= Mark.REMOVED_END:
            note_entry(work, state, mark)
        elif mark == Mark.ENVELOPE:
            state.op_index = -1
        elif mark == Mark.ENVELOPE_OPERATION:
            state.op_index += 1
        elif mark == Mark.CALL_END:
            note_invocation(work, state)
        elif mark == Mark.ENVELOPE_END:
            end_envelope(work, state)
        elif mark == Mark.META:
            begin_transaction(work, state, _has_soroban_meta(marks, index))
        elif mark == Mark.META_END:
            end_transaction(work, state)
        elif mark == Mark.HEADER_END:
            fault = _begin_ledger(work, state)
        elif mark == Mark.LEDGER_END:
            fault = _end_ledger(work, state)
        if fault != Fault.NONE:
            return fault
    return _check_batch(work, state)


@inlined
def _has_soroban_meta(marks: NDArray[np.int64], index: int) -> bool:
    """It follows the events that it tells from classic ones, so this looks ahead."""
    while marks[index] & MARK_MASK != Mark.META_END:
        if marks[index] & MARK_MASK == Mark.SOROBAN_META:
            return True
        index += 1
    return False


@inlined
def _begin_ledger(work: Workspace, state: Any) -> Fault:
    words, at = work.words, work.at
    state.ledger = read(words, at[Mark.SEQUENCE.value])
    state.close_time = read(words, at[Mark.CLOSE_TIME.value] + 1)
    state.tx_index = state.before_all_index = state.after_all_index = state.lacks_asset_events = 0
    state.envelopes_read = state.envelopes = state.paired = state.invocations = state.first_invocation = 0
    clear_index(work.envelope_index)
    clear_index(work.sighting_index)
    digest = work.digests[0]
    sha256(words[:0], words[at[Mark.HEADER.value] : at[Mark.HEADER_END.value]], digest, work.scratch)
    if not is_digest_at(words, at[Mark.LEDGER_HASH.value], digest):
        return Fault.HEADER_HASH
    return Fault.CLOSE_TIME if read(words, at[Mark.CLOSE_TIME.value]) else Fault.NONE


@inlined
def _end_ledger(work: Workspace, state: Any) -> Fault:
    if state.envelopes and state.tx_index and not state.paired:
        return Fault.NETWORK
    if state.paired != state.envelopes or state.tx_index != state.envelopes_read:
        return Fault.UNPAIRED
    if not state.ledgers_read:
        state.first_read = state.ledger
    if state.ledger != state.first_read + state.ledgers_read:
        return Fault.BATCH
    state.ledgers_read += 1
    if state.first <= state.ledger <= state.last:
        _write_ledger(work, state)
    else:
        _drop_rows_of_ledger(state)
    return Fault.NONE


@inlined
def _write_ledger(work: Workspace, state: Any) -> None:
    row = work.ledgers[state.ledgers]
    state.ledgers += 1
    row.ledger, row.ledger_close_time = state.ledger, state.close_time
    row.hash_bytes = hash_at(work.at[Mark.LEDGER_HASH.value])
    row.previous_hash_bytes = hash_at(work.at[Mark.PREVIOUS_HASH.value])
    row.protocol = read(work.words, work.at[Mark.PROTOCOL.value])
    row.transaction_count, row.lacks_asset_events = state.tx_index, state.lacks_asset_events
    row.event_count, state.kept_events = state.soroban_events - state.kept_events, state.soroban_events
    row.call_count, state.kept_calls = state.contract_calls - state.kept_calls, state.contract_calls
    row.version_count, state.kept_versions = state.contract_versions - state.kept_versions, state.contract_versions
    row.storage_count, state.kept_storage = state.contract_storage - state.kept_storage, state.contract_storage
    state.kept_later_topics = state.later_topics


@inlined
def _drop_rows_of_ledger(state: Any) -> None:
    state.soroban_events, state.later_topics = state.kept_events, state.kept_later_topics
    state.contract_calls, state.contract_versions = state.kept_calls, state.kept_versions
    state.contract_storage = state.kept_storage


@inlined
def _check_batch(work: Workspace, state: Any) -> Fault:
    if work.at[Mark.BATCH_LAST.value] <= 0:
        return Fault.NONE
    first, last = read(work.words, work.at[Mark.BATCH_FIRST.value]), read(work.words, work.at[Mark.BATCH_LAST.value])
    is_as_named = state.ledgers_read > 0 and first == state.first_read and last == state.ledger
    return Fault.NONE if is_as_named else Fault.BATCH
