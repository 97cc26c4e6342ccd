"""Turns a user's SQL into one read-only SELECT that others can select from."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from typing import Any, Self

from clickhouse_connect.datatypes.registry import get_from_name
from clickhouse_connect.driver.binding import bind_query, format_str

from sidx.database import Database
from sidx.database.reading import LISTINGS, reading_statement
from sidx.errors import QueryError
from sidx.results.columns import Column, Expression, quote_name

QUOTED = r"'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`"
PLACEHOLDER = re.compile(QUOTED + r"|\{(\w+):([^{}]+)\}")
LISTING_FORMAT = "JSONCompactEachRowWithNamesAndTypes"


@dataclass(frozen=True)
class Statement:
    db: Database
    select: str
    parameters: Mapping[str, str]

    @classmethod
    def prepare(cls, db: Database, sql: str, parameters: Mapping[str, Any]) -> Self:
        text = reading_statement(db, sql)
        statement = cls(db, text, _bind(text, parameters))
        return cls(db, statement._listing_as_select(), {}) if LISTINGS.match(text) else statement

    @cached_property
    def columns(self) -> list[Column]:
        described = b"".join(self._run(f"DESCRIBE ({self.select})", "JSONCompactEachRow"))
        rows = (json.loads(line.decode(errors="surrogateescape")) for line in described.splitlines())
        return [Column(name.encode(errors="surrogateescape"), get_from_name(type_name)) for name, type_name, *_ in rows]

    def stream(self, converted: Sequence[Expression], wire_format: str, **settings: Any) -> Iterator[bytes]:
        """The result with one expression in place of each column."""
        return self._run(self._select(e.sql for e in converted) + f" FROM ({self.select})", wire_format, **settings)

    def sample(self, converted: Sequence[Expression], wire_format: str, **settings: Any) -> Iterator[bytes]:
        """One row of the expressions' types, because an empty result comes without a schema."""
        defaults = (f"defaultValueOfTypeName({format_str(expression.type)})" for expression in converted)
        return self._run(self._select(defaults), wire_format, **settings)

    def _select(self, expressions: Iterator[str]) -> str:
        pairs = zip(expressions, self.columns, strict=True)
        return "SELECT " + ", ".join(f"{sql} AS {quote_name(column.name)}" for sql, column in pairs)

    def _run(self, sql: str, wire_format: str, **settings: Any) -> Iterator[bytes]:
        return self.db.stream(sql, wire_format, self.parameters, {"print_pretty_type_names": 0, **settings})

    def _listing_as_select(self) -> str:
        """SHOW and its kin cannot be subqueries. Their results are small, and go back in as a literal."""
        listing = b"".join(self._run(self.select, LISTING_FORMAT))
        return f"SELECT * FROM format({LISTING_FORMAT}, x'{listing.hex()}')"


def _bind(sql: str, parameters: Mapping[str, Any]) -> dict[str, str]:
    """Each value in the text form that the engine parses by its placeholder's type, so that none becomes SQL."""
    placeholders = {name: type_name for name, type_name in PLACEHOLDER.findall(sql) if name}
    if missing := sorted(placeholders.keys() - parameters.keys()):
        raise QueryError(f"the query's parameter {missing[0]!r} has no value. Give one with --param {missing[0]}=VALUE")
    if unused := sorted(parameters.keys() - placeholders.keys()):
        raise QueryError(f"the query has no parameter {unused[0]!r}. Write one as {{{unused[0]}:Type}}")
    bound = {name.removeprefix("param_"): text for name, text in bind_query(sql, dict(parameters), UTC)[1].items()}
    return bound | {
        name: value
        for name, value in parameters.items()
        if isinstance(value, str) and placeholders[name].startswith(("Array", "Map", "Tuple"))
    }
