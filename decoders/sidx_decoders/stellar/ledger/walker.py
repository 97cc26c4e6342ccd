"""Walks over XDR, checking all of it, and reports where the marked parts lie.

This is the hot loop, so a program's steps become machine code, by way of LLVM's builder. Each place in a type then has
branches of its own, which the processor learns to predict. Python source for numba would take minutes to compile.
"""

from collections.abc import Hashable
from enum import IntEnum
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import LITTLE_ENDIAN, Words, kernel
from sidx_decoders.stellar.ledger.marks import FIRST_OPTIONAL, LEDGER_RULES, Rules
from sidx_decoders.stellar.ledger.program import Nested, Opaque, Program, Repeat, Report, Skip, Step, Steps, Switch
from sidx_decoders.stellar.ledger.schema import stellar_schema

MAX_DEPTH = 512
MARK_BITS = 8
MARK_MASK = (1 << MARK_BITS) - 1

Root = IntEnum("Root", "LedgerCloseMetaBatch LedgerCloseMeta SCVal")
Fault = IntEnum(
    "Fault",
    "NONE MORE_MARKS MORE_ROOM TRUNCATED TRAILING UNKNOWN_CASE TOO_LONG PADDING TOO_DEEP "
    "HEADER_HASH CLOSE_TIME NETWORK UNPAIRED BATCH",
    start=0,
)

_WORD, _NUMBER = ir.IntType(32), ir.IntType(64)
# The words, their count, the marks, their room, the count of those found (then the optional marks that are
# wanted), the depth and the position.
# It returns the position after its steps, or a negative number that holds a fault and where it lies.
_ROUTINE = ir.FunctionType(
    _NUMBER, [_WORD.as_pointer(), _NUMBER, _NUMBER.as_pointer(), _NUMBER, _NUMBER.as_pointer(), _NUMBER, _NUMBER]
)


@kernel
def walk(words: Words, root: int, marks: NDArray[np.int64], counts: NDArray[np.int64], wanted: int) -> tuple[int, int]:
    """Fills `marks` with positions and their marks, and `counts` by mark. Returns a fault and where it lies, or else
    the count of all marks. `wanted` has a bit for each optional mark.
    """
    at, found = _run(root, words.ctypes.data, len(words), marks.ctypes.data, len(marks), wanted)
    if at < 0:
        return -at & MARK_MASK, -at >> MARK_BITS
    if at != len(words):
        return (Fault.TRAILING.value if at < len(words) else Fault.TRUNCATED.value), at
    counts[:] = 0
    for mark in marks[:found]:
        counts[np.uint64(mark & MARK_MASK)] += 1
    return Fault.NONE.value, found


def walker(roots: type[IntEnum], rules: Rules, first_optional: int = MARK_MASK + 1) -> Any:
    """The function that a kernel calls to walk one of the types that `roots` names. It gives the end and a count."""

    @intrinsic  # type: ignore[untyped-decorator]
    def run(_context: Any, root: Any, words: Any, end: Any, marks: Any, room: Any, _wanted: Any) -> Any:
        return numba.types.UniTuple(numba.int64, 2)(root, words, end, marks, room, numba.int64), generate

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        program = Program(stellar_schema())
        by_root = {each: program.steps(each.name, rules) for each in roots}
        program.require_use_of(rules)
        routines, (root, words, end, marks, room, wanted) = _Routines(code.module, program, first_optional), arguments
        at, found = cgutils.alloca_once_value(code, _NUMBER(0)), cgutils.alloca_once(code, _NUMBER, 2)
        code.store(_NUMBER(0), found)
        code.store(wanted, code.gep(found, [_NUMBER(1)]))
        shared = [code.inttoptr(words, _ROUTINE.args[0]), end, code.inttoptr(marks, _ROUTINE.args[2]), room, found]
        for each, steps in by_root.items():
            with code.if_then(code.icmp_signed("==", root, _NUMBER(each.value))):
                code.store(code.call(routines[steps], [*shared, _NUMBER(0), _NUMBER(0)]), at)
        return context.make_tuple(code, signature.return_type, [code.load(at), code.load(found)])

    return run


_run = walker(Root, LEDGER_RULES, FIRST_OPTIONAL)


class _Routines(dict[Hashable, Any]):
    """A function for each switch, loop and root, made when it is first called. LLVM inlines those that it pays to."""

    def __init__(self, module: Any, program: Program, first_optional: int) -> None:
        self._module, self.program, self.first_optional = module, program, first_optional

    def __missing__(self, part: Any) -> Any:
        function = self[part] = ir.Function(self._module, _ROUTINE, f"walk.{len(self)}")
        function.linkage = "internal"
        _Body(self, function).write(part)
        return function


