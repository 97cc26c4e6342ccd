"""Wide numbers as decimals of 38 digits. Polars refuses longer ones, and DuckDB rounds them."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array, Map, Tuple

from sidx.errors import QueryError
from sidx.results.columns import INTEGERS_256, Column, unwrapped

DIGITS = 38


class TooManyDigitsError(QueryError):
    def __init__(self, column: str) -> None:
        super().__init__(f"column {column!r} holds a number of more than {DIGITS} digits")
        self.column = column


def narrowed_batch(columns: Sequence[Column], batch: pa.RecordBatch, as_text: Collection[str]) -> pa.RecordBatch:
    """Raises for a number that does not fit, unless `as_text` names its column."""
    arrays = [_narrowed(column, array, column.key in as_text) for column, array in zip(columns, batch, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, batch.schema.names)


def narrowed_table(columns: Sequence[Column], table: pa.Table) -> pa.Table:
    """A column with a number that does not fit stays as it is."""
    for place, column in enumerate(columns):
        with suppress(TooManyDigitsError):
            table = table.set_column(place, column.key, _narrowed(column, table[place], as_text=False))
    return table


def _narrowed(column: Column, array: pa.Array, as_text: bool) -> pa.Array:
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
