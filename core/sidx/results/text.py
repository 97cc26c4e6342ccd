r"""CSV and JSON Lines, which the engine writes.

Bytes are written as `\x` and hex digits. So is text that itself starts with `\x`, and thus no two values look alike.
"""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial

from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.driver.binding import format_str

from sidx.results.columns import LABELS, UNIONS, WIDE_INTEGERS, Column, Expression, cast, nullable_like
from sidx.results.statement import Statement

TEXT_SETTINGS = {
    "date_time_output_format": "iso",
    "format_csv_null_representation": "",
    "output_format_json_escape_forward_slashes": 0,
    "output_format_json_quote_64bit_integers": 0,
    "output_format_json_quote_decimals": 1,
    "output_format_json_quote_denormals": 1,
}
BYTES_PREFIX = format_str(r"\x")
FORMULA = r"^([\t\r]|\s*[=+\-@])"
NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def json_lines(statement: Statement) -> Iterator[bytes]:
    return statement.stream([_for_json(column) for column in statement.columns], "JSONEachRow", **TEXT_SETTINGS)


def csv_lines(statement: Statement) -> Iterator[bytes]:
    chunks = statement.stream([_for_csv(column) for column in statement.columns], "CSV", **TEXT_SETTINGS)
    yield _csv_header(statement.columns) + next(chunks, b"")
    yield from chunks


def as_cell(column: Column) -> Expression:
    """The column as one value to a cell, which for a container is its JSON."""
    if column.is_container:
        return Expression(f"toJSONString({_for_json(column).sql})", "String")
    return column.converted(partial(_readable, holds_bytes=column.holds_bytes))


def _for_json(column: Column) -> Expression:
    def convert(sql: str, value_type: ClickHouseType) -> Expression | None:
        if value_type.base_type in WIDE_INTEGERS:  # Most JSON readers would round them.
            return cast(sql, nullable_like(value_type, "String"))
        return _readable(sql, value_type, column.holds_bytes)

    return column.converted(convert)


def _for_csv(column: Column) -> Expression:
    """An apostrophe in front of text keeps a spreadsheet from running it as a formula."""
    sql, type_name = cell = as_cell(column)
    if column.is_container or column.holds_bytes or type_name not in ("String", "Nullable(String)"):
        return cell
    may_be_formula = f"ascii({sql}) IN (9, 10, 12, 13, 32, 43, 45, 61, 64)"  # Far cheaper than the patterns.
    is_formula = f"match({sql}, {format_str(FORMULA)}) AND NOT match({sql}, {format_str(NEGATIVE_NUMBER)})"
    return Expression(f"if({may_be_formula} AND {is_formula}, concat('''', {sql}), {sql})", type_name)


def _csv_header(columns: list[Column]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(
        "'" + column.name if re.match(FORMULA, column.name) else column.name for column in columns
    )
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _readable(sql: str, value_type: ClickHouseType, holds_bytes: bool) -> Expression | None:
    base, string = value_type.base_type, nullable_like(value_type, "String")
    if base in (*LABELS, *UNIONS, "AggregateFunction"):
        sql = cast(sql, string).sql
    elif base not in ("String", "FixedString"):
        return None
    as_hex = f"concat({BYTES_PREFIX}, lower(hex({sql})))"
    if holds_bytes or base in ("FixedString", "AggregateFunction"):
        return Expression(as_hex, string)
    return Expression(f"if(isValidUTF8({sql}) AND NOT startsWith({sql}, {BYTES_PREFIX}), {sql}, {as_hex})", string)
