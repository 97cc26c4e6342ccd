"""Buffers laid out as Arrow wants them, which rows are copied into while their input is still in the cache."""

import itertools
import mmap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger.arrays import asset_arrays, lists_of, null_unless, number_array, span_array
from sidx_decoders.stellar.ledger.kernel import LONE, PREFIXED, SIZE_MASK, copy_bytes, kernel, routine, widened
from sidx_decoders.stellar.ledger.schema import stellar_schema
from sidx_decoders.stellar.ledger.sorting import Sorting
from sidx_decoders.stellar.ledger.tables import Columns, Kind

MAX_COLUMN_SIZE = 2**31 - 1
FEWEST_SORTED = 20_000
"""Fewer rows fit the processor's cache, where the engine sorts them as fast."""
_MADE_FIRST = (Kind.CONTRACT, Kind.ACCOUNT, Kind.ASSET, Kind.TOKEN)

_USUAL_ROWS, _USUAL_HEAP_BYTES = 1 << 19, 32 << 20
_HUGE_PAGE = 2 << 20

_PREFIX_WORDS = {Kind.ARGUMENTS: ("SCV_VEC", "1"), Kind.EXECUTABLE: ("CONTRACT_EXECUTABLE_WASM",)}
# A 1 follows each, for a LONE span.
_PREFIXES = np.array(
    [[*map(stellar_schema().value, _PREFIX_WORDS.get(kind, ())), 1, 1, 1][:3] for kind in Kind], ">u4"
).view(np.uint8)

Numbers = NDArray[np.int64]


@kernel
def append_rows(
    data: NDArray[np.uint8],
    rows: tuple[Numbers, ...],
    added: Numbers,
    layouts: tuple[Numbers, ...],
    numbers: tuple[NDArray[np.uint32], ...],
    heaps: tuple[NDArray[np.uint8], ...],
    counts: Numbers,
    sizes: Numbers,
) -> tuple[int, int]:
    """Adds rows to every table, or to none. Then it returns a table that lacks room, and the size of heap it needs."""
    for table in range(len(rows)):
        if counts[table] + added[table] >= numbers[table].shape[1]:
            return table, 0
        own = rows[table][: added[table] * len(layouts[table])]
        needed = _append(data, own, layouts[table], counts[table], numbers[table], heaps[table])
        if needed > heaps[table].shape[1]:
            return table, needed
    for table in range(len(rows)):
        counts[table] += added[table]
        sizes[table] = counts[table] * len(layouts[table]) * 4
        for column in range(len(layouts[table])):
            sizes[table] += numbers[table][column, counts[table]] if layouts[table][column, 0] >= 0 else 0
    return -1, 0


@routine
def _append(
    data: NDArray[np.uint8],
    rows: Numbers,
    layout: Numbers,
    count: int,
    numbers: NDArray[np.uint32],
    heaps: NDArray[np.uint8],
) -> int:
    """Writes `rows` after the first `count`, as far as the heaps allow, and returns the largest heap's size.

    `layout` gives each column's heap (or -1), kind and size of prefix. A span column's numbers are its values' ends.
    """
    needed = 0
    for column in range(len(layout)):
        heap, prefix, prefix_size = layout[column, 0], _PREFIXES[layout[column, 1] - 1], layout[column, 2]
        values, written = rows[column :: len(layout)], numbers[column, count + 1 :]
        if heap < 0:
            for row in range(len(values)):
                written[row] = values[row]
            continue
        end, target = widened(numbers[column, count]), heaps[heap]
        for row in range(len(values)):
            start, skip, size = end, prefix_size if values[row] & PREFIXED else 0, values[row] & SIZE_MASK
            skip += 4 if values[row] & LONE else 0
            end += skip + size
            if end <= len(target):
                copy_bytes(target, start, prefix, 0, skip)
                copy_bytes(target, start + skip, data, ((values[row] & ~LONE) >> 32) * 4, size)
            written[row] = end
        needed = max(needed, end)
    return needed


class _Column(NamedTuple):
    name: str
    kind: Kind
    numbers: NDArray[np.uint32]
    heap: NDArray[np.uint8] | None


