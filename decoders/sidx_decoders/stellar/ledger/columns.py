"""Buffers laid out as Arrow wants them, which rows are copied into while their input is still in the cache."""

import functools
import mmap
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidx_decoders.errors import WireError
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger.kernel import PREFIXED, SIZE_MASK, copy_bytes, kernel, widened
from sidx_decoders.stellar.ledger.schema import stellar_schema
from sidx_decoders.stellar.ledger.tables import Columns, Kind

MAX_COLUMN_SIZE = 2**31 - 1

_NUMBER_KINDS = (Kind.NUMBER, Kind.TIME, Kind.FLAG, Kind.DURABILITY)

_USUAL_ROWS, _USUAL_HEAP_BYTES = 1 << 19, 32 << 20

_PREFIX_WORDS = {
    Kind.ARGUMENTS: ("SCV_VEC", "1"),
    Kind.EXECUTABLE: ("CONTRACT_EXECUTABLE_WASM",),
}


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
            end += skip + size
            if end <= len(target):
                copy_bytes(target, start, prefixes, prefix_start, skip)
                copy_bytes(target, start + skip, data, (values[row] >> 32) * 4, size)
            written[row] = end
        needed, total = max(needed, end), total + end
    return needed, total


class ColumnBuffers:
    """The rows of one table. Appended rows count only once they are kept, so a refused input leaves nothing."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._spans = [index for index, kind in enumerate(columns.values()) if kind not in _NUMBER_KINDS]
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
            prefixes += prefix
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

    def take(self, lent: bool) -> dict[str, pa.Array]:
        """The rows, without a copy. Unless they are only `lent`, they keep the buffers, and later rows get new ones."""
        arrays = {name: self._array(index, kind) for index, (name, kind) in enumerate(self._columns.items())}
        if not lent:
            self._start_afresh()
        for name in self._columns:
            if f"has_{name}" in arrays:
                arrays[name] = _null_unless(arrays.pop(f"has_{name}"), arrays[name])
        self.count = self.size = 0
        return arrays

    def _array(self, column: int, kind: Kind) -> pa.Array:
        numbers = self._numbers[column, : self.count + 1]
        if kind in _NUMBER_KINDS:
            return _number_array(numbers[1:], kind)
        return _span_array(numbers, self._heaps[self._spans.index(column), : numbers[-1]], kind)


def _capacity(needed: int, usual: int) -> int:
    """The size to grow to. It leaps: each growth copies the rows, while room that is never written costs nothing."""
    return max(2 * needed, min(32 * needed, usual))


def _untouched(rows: int, columns: int, kind: type[np.generic]) -> NDArray[Any]:
    """Memory that is mapped page by page. numpy would ask for huge pages, and each short column would fill one."""
    memory = mmap.mmap(-1, rows * columns * np.dtype(kind).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, kind).reshape(rows, columns)


# Arrays are made from buffers throughout, because `pa.array` imports pandas.
def _number_array(values: NDArray[np.uint32], kind: Kind) -> pa.Array:
    if kind is Kind.TIME:
        return _from_buffers(pa.timestamp("s", "UTC"), len(values), values.astype(np.int64))
    if kind is Kind.FLAG:
        return _from_buffers(pa.bool_(), len(values), np.packbits(values != 0, bitorder="little"))
    numbers = _from_buffers(pa.uint32(), len(values), values)
    return _strings(["temporary", "persistent"]).take(numbers) if kind is Kind.DURABILITY else numbers


def _span_array(offsets: NDArray[np.uint32], heap: NDArray[np.uint8], kind: Kind) -> pa.Array:
    count = len(offsets) - 1
    if kind is Kind.HASH:
        return _from_buffers(pa.binary(32), count, heap)
    values = _from_buffers(pa.binary(), count, offsets, heap)
    return _as_strkeys(values) if kind is Kind.CONTRACT else values


def lists_of(items: pa.Array, sizes: NDArray[np.uint32]) -> pa.Array:
    return pa.ListArray.from_arrays(_from_buffers(pa.int32(), len(sizes) + 1, _offsets(sizes)), items)


def _strings(texts: list[str]) -> pa.Array:
    characters = np.frombuffer("".join(texts).encode("ascii"), np.uint8)
    return _from_buffers(pa.string(), len(texts), _offsets(np.array([*map(len, texts)], np.uint32)), characters)


def _offsets(sizes: NDArray[np.uint32]) -> NDArray[np.int32]:
    return np.cumsum(np.insert(sizes, 0, 0), dtype=np.int32)


def _null_unless(present: pa.Array, values: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(values.type, len(values), [present.buffers()[1], *values.buffers()[1:]])


def _from_buffers(type_: pa.DataType, count: int, *parts: NDArray[Any]) -> pa.Array:
    return pa.Array.from_buffers(type_, count, [None, *map(pa.py_buffer, parts)])


def _as_strkeys(contract_ids: pa.Array) -> pa.Array:
    encoded = contract_ids.dictionary_encode()
    strkeys = _strings([_strkey(contract_id) for contract_id in encoded.dictionary.to_pylist()])
    return pa.DictionaryArray.from_arrays(encoded.indices, strkeys, safe=False)


@functools.lru_cache(maxsize=2**16)
def _strkey(contract_id: bytes) -> str:
    return strkey.encode_contract(contract_id) if contract_id else ""
