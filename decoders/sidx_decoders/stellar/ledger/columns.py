"""Buffers laid out as Arrow wants them, which rows are copied into while their input is still in the cache."""

import mmap
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger.arrays import null_unless, number_array, span_array
from sidx_decoders.stellar.ledger.kernel import LONE, PREFIXED, SIZE_MASK, copy_bytes, kernel, widened
from sidx_decoders.stellar.ledger.schema import stellar_schema
from sidx_decoders.stellar.ledger.tables import Columns, Kind

MAX_COLUMN_SIZE = 2**31 - 1

_USUAL_ROWS, _USUAL_HEAP_BYTES = 1 << 19, 32 << 20

_PREFIX_WORDS = {
    Kind.ARGUMENTS: ("SCV_VEC", "1"),
    Kind.EXECUTABLE: ("CONTRACT_EXECUTABLE_WASM",),
}
_ONE = (1).to_bytes(4, "big")
"""Follows every prefix, for a LONE span."""


@kernel
def append_rows(
    data: NDArray[np.uint8],
    rows: NDArray[np.int64],
    layout: NDArray[np.int64],
    prefixes: NDArray[np.uint8],
    count: int,
    numbers: NDArray[np.uint32],
    heaps: NDArray[np.uint8],
) -> tuple[int, int]:
    """Writes `rows` after the first `count`, as far as the heaps allow. Returns the largest heap's size, and the total.

    `layout` gives each column's heap (or -1) and prefix. A span column's numbers are the ends of its values.
    """
    needed, total = 0, (count + len(rows)) * len(layout) * 4
    for column in range(len(layout)):
        heap, prefix_start, prefix_size = layout[column, 0], layout[column, 1], layout[column, 2]
        values, written = rows[:, column], numbers[column, count + 1 :]
        if heap < 0:
            for row in range(len(rows)):
                written[row] = values[row]
            continue
        end, target = widened(numbers[column, count]), heaps[heap]
        for row in range(len(rows)):
            start, skip, size = end, prefix_size if values[row] & PREFIXED else 0, values[row] & SIZE_MASK
            skip += 4 if values[row] & LONE else 0
            end += skip + size
            if end <= len(target):
                copy_bytes(target, start, prefixes, prefix_start, skip)
                copy_bytes(target, start + skip, data, ((values[row] & ~LONE) >> 32) * 4, size)
            written[row] = end
        needed, total = max(needed, end), total + end
    return needed, total


class ColumnBuffers:
    """The rows of one table. Appended rows count only once they are kept, so a refused input leaves nothing."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._spans = [index for index, kind in enumerate(columns.values()) if kind > Kind.TOKEN]
        self._layout, self._prefixes = self._lay_out()
        self.count = self.size = 0
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._numbers = np.zeros((len(self._columns), 1), np.uint32)
        self._heaps = np.empty((len(self._spans), 0), np.uint8)

    def _lay_out(self) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        layout, prefixes = [], bytearray()
        for index, kind in enumerate(self._columns.values()):
            prefix = b"".join(stellar_schema().value(word).to_bytes(4, "big") for word in _PREFIX_WORDS.get(kind, ()))
            layout.append((self._spans.index(index) if index in self._spans else -1, len(prefixes), len(prefix)))
            prefixes += prefix + _ONE
        return np.array(layout, np.int64), np.array(prefixes, np.uint8)

    def append(self, data: NDArray[np.uint8], rows: NDArray[np.void]) -> tuple[int, int]:
        """Returns the `count` and the `size` to set, if the rows are to be kept."""
        if self.count + len(rows) >= self._numbers.shape[1]:
            self._grow_numbers(_capacity(self.count + len(rows) + 1, _USUAL_ROWS))
        arguments = data, rows.view(np.int64).reshape(-1, len(self._columns)), self._layout, self._prefixes, self.count
        while True:
            needed, size = append_rows(*arguments, self._numbers, self._heaps)
            if needed <= self._heaps.shape[1]:
                return self.count + len(rows), size
            if needed > MAX_COLUMN_SIZE:
                raise WireError("the ledger data gives more than 2 GiB of rows at once")
            self._grow_heaps(min(_capacity(needed, _USUAL_HEAP_BYTES), MAX_COLUMN_SIZE))

    def _grow_numbers(self, capacity: int) -> None:
        numbers = _untouched(len(self._columns), capacity, np.uint32)
        numbers[:, : self.count + 1] = self._numbers[:, : self.count + 1]
        self._numbers = numbers

    def _grow_heaps(self, capacity: int) -> None:
        heaps = _untouched(len(self._spans), capacity, np.uint8)
        for heap, end in enumerate(self._numbers[self._spans, self.count]):
            heaps[heap, :end] = self._heaps[heap, :end]
        self._heaps = heaps

    def take(self, lent: bool, passphrase: str = "") -> dict[str, pa.Array]:
        """The rows, without a copy. Unless they are only `lent`, they keep the buffers, and later rows get new ones."""
        arrays = {name: self._array(at, kind, passphrase) for at, (name, kind) in enumerate(self._columns.items())}
        if not lent:
            self._start_afresh()
        for name in self._columns:
            if f"has_{name}" in arrays:
                arrays[name] = null_unless(arrays.pop(f"has_{name}"), arrays[name])
        self.count = self.size = 0
        return arrays

    def _array(self, column: int, kind: Kind, passphrase: str) -> pa.Array:
        column -= kind is Kind.TOKEN
        numbers = self._numbers[column, : self.count + 1]
        if kind < Kind.TOKEN:
            return number_array(numbers[1:], kind)
        return span_array(numbers, self._heaps[self._spans.index(column), : numbers[-1]], kind, passphrase)


def _capacity(needed: int, usual: int) -> int:
    """The size to grow to. It leaps: each growth copies the rows, while room that is never written costs nothing."""
    return max(2 * needed, min(32 * needed, usual))


def _untouched(rows: int, columns: int, kind: type[np.generic]) -> NDArray[Any]:
    """Memory that is mapped page by page. numpy would ask for huge pages, and each short column would fill one."""
    memory = mmap.mmap(-1, rows * columns * np.dtype(kind).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, kind).reshape(rows, columns)
