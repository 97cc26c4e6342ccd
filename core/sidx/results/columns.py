"""A result's columns, and the SQL that converts the values inside them, however deeply they are nested."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array, Map, Nested, Tuple
from clickhouse_connect.datatypes.registry import get_from_name
from clickhouse_connect.driver.binding import escape_str, format_str

INTEGERS_64 = ("Int64", "UInt64")
INTEGERS_128 = ("Int128", "UInt128")
INTEGERS_256 = ("Int256", "UInt256")
WIDE_INTEGERS = INTEGERS_128 + INTEGERS_256
LABELS = ("Enum8", "Enum16", "IPv4", "IPv6", "UUID", "JSON")
UNIONS = ("Variant", "Dynamic")
SHAPES = {
    "Point": "Tuple(Float64, Float64)",
    **dict.fromkeys(("Ring", "LineString"), "Array(Point)"),
    **dict.fromkeys(("Polygon", "MultiLineString"), "Array(Ring)"),
    "MultiPolygon": "Array(Polygon)",
}


class Expression(NamedTuple):
    sql: str
    type: str


ConvertValue = Callable[[str, ClickHouseType], Expression | None]
"""Takes the SQL and the type of a value that is no container. Returns None to leave it as it is."""


@dataclass(frozen=True)
class Column:
    name: str
    key: str
    """The name, with a number if an earlier column has it too. JSON and data frames need that."""
    reference: str
    """What SQL over the result calls it."""
    type: ClickHouseType

    @property
    def holds_bytes(self) -> bool:
        """Whether the name says so. ClickHouse has one type for text and bytes, and XDR is often valid UTF-8."""
        is_named_so = self.name.endswith(("_xdr", "_bytes")) and not is_number(self.type)
        return is_named_so or self.type.base_type == "AggregateFunction"

    @property
    def is_container(self) -> bool:
        return isinstance(unwrapped(self.type), Array | Map | Tuple)

    @property
    def may_be_null(self) -> bool:
        return may_be_null(unwrapped(self.type))

    @property
    def time_zone(self) -> str | None:
        """The zone that the type of a time names, if any, as SQL."""
        return next((value for value in unwrapped(self.type).type_def.values if str(value).startswith("'")), None)

    def converted(self, convert: ConvertValue) -> Expression:
        expression = _convert(self.reference, self.type, convert)
        return expression if expression.sql == self.reference else cast(*expression)


def columns_of(described: Iterable[tuple[str, str]]) -> list[Column]:
    """From names and types as the engine gives them. A column with no alias may have any bytes in its name."""
    pairs = [(name.encode(errors="surrogateescape").decode(errors="backslashreplace"), t) for name, t in described]
    names = {name for name, _ in pairs}
    columns: dict[str, Column] = {}
    for place, (name, type_name) in enumerate(pairs):
        key, number = name, 0
        while key in columns or (number and key in names):
            number += 1
            key = f"{name}_{number}"
        one_line = re.sub(r"\n *", "", re.sub(r",\n *", ", ", type_name))
        columns[key] = Column(name, key, f"_in{place}", get_from_name(one_line))
    return list(columns.values())


def is_number(value_type: ClickHouseType) -> bool:
    return (unwrapped(value_type).base_type or "").startswith(("Int", "UInt", "Float", "BFloat", "Decimal"))


def may_be_null(value_type: ClickHouseType) -> bool:
    return value_type.nullable or value_type.base_type in UNIONS


def cast(sql: str, type_name: str) -> Expression:
    return Expression(f"CAST({sql}, {format_str(type_name)})", type_name)


def nullable_like(original: ClickHouseType, type_name: str) -> str:
    return f"Nullable({type_name})" if may_be_null(original) else type_name


def unwrapped(value_type: ClickHouseType) -> ClickHouseType:
    """The type that an alias stands for."""
    if value_type.base_type == "SimpleAggregateFunction":
        return get_from_name(value_type.type_def.values[1])
    if value_type.base_type in SHAPES:
        return get_from_name(SHAPES[value_type.base_type])
    if isinstance(value_type, Nested):
        return get_from_name(f"Array({value_type.name.replace('Nested', 'Tuple', 1)})")
    return value_type


def _convert(sql: str, value_type: ClickHouseType, convert: ConvertValue) -> Expression:
    value_type = unwrapped(value_type)
    if isinstance(value_type, Array):
        item = _convert("item", value_type.element_type, convert)
        return Expression(sql if item.sql == "item" else f"arrayMap(item -> {item.sql}, {sql})", f"Array({item.type})")
    if isinstance(value_type, Map):
        key, value = _convert("k", value_type.key_type, convert), _convert("v", value_type.value_type, convert)
        return Expression(f"mapApply((k, v) -> ({key.sql}, {value.sql}), {sql})", f"Map({key.type}, {value.type})")
    if isinstance(value_type, Tuple):
        return _convert_tuple(sql, value_type, convert)
    return convert(sql, value_type) or Expression(sql, value_type.name)


def _convert_tuple(sql: str, tuple_type: Tuple, convert: ConvertValue) -> Expression:
    types = enumerate(tuple_type.element_types, 1)
    fields = [_convert(f"tupleElement({sql}, {place})", field_type, convert) for place, field_type in types]
    names = [f"`{escape_str(name)}` " for name in tuple_type.element_names] or [""] * len(fields)
    declared = ", ".join(name + field.type for name, field in zip(names, fields, strict=True))
    return Expression(f"tuple({', '.join(field.sql for field in fields)})", f"Tuple({declared})")
