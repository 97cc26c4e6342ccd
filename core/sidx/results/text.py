r"""CSV, JSON Lines and the cells of a table, as SQL that spells each line.

The engine's own formats obey settings, which a read-only user cannot change.

Bytes are written as `\x` and hex digits. So is text that itself starts with `\x`, and thus no two values look alike.
"""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain

from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array, Map, Tuple
from clickhouse_connect.driver.binding import format_str

from sidx.results.columns import LABELS, UNIONS, WIDE_INTEGERS, Column, is_number, may_be_null, unwrapped
from sidx.results.statement import Statement

BYTES_PREFIX = format_str(r"\x")
FORMULA = r"^([\t\r]|\s*[=+\-@])"
NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"
ALWAYS_BYTES = ("FixedString", "AggregateFunction")
FREE_TEXT = ("String", *LABELS, *UNIONS)
TIMES = ("DateTime", "DateTime64")
QUOTE = "'\"'"


def json_lines(statement: Statement) -> Iterator[bytes]:
    return _lines(statement, [json_row(statement.columns)])


def json_row(columns: list[Column]) -> str:
    """The SQL of a row's JSON object."""
    return _whole(_json_object([(each.key, _json(each.reference, each.type, each.holds_bytes)) for each in columns]))


def csv_lines(statement: Statement) -> Iterator[bytes]:
    chunks = _lines(statement, _joined([_csv(column) for column in statement.columns]))
    yield _csv_header(statement.columns) + next(chunks, b"")
    yield from chunks


def table_cell(column: Column, time_zone: str) -> str:
    """A container is shown as its JSON, and a time in its own zone."""
    sql, value_type = column.reference, unwrapped(column.type)
    if column.is_container:
        return _whole(_json(sql, value_type, column.holds_bytes))
    if value_type.base_type in TIMES:
        pieces = [f"toString({_present(sql, value_type)}, {column.time_zone or time_zone})"]
    else:
        pieces = [_text(sql, value_type, column.holds_bytes)]
    return _concat(_or_else(sql, value_type, pieces, "'NULL'"))


def _lines(statement: Statement, pieces: list[str]) -> Iterator[bytes]:
    return statement.stream([_concat([*pieces, r"'\n'"])], "RawBLOB")


def _csv(column: Column) -> list[str]:
    sql, value_type = column.reference, unwrapped(column.type)
    if column.is_container:
        return _csv_quoted(_whole(_json(sql, value_type, column.holds_bytes)))
    text = _text(sql, value_type, column.holds_bytes)
    if is_number(value_type) or value_type.base_type == "Bool":
        pieces = [text]
    elif _is_free_text(value_type, column.holds_bytes):
        pieces = _csv_quoted(_disarmed(text))
    else:
        pieces = [QUOTE, text, QUOTE]
    return _or_else(sql, value_type, pieces, "''")


def _csv_quoted(text: str) -> list[str]:
    return [QUOTE, f"replaceAll({text}, {QUOTE}, '\"\"')", QUOTE]


def _disarmed(text: str) -> str:
    """An apostrophe in front of text keeps a spreadsheet from running it as a formula."""
    may_be_formula = f"ascii({text}) IN (9, 10, 12, 13, 32, 43, 45, 61, 64)"  # Far cheaper than the patterns.
    is_formula = f"match({text}, {format_str(FORMULA)}) AND NOT match({text}, {format_str(NEGATIVE_NUMBER)})"
    return f"if({may_be_formula} AND {is_formula}, concat('''', {text}), {text})"


