"""Sorts buffered rows by their table's key, so that the engine need not.

The engine would compare texts, and fetch each value from afar. Here a column is read in order, and dealt out in place.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.arrays import number_array
from sidx_decoders.stellar.ledger.kernel import copy_bytes, kernel, widened
from sidx_decoders.stellar.ledger.tables import Kind

Numbers = NDArray[np.uint32]
Heap = NDArray[np.uint8]


class Sorting:
    """By as many of the keys as fit one number, and then as the rows came. The engine sorts what that leaves undone."""

    def __init__(self, keys: Sequence[pa.DictionaryArray | Numbers]) -> None:
        rows = np.arange(len(keys[0]), dtype=np.uint32)
        packed, row_bits = np.zeros(len(rows), np.uint64), len(rows).bit_length()
        room = 1 << 64 - row_bits
        for ranks in map(_ranks, keys):
            if not (room := room // (count := int(ranks.max()) + 1)):
                break
            packed *= count
            packed += ranks
        packed <<= row_bits
        packed |= rows
        packed.sort()
        packed &= (1 << row_bits) - 1
        self._order, self._places = packed.astype(np.uint32), np.empty_like(rows)
        _deal_numbers(self._order, rows, self._places)

    def of(self, array: pa.Array) -> pa.Array:
        return array.take(number_array(self._order, Kind.NUMBER))

    def move(self, numbers: Numbers, heap: Heap | None) -> None:
        """A column as `ColumnBuffers` has it: a zero, and then its numbers, or the ends of its values in the heap."""
        if heap is None:
            _deal_numbers(self._places, numbers[1:].copy(), numbers[1:])
        elif len(heap):
            _deal_spans(self._places, numbers.copy(), heap.copy(), numbers, heap)


def _ranks(key: pa.DictionaryArray | Numbers) -> Numbers:
    """Numbers from 0 on, in the order of the values."""
    if isinstance(key, np.ndarray):
        return key - np.uint32(key.min())
    ranks = np.argsort(np.from_dlpack(pc.sort_indices(key.dictionary))).astype(np.uint32)
    return ranks.take(np.from_dlpack(key.indices).view(np.int32))


@kernel
def _deal_numbers(places: Numbers, old: Numbers, numbers: Numbers) -> None:
    for row in range(len(places)):
        numbers[places[row]] = old[row]


@kernel
def _deal_spans(places: Numbers, old_ends: Numbers, old_heap: Heap, ends: Numbers, heap: Heap) -> None:
    own_ends, end = ends[1:], 0
    for row in range(len(places)):
        own_ends[places[row]] = old_ends[row + 1] - old_ends[row]
    for place in range(len(places)):
        end += own_ends[place]
        own_ends[place] = end
    for row in range(len(places)):
        start = widened(old_ends[row])
        copy_bytes(heap, widened(ends[places[row]]), old_heap, start, widened(old_ends[row + 1]) - start)
