"""Runs a program over XDR, checking all of it, and reports where the marked parts lie."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.faults import MAX_DEPTH, Fault
from sidx_decoders.stellar.ledger.kernel import Words, kernel, read, widened
from sidx_decoders.stellar.ledger.program import SKIP_SHIFT, STEP_MASK, Op

MARK_BITS = 8
MARK_MASK = (1 << MARK_BITS) - 1
# Each level of nesting holds its return edge and the counts of the arrays open in it.
STACK_SIZE = 8 * MAX_DEPTH


@kernel
def walk(
    words: Words,
    steps: Any,
    arms: NDArray[np.uint32],
    edge: int,
    stack: NDArray[np.int64],
    marks: NDArray[np.int64],
    counts: NDArray[np.int64],
) -> tuple[Fault, int]:
    """Fills `marks` with positions and their marks, and `counts` by mark. Returns a fault and where it lies.

    This is the hot loop, and it is one function so that its state stays in registers.
    """
    at = top = depth = found = remaining = 0
    end = len(words)
    while True:
        at += edge >> SKIP_SHIFT
        step = steps[edge & STEP_MASK]
        op, edge = step.op, widened(step.next)
        if at >= end and (at > end or op <= Op.ARRAY):
            return Fault.TRUNCATED, end
        if op == Op.SWITCH:
            arm = np.uint32(read(words, at) - step.low)
            # A branch that the processor predicts lets it run ahead; a lookup makes it wait for the word.
            if arm:
                if arm >= step.size:
                    return Fault.UNKNOWN_CASE, at
                edge = widened(arms[step.other + arm])
            at += 1
        elif op == Op.OPAQUE:
            size = read(words, at)
            if size > step.size:
                return Fault.TOO_LONG, at
            at += 1 + ((size + 3) >> 2)
            if at <= end and read(words, at - 1) & ((1 << 8 * (-size & 3)) - 1):
                return Fault.PADDING, at - 1
        elif op == Op.ARRAY:
            size = read(words, at)
            if size > step.size:
                return Fault.TOO_LONG, at
            if size:
                if top == STACK_SIZE:
                    return Fault.TOO_DEEP, at
                stack[np.uint64(top)] = remaining
                top, remaining, edge = top + 1, size, widened(step.other)
            at += 1
        elif op == Op.REPEAT:
            remaining -= 1
            if remaining:
                edge = widened(step.other)
            else:
                top -= 1
                remaining = stack[np.uint64(top)]
        elif op == Op.MARK:
            if found == len(marks):
                return Fault.MORE_MARKS, at
            marks[np.uint64(found)] = at << MARK_BITS | step.other
            counts[step.other] += 1
            found += 1
        elif op == Op.CALL:
            if depth == MAX_DEPTH or top == STACK_SIZE:
                return Fault.TOO_DEEP, at
            stack[np.uint64(top)] = edge
            top, depth, edge = top + 1, depth + 1, widened(step.other)
        elif op == Op.RETURN:
            top, depth = top - 1, depth - 1
            edge = stack[np.uint64(top)]
        elif op == Op.STOP:
            return (Fault.NONE if at == end else Fault.TRAILING), at
        else:
            return Fault.UNKNOWN_CASE, at - 1
