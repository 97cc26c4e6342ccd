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
SCRATCH_WORDS = 128

_HAS_SHA_INSTRUCTIONS = "+sha" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@routine
def sha256(prefix: Words, message: Words, digest: Words, scratch: Words) -> None:
    """Writes the hash of `prefix`, which is under 16 words, and `message` to `digest`, all three in wire order."""
    for index in range(DIGEST_WORDS):
        digest[index] = _INITIAL[index]
    size, held, start = len(prefix) + len(message), _append(scratch, 0, prefix), 0
    if held and size >= 16:
        start = 16 - held
        _append(scratch, held, message[:start])
        _compress(digest, scratch[:16], scratch)
        held = 0
    end = start + (len(message) - start & ~15)
    _compress(digest, message[start:end], scratch)
    held = _append(scratch, held, message[end:])
    padded = 16 if held < 14 else 32
    for index in range(held, padded):
        scratch[index] = 0
    scratch[held] = swapped(1 << 31)
    scratch[padded - 2], scratch[padded - 1] = swapped(size >> 27), swapped(size << 5)
    _compress(digest, scratch[:padded], scratch)
    for index in range(DIGEST_WORDS):
        digest[index] = swapped(digest[index])


@inlined
def _append(target: Words, count: int, words: Words) -> int:
    for index in range(len(words)):
        target[np.uint64(count + index)] = words[index]
    return count + len(words)


@inlined
def _rotate(word: Any, by: int) -> Any:
    return np.uint32(word >> by | word << 32 - by)


@routine
def _compress_anywhere(state: Words, blocks: Words, scratch: Words) -> None:
    block = scratch[64:]
    for start in range(0, len(blocks), 16):
        for index in range(16):
            block[index] = read(blocks, start + index)
        _compress_block(state, block)


@inlined
def _compress_block(state: Words, block: Words) -> None:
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
def _compress_on_x86(_context: Any, state: Any, blocks: Any, scratch: Any) -> Any:
    """The same with the processor's own instructions, which take four words at a time and are four times as fast."""
    word = ir.IntType(32)
    four = ir.VectorType(word, 4)

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        def run(name: str, *operands: Any) -> Any:
            kind = ir.FunctionType(four, [four] * len(operands))
            return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.x86.sha256{name}"), operands)

        def pick(first: Any, second: Any, *places: int) -> Any:
            return code.shuffle_vector(first, second, ir.VectorType(word, len(places))(list(places)))

        state, blocks, _ = (
            context.make_array(kind)(context, code, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        halves = [code.gep(code.bitcast(state.data, four.as_pointer()), [word(index)]) for index in range(2)]
        abcd, efgh = (code.load(half, align=4) for half in halves)
        sums = [cgutils.alloca_once_value(code, pick(abcd, efgh, *at)) for at in ((5, 4, 1, 0), (7, 6, 3, 2))]
        swap = cgutils.get_or_insert_function(code.module, ir.FunctionType(four, [four]), "llvm.bswap.v4i32")
        sixteen = blocks.nitems.type(16)
        with cgutils.for_range(code, code.udiv(blocks.nitems, sixteen)) as loop:
            block = code.bitcast(code.gep(blocks.data, [code.mul(loop.index, sixteen)]), four.as_pointer())
            words = [code.call(swap, [code.load(code.gep(block, [word(index)]), align=4)]) for index in range(4)]
            while len(words) < 16:
                mixed = code.add(run("msg1", words[-4], words[-3]), pick(words[-2], words[-1], 1, 2, 3, 4))
                words.append(run("msg2", mixed, words[-1]))
            abef, cdgh = map(code.load, sums)
            for own, constants in zip(words, _ROUNDS.reshape(16, 4).tolist(), strict=True):
                total = code.add(own, four(constants))
                cdgh = run("rnds2", cdgh, abef, total)
                abef = run("rnds2", abef, cdgh, pick(total, total, 2, 3, 0, 0))
            for place, value in zip(sums, (abef, cdgh), strict=True):
                code.store(code.add(code.load(place), value), place)
        abef, cdgh = map(code.load, sums)
        code.store(pick(abef, cdgh, 3, 2, 7, 6), halves[0], align=4)
        code.store(pick(abef, cdgh, 1, 0, 5, 4), halves[1], align=4)

    return numba.void(state, blocks, scratch), generate


_compress = _compress_on_x86 if _HAS_SHA_INSTRUCTIONS else _compress_anywhere
