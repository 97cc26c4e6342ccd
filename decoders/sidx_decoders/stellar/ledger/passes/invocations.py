"""A row for each call at any depth, from the diagnostics that the host writes as a call begins, returns or fails.

Only the host can write a diagnostic's topics: a contract's own events have another type, and its logs the topic `log`.
A failed call has no end, but each diagnostic names the contract that was running, and so shows which calls are over.
"""

from typing import Any

import numpy as np

from sidx_decoders.stellar.ledger.kernel import LONE, PREFIXED, Words, inlined, read, routine, same, span
from sidx_decoders.stellar.ledger.marks import Mark
from sidx_decoders.stellar.ledger.passes.common import Marks, Pass, kind_of, place_of, set_transaction
from sidx_decoders.stellar.ledger.schema import stellar_schema
from sidx_decoders.stellar.ledger.sha256 import DIGEST_WORDS
from sidx_decoders.stellar.ledger.workspace import Workspace, hash_at, opaque_at

_VOID, _ERROR, _BYTES, _SYMBOL, _VEC, _DIAGNOSTIC = map(
    stellar_schema().value, ("SCV_VOID", "SCV_ERROR", "SCV_BYTES", "SCV_SYMBOL", "SCV_VEC", "DIAGNOSTIC")
)


def _symbol(text: bytes) -> Marks:
    return np.array([_SYMBOL, len(text), *np.frombuffer(text + bytes(-len(text) % 4), ">u4")], np.int64)


_CALL, _RETURN = _symbol(b"fn_call"), _symbol(b"fn_return")


@routine
def fill(work: Workspace) -> None:
    words, marks, state, rows = work.words, work.marks, work.state[0], work.rows.contract_invocations
    count = item_count = 0
    stack, owners, indexes = work.for_passes[0::3], work.for_passes[1::3], work.for_passes[2::3]
    for number in range(state.applied):
        tx, first = work.applied[number], count
        own = work.invocations[tx.own_invocation : tx.invocations_end]
        is_traced, events = kind_of(marks, tx.meta_end - 1) == Mark.STEP_END, 0
        if is_traced:
            count, events = _follow(words, marks, tx, own, rows, first, stack, owners, indexes)
        for row in range(first, count):
            for event in range(events):
                if owners[event] == row:
                    work.rows.event_indexes[item_count].item = indexes[event]
                    rows[row].event_indexes += 1
                    item_count += 1
        ledger = work.rows.ledgers[tx.ledger_row]
        ledger.invocation_count += count - first
        ledger.lacks_invocations |= not is_traced and _may_have_called(marks, tx)
    state.contract_invocations, state.event_indexes = count, item_count


@inlined
def _may_have_called(marks: Marks, tx: Any) -> bool:
    """Whether the host ran a call, or a creation, which may have a constructor."""
    may_call, ran = tx.invocations_end > tx.own_invocation, False
    for index in range(tx.envelope, tx.envelope_end):
        may_call |= kind_of(marks, index) == Mark.CREATION
    for index in range(tx.result, tx.meta if may_call else 0):
        ran |= kind_of(marks, index) == Mark.HOST_RAN
    return ran


