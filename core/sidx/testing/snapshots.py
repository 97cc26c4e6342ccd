"""Decoded rows as text that a reviewer can check, and that changes only when they do."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from sidx.naming import CORE_NAMING, Naming

FAILURES = "decode_failures"

_NOISE = ("ledger_close_time", "tx_hash", "topics_xdr", "body_xdr")

Record: TypeAlias = dict[str, Any]


def snapshot_text(tables: Mapping[str, list[Record]], naming: Naming = CORE_NAMING) -> str:
    """Empty tables and NULL columns are left out. So are seed rows, but for their number."""
    return "\n\n".join("\n".join(_table_lines(name, rows, naming)) for name, rows in tables.items() if rows) + "\n"


def position_columns(naming: Naming) -> list[str]:
    """Those that order rows. The last is `item_index`, which only some tables have."""
    return [*naming.order, "item_index"]


def is_seed(row: Record, naming: Naming) -> bool:
    return row.get(naming.name("ledger")) == 0


def _table_lines(name: str, rows: list[Record], naming: Naming) -> Iterator[str]:
    decoded = [row for row in rows if not is_seed(row, naming)]
    yield name + (f" (and {len(rows) - len(decoded)} seeds)" if len(decoded) < len(rows) else "")
    position, whose = position_columns(naming), [naming.name("contract_id"), "version"]
    for row in decoded:
        if all(column in row for column in position[:-1]):
            place = ".".join(str(row[column]) for column in position if column in row)
            yield " ".join(filter(None, ["-", place, *map(row.get, whose)]))
            noise = [column for column in map(naming.name, _NOISE) if name == FAILURES or column in naming.core]
            hidden = [*position, *whose, *noise]
        else:
            yield "- row"
            hidden = []
        for column, value in row.items():
            if value is not None and column not in hidden:
                yield f"    {column}: {_spell(value)}"


def _spell(value: object) -> str:
    match value:
        case list() | tuple():
            return f"[{', '.join(map(_spell, value))}]"
        case dict():
            return "{" + ", ".join(f"{_spell(key)}: {_spell(item)}" for key, item in value.items()) + "}"
        case bytes():
            return f"0x{value.hex()}"
        case str() if value.isidentifier() and value.isascii() and value not in ("null", "true", "false"):
            return value
        case str() | bool() | None:
            return json.dumps(value)
    return str(value)
