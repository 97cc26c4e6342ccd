"""A second terminal. An embedded database admits one process, so that process answers the reads of the others."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sidx.database.connection import Database
from sidx.database.embedded import Embedded
from sidx.database.relay.guest import Relay
from sidx.database.relay.host import Host
from sidx.database.relay.writers import flagged_as_writer, open_after_readers
from sidx.errors import DatabaseLockedError

__all__ = ["open_shared"]


@contextmanager
def open_shared(location: str, network: str | None, read_only: bool) -> Iterator[Database]:
    """`Database.open`, except that a reader is never locked out, and a writer waits for a reader to end."""
    with ExitStack() as opened:
        db = opened.enter_context(
            _open_reader(location, network) if read_only else open_after_readers(location, network)
        )
        if isinstance(db.engine, Embedded):
            if not read_only:
                opened.enter_context(flagged_as_writer(db.engine.path))
            if db.engine.is_sole_user:
                opened.enter_context(Host(db, db.engine.path))
        yield db


def _open_reader(location: str, network: str | None) -> Database:
    try:
        return Database.open(location, network, read_only=True)
    except DatabaseLockedError:
        return Database(Relay(location), network, read_only=True)
