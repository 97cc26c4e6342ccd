"""Turns a user's SQL into something that others can select from, column by column."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from typing import Any

from clickhouse_connect.driver.binding import bind_query, format_str
from more_itertools import constrained_batches

from sidx.database import Database
from sidx.database.engine import WHOLE_RESULT
from sidx.database.reading import QUOTED, reading_statement, without_quoted
from sidx.errors import DatabaseError, DatabaseUnavailableError, QueryError
from sidx.results.columns import Column, Expression, cast, columns_of
from sidx.store import Store
from sidx.store.helpers import with_helpers
from sidx.store.trades import with_plain_trades

PLACEHOLDER = re.compile(QUOTED + r"|\{(\w+):([^{}]+)\}")
SUBQUERY = re.compile(r"\(|(SELECT|WITH)\b")
BEFORE_SUBQUERY = re.compile(r"(\w*)\s*\(\s*(?=(?:SELECT|WITH)\b)")
SUMMARY_ROWS = re.compile(r"\bWITH TOTALS\b|\bSETTINGS .*\bextremes = ")
LAST_SETTINGS = re.compile(r"\nSETTINGS .*\Z")
TIME_ZONE = re.compile(r"\bsession_timezone = ('[^']+')")
QUOTED_HELPERS = re.compile(
    r"\.? ([Ii]n scope|while executing) .*\b_argument_0\b.*?(?=\. Maybe you meant|\Z)", re.DOTALL
)
"""An error quotes the statement, in which the helpers fill pages."""

_ARGUMENTS = " A view with parameters takes each as a constant or a subquery: `view(name = (SELECT …))`."
HINTS = {
    "UNKNOWN_TABLE": " `SHOW TABLES` lists what there is, and `sidx plugin backfill` adds a plugin's tables and views.",
    "UNKNOWN_QUERY_PARAMETER": _ARGUMENTS,
    "EMPTY_LIST_OF_COLUMNS_QUERIED": _ARGUMENTS,
}

NULL_TEXT = "ᴺᵁᴸᴸ"
LITERAL_BYTES = 100_000
"""A read-only user's statement may have 256 KiB."""


@dataclass(frozen=True)
class Statement:
    """A SELECT, which is read as a subquery."""

    db: Database
    sql: str
    parameters: Mapping[str, str]

    @staticmethod
    def prepare(db: Store, sql: str, parameters: Mapping[str, Any]) -> "Statement":
        text = reading_statement(db, sql)
        if not TIME_ZONE.search(text):
            text = PLACEHOLDER.sub(_in_utc, text)
        is_plain = SUBQUERY.match(text) and not SUMMARY_ROWS.search(without_quoted(text))
        prepared = with_helpers(db, with_plain_trades(db, text))
        return (Statement if is_plain else WholeStatement)(db, prepared, _bind(text, parameters))

    @cached_property
    def columns(self) -> list[Column]:
        return columns_of((name, type_name) for name, type_name, *_ in self._described())

    def _described(self) -> Iterator[Any]:
        """As a view it is described without planning the views that it reads, which is often half of its time.

        But then its scalar subqueries may not be run, and a name or a type can depend on them.
        """
        if set(BEFORE_SUBQUERY.findall(without_quoted(self.sql))) <= {"FROM", "JOIN", "AS", "IN", "ALL"}:
            try:
                return self._json(f"DESCRIBE view({self.sql})", "JSONCompactEachRow")
            except DatabaseUnavailableError:
                raise
            except DatabaseError:
                pass  # A view cannot have two columns of one name.
        return self._json(f"DESCRIBE ({self.sql})", "JSONCompactEachRow")

    @property
    def time_zone(self) -> str:
        """The zone of times whose type names none, as SQL."""
        named = TIME_ZONE.search(self._settings_clause)
        return named[1] if named else "'UTC'"

    def stream(self, expressions: Sequence[str], wire_format: str, **settings: Any) -> Iterator[bytes]:
        """Expressions over the columns, for each row. Columns go by place, as names repeat and depend on nesting."""
        for source in self._sources():
            yield from self._run(_select(expressions, source), wire_format, **settings)

    def sample(self, expressions: Sequence[Expression], wire_format: str, **settings: Any) -> Iterator[bytes]:
        """One row of the expressions' types, because an empty result comes without a schema."""
        defaults = (f"defaultValueOfTypeName({format_str(e.type)}) AS _out{n}" for n, e in enumerate(expressions))
        return self._run(f"SELECT {', '.join(defaults)}", wire_format, **settings)

    @property
    def _settings_clause(self) -> str:
        clause = LAST_SETTINGS.search(self.sql)
        return clause[0] if clause else ""

    def _sources(self) -> Iterator[str]:
        """What follows FROM, in each of the statements that together give the result."""
        yield self._subquery

    @property
    def _subquery(self) -> str:
        """The SQL with its columns named by place. Its SETTINGS move out, since some count only at the top."""
        places = ", ".join(column.reference for column in self.columns)
        return f"({self.sql.removesuffix(self._settings_clause)}) AS _result({places}){self._settings_clause}"

    def _json(self, sql: str, wire_format: str) -> Iterator[Any]:
        lines = b"".join(self._run(sql, wire_format)).splitlines()
        return (json.loads(line.decode(errors="surrogateescape")) for line in lines)

    def _run(self, sql: str, wire_format: str, **settings: Any) -> Iterator[bytes]:
        try:
            yield from self.db.stream(sql, wire_format, self.parameters, settings)
        except DatabaseError as error:
            error.args = (QUOTED_HELPERS.sub("", str(error)) + HINTS.get(error.code or "", ""),)
            raise


