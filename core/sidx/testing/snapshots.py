"""Decoded rows as text that a reviewer can check, and that changes only when they do."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

POSITION = ("ledger", "tx_index", "op_index", "event_index", "item_index")
_IN_HEADING = (*POSITION, "contract_id", "version")
_NOISE = ("ledger_close_time", "tx_hash", "topics_xdr", "body_xdr")


def snapshot_text(tables: Mapping[str, list[dict[str, Any]]]) -> str:
    """Empty tables and NULL columns are left out. So are seed rows, but for their number."""
    return "\n\n".join("\n".join(_table_lines(name, rows)) for name, rows in tables.items() if rows) + "\n"


def _table_lines(name: str, rows: list[dict[str, Any]]) -> Iterator[str]:
    decoded = [row for row in rows if row.get("ledger") != 0]
    yield name + (f" (and {len(rows) - len(decoded)} seeds)" if len(decoded) < len(rows) else "")
    for row in decoded:
        has_position = all(column in row for column in POSITION[:4])
        hidden = _IN_HEADING + _NOISE if has_position else ()
        yield f"- {_heading(row) if has_position else 'row'}"
        for column, value in row.items():
            if value is not None and column not in hidden:
                yield f"    {column}: {_spell(value)}"


def _heading(row: dict[str, Any]) -> str:
    position = ".".join(str(row[column]) for column in POSITION if column in row)
    return " ".join(filter(None, [position, row.get("contract_id"), row.get("version")]))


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
