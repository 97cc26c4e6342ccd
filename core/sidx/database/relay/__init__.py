"""A second terminal. An embedded database admits one process, so that process answers the reads of the others."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from sidx.database.connection import Database, open_engine
from sidx.database.embedded import Embedded
from sidx.database.engine import Engine
from sidx.database.relay.guest import Relay
from sidx.database.relay.host import Host
from sidx.database.relay.writers import flagged_as_writer, open_after_readers
from sidx.errors import DatabaseLockedError

__all__ = ["open_shared"]

Opened = TypeVar("Opened", bound=Database)


@contextmanager
def open_shared(location: str, read_only: bool, bind: Callable[[Engine], Opened]) -> Iterator[Opened]:
    """Open a database so that a reader is never locked out, and a writer waits for a reader to end."""
    with ExitStack() as opened:
        db = bind(_reading_engine(location) if read_only else open_after_readers(location))
        opened.enter_context(db)
        if isinstance(db.engine, Embedded):
            if not read_only:
                opened.enter_context(flagged_as_writer(db.engine.path))
            if db.engine.is_sole_user:
                opened.enter_context(Host(db, db.engine.path))
        yield db


def _reading_engine(location: str) -> Engine:
    try:
        return open_engine(location, read_only=True)
    except DatabaseLockedError:
        return Relay(location)
