"""SHA-256 (FIPS 180-4) for kernels, which cannot call hashlib. Messages are whole words, as all XDR is."""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from sidx_decoders.stellar.ledger.kernel import Words, inlined, read, routine, swapped

_PRIMES = [n for n in range(2, 312) if all(n % divisor for divisor in range(2, n))]
_INITIAL = np.array([int(math.sqrt(prime) % 1 * 2**32) for prime in _PRIMES[:8]], np.uint32)
_ROUNDS = np.array([int(math.cbrt(prime) % 1 * 2**32) for prime in _PRIMES], np.uint32)

DIGEST_WORDS = 8
SCRATCH_WORDS = 64

_HAS_SHA_INSTRUCTIONS = "+sha" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@routine
def sha256(prefix: Words, message: Words, digest: Words, block: Words) -> None:
    """Writes the hash of `prefix` and `message` to `digest`, all three in wire order. `block` is scratch space."""
    size = len(prefix) + len(message)
    padded = (size + 3 + 15) & ~15
    for index in range(DIGEST_WORDS):
        digest[index] = _INITIAL[index]
    for start in range(0, padded, 16):
        if len(prefix) <= start <= size - 16:
            for index in range(16):
                block[index] = read(message, start - len(prefix) + index)
        else:
            for index in range(16):
                block[index] = _padded_word(prefix, message, start + index, padded)
        _compress(digest, block)
    for index in range(DIGEST_WORDS):
        digest[index] = swapped(digest[index])


@inlined
def _padded_word(prefix: Words, message: Words, at: int, padded: int) -> Any:
    size = len(prefix) + len(message)
    if at < size:
        return read(prefix, at) if at < len(prefix) else read(message, at - len(prefix))
    return (at == size) << 31 if at < padded - 2 else size * 32 >> 32 * (padded - 1 - at)


@inlined
def _rotate(word: Any, by: int) -> Any:
    return np.uint32(word >> by | word << 32 - by)


@inlined
def _compress_anywhere(state: Words, block: Words) -> None:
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
def _compress_on_x86(_context: Any, state: Any, block: Any) -> Any:
    """The same with the processor's own instructions, which take four words at a time and are four times as fast."""
    word = ir.IntType(32)
    four, eight = ir.VectorType(word, 4), ir.VectorType(word, 8)

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        def run(name: str, *operands: Any) -> Any:
            kind = ir.FunctionType(four, [four] * len(operands))
            return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.x86.sha256{name}"), operands)

        def pick(first: Any, second: Any, *places: int) -> Any:
            return code.shuffle_vector(first, second, ir.VectorType(word, len(places))(list(places)))

        state, block = (context.make_array(signature.args[0])(context, code, array).data for array in arguments)
        state, block = code.bitcast(state, eight.as_pointer()), code.bitcast(block, four.as_pointer())
        before = code.load(state, align=4)
        abef, cdgh = pick(before, before, 5, 4, 1, 0), pick(before, before, 7, 6, 3, 2)
        words = [code.load(code.gep(block, [word(index)]), align=4) for index in range(4)]
        while len(words) < 16:
            mixed = code.add(run("msg1", words[-4], words[-3]), pick(words[-2], words[-1], 1, 2, 3, 4))
            words.append(run("msg2", mixed, words[-1]))
        for own, constants in zip(words, _ROUNDS.reshape(16, 4).tolist(), strict=True):
            total = code.add(own, four(constants))
            cdgh = run("rnds2", cdgh, abef, total)
            abef = run("rnds2", abef, cdgh, pick(total, total, 2, 3, 0, 0))
        code.store(code.add(before, pick(abef, cdgh, 3, 2, 7, 6, 1, 0, 5, 4)), state, align=4)

    return numba.void(state, block), generate


_compress = _compress_on_x86 if _HAS_SHA_INSTRUCTIONS else _compress_anywhere