class WholeStatement(Statement):
    """SHOW and its kin cannot be subqueries, and few formats carry totals and extremes.

    So these run once for their whole result, and its rows go back in as literals, the totals and the extremes last.
    """

    @cached_property
    def columns(self) -> list[Column]:
        if SUBQUERY.match(self.sql):
            return super().columns
        meta = next(line["meta"] for line in self._json(self.sql, WHOLE_RESULT) if "meta" in line)
        return columns_of((column["name"], column["type"]) for column in meta)

    def _sources(self) -> Iterator[str]:
        references = [column.reference for column in self.columns]
        lines = self._json(_select(references, self._subquery) if SUBQUERY.match(self.sql) else self.sql, WHOLE_RESULT)
        rows = (line[kind] for line in lines for kind in ("row", "totals", "min", "max") if kind in line)
        cells = ", ".join(
            f"{_parsed(f'_row[{n}]', each)} AS {each.reference}" for n, each in enumerate(self.columns, 1)
        )
        for batch in constrained_batches(map(_literal, rows), LITERAL_BYTES, strict=False):
            yield f"(SELECT {cells} FROM (SELECT arrayJoin([{','.join(batch)}]) AS _row))"


def _select(expressions: Sequence[str], source: str) -> str:
    """A SELECT with no constant column, which the engine's limits would count once however many rows repeat it."""
    return f"SELECT {', '.join(f'materialize({sql}) AS _out{n}' for n, sql in enumerate(expressions))} FROM {source}"


def _literal(texts: list[str]) -> str:
    return "[" + ",".join(f"x'{text.encode(errors='surrogateescape').hex()}'" for text in texts) + "]"


def _parsed(text: str, column: Column) -> str:
    type_name = column.type.name
    if column.type.base_type == "Nothing":
        return "NULL"
    if column.is_container:  # Text can be cast to a Map only inside a Tuple.
        return f"CAST(concat('(', {text}, ')'), {format_str(f'Tuple({type_name})')}).1"
    return cast(f"nullIf({text}, '{NULL_TEXT}')" if column.may_be_null else text, type_name).sql


def _in_utc(found: re.Match[str]) -> str:
    """Gives a placeholder's times the zone UTC, in which they are bound. A read-only session may have another."""
    if not found[1]:
        return found[0]
    zoned = re.sub(r"\bDateTime\b(?!\()", "DateTime('UTC')", found[2])
    return f"{{{found[1]}:" + re.sub(r"\b(DateTime64\(\d+)\)", r"\1, 'UTC')", zoned) + "}"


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