def _csv_header(columns: list[Column]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(
        "'" + column.name if re.match(FORMULA, column.name) else column.name for column in columns
    )
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _json(sql: str, value_type: ClickHouseType, holds_bytes: bool) -> list[str]:
    value_type = unwrapped(value_type)
    if value_type.base_type == "String" and not holds_bytes:
        # The commonest type, in the fewest functions. Each takes time to plan, for every page that is served.
        text = f"toJSONString({_text_or_hex(sql)})"
        return [f"ifNull({text}, 'null')" if may_be_null(value_type) else text]
    if isinstance(value_type, Array):
        item = _concat(_json("item", value_type.element_type, holds_bytes))
        pieces = ["'['", f"arrayStringConcat(arrayMap(item -> {item}, {sql}), ',')", "']'"]
    elif isinstance(value_type, Map):
        key = _json_string("k", unwrapped(value_type.key_type), holds_bytes)
        pair = _concat([*key, "':'", *_json("v", value_type.value_type, holds_bytes)])
        pieces = ["'{'", f"arrayStringConcat(arrayMap((k, v) -> {pair}, mapKeys({sql}), mapValues({sql})), ',')", "'}'"]
    elif isinstance(value_type, Tuple):
        types, names = enumerate(value_type.element_types, 1), value_type.element_names
        fields = [_json(f"tupleElement({_present(sql, value_type)}, {n})", each, holds_bytes) for n, each in types]
        pieces = _json_object(list(zip(names, fields, strict=True))) if names else ["'['", *_joined(fields), "']'"]
    else:
        pieces = _json_scalar(sql, value_type, holds_bytes)
    return _or_else(sql, value_type, pieces, "'null'")


def _json_scalar(sql: str, value_type: ClickHouseType, holds_bytes: bool) -> list[str]:
    """Wide integers and decimals are strings, since most JSON readers would round them."""
    base, text = value_type.base_type or "", _text(sql, value_type, holds_bytes)
    if "Float" in base:
        return [f"if(isFinite({_present(sql, value_type)}), {text}, {_concat([QUOTE, text, QUOTE])})"]
    if base == "Bool" or (base.startswith(("Int", "UInt")) and base not in WIDE_INTEGERS):
        return [text]
    return _json_string(sql, value_type, holds_bytes)


def _json_string(sql: str, value_type: ClickHouseType, holds_bytes: bool) -> list[str]:
    if isinstance(value_type, Array | Map | Tuple):
        text = _whole(_json(sql, value_type, holds_bytes))
    elif not _is_free_text(value_type, holds_bytes):
        return [QUOTE, _text(sql, value_type, holds_bytes, bytes_prefix=format_str(r"\\x")), QUOTE]
    else:
        text = _text(sql, value_type, holds_bytes)
    return [f"toJSONString({text})"]


def _whole(json_pieces: list[str]) -> str:
    """A slash in the pieces is spelt as this profile spells it, and is put back."""
    return f"replaceAll({_concat(json_pieces)}, trim(BOTH {QUOTE} FROM toJSONString('/')), '/')"


def _json_object(members: list[tuple[str, list[str]]]) -> list[str]:
    pieces = []
    for place, (key, value) in enumerate(members):
        before = "," if place else ""
        if "/" in key:
            pieces += [format_str(before), f"toJSONString({format_str(key)})", "':'", *value]
        else:
            pieces += [format_str(f"{before}{json.dumps(key, ensure_ascii=False)}:"), *value]
    return ["'{'", *pieces, "'}'"]


def _is_free_text(value_type: ClickHouseType, holds_bytes: bool) -> bool:
    """Whether it may hold characters that need escaping."""
    return value_type.base_type in FREE_TEXT and not holds_bytes


def _text(sql: str, value_type: ClickHouseType, holds_bytes: bool, bytes_prefix: str = BYTES_PREFIX) -> str:
    """A value that is no container, before any quoting. What it gives for a NULL does not matter."""
    base = value_type.base_type
    if base == "Nothing":
        return "''"
    if base in (*LABELS, *UNIONS, "AggregateFunction"):
        sql = f"CAST({sql}, 'Nullable(String)')" if may_be_null(value_type) else f"CAST({sql}, 'String')"
    sql = _present(sql, value_type)
    if base == "Bool":
        return f"if({sql}, 'true', 'false')"
    if base in TIMES:
        return f"concat(replaceOne(toString({sql}, 'UTC'), ' ', 'T'), 'Z')"
    if base not in FREE_TEXT + ALWAYS_BYTES:
        return f"toString({sql})"
    return _hex(sql, bytes_prefix) if holds_bytes or base in ALWAYS_BYTES else _text_or_hex(sql)


def _text_or_hex(sql: str) -> str:
    return f"if(isValidUTF8({sql}) > startsWith({sql}, {BYTES_PREFIX}), {sql}, {_hex(sql, BYTES_PREFIX)})"


def _hex(sql: str, prefix: str) -> str:
    return f"concat({prefix}, lower(hex({sql})))"


def _present(sql: str, value_type: ClickHouseType) -> str:
    return f"assumeNotNull({sql})" if may_be_null(value_type) else sql


def _or_else(sql: str, value_type: ClickHouseType, pieces: list[str], null: str) -> list[str]:
    if value_type.base_type == "Nothing":
        return [null]
    return [f"if(isNull({sql}), {null}, {_concat(pieces)})"] if may_be_null(value_type) else pieces


def _joined(values: list[list[str]]) -> list[str]:
    return list(chain.from_iterable(["','", *pieces] for pieces in values))[1:]


def _concat(pieces: list[str]) -> str:
    return pieces[0] if len(pieces) == 1 else f"concat({', '.join(pieces)})"
