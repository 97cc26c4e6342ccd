"""Results as Python values and pandas data frames."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import pyarrow as pa
from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array, Map, Tuple

from sidx.results.arrow import as_bytes, is_text, unchecked_batches, unchecked_columns
from sidx.results.columns import WIDE_INTEGERS, Column, unwrapped
from sidx.results.statement import Statement

if TYPE_CHECKING:
    import pandas

Restore = Callable[[Any], Any]


def tuples(statement: Statement) -> Iterator[tuple[Any, ...]]:
    for batch in unchecked_batches(statement):
        yield from zip(*map(_python_values, statement.columns, batch.columns), strict=True)


def data_frame(statement: Statement) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame({column.key: _series(column, array) for column, array in unchecked_columns(statement)})


def _python_values(column: Column, array: pa.Array) -> list[Any]:
    """Wide integers become `int`. A String becomes `str` if it is text, and `bytes` if it is not."""
    if unwrapped(column.type).base_type in WIDE_INTEGERS:
        return _integers(array)
    if column.type.base_type == "DateTime":
        return _times(array)
    is_mixed = not column.holds_bytes and not is_text(array)
    values: list[Any] = (as_bytes(array) if column.holds_bytes or is_mixed else array).to_pylist()
    if not is_mixed and not column.is_container:
        return values
    return list(map(_restorer(column.type, _text_or_bytes if is_mixed else _unchanged), values))


def _series(column: Column, array: pa.Array) -> "pandas.Series":
    """An exact column: pandas would turn integers beside a NULL into floats, and round Decimals to 28 digits."""
    import pandas

    is_wide = unwrapped(column.type).base_type in WIDE_INTEGERS
    if is_wide or column.is_container or column.holds_bytes or not is_text(array):
        return pandas.Series(_python_values(column, array), dtype=object)
    if column.type.nullable and pa.types.is_integer(array.type):
        return array.to_pandas(types_mapper=lambda _: pandas.api.types.pandas_dtype(column.type.base_type))
    return array.to_pandas()


def _integers(array: pa.Array) -> list[int | None]:
    """Wide integers as `int`. Most fit 64 bits, and then need no Decimal or text on their way."""
    try:
        return list(array.cast(pa.int64()).to_pylist())
    except pa.ArrowInvalid:
        return [None if digits is None else int(digits) for digits in array.cast(pa.string()).to_pylist()]


def _times(array: pa.Array) -> list[datetime | None]:
    """Times as `datetime`. Arrow's own conversion takes ten times as long."""
    zone, seconds = ZoneInfo(array.type.tz), array.cast(pa.int64()).to_pylist()
    return [None if each is None else datetime.fromtimestamp(each, zone) for each in seconds]


def _restorer(value_type: ClickHouseType, string: Restore) -> Restore:
    restore = _restorer_of_present(unwrapped(value_type), string)
    return lambda value: None if value is None else restore(value)


def _restorer_of_present(value_type: ClickHouseType, string: Restore) -> Restore:
    if isinstance(value_type, Array):
        item = _restorer(value_type.element_type, string)
        return lambda items: list(map(item, items))
    if isinstance(value_type, Map):
        key, value = _restorer(value_type.key_type, string), _restorer(value_type.value_type, string)
        return lambda pairs: {key(k): value(v) for k, v in pairs}
    if isinstance(value_type, Tuple):
        fields = [_restorer(field, string) for field in value_type.element_types]
        return lambda struct: tuple(field(item) for field, item in zip(fields, struct.values(), strict=True))
    if value_type.base_type in WIDE_INTEGERS:
        return int
    return _unchanged if value_type.base_type == "FixedString" else string


def _text_or_bytes(value: Any) -> Any:
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        return value


def _unchanged(value: Any) -> Any:
    return value
