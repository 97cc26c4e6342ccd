"""ClickHouse, embedded in a directory or behind a URL, bound to one network and one format."""

from sidx.database.connection import Database
from sidx.database.engine import STATEMENT_LIMITS
from sidx.database.schema import FORMAT_VERSION, create_schema
from sidx_decoders.sql.expr import quote, quote_all

__all__ = ["FORMAT_VERSION", "STATEMENT_LIMITS", "Database", "create_schema", "quote", "quote_all"]
