"""The stored format: what a new database is given, and how an older one is brought up to it."""

from sidx.store.binding import open_bound
from sidx.store.schema import create_schema
from sidx.store.store import Store

__all__ = ["Store", "create_schema", "open_bound"]
