"""Results as Arrow. Left alone, the engine would send wide integers as raw bytes, and times and enums as numbers."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import Any, TypeVar

import pyarrow as pa
from clickhouse_connect.datatypes.base import ClickHouseType

from sidx.errors import DatabaseError, QueryError
from sidx.results.columns import INTEGERS_128, INTEGERS_256, LABELS, UNIONS, Expression, cast, nullable_like
from sidx.results.statement import Statement

T = TypeVar("T")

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


class BytesInTextError(QueryError):
    """A column that was taken for text holds bytes that are not UTF-8."""

    def __init__(self, column: str) -> None:
        super().__init__(f"column {column!r} holds bytes that are not UTF-8. Pass it in `binary`, or select its hex()")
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


def batches(statement: Statement, binary: Collection[str]) -> Iterator[pa.RecordBatch]:
    """At least one batch, with the columns named in `binary` as bytes."""
    for batch in unchecked_batches(statement):
        arrays = [
            as_bytes(array) if column.holds_bytes or column.key in binary else _as_text(array, column.key)
            for column, array in zip(statement.columns, batch.columns, strict=True)
        ]
        yield pa.RecordBatch.from_arrays(arrays, batch.schema.names)


def consume_batches(statement: Statement, consume: Callable[[Iterator[pa.RecordBatch]], T]) -> T:
    """Starts again whenever a column turns out to hold bytes, since a schema cannot change midway."""
    binary: set[str] = set()
    while True:
        try:
            return consume(batches(statement, binary))
        except BytesInTextError as error:
            binary.add(error.column)


def read_batches(chunks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
    """A server sends one Arrow stream, and the embedded engine one for each block."""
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
    if value_type.base_type == "DateTime":
        zone = value_type.type_def.values or ("'UTC'",)
        target = f"DateTime64(0, {zone[0]})"
    elif value_type.base_type == "DateTime64" and len(values := value_type.type_def.values) == 1:
        target = f"DateTime64({values[0]}, 'UTC')"
    return cast(sql, nullable_like(value_type, target)) if target else None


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
