"""ClickHouse, embedded in a directory or behind a URL, bound to one network and one format."""

from sidx.database.connection import Database
from sidx.database.engine import STATEMENT_LIMITS
from sidx.database.format import FORMAT_VERSION
from sidx_decoders.sql.expr import quote, quote_all

__all__ = ["FORMAT_VERSION", "STATEMENT_LIMITS", "Database", "quote", "quote_all"]
