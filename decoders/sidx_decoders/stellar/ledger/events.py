"""Writes events, numbered as RPC numbers them from version 23 on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import SIZE_MASK, inlined, span
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.tables import OWN_TOPIC_COLUMNS
from sidx_decoders.stellar.ledger.transactions import arguments_of
from sidx_decoders.stellar.ledger.walker import MARK_BITS
from sidx_decoders.stellar.ledger.workspace import Workspace, contract_of_part, in_part, set_position

AFTER_LAST_OPERATION = 2**12 - 1
AFTER_LAST_TRANSACTION = 2**20 - 1


@inlined
def end_event(work: Workspace, state: Any, end_mark: int, bounds: NDArray[np.int64]) -> None:
    """`bounds` are the marks of each topic, of the body, and of the event's end."""
    is_fee = end_mark == Mark.FEE_EVENT_END
    tx_index, op_index, event_index = _number_fee(work.at, state) if is_fee else _number(state, end_mark)
    state.awaits_fee_event &= not is_fee
    # System events tell which code ran, so like the versions they are kept whatever the datasets.
    is_kept = state.keeps_operation_events or (state.successful and in_part(work.at, Mark.SYSTEM))
    if in_part(work.at, Mark.DIAGNOSTIC) or not (state.fees if is_fee else is_kept):
        return
    row = work.soroban_events[state.soroban_events]
    state.soroban_events += 1
    set_position(row, state, contract_of_part(work.at))
    row.tx_index, row.op_index, row.event_index = tx_index, op_index, event_index
    row.is_system = in_part(work.at, Mark.SYSTEM)
    row.op_args_xdr = 0 if is_fee else arguments_of(work.invocations, state, op_index)
    row.has_op_args_xdr = row.op_args_xdr != 0
    _write_values(row, work.later_topics, state, bounds)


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
    for topic in range(OWN_TOPIC_COLUMNS, count):
        later_topics[state.later_topics].byte_count = _values(bounds, topic, topic + 1) & SIZE_MASK
        state.later_topics += 1


@inlined
def _values(bounds: NDArray[np.int64], first: int, end: int) -> int:
    return span(bounds[first] >> MARK_BITS, bounds[end] >> MARK_BITS) if first < end else 0
