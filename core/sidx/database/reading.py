"""Tells the statements that only read. The engine's `readonly` lets others through, such as SYSTEM and INTO OUTFILE."""

import re

from sidx.database.connection import Database
from sidx.errors import DatabaseError, QueryError

READS = re.compile(r"\(|(SELECT|WITH|EXPLAIN|SHOW|DESCRIBE|EXISTS|CHECK TABLE)\b")
QUOTED = r"'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`"
OUTPUT_CLAUSE = re.compile(r"^(FORMAT|INTO OUTFILE) ", re.MULTILINE)
PARSER_DETAIL = re.compile(r"(\. Expected one of: |:? In scope SELECT formatQuery).*", re.DOTALL)


def reading_statement(db: Database, sql: str) -> str:
    """The statement as the engine spells it: only one, with no comment or semicolon, and a clause to a line."""
    statement = _respelled(db, sql)
    if not READS.match(statement):
        raise QueryError(f"queries are read-only, so {statement.split()[0]} is not allowed")
    if OUTPUT_CLAUSE.search(statement):
        raise QueryError("a query takes no FORMAT or INTO OUTFILE clause. Use --format and -o")
    return statement


def without_quoted(statement: str) -> str:
    """A statement in the engine's spelling, less its strings and quoted names."""
    return re.sub(QUOTED, "", statement)


def _respelled(db: Database, sql: str) -> str:
    text = sql.encode(errors="surrogateescape").hex()
    try:
        return b"".join(db.stream(f"SELECT formatQuery(x'{text}')", "RawBLOB")).decode(errors="backslashreplace")
    except DatabaseError as error:
        if error.code != "SYNTAX_ERROR":
            raise
        raise QueryError(PARSER_DETAIL.sub("", str(error).removeprefix(f"{db.name}: "))) from None
