"""Aligned columns for a terminal. No value is ever cut: one that is very long runs over its column."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from sidx.results.arrow import ARROW_SETTINGS, gathered, read_batches
from sidx.results.columns import Column, is_number
from sidx.results.statement import Statement
from sidx.results.text import table_cell
from sidx.text import printable

PAGE_ROWS = 10_000
WIDEST_PADDING = 80
GAP = "  "


def table_lines(statement: Statement) -> Iterator[bytes]:
    """Columns widen as the rows go by, and the header is repeated when they do."""
    names = [printable(column.name) for column in statement.columns]
    widths: list[int] = []
    for cells in _pages(statement):
        needed = [max(len(name), _width(array)) for name, array in zip(names, cells, strict=True)]
        if (grown := list(map(max, needed, widths or needed))) != widths:
            widths = grown
            yield _header(statement.columns, names, widths)
        yield _lines(statement.columns, cells, widths)
    if not widths:
        yield _header(statement.columns, names, [len(name) for name in names])


def _pages(statement: Statement) -> Iterator[list[pa.Array]]:
    """The cells by column. Small blocks are gathered, so that a short result is aligned as a whole."""
    cells = [f"CAST({table_cell(column, statement.time_zone)}, 'String')" for column in statement.columns]
    blocks = read_batches(statement.stream(cells, "ArrowStream", **ARROW_SETTINGS))
    return ([_printable(array) for array in page.columns] for page in gathered(blocks, PAGE_ROWS) if len(page))


def _printable(array: pa.Array) -> pa.Array:
    if pc.all(pc.ascii_is_printable(array)).as_py():
        return array
    return _strings(map(printable, array.to_pylist()))


def _width(array: pa.Array) -> int:
    return min(int(pc.max(pc.utf8_length(array)).as_py()), WIDEST_PADDING)


def _header(columns: Sequence[Column], names: Sequence[str], widths: Sequence[int]) -> bytes:
    cells = [_strings([name, "-" * width]) for name, width in zip(names, widths, strict=True)]
    return _lines(columns, cells, widths)


def _lines(columns: Sequence[Column], cells: Sequence[pa.Array], widths: Sequence[int]) -> bytes:
    padded = [
        (pc.utf8_lpad if is_number(column.type) else pc.utf8_rpad)(array, width)
        for column, array, width in zip(columns, cells, widths, strict=True)
    ]
    last = padded[-1] if is_number(columns[-1].type) else cells[-1]
    nothing, newline, gap = _strings(["", "\n", GAP])
    lines = pc.binary_join_element_wise(*padded[:-1], pc.binary_join_element_wise(last, nothing, newline), gap)
    size = pc.sum(pc.binary_length(lines)).as_py()
    return bytes(lines.buffers()[2][:size])


def _strings(texts: Iterable[str]) -> pa.Array:
    """An array of the texts. `pa.array` would import pandas, which takes longer than a small query."""
    encoded = [text.encode() for text in texts]
    offsets = struct.pack(f"{len(encoded) + 1}i", 0, *accumulate(map(len, encoded)))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))