@inlined
def _follow(
    words: Words, marks: Marks, tx: Any, own: Any, rows: Any, first: int, stack: Marks, owners: Marks, indexes: Marks
) -> tuple[int, int]:
    """Writes a transaction's calls, and notes the row and the index of each event that lasted.

    Returns the count of rows, and that of those events. `own` are the calls that the envelope names.
    """
    count, depth, events, begun = first, 0, 0, 0
    op_index, op_first, cursor, event_index = 0, first, tx.meta, 0
    for index in range(tx.meta, tx.meta_end):
        if kind_of(marks, index) != Mark.STEP:
            continue
        has_emitter = kind_of(marks, index + 1) == Mark.EMITTER
        emitter = hash_at(place_of(marks, index + 1)) if has_emitter else 0
        topics = data = index + 2 + has_emitter
        while kind_of(marks, data) == Mark.STEP_TOPIC:
            data += 1
        lasts = tx.successful and read(words, place_of(marks, index))
        value, name = span(place_of(marks, data), place_of(marks, data + 1)), place_of(marks, topics)
        second = place_of(marks, topics + 1)
        # How many calls are open up to that of the emitter.
        level = depth
        while level and not same(words, rows[stack[level - 1]].contract_id, emitter):
            level -= 1
        if read(words, place_of(marks, topics - 1)) != _DIAGNOSTIC:
            if lasts and level:
                cursor, event_index, found = _find_event(words, marks, tx, cursor, event_index, emitter, value)
                owners[events], indexes[events] = stack[level - 1], event_index - 1
                events += found
        elif data - topics == 3 and _is_call(words, name, second, place_of(marks, topics + 2)):
            row, depth = rows[count], level if level or not emitter else depth
            function = opaque_at(words, place_of(marks, topics + 2) + 1)
            _begin(row, tx, hash_at(second + 2), function, _arguments(words, value, place_of(marks, index)))
            if not emitter and begun < len(own) and _is_own(words, row, own[begun]):
                op_first = op_first if op_index == own[begun].op_index else count
                row.args_xdr, row.successful, op_index = own[begun].arguments, tx.successful, own[begun].op_index
                begun += 1
            row.op_index, row.invocation_index, row.caller, row.depth = op_index, count - op_first, emitter, depth
            if level:
                rows[stack[level - 1]].error = 0  # It goes on, and so has caught any earlier one.
            stack[depth] = count
            count, depth = count + 1, depth + 1
        elif data - topics == 2 and level and _is_symbol(words, name, _RETURN):
            depth = level - 1
            row = rows[stack[depth]]
            row.result_xdr, row.error, row.successful = value, 0, lasts
        elif data - topics == 2 and read(words, second) == _ERROR and (level or not emitter):
            # A call's own last error is the nearest to the cause. One that has none gets that of its caller.
            for place in range(max(level - 1, 0), depth):
                if place < level or not rows[stack[place]].error:
                    rows[stack[place]].error = span(second + 1, second + 3)
    # Diagnostics have a budget, which a contract can use up. That must not cost the ledger its other calls.
    for index in range(begun, len(own) if tx.successful else 0):
        call, row = own[index], rows[count]
        _begin(row, tx, call.contract, call.function, call.arguments)
        row.op_index, row.invocation_index = call.op_index, count - op_first if call.op_index == op_index else 0
        row.caller, row.depth, row.successful = 0, 0, 1
        count += 1
    return count, events


@inlined
def _is_symbol(words: Words, at: int, symbol: Marks) -> bool:
    offset = 0
    while offset < len(symbol) and read(words, at + offset) == symbol[offset]:
        offset += 1
    return offset == len(symbol)


@inlined
def _is_call(words: Words, name: int, callee: int, function: int) -> Any:
    return (
        _is_symbol(words, name, _CALL)
        and read(words, callee) == _BYTES
        and read(words, callee + 1) == DIGEST_WORDS * 4
        and read(words, function) == _SYMBOL
    )


@inlined
def _is_own(words: Words, row: Any, call: Any) -> bool:
    return same(words, row.contract_id, call.contract) and same(words, row.function, call.function)


@inlined
def _begin(row: Any, tx: Any, callee: int, function: int, arguments: int) -> None:
    set_transaction(row, tx)
    row.contract_id, row.function, row.args_xdr = callee, function, arguments
    row.result_xdr = row.error = row.successful = row.event_indexes = 0


@inlined
def _arguments(words: Words, value: int, step: int) -> int:
    """As a Vec. The host writes Void for no argument, the bare value for one, and a Vec for more."""
    at = value >> 32
    if read(words, at) == _VOID:
        return span(step + 1, step + 2) | PREFIXED  # The event's extension point: a word that is 0.
    is_several = read(words, at) == _VEC and read(words, at + 1) and read(words, at + 2) > 1
    return value if is_several else value | PREFIXED | LONE


@inlined
def _find_event(
    words: Words, marks: Marks, tx: Any, cursor: int, passed: int, emitter: int, body: int
) -> tuple[int, int, bool]:
    """Moves on to the event that a diagnostic repeats. Its topics may have been rewritten, and others put before it."""
    count, contract = passed, 0
    for index in range(cursor, tx.meta_end):
        mark = kind_of(marks, index)
        if mark in (Mark.PART.value, Mark.CONTRACT.value):
            contract = hash_at(place_of(marks, index)) if mark == Mark.CONTRACT else 0
        elif mark == Mark.OPERATION_END:
            count = 0
        elif mark in (Mark.OPERATION_EVENT_END.value, Mark.SOROBAN_EVENT_END.value):
            count += 1
            its_body = span(place_of(marks, index - 1), place_of(marks, index))
            if same(words, contract, emitter) and same(words, its_body, body):
                return index + 1, count, True
    return cursor, passed, False


PASS = Pass(
    "contract_invocations",
    fill,
    marks=(
        *(Mark.CREATION, Mark.HOST_RAN),
        *(Mark.STEP, Mark.EMITTER, Mark.STEP_TYPE, Mark.STEP_TOPIC, Mark.STEP_DATA, Mark.STEP_END),
    ),
    most=(Mark.STEP, Mark.HOST_RAN, Mark.CALL_END),
    needs_envelopes=True,
)
