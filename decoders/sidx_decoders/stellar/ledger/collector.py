"""Turns the marks of one input into rows, and checks what only a whole ledger or batch can show."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import PREFIXED, SIZE_MASK, Words, inlined, read, routine, span
from sidx_decoders.stellar.ledger.marks import FIRST_OPTIONAL, Mark
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS, sha256
from sidx_decoders.stellar.ledger.storage import end_operation, note_entry
from sidx_decoders.stellar.ledger.tables import OWN_TOPIC_COLUMNS
from sidx_decoders.stellar.ledger.walker import MARK_BITS, MARK_MASK, Fault
from sidx_decoders.stellar.ledger.workspace import (
    BUCKETS,
    Workspace,
    add_to_index,
    between,
    clear_index,
    contract_of_part,
    hash_at,
    in_part,
    opaque_at,
    set_position,
)

# Hashed whatever they hold, to prove the network. With two, one damaged envelope is not taken for another network.
_PROOF_ENVELOPES = 2

AFTER_LAST_OPERATION = 2**12 - 1
AFTER_LAST_TRANSACTION = 2**20 - 1


@routine
def collect(work: Workspace) -> Fault:
    state, marks, first_value = work.state[0], work.marks, 0
    for index in range(len(marks)):
        mark, fault = marks[index] & MARK_MASK, Fault.NONE
        if mark >= FIRST_OPTIONAL:
            continue
        work.at[mark] = marks[index] >> MARK_BITS
        if mark < Mark.TOPIC or mark > Mark.BODY:
            if Mark.SOROBAN_EVENT_END <= mark <= Mark.FEE_EVENT_END:
                _end_event(work, state, mark, marks[first_value : index + 1])
            first_value = index + 1
        if mark == Mark.OPERATION_END:
            end_operation(work, state)
        elif Mark.STATE_END <= mark <= Mark.REMOVED_END:
            note_entry(work, state, mark)
        elif mark == Mark.ENVELOPE:
            state.op_index, state.first_mark = -1, index
        elif mark == Mark.TRANSACTION:
            state.first_mark = index
        elif mark == Mark.ENVELOPE_OPERATION:
            state.op_index += 1
        elif mark == Mark.CALL_END:
            _note_invocation(work, state)
        elif mark == Mark.ENVELOPE_END:
            _end_envelope(work, state, index)
        elif mark == Mark.META:
            _begin_transaction(work, state, _has_soroban_meta(marks, index))
            _note_applied(work.applied[state.applied], state, index)
        elif mark == Mark.META_END:
            _end_transaction(work, state, index)
        elif mark == Mark.HEADER_END:
            fault = _begin_ledger(work, state)
        elif mark == Mark.LEDGER_END:
            fault = _end_ledger(work, state, index)
        if fault != Fault.NONE:
            return fault
    return _check_batch(work, state)


@inlined
def _has_soroban_meta(marks: NDArray[np.int64], index: int) -> bool:
    """Looks ahead for it, since it follows the events that it tells from classic ones."""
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
    state.envelopes_read = state.envelopes = state.paired = 0
    clear_index(work.envelope_index)
    clear_index(work.sighting_index)
    work.messages[0, 0], work.messages[0, 1] = 0, between(at, Mark.HEADER, Mark.HEADER_END)
    sha256(work.signed_prefix, words, work.messages[:1], work.digests, work.scratch)
    if not _is_digest_at(words, at[Mark.LEDGER_HASH.value], work.digests[0]):
        return Fault.HEADER_HASH
    return Fault.CLOSE_TIME if read(words, at[Mark.CLOSE_TIME.value]) else Fault.NONE


@inlined
def _end_ledger(work: Workspace, state: Any, last_mark: int) -> Fault:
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
        frame = work.frames[state.ledgers]
        frame.first, frame.end, frame.last_mark = state.kept_applied, state.applied, last_mark
        state.kept_applied = state.applied
        _write_ledger(work, state)
    else:
        _drop_rows_of_ledger(state)
    return Fault.NONE


@inlined
def _write_ledger(work: Workspace, state: Any) -> None:
    row = work.rows.ledgers[state.ledgers]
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
    state.kept_later_topics = state.later_topic_sizes


@inlined
def _drop_rows_of_ledger(state: Any) -> None:
    state.soroban_events, state.later_topic_sizes = state.kept_events, state.kept_later_topics
    state.contract_calls, state.contract_versions = state.kept_calls, state.kept_versions
    state.contract_storage, state.applied = state.kept_storage, state.kept_applied


@inlined
def _check_batch(work: Workspace, state: Any) -> Fault:
    if work.at[Mark.BATCH_LAST.value] <= 0:
        return Fault.NONE
    first, last = read(work.words, work.at[Mark.BATCH_FIRST.value]), read(work.words, work.at[Mark.BATCH_LAST.value])
    is_as_named = state.ledgers_read > 0 and first == state.first_read and last == state.ledger
    return Fault.NONE if is_as_named else Fault.BATCH


@inlined
def _note_invocation(work: Workspace, state: Any) -> None:
    invocation = work.invocations[state.invocations]
    invocation.op_index = state.op_index
    invocation.contract = contract_of_part(work.at)
    invocation.function = opaque_at(work.words, work.at[Mark.FUNCTION.value])
    invocation.arguments = between(work.at, Mark.ARGUMENTS, Mark.CALL_END) | PREFIXED
    state.invocations += 1


@inlined
def _end_envelope(work: Workspace, state: Any, last_mark: int) -> None:
    """Notes an envelope, to pair it with its result later: a ledger lists the two in different orders."""
    state.envelopes_read += 1
    if state.invocations == state.first_invocation and state.envelopes_read > _PROOF_ENVELOPES and not state.pairs_all:
        return
    # The envelope's own tag is the tag that is signed. That of the oldest kind, zero, is signed as its source's type.
    is_old = work.at[Mark.OLD_ENVELOPE.value] > work.at[Mark.ENVELOPE.value]
    message, envelope = work.messages[state.envelopes], work.envelopes[state.envelopes]
    message[0], message[1] = span(0, DIGEST_WORDS + is_old), between(work.at, Mark.ENVELOPE, Mark.SIGNED_END)
    envelope.first_invocation = state.first_invocation
    envelope.invocations_end = state.first_invocation = state.invocations
    envelope.paired, envelope.first_mark, envelope.last_mark = False, state.first_mark, last_mark
    state.envelopes += 1


@inlined
def _index_envelopes(work: Workspace, state: Any) -> None:
    sha256(work.signed_prefix, work.words, work.messages[: state.envelopes], work.digests, work.scratch)
    for envelope in range(state.envelopes):
        add_to_index(work.envelope_index, read(work.digests[envelope], 0), envelope)


@inlined
def _is_digest_at(words: Words, position: int, digest: Words) -> bool:
    difference = 0
    for offset in range(DIGEST_WORDS):
        difference |= read(words, position + offset) ^ read(digest, offset)
    return difference == 0


@inlined
def _begin_transaction(work: Workspace, state: Any, is_soroban: bool) -> None:
    if not state.tx_index:
        _index_envelopes(work, state)
    position = work.at[Mark.TRANSACTION.value]
    state.tx_hash = hash_at(position)
    state.tx_index += 1
    state.successful = work.at[Mark.SUCCESS.value] > position
    fee = work.at[Mark.FEE_CHARGED.value]
    state.awaits_fee_event = (read(work.words, fee) | read(work.words, fee + 1)) != 0
    _pair(work, state, position)
    is_soroban |= state.invocations_end > state.own_invocation
    state.keeps_operation_events = state.successful and (state.soroban if is_soroban else state.classic)
    if state.calls:
        _write_calls(work, state)
    state.op_index = state.event_index = state.after_transaction_index = 0


@inlined
def _note_applied(tx: Any, state: Any, meta_mark: int) -> None:
    tx.ledger_row, tx.ledger, tx.close_time = state.ledgers, state.ledger, state.close_time
    tx.tx_hash, tx.tx_index, tx.successful = state.tx_hash, state.tx_index, state.successful
    tx.own_invocation, tx.invocations_end = state.own_invocation, state.invocations_end
    tx.result, tx.meta = state.first_mark, meta_mark


@inlined
def _end_transaction(work: Workspace, state: Any, last_mark: int) -> None:
    """Notes meta without classic and fee events: it is older than V4, or its exporter had them turned off."""
    state.lacks_asset_events |= state.awaits_fee_event or work.at[Mark.UNIFIED_META.value] < work.at[Mark.META.value]
    work.applied[state.applied].meta_end = last_mark
    state.applied += 1


@inlined
def _pair(work: Workspace, state: Any, position: int) -> None:
    state.own_invocation = state.invocations_end = 0
    candidate = work.envelope_index[read(work.words, position) % BUCKETS]
    while candidate >= 0:
        envelope = work.envelopes[candidate]
        if not envelope.paired and _is_digest_at(work.words, position, work.digests[candidate]):
            envelope.paired = True
            state.paired += 1
            state.own_invocation, state.invocations_end = envelope.first_invocation, envelope.invocations_end
            tx = work.applied[state.applied]
            tx.envelope, tx.envelope_end = envelope.first_mark, envelope.last_mark
            return
        candidate = work.envelope_index[BUCKETS + candidate]


@inlined
def _write_calls(work: Workspace, state: Any) -> None:
    for index in range(state.own_invocation, state.invocations_end):
        invocation, row = work.invocations[index], work.rows.contract_calls[state.contract_calls]
        set_position(row, state, invocation.contract)
        row.op_index = invocation.op_index
        row.function = invocation.function
        row.args_xdr = invocation.arguments
        row.successful = state.successful
        state.contract_calls += 1


@inlined
def _arguments_of(invocations: Any, state: Any, op_index: int) -> Any:
    for index in range(state.own_invocation, state.invocations_end):
        if invocations[index].op_index == op_index:
            return invocations[index].arguments
    return 0


@inlined
def _end_event(work: Workspace, state: Any, end_mark: int, bounds: NDArray[np.int64]) -> None:
    """Writes an event, numbered as by RPC 23. `bounds` are the marks of each topic, of the body, and of its end."""
    is_fee = end_mark == Mark.FEE_EVENT_END
    tx_index, op_index, event_index = _number_fee(work.at, state) if is_fee else _number(state, end_mark)
    state.awaits_fee_event &= not is_fee
    # System events tell which code ran, so like the versions they are kept whatever the datasets.
    is_kept = state.keeps_operation_events or (state.successful and in_part(work.at, Mark.SYSTEM))
    if in_part(work.at, Mark.DIAGNOSTIC) or not (state.fees if is_fee else is_kept):
        return
    row = work.rows.soroban_events[state.soroban_events]
    state.soroban_events += 1
    set_position(row, state, contract_of_part(work.at))
    row.tx_index, row.op_index, row.event_index = tx_index, op_index, event_index
    row.is_system = in_part(work.at, Mark.SYSTEM)
    row.op_args_xdr = 0 if is_fee else _arguments_of(work.invocations, state, op_index)
    row.has_op_args_xdr = row.op_args_xdr != 0
    _write_values(row, work.rows.later_topic_sizes, state, bounds)


@inlined
def _number(state: Any, end_mark: int) -> tuple[int, int, int]:
    # Meta V3 lists the events of its only operation after that operation has ended.
    op_index = 0 if end_mark == Mark.SOROBAN_EVENT_END else state.op_index
    state.event_index += 1
    return state.tx_index, op_index, state.event_index - 1


@inlined
def _number_fee(at: NDArray[np.int64], state: Any) -> tuple[int, int, int]:
    if in_part(at, Mark.BEFORE_ALL):
        state.before_all_index += 1
        return 0, 0, state.before_all_index - 1
    if in_part(at, Mark.AFTER_TRANSACTION):
        state.after_transaction_index += 1
        return state.tx_index, AFTER_LAST_OPERATION, state.after_transaction_index - 1
    state.after_all_index += 1
    return AFTER_LAST_TRANSACTION, 0, state.after_all_index - 1


@inlined
def _write_values(row: Any, later_topics: Any, state: Any, bounds: NDArray[np.int64]) -> None:
    count = row.topic_count = len(bounds) - 2
    row.topic_0_xdr = _values(bounds, 0, min(1, count))
    row.topic_1_xdr = _values(bounds, 1, min(2, count))
    row.topic_2_xdr = _values(bounds, 2, min(3, count))
    row.topic_3_xdr = _values(bounds, 3, min(4, count))
    row.later_topics_xdr = _values(bounds, OWN_TOPIC_COLUMNS, count)
    row.body_xdr = _values(bounds, count, count + 1)
    row.later_topic_sizes = max(count - OWN_TOPIC_COLUMNS, 0)
    for topic in range(OWN_TOPIC_COLUMNS, count):
        later_topics[state.later_topic_sizes].item = _values(bounds, topic, topic + 1) & SIZE_MASK
        state.later_topic_sizes += 1


@inlined
def _values(bounds: NDArray[np.int64], first: int, end: int) -> int:
    return span(bounds[first] >> MARK_BITS, bounds[end] >> MARK_BITS) if first < end else 0
