"""How the scanner's functions are compiled by numba, and the few operations that all of them use.

Input is an array of 32-bit words as they lie on the wire, and positions count words.
"""

import contextlib
import copy
import functools
import hashlib
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, cgutils, event
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.schema import stellar_schema

Words = NDArray[np.uint32]
Function = TypeVar("Function", bound=Callable[..., Any])

# Set in a span whose column puts a few fixed words before it.
PREFIXED = 1 << 31
SIZE_MASK = PREFIXED - 1
# Set too where the span is one argument alone, so that the count of a Vec is put before it as well.
LONE = 1 << 62

logger = logging.getLogger("sidx")

# Kernels allocate nothing. Without numba's runtime, passing an array costs no atomic reference count.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_INNER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
LITTLE_ENDIAN = sys.byteorder == "little"


def routine(function: Function) -> Function:
    """A function that kernels call."""
    return cast("Function", register_jitable(**_INNER_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A routine that is small, or has many arrays to pass."""
    return cast("Function", register_jitable(forceinline=True, **_INNER_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """An entry point that runs without the GIL. Its first call compiles it, or loads it from numba's cache."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    # numba notices changes only in the function's own file, and none in the XDR definitions, but
    # files its cache under the function's name.
    function.__qualname__ += f"_{_edition()}"
    try:
        compiled.enable_caching()
        compiled._cache = _QuickCache(function)
    except RuntimeError:
        _warn_of_no_cache()
    return cast("Function", compiled)


def with_known_types(called: Function) -> Function:
    """A kernel that has been called, for more arguments of the same types. Working those out holds the GIL."""
    dispatcher: Any = called
    [signature] = dispatcher.signatures
    return cast("Function", dispatcher.get_overload(signature))


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Before it loads a function, numba readies its whole compiler. That takes longer than 300 ledgers do."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        unready = copy.copy(context)
        unready.refresh = lambda: None
        return super().load_overload(signature, unready)


@functools.cache
def _edition() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(sources + f"{stellar_schema().text} {numba.config.BOUNDSCHECK}".encode()).hexdigest()[:12]


@functools.cache
def _warn_of_no_cache() -> None:
    logger.warning("No cache folder can be written, so each run compiles the ledger scanner. Set NUMBA_CACHE_DIR.")


@functools.cache
def _announce_compilation() -> None:
    logger.info("Compiling the ledger scanner for this machine. This is done once.")


@contextlib.contextmanager
def announcing_compilation() -> Iterator[None]:
    with event.install_listener("numba:compile", _Announcer()):
        yield


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _event: object) -> None:
        _announce_compilation()

    def on_end(self, _event: object) -> None:
        """The work that follows shows that compilation has ended."""


@intrinsic  # type: ignore[untyped-decorator]
def _swap_bytes(_context: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, arguments: builder.bswap(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def _copy_memory(_context: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2]]
        cgutils.raw_memcpy(builder, *pointers, arguments[2], 1)

    return numba.void(target, source, size), generate


@inlined
def copy_bytes(target: NDArray[np.uint8], to: int, source: NDArray[np.uint8], start: int, size: int) -> None:
    if size:
        # Indexing the last byte lets NUMBA_BOUNDSCHECK see the whole copy.
        target[np.uint64(to + size - 1)] = source[np.uint64(start + size - 1)]
        _copy_memory(np.int64(target.ctypes.data) + to, np.int64(source.ctypes.data) + start, size)


@inlined
def widened(value: Any) -> Any:
    """The value as an int64. numba would make a float of a variable that is now signed and now unsigned."""
    return np.int64(value)


@inlined
def swapped(value: Any) -> Any:
    """Converts between a number and its big-endian word, in either direction."""
    word = np.uint32(value)
    return np.int64(_swap_bytes(word) if LITTLE_ENDIAN else word)


@inlined
def read(words: Words, at: int) -> Any:
    # An unsigned index spares the test for a negative one.
    return swapped(words[np.uint64(at)])


@inlined
def span(start: int, end: int) -> int:
    """A run of words as one number: where it starts, and its size in bytes. Zero is the empty span."""
    return start << 32 | (end - start) * 4


@inlined
def same(words: Words, left: int, right: int) -> bool:
    """Whether two spans hold the same words."""
    size = left & SIZE_MASK
    if size != right & SIZE_MASK:
        return False
    difference = 0
    for offset in range((size + 3) >> 2):
        difference |= read(words, (left >> 32) + offset) ^ read(words, (right >> 32) + offset)
    return difference == 0