class _Body:
    """Writes one function. Each method takes the position before a step, and returns the one after it."""

    def __init__(self, routines: _Routines, function: Any) -> None:
        self._routines, self._code = routines, ir.IRBuilder(function.append_basic_block())
        *self._shared, self._depth, self._start = function.args
        self._words, self._end, self._marks, self._room, self._found = self._shared

    def write(self, part: Steps | Switch | Repeat) -> None:
        match part:
            case Switch():
                self._switch(part, self._start)
            case Repeat():
                self._repeat(part, self._start)
            case _:
                self._code.ret(self._steps(part, self._start))

    def _steps(self, steps: Steps, at: Any) -> Any:
        for step in steps:
            at = self._step(step, at)
        return at

    def _step(self, step: Step, at: Any) -> Any:
        match step:
            case Skip(words):
                return self._plus(at, words)
            case Report(mark):
                return self._report(mark, at)
            case Opaque(limit):
                return self._opaque(limit, at)
            case Nested(name):
                self._refuse_if(self._depth, "==", _NUMBER(MAX_DEPTH), Fault.TOO_DEEP, at)
                return self._call(self._routines.program.steps(name), at, self._plus(self._depth, 1))
            case _:
                return self._call(step, at, self._depth)

    def _call(self, part: Hashable, at: Any, depth: Any) -> Any:
        at = self._code.call(self._routines[part], [*self._shared, depth, at])
        with self._code.if_then(self._code.icmp_signed("<", at, _NUMBER(0)), likely=False):
            self._code.ret(at)
        return at

    def _report(self, mark: int, at: Any) -> Any:
        code, bit = self._code, mark - self._routines.first_optional
        is_wanted = cgutils.true_bit
        if bit >= 0:
            wanted = code.and_(code.load(code.gep(self._found, [_NUMBER(1)])), _NUMBER(1 << bit))
            is_wanted = code.icmp_unsigned("!=", wanted, _NUMBER(0))
        with code.if_then(is_wanted):
            self._refuse_if(found := code.load(self._found), "==", self._room, Fault.MORE_MARKS, at)
            code.store(self._tagged(at, mark), code.gep(self._marks, [found]))
            code.store(self._plus(found, 1), self._found)
        return at

    def _opaque(self, limit: int, at: Any) -> Any:
        code, size = self._code, self._size(limit, at)
        last = code.add(at, code.lshr(self._plus(size, 3), _NUMBER(2)))
        padding_bits = code.shl(code.and_(code.neg(size), _NUMBER(3)), _NUMBER(3))
        padding = code.and_(self._read(last), self._plus(code.shl(_NUMBER(1), padding_bits), -1))
        self._refuse_if(padding, "!=", _NUMBER(0), Fault.PADDING, last)
        return self._plus(last, 1)

    def _switch(self, step: Switch, at: Any) -> None:
        code = self._code
        switch = code.switch(self._read(at), unknown := code.append_basic_block())
        blocks = {steps: code.append_basic_block() for steps in dict.fromkeys(steps for _, steps in step.arms)}
        for value, steps in step.arms:
            switch.add_case(_NUMBER(value % 2**32), blocks[steps])
        for steps, block in blocks.items():
            code.position_at_end(block)
            code.ret(self._steps(steps, self._plus(at, 1)))
        code.position_at_end(unknown)
        self._refuse(Fault.UNKNOWN_CASE, at)

    def _repeat(self, step: Repeat, at: Any) -> None:
        code, count = self._code, self._size(step.limit, at)
        position = cgutils.alloca_once_value(code, self._plus(at, 1))
        with cgutils.for_range(code, count):
            # An item of fixed size reads nothing, so a false count would otherwise be run to its end.
            self._refuse_if(at := code.load(position), ">=", self._end, Fault.TRUNCATED, at)
            code.store(self._steps(step.item, at), position)
        code.ret(code.load(position))

    def _size(self, limit: int, at: Any) -> Any:
        self._refuse_if(size := self._read(at), ">", _NUMBER(limit), Fault.TOO_LONG, at)
        return size

    def _read(self, at: Any) -> Any:
        """The only access to the input, and never one past its end."""
        self._refuse_if(at, ">=", self._end, Fault.TRUNCATED, self._end)
        word = self._code.load(self._code.gep(self._words, [at]))
        return self._code.zext(self._code.bswap(word) if LITTLE_ENDIAN else word, _NUMBER)

    def _refuse_if(self, left: Any, comparison: str, right: Any, fault: Fault, at: Any) -> None:
        with self._code.if_then(self._code.icmp_unsigned(comparison, left, right), likely=False):
            self._refuse(fault, at)

    def _refuse(self, fault: Fault, at: Any) -> None:
        self._code.ret(self._code.neg(self._tagged(at, fault)))

    def _tagged(self, at: Any, tag: int) -> Any:
        return self._code.or_(self._code.shl(at, _NUMBER(MARK_BITS)), _NUMBER(int(tag)))

    def _plus(self, value: Any, constant: int) -> Any:
        return self._code.add(value, _NUMBER(constant))
