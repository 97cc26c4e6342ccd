"""Results as Arrow and Parquet. Left alone, the engine sends wide integers as bytes, and times and enums as numbers."""

import io
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array, Map, Tuple

from sidx.errors import DatabaseError, QueryError
from sidx.results.columns import (
    INTEGERS_128,
    INTEGERS_256,
    LABELS,
    UNIONS,
    Column,
    Expression,
    cast,
    nullable_like,
    unwrapped,
)
from sidx.results.statement import Statement

ROW_GROUP_ROWS = 250_000
MOST_GATHERED_BYTES = 32 << 20
ARROW_SETTINGS = {
    "output_format_arrow_string_as_string": 1,
    "output_format_arrow_fixed_string_as_fixed_byte_array": 1,
    "output_format_arrow_low_cardinality_as_dictionary": 0,
    "output_format_arrow_compression_method": "none",
}
CASTS = {
    **dict.fromkeys(INTEGERS_256 + LABELS + UNIONS + ("Nothing", "AggregateFunction", "Time", "Time64"), "String"),
    "BFloat16": "Float32",
    **{f"Interval{unit}": "Int64" for unit in ("Minute", "Hour", "Day", "Week", "Month", "Quarter", "Year")},
}
DIGITS = 38
"""Wide numbers become decimals of this length. Polars refuses longer ones, and DuckDB rounds them."""

log = logging.getLogger(__name__)


class BytesInTextError(QueryError):
    """A column that was taken for text holds bytes that are not UTF-8."""

    def __init__(self, column: str) -> None:
        super().__init__(f"column {column!r} holds bytes that are not UTF-8. Pass it in `binary`, or select its hex()")
        self.column = column


class TooManyDigitsError(QueryError):
    def __init__(self, column: str) -> None:
        super().__init__(f"column {column!r} holds a number of more than {DIGITS} digits")
        self.column = column


def unchecked_batches(statement: Statement) -> Iterator[pa.RecordBatch]:
    """At least one batch. Every String is labelled as text, whether it is or not."""
    converted = [column.converted(_exact) for column in statement.columns]
    keys = [column.key for column in statement.columns]
    is_empty = True
    for batch in read_batches(statement.stream([each.sql for each in converted], "ArrowStream", **ARROW_SETTINGS)):
        is_empty = False
        yield batch.rename_columns(keys)
    if is_empty:
        (sample,) = read_batches(statement.sample(converted, "ArrowStream", **ARROW_SETTINGS))
        yield sample.slice(0, 0).rename_columns(keys)


def unchecked_columns(statement: Statement) -> Iterator[tuple[Column, pa.ChunkedArray]]:
    return zip(statement.columns, pa.Table.from_batches(unchecked_batches(statement)).columns, strict=True)


def whole_table(statement: Statement) -> pa.Table:
    """A column that is not all text becomes bytes, and one with a number that does not fit stays wide."""
    arrays = {}
    for column, array in unchecked_columns(statement):
        arrays[column.key] = as_bytes(array) if column.holds_bytes or not is_text(array) else array
        with suppress(TooManyDigitsError):
            arrays[column.key] = _narrowed(column, arrays[column.key], as_text=False)
    return pa.Table.from_arrays([*arrays.values()], [*arrays])


def batches(statement: Statement, binary: Collection[str]) -> Iterator[pa.RecordBatch]:
    """At least one batch, with the columns named in `binary` as bytes."""
    for batch in unchecked_batches(statement):
        arrays = [
            as_bytes(array) if column.holds_bytes or column.key in binary else _as_text(array, column.key)
            for column, array in zip(statement.columns, batch.columns, strict=True)
        ]
        yield pa.RecordBatch.from_arrays(arrays, batch.schema.names)


def write_parquet(statement: Statement, file: BinaryIO, bytes_columns: Collection[str] = ()) -> None:
    """Starts the file again whenever a column turns out to need another type, since a schema cannot change midway."""
    binary = set(bytes_columns)
    as_text: set[str] = set()
    while True:
        try:
            narrowed = (_narrowed_batch(statement.columns, each, as_text) for each in batches(statement, binary))
            return _write_row_groups(file, narrowed)
        except BytesInTextError as error:
            binary.add(error.column)
        except TooManyDigitsError as error:
            log.warning("%s, so all of that column is written as text", error)
            as_text.add(error.column)
        except pa.ArrowNotImplementedError as error:
            raise QueryError(f"Parquet cannot hold this result: {error}") from None


def _write_row_groups(file: BinaryIO, rows: Iterator[pa.RecordBatch]) -> None:
    from pyarrow.parquet import ParquetWriter

    file.seek(0)
    file.truncate()
    first = next(rows)
    with ParquetWriter(file, first.schema, compression="zstd") as writer:
        for batch in gathered(chain([first], rows), ROW_GROUP_ROWS):
            writer.write_batch(batch)


