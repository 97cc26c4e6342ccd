"""The stored format: what a new database is given, and how an older one is brought up to it."""

from sidx.store.binding import bind
from sidx.store.schema import create_schema

__all__ = ["bind", "create_schema"]