class ColumnBuffers:
    """The rows of some tables."""

    def __init__(self, tables: Mapping[str, Columns]) -> None:
        self._tables, self._names = tables, [*tables]
        self._layouts = tuple(map(_lay_out, tables.values()))
        self._numbers, self._heaps = ([*each] for each in zip(*map(_empty, self._layouts), strict=True))
        self._counts = np.zeros(len(tables), np.int64)
        self.sizes = np.zeros(len(tables), np.int64)
        """About the bytes of each table."""

    def append(self, data: NDArray[np.uint8], rows: tuple[Numbers, ...], added: Numbers) -> None:
        """Of each table's `rows`, which lie end to end, the first `added`. After an error no table has gained any."""
        while True:
            held = self._layouts, tuple(self._numbers), tuple(self._heaps), self._counts, self.sizes
            table, needed = append_rows(data, rows, added, *held)
            if table < 0:
                return
            if needed > MAX_COLUMN_SIZE:
                raise WireError("the ledger data gives more than 2 GiB of rows at once")
            if needed:
                self._grow_heaps(table, min(_capacity(needed, _USUAL_HEAP_BYTES), MAX_COLUMN_SIZE))
            else:
                self._grow_numbers(table, _capacity(self._counts[table] + added[table] + 1, _USUAL_ROWS))

    def _grow_numbers(self, table: int, capacity: int) -> None:
        old, used = self._numbers[table], self._counts[table] + 1
        self._numbers[table] = _untouched(len(old), capacity, np.uint32)
        self._numbers[table][:, :used] = old[:, :used]

    def _grow_heaps(self, table: int, capacity: int) -> None:
        old, has_heap = self._heaps[table], self._layouts[table][:, 0] >= 0
        self._heaps[table] = _untouched(len(old), capacity, np.uint8)
        for heap, end in enumerate(self._numbers[table][has_heap, self._counts[table]]):
            self._heaps[table][heap, :end] = old[heap, :end]

    def take(self, name: str, lent: bool, passphrase: str, order_by: Sequence[str] = ()) -> dict[str, pa.Array]:
        """The rows, without a copy. Unless they are only `lent`, they keep the buffers, and later rows get new ones.

        Many rows are sorted by `order_by`, if that starts with an address. They otherwise stay as they came.
        """
        table, kinds = self._names.index(name), self._tables[name]
        columns = {each.name: each for each in self._columns(table)}
        # Lists and addresses are made first and then put in order, and the other columns the other way round.
        first = [each for each in columns.values() if each.kind in _MADE_FIRST or each.name in self._tables]
        arrays = self._arrays(first, lent, passphrase)
        others = [each for each in columns.values() if each.name not in arrays]
        if order_by and order_by[0] in arrays and self._counts[table] >= FEWEST_SORTED:
            sorting = Sorting([arrays[key] if key in arrays else columns[key].numbers[1:] for key in order_by])
            arrays = {column: sorting.of(array) for column, array in arrays.items()}
            for each in others:
                sorting.move(each.numbers, each.heap)
        arrays |= self._arrays(others, lent, passphrase)
        for column in kinds:
            if f"has_{column}" in arrays:
                arrays[column] = null_unless(arrays.pop(f"has_{column}"), arrays[column])
        if not lent:
            self._numbers[table], self._heaps[table] = _empty(self._layouts[table])
        self._counts[table] = self.sizes[table] = 0
        return {column: arrays[column] for column in kinds if column in arrays}

    def _columns(self, table: int) -> Iterator[_Column]:
        for place, (name, kind) in enumerate(self._tables[self._names[table]].items()):
            numbers, heap = self._numbers[table][place, : self._counts[table] + 1], self._layouts[table][place, 0]
            yield _Column(name, kind, numbers, self._heaps[table][heap, : numbers[-1]] if heap >= 0 else None)

    def _arrays(self, columns: list[_Column], lent: bool, passphrase: str) -> dict[str, pa.Array]:
        arrays, tokens = {}, None
        for name, kind, numbers, heap in columns:
            if name in self._tables:
                arrays[name] = lists_of(self.take(name, lent, passphrase)["item"], numbers[1:])
            elif heap is None:
                arrays[name] = tokens if kind is Kind.TOKEN else number_array(numbers[1:], kind)
            elif kind is Kind.ASSET:
                arrays[name], tokens = asset_arrays(numbers, heap, passphrase)
            else:
                arrays[name] = span_array(numbers, heap, kind)
        return arrays


def _lay_out(columns: Columns) -> Numbers:
    heaps, kinds = itertools.count(), columns.values()
    rows = [(next(heaps) if kind > Kind.TOKEN else -1, kind, 4 * len(_PREFIX_WORDS.get(kind, ()))) for kind in kinds]
    return np.array(rows, np.int64)


def _empty(layout: Numbers) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    return np.zeros((len(layout), 1), np.uint32), np.empty((layout[:, 0].max() + 1, 0), np.uint8)


def _capacity(needed: int, usual: int) -> int:
    """The size to grow to. It leaps: each growth copies the rows, while room that is never written costs nothing."""
    return max(2 * needed, min(32 * needed, usual))


def _untouched(rows: int, columns: int, kind: type[np.generic]) -> NDArray[Any]:
    """Huge pages are faster, and numpy would ask for them throughout. But then each short column would fill one."""
    size = columns * np.dtype(kind).itemsize
    memory = mmap.mmap(-1, rows * size, access=mmap.ACCESS_COPY)
    for row in range(rows if size >= 4 * _HUGE_PAGE else 0):
        with suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, (row * size + _HUGE_PAGE) & -mmap.PAGESIZE, size - _HUGE_PAGE)
    return np.frombuffer(memory, kind).reshape(rows, columns)
