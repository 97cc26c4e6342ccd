"""A request's parameters, as SQL. A client's text reaches a statement only as a number or as hex digits."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array
from clickhouse_connect.driver.binding import format_str

from sidx.chain import Chain
from sidx.errors import SettingsError
from sidx.ranges import Spans
from sidx.results.columns import Column, unwrapped
from sidx.server.catalogue import Table
from sidx.server.errors import RequestError, echo, nearest
from sidx.text import bare

DEFAULT_ROWS, MOST_ROWS = 100, 10_000
MOST_VALUES = 200
PAGING = ("order", "limit", "after")
COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}

INTEGER = "-?[0-9]{1,78}"
DECIMAL = rf"{INTEGER}(\.[0-9]{{1,78}})?"
_FLOAT = rf"{DECIMAL}([eE][-+]?[0-9]{{1,3}})?"
_HEX_NAME = re.compile("(0x)?[0-9a-fA-F]{40,}")
_LIKE_AN_ADDRESS = re.compile(r"0x[0-9a-z]{36,44}|[gcl][0-9a-z]{51,59}|m[0-9a-z]{64,72}", re.IGNORECASE)
_BYTES = re.compile(r"\\x((?:[0-9a-fA-F]{2})*)")


@dataclass(frozen=True)
class Listing:
    """The rows of a table that fit some conditions, in the order of its key."""

    table: Table
    conditions: tuple[str, ...] = ()
    """SQL over the table's columns."""
    is_descending: bool = False
    limit: int = DEFAULT_ROWS
    after: str | None = None
    ledgers: Spans | None = None
    """Those that the conditions on the ledger leave."""
    arguments: str = ""
    """Those of a view that takes some, as SQL."""
    texts: tuple[tuple[str, str], ...] = ()
    """The parameters that ask for a text, with their values."""

    @property
    def is_lookup(self) -> bool:
        """Whether it asks for something, such as an address or a hash, that few rows may have."""
        return bool(self.texts)


def listing_of(table: Table, parameters: Iterable[tuple[str, str]]) -> Listing:
    given: dict[str, list[str]] = defaultdict(list)
    for name, value in parameters:
        given[name].append(value)
    if sum(map(len, given.values())) > MOST_VALUES:
        raise _bad(f"a request may have {MOST_VALUES} parameters")
    order, limit, after = (_only(name, given.pop(name)) if name in given else None for name in PAGING)
    if order not in (None, "asc", "desc"):
        raise _bad(f"order is asc or desc, not {echo(order or '')}")
    if limit is not None and not (re.fullmatch("[0-9]{1,9}", limit) and 1 <= int(limit) <= MOST_ROWS):
        raise _bad(f"limit is a number from 1 to {MOST_ROWS}, not {echo(limit)}")
    arguments = ", ".join(_argument(table, each, given.pop(each.name, [])) for each in table.arguments)
    conditions, ledgers, texts = [], Spans.between(), list[tuple[str, str]]()
    for name, values in given.items():
        column, operator = _filter(table, name)
        conditions.append(_condition(column, operator, name, values))
        if column.name == table.ledger and operator != "null":
            ledgers &= _ledgers(operator, list(map(int, values)))
        if operator == "has" or (operator == "eq" and family(column.type) == "text"):
            texts += [(name, value) for value in values]
    rows = int(limit or DEFAULT_ROWS)
    return Listing(table, tuple(sorted(conditions)), order == "desc", rows, after, ledgers, arguments, tuple(texts))


def require_addresses(listing: Listing, chain: Chain) -> None:
    """For a listing with no row. Any text column may hold what looks like an address, so only that shows a mistake."""
    for name, text in listing.texts:
        if _LIKE_AN_ADDRESS.fullmatch(bare(text)):
            try:
                stored = chain.parse_address(text)
            except SettingsError as error:
                raise _bad(f"no row fits, and {name} is no valid address: {error}") from None
            if stored not in _spellings([text]):
                raise _bad(f"no row fits {name}={echo(text)}. Rows show that address as {stored}")


def operators_of(column: Column) -> list[str]:
    """What may follow the column's name and a dot. With no dot it is `eq`."""
    kind = unwrapped(column.type)
    if isinstance(kind, Array):
        return ["has"] if family(kind.element_type) else []
    equality = ["eq", "ne"] if family(kind) else []
    ordering = list(COMPARISONS) if family(kind) not in (None, "boolean", "label") else []
    return equality + ordering + ["null"] * column.may_be_null


def family(kind: ClickHouseType) -> str | None:
    """How a value of the type is written. None for those that cannot be filtered by."""
    families = {
        "Bool": "boolean",
        r"U?Int\d+": "integer",
        r"Decimal\d*": "decimal",
        r"Float\d+": "float",
        "DateTime(64)?": "time",
        "Date(32)?": "date",
        "(Fixed)?String": "text",
        r"Enum\d*": "label",
    }
    return next((name for types, name in families.items() if re.fullmatch(types, kind.base_type or "")), None)