def read_batches(chunks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
    """Parses Arrow streams: a server sends one, and the embedded engine one for each block."""
    with closing(_Chunks(chunks)) as raw, io.BufferedReader(raw) as file:
        while file.peek(1):
            try:
                yield from pa.ipc.open_stream(file)
            except (pa.ArrowInvalid, OSError) as error:
                raise DatabaseError(f"the result was cut short, as by an error on the server: {error}") from None


def gathered(small: Iterator[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Batches joined up to about `rows` rows, unless those would take too much memory."""
    pending: list[pa.RecordBatch] = []
    pending_rows = pending_bytes = 0
    for batch in small:
        pending.append(batch)
        pending_rows, pending_bytes = pending_rows + len(batch), pending_bytes + batch.get_total_buffer_size()
        if pending_rows >= rows or pending_bytes >= MOST_GATHERED_BYTES:
            yield pa.concat_batches(pending)
            pending, pending_rows, pending_bytes = [], 0, 0
    if pending:
        yield pa.concat_batches(pending)


def is_text(array: pa.Array) -> bool:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def as_bytes(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array([as_bytes(chunk) for chunk in array.chunks])
    return array.view(_binary_type(array.type))


def _as_text(array: pa.Array, name: str) -> pa.Array:
    if not is_text(array):
        raise BytesInTextError(name)
    return array


def _binary_type(arrow_type: pa.DataType) -> pa.DataType:
    if pa.types.is_map(arrow_type):
        return pa.map_(_binary_field(arrow_type.key_field), _binary_field(arrow_type.item_field))
    if pa.types.is_list(arrow_type):
        return pa.list_(_binary_field(arrow_type.value_field))
    if pa.types.is_struct(arrow_type):
        return pa.struct([_binary_field(field) for field in arrow_type])
    return pa.binary() if pa.types.is_string(arrow_type) else arrow_type


def _binary_field(field: pa.Field) -> pa.Field:
    return field.with_type(_binary_type(field.type))


def _exact(sql: str, value_type: ClickHouseType) -> Expression | None:
    if value_type.base_type in INTEGERS_128:
        return Expression(f"toDecimal256({sql}, 0)", nullable_like(value_type, "Decimal(76, 0)"))
    target = CASTS.get(value_type.base_type or "")
    if value_type.base_type in ("DateTime", "DateTime64"):
        values = value_type.type_def.values
        digits, *zones = values if value_type.base_type == "DateTime64" else (0, *values)
        # Arrow knows none of the engine's names for fixed offsets.
        zone = next((each for each in zones if not str(each).startswith("'Fixed/")), "'UTC'")
        target = f"DateTime64({digits}, {zone})"
    return cast(sql, nullable_like(value_type, target)) if target else None


def _narrowed_batch(columns: Sequence[Column], batch: pa.RecordBatch, as_text: Collection[str]) -> pa.RecordBatch:
    arrays = [_narrowed(column, array, column.key in as_text) for column, array in zip(columns, batch, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, batch.schema.names)


def _narrowed(column: Column, array: pa.Array, as_text: bool) -> pa.Array:
    """The array with its wide numbers as short decimals, or as text. Raises for a number that does not fit."""
    target = _target(column.type, array.type, as_text)
    if target == array.type:
        return array
    chunks = getattr(array, "chunks", [array])
    with suppress(pa.ArrowInvalid):
        if as_text or all(_longest_integer(column.type, chunk) <= DIGITS for chunk in chunks):
            return array.cast(target)
    raise TooManyDigitsError(column.key)


def _longest_integer(value_type: ClickHouseType, array: pa.Array) -> int:
    """The digits of the longest 256-bit integer. They come as text, which Arrow's cast would let overflow."""
    value_type = unwrapped(value_type)
    if isinstance(value_type, Array):
        return _longest_integer(value_type.element_type, array.flatten())
    if isinstance(value_type, Map):
        return max(map(_longest_integer, (value_type.key_type, value_type.value_type), (array.keys, array.items)))
    if isinstance(value_type, Tuple):
        return max(map(_longest_integer, value_type.element_types, array.flatten()), default=0)
    if value_type.base_type not in INTEGERS_256:
        return 0
    return pc.max(pc.binary_length(pc.ascii_ltrim(array, "-"))).as_py() or 0


def _target(value_type: ClickHouseType, sent: pa.DataType, as_text: bool) -> pa.DataType:
    def field(field_type: ClickHouseType, sent_field: pa.Field) -> pa.Field:
        return sent_field.with_type(_target(field_type, sent_field.type, as_text))

    value_type = unwrapped(value_type)
    if isinstance(value_type, Array):
        return pa.list_(field(value_type.element_type, sent.value_field))
    if isinstance(value_type, Map):
        return pa.map_(field(value_type.key_type, sent.key_field), field(value_type.value_type, sent.item_field))
    if isinstance(value_type, Tuple):
        return pa.struct(list(map(field, value_type.element_types, sent)))
    if value_type.base_type not in INTEGERS_256 and not pa.types.is_decimal256(sent):
        return sent
    scale = getattr(sent, "scale", 0)
    return pa.string() if as_text or scale > DIGITS else pa.decimal128(DIGITS, scale)


class _Chunks(io.RawIOBase):
    """An iterator of bytes as a file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size
