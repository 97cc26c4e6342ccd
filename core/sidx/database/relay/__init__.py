"""A second terminal. An embedded database admits one process, so that process answers the reads of the others."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from sidx.database.connection import Database
from sidx.database.embedded import Embedded
from sidx.database.relay.guest import RelayedDatabase
from sidx.database.relay.host import Host
from sidx.errors import DatabaseLockedError

__all__ = ["open_shared"]


@contextmanager
def open_shared(location: str, network: str | None, read_only: bool) -> Iterator[Database]:
    """`Database.open`, except that a reader is never locked out."""
    try:
        db = Database.open(location, network, read_only)
    except DatabaseLockedError:
        if not read_only:
            raise
        db = RelayedDatabase.reach(location, network)
    engine = db.engine
    with db, Host(db, engine.path) if isinstance(engine, Embedded) and engine.is_sole_user else nullcontext():
        yield db