def integer_range(kind: ClickHouseType) -> tuple[int, int]:
    name = kind.base_type or ""
    beyond = 1 << int(name.partition("Int")[2])
    return (0, beyond - 1) if name[0] == "U" else (-beyond // 2, beyond // 2 - 1)


def _argument(table: Table, argument: Column, values: list[str]) -> str:
    if not values:
        raise _bad(f"{table.name} needs the parameters {', '.join(each.name for each in table.arguments)}")
    if not re.fullmatch(r"\w+", value := _only(argument.name, values), re.ASCII):
        raise _bad(f"{argument.name} takes only letters and digits, not {echo(value)}")
    return f"{argument.name} = {_literal(argument.type, argument.name, value)}"


def _filter(table: Table, name: str) -> tuple[Column, str]:
    column, dot, operator = (name, "", "") if name in table.columns or "." not in name else name.rpartition(".")
    if column not in table.columns:
        hint = nearest(column, [*table.columns, *PAGING])
        raise RequestError(400, "unknown_column", f"{table.name} has no column {echo(column)}{hint}")
    if (operator := operator if dot else "eq") not in (known := operators_of(table.columns[column])):
        others = ", ".join(f"{column}.{each}" for each in known) or "none"
        raise _bad(f"{echo(name)} is not a filter. Those of this column: {others}")
    return table.columns[column], operator


def _condition(column: Column, operator: str, name: str, values: list[str]) -> str:
    sql, kind = column.reference, unwrapped(column.type)
    if operator == "null":
        return f"{'isNull' if _boolean(name, _only(name, values)) else 'isNotNull'}({sql})"
    kind = kind.element_type if isinstance(kind, Array) else kind
    if operator in COMPARISONS:
        return f"{sql} {COMPARISONS[operator]} {_literal(kind, name, _only(name, values))}"
    literals = sorted(_literal(kind, name, value) for value in _spellings(values))
    if operator == "has":
        return f"({' OR '.join(f'has({sql}, {literal})' for literal in literals)})"
    is_one = f"({' OR '.join(f'{sql} = {literal}' for literal in literals)})"
    return is_one if operator == "eq" else f"NOT ifNull({is_one}, 0)"


def _spellings(values: list[str]) -> set[str]:
    """A hash or an EVM address is stored in lower case, and is often pasted in another."""
    return {*values, *(value.lower() for value in values if _HEX_NAME.fullmatch(value))}


def _literal(kind: ClickHouseType, name: str, text: str) -> str:
    """Takes a value as a row's JSON has it."""
    match family(kind):
        case "boolean":
            return str(_boolean(name, text)).lower()
        case "integer":
            least, most = integer_range(kind)
            if re.fullmatch(INTEGER, text) and least <= int(text) <= most:
                return f"to{kind.base_type}('{int(text)}')"
            expected = f"a whole number from {least} to {most}"
        case "decimal":
            scale, digits = kind.scale, kind.prec  # type: ignore[attr-defined]
            whole, _, fraction = text.removeprefix("-").partition(".")
            fits = len(whole.lstrip("0")) <= digits - scale and len(fraction.rstrip("0")) <= scale
            if re.fullmatch(DECIMAL, text) and fits:
                return f"CAST('{text}', 'Decimal({digits}, {scale})')"
            expected = f"a number with up to {digits - scale} digits before the point and {scale} after it"
        case "float":
            if re.fullmatch(_FLOAT, text):
                return f"CAST('{text}', '{kind.base_type}')"
            expected = "a number"
        case "time" | "date":
            return _time(kind, name, text)
        case "label":
            if text in (labels := kind.type_def.keys):
                return f"CAST(x'{text.encode().hex()}', {format_str(kind.name)})"
            expected = f"one of {', '.join(labels)}"
        case _:
            found = _BYTES.fullmatch(text)
            return f"x'{found[1] if found else text.encode(errors='replace').hex()}'"
    raise _bad(f"{name} takes {expected}, not {echo(text)}")


def _time(kind: ClickHouseType, name: str, text: str) -> str:
    try:
        # In a URL, the plus of an offset that was not escaped has become a space.
        time = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text))
        time = time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise _bad(f"{name} takes a UTC date or a time, such as 2026-06-19T12:00:00Z, not {echo(text)}") from None
    spelt = min(max(time.replace(tzinfo=None), datetime(1969, 1, 1)), datetime(2200, 1, 1)).isoformat(" ")
    is_plain = kind.base_type == "DateTime" and "1970" < spelt < "2106" and not time.microsecond
    return f"toDateTime('{spelt}', 'UTC')" if is_plain else f"toDateTime64('{spelt}', 6, 'UTC')"


def _ledgers(operator: str, values: list[int]) -> Spans:
    if operator in ("eq", "ne"):
        named = Spans.union(Spans.between(value, value) for value in values)
        return named if operator == "eq" else ~named
    [value] = values
    bounds = {"gt": (value + 1, None), "gte": (value, None), "lt": (None, value - 1), "lte": (None, value)}
    return Spans.between(*bounds[operator])


def _boolean(name: str, text: str) -> bool:
    if text not in ("true", "false"):
        raise _bad(f"{name} takes true or false, not {echo(text)}")
    return text == "true"


def _only(name: str, values: list[str]) -> str:
    if len(values) > 1:
        raise _bad(f"{name} is given {len(values)} times, and takes one value")
    return values[0]


def _bad(message: str) -> RequestError:
    return RequestError(400, "bad_parameter", message)
