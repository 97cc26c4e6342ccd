"""ClickHouse, embedded in a directory or behind a URL, bound to one network and one format."""

from sidx.database.connection import Database
from sidx.database.literals import quote, quote_all
from sidx.database.schema import FORMAT_VERSION

__all__ = ["FORMAT_VERSION", "Database", "quote", "quote_all"]
