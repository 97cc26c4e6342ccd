"""The catalogue as `/tables` lists it, and as an OpenAPI document."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

from clickhouse_connect.datatypes.base import ClickHouseType
from clickhouse_connect.datatypes.container import Array

from sidx.results.columns import INTEGERS_64, WIDE_INTEGERS, Column, may_be_null, unwrapped
from sidx.server.catalogue import Snapshot, Table
from sidx.server.filters import (
    COMPARISONS,
    DECIMAL,
    DEFAULT_ROWS,
    INTEGER,
    MOST_ROWS,
    PAGING,
    family,
    integer_range,
    operators_of,
)

Json = dict[str, Any]

_TEXT, _BOOLEAN = {"type": "string"}, {"type": "boolean"}
_COMPLETENESS = {
    "complete_from": {"type": ["integer", "null"], "description": "No row of the ledgers from this one on is missing,"},
    "complete_through": {"type": ["integer", "null"], "description": "up to this one. Null if no ledger is whole."},
}
_MEANINGS = {
    "eq": "Equals any of these",
    "ne": "Equals none of these",
    "has": "Holds any of these",
    "null": "Whether it is null",
    **{name: f"Is {sign} this" for name, sign in COMPARISONS.items()},
}
_PAGING: dict[str, tuple[Json, str]] = {
    "order": ({"enum": ["asc", "desc"], "type": "string", "default": "asc"}, "By the table's key."),
    "limit": ({"type": "integer", "minimum": 1, "maximum": MOST_ROWS, "default": DEFAULT_ROWS}, "The most rows."),
    "after": (_TEXT, "The `next` of the page before. Repeat that page's order and filters."),
}
_REFUSALS = {
    "400": "An unknown column, or a bad value or cursor.",
    "401": "The token is missing or wrong.",
    "403": "The request names a foreign host, or comes from another origin.",
    "404": "There is no such table.",
    "410": "The cursor is too old. Start again without it.",
    "422": "The page would take too much time or memory, or the view has no key and too many rows.",
    "503": "The server is busy, or the database does not answer.",
}


def described(snapshot: Snapshot, table: Table) -> Json:
    """An entry of `/tables`."""
    columns = [
        {"name": name, "type": column.type.name, "description": table.comments[name]}
        for name, column in table.columns.items()
    ]
    about: Json = {"name": table.name, "description": table.doc, "kind": table.kind, "plugin": table.plugin}
    about["arguments"] = [each.name for each in table.arguments]
    return about | {"key": table.key, **snapshot.completeness(table), "columns": columns}


def document(tables: Iterable[Table], has_token: bool, more_paths: Mapping[str, Json]) -> Json:
    tables = list(tables)
    entry = _object(
        dict.fromkeys(("name", "description"), _TEXT)
        | {"kind": {"enum": ["lake", "table", "view"]}, "plugin": {"type": ["string", "null"]}, "key": _array(_TEXT)}
        | {"arguments": _array(_TEXT)}
        | _COMPLETENESS
        | {"columns": _array(_object(dict.fromkeys(("name", "type", "description"), _TEXT)))}
    )
    listed = _object({"chain": _TEXT, "network": _TEXT, "tables": _array(entry)})
    health = _object({"healthy": _BOOLEAN, "problems": {"type": "object", "additionalProperties": _TEXT}})
    paths = {
        "/tables": operation("tables", "The tables and their columns.", {"200": _reply("The catalogue.", listed)}),
        "/health": operation(
            "health", "Whether all is well.", {"200": _reply("It is.", health), "503": _reply("It is not.", health)}
        ),
        "/metrics": operation("metrics", "For Prometheus.", {"200": _reply("The metrics.", _TEXT, "text/plain")}),
        **more_paths,
        **{f"/tables/{table.name}": _paging(table) for table in tables},
    }
    error = _object({"error": _TEXT, "code": _TEXT})
    components: Json = {
        "schemas": {table.name: _row(table) for table in tables},
        "parameters": {name: _parameter(name, *rest) for name, rest in _PAGING.items()},
        "responses": {f"status_{status}": _reply(doc, error) for status, doc in _REFUSALS.items()},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}} if has_token else {},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "sidx", "version": version("sidx")},
        "security": [{"token": []}] * has_token,
        "paths": paths,
        "components": components,
    }


def operation(name: str, doc: str, responses: Json, parameters: Iterable[Json] = ()) -> Json:
    """A path that takes GET."""
    refusals = {status: {"$ref": f"#/components/responses/status_{status}"} for status in _REFUSALS}
    return {
        "get": {"operationId": name, "description": doc, "parameters": [*parameters], "responses": refusals | responses}
    }


def _paging(table: Table) -> Json:
    following = {"type": ["string", "null"], "description": "Pass it as `after`. Null on the last page."}
    rows = _array({"$ref": f"#/components/schemas/{table.name}"})
    page = _reply("A page.", _object({"rows": rows, "next": following} | _COMPLETENESS))
    parameters: list[Json] = [{"$ref": f"#/components/parameters/{name}"} for name in PAGING]
    parameters += [_parameter(each.name, _value(each.type), "") | {"required": True} for each in table.arguments]
    parameters += [parameter for column in table.columns.values() for parameter in _filters(column)]
    return operation(f"list_{table.name}", table.doc, {"200": page}, parameters)


def _filters(column: Column) -> Iterator[Json]:
    kind = unwrapped(column.type)
    value = _value(kind.element_type if isinstance(kind, Array) else kind)
    for operator in operators_of(column):
        name = column.name if operator == "eq" and column.name not in PAGING else f"{column.name}.{operator}"
        schema = _BOOLEAN if operator == "null" else value if operator in COMPARISONS else _array(value)
        yield _parameter(name, schema, f"{_MEANINGS[operator]}.")


def _row(table: Table) -> Json:
    return _object(
        {name: _shown(column.type) | {"description": table.comments[name]} for name, column in table.columns.items()}
    )


def _shown(kind: ClickHouseType) -> Json:
    kind = unwrapped(kind)
    schema = _array(_shown(kind.element_type)) if isinstance(kind, Array) else _value(kind)
    if family(kind) == "float":  # What is not finite is text.
        schema = {"anyOf": [schema, _TEXT]}
    return {"anyOf": [schema, {"type": "null"}]} if may_be_null(kind) else schema


def _value(kind: ClickHouseType) -> Json:
    match family(kind):
        case "integer" if kind.base_type not in INTEGERS_64 + WIDE_INTEGERS:
            return {"type": "integer"} | dict(zip(("minimum", "maximum"), integer_range(kind), strict=True))
        case "integer":
            return _TEXT | {"pattern": f"^{INTEGER}$"}
        case "decimal":
            return _TEXT | {"pattern": f"^{DECIMAL}$"}
        case "label":
            return _TEXT | {"enum": kind.type_def.keys}
        case "time" | "date" as name:
            return _TEXT | {"format": "date-time" if name == "time" else name}
        case name:
            return {"boolean": _BOOLEAN, "float": {"type": "number"}, "text": _TEXT}.get(name or "", {})


def _parameter(name: str, schema: Json, doc: str) -> Json:
    return {"name": name, "in": "query", "schema": schema, "description": doc}


def _reply(doc: str, schema: Json, media_type: str = "application/json") -> Json:
    return {"description": doc, "content": {media_type: {"schema": schema}}}


def _object(properties: Mapping[str, Any]) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}
