"""SHA-256 (FIPS 180-4) for kernels, which cannot call hashlib. Messages are whole words, as all XDR is."""

import math
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import SIZE_MASK, Words, inlined, read, routine, swapped

_PRIMES = [n for n in range(2, 312) if all(n % divisor for divisor in range(2, n))]
_INITIAL = np.array([int(math.sqrt(prime) % 1 * 2**32) for prime in _PRIMES[:8]], np.uint32)
_ROUNDS = np.array([int(math.cbrt(prime) % 1 * 2**32) for prime in _PRIMES], np.uint32)

DIGEST_WORDS = 8
SCRATCH_WORDS = 96

Messages = NDArray[np.int64]

_HAS_SHA_INSTRUCTIONS = "+sha" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@routine
def sha256(prefixes: Words, words: Words, messages: Messages, digests: Words, scratch: Words) -> None:
    """Writes each message's hash to its row of `digests`, in wire order. A message is a span of each of two arrays.

    Two are hashed side by side, since each step of one must wait for the step before. The last may be both.
    """
    count = len(messages)
    for row in range(count):
        for index in range(DIGEST_WORDS):
            digests[row, index] = _INITIAL[index]
    one, other, due, one_at, other_at = 0, min(1, count - 1), 2, 0, 0
    while one < count:
        one_block, ends_one = _block(prefixes, words, messages[one], one_at, scratch[:16])
        other_block, ends_other = _block(prefixes, words, messages[other], other_at, scratch[16:32])
        _compress(digests[one], one_block, digests[other], other_block, scratch)
        one_at, other_at = one_at + 16, other_at + 16
        if ends_one:
            one, one_at, due = due, 0, due + 1
        if ends_other:
            other, other_at, due = due, 0, due + 1
        if one >= count:
            one, one_at = other, other_at
        elif other >= count:
            other, other_at = one, one_at
    for row in range(count):
        for index in range(DIGEST_WORDS):
            digests[row, index] = swapped(digests[row, index])


@inlined
def _block(prefixes: Words, words: Words, message: Messages, at: int, padded: Words) -> tuple[Words, bool]:
    """The 16 words from `at` on, and whether they are the last. A prefix is shorter than one block."""
    prefix, before = message[0] >> 32, (message[0] & SIZE_MASK) >> 2
    start, size = (message[1] >> 32) - before, before + ((message[1] & SIZE_MASK) >> 2)
    if before <= at <= size - 16:
        return words[start + at : start + at + 16], False
    for index in range(16):
        place = at + index
        if place < size:
            padded[index] = prefixes[np.uint64(prefix + place)] if place < before else words[np.uint64(start + place)]
        else:
            padded[index] = swapped(1 << 31) if place == size else 0
    is_last = size < at + 14
    if is_last:
        padded[14], padded[15] = swapped(size >> 27), swapped(size << 5)
    return padded, is_last


@inlined
def _rotate(word: Any, by: int) -> Any:
    return np.uint32(word >> by | word << 32 - by)


@routine
def _compress_anywhere(one: Words, one_block: Words, other: Words, other_block: Words, scratch: Words) -> None:
    _compress_block(one, one_block, scratch[32:])
    if one.ctypes.data != other.ctypes.data:
        _compress_block(other, other_block, scratch[32:])


@routine
def _compress_block(state: Words, words: Words, block: Words) -> None:
    for index in range(16):
        block[index] = read(words, index)
    for index in range(16, 64):
        early, late = block[index - 15], block[index - 2]
        early = _rotate(early, 7) ^ _rotate(early, 18) ^ np.uint32(early >> 3)
        late = _rotate(late, 17) ^ _rotate(late, 19) ^ np.uint32(late >> 10)
        block[index] = block[index - 16] + early + block[index - 7] + late
    a, b, c, d, e, f, g, h = state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
    for index in range(64):
        first = (
            h + (_rotate(e, 6) ^ _rotate(e, 11) ^ _rotate(e, 25)) + (g ^ e & (f ^ g)) + _ROUNDS[index] + block[index]
        )
        second = (_rotate(a, 2) ^ _rotate(a, 13) ^ _rotate(a, 22)) + (a & b | c & (a | b))
        a, b, c, d, e, f, g, h = np.uint32(first + second), a, b, c, np.uint32(d + first), e, f, g
    for index, word in enumerate((a, b, c, d, e, f, g, h)):
        state[index] += word


@intrinsic  # type: ignore[untyped-decorator]
def _compress_on_x86(_context: Any, one: Any, one_block: Any, other: Any, other_block: Any, scratch: Any) -> Any:
    """The same with the processor's own instructions, which take four words at a time and are four times as fast."""
    word = ir.IntType(32)
    four = ir.VectorType(word, 4)

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        def run(name: str, *operands: Any) -> Any:
            kind = ir.FunctionType(four, [four] * len(operands))
            return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.x86.sha256{name}"), operands)

        def pick(first: Any, second: Any, *places: int) -> Any:
            return code.shuffle_vector(first, second, ir.VectorType(word, len(places))(list(places)))

        def quarters(place: int, count: int) -> list[Any]:
            data = context.make_array(signature.args[place])(context, code, arguments[place]).data
            return [code.gep(code.bitcast(data, four.as_pointer()), [word(index)]) for index in range(count)]

        def steps(halves: list[Any], block: list[Any]) -> Iterator[None]:
            abcd, efgh = (code.load(half, align=4) for half in halves)
            before = abef, cdgh = pick(abcd, efgh, 5, 4, 1, 0), pick(abcd, efgh, 7, 6, 3, 2)
            words = [code.call(swap, [code.load(each, align=4)]) for each in block]
            for step, constants in enumerate(_ROUNDS.reshape(16, 4).tolist()):
                if step == len(words):
                    mixed = code.add(run("msg1", words[-4], words[-3]), pick(words[-2], words[-1], 1, 2, 3, 4))
                    words.append(run("msg2", mixed, words[-1]))
                total = code.add(words[step], four(constants))
                cdgh = run("rnds2", cdgh, abef, total)
                abef = run("rnds2", abef, cdgh, pick(total, total, 2, 3, 0, 0))
                yield
            abef, cdgh = code.add(abef, before[0]), code.add(cdgh, before[1])
            code.store(pick(abef, cdgh, 3, 2, 7, 6), halves[0], align=4)
            code.store(pick(abef, cdgh, 1, 0, 5, 4), halves[1], align=4)

        swap = cgutils.get_or_insert_function(code.module, ir.FunctionType(four, [four]), "llvm.bswap.v4i32")
        # The two blocks' instructions are written in turns.
        list(zip(*(steps(quarters(place, 2), quarters(place + 1, 4)) for place in (0, 2)), strict=True))

    return numba.void(one, one_block, other, other_block, scratch), generate


_compress = _compress_on_x86 if _HAS_SHA_INSTRUCTIONS else _compress_anywhere
