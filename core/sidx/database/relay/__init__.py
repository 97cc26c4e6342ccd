"""A second terminal. An embedded database admits one process, so that process answers the reads of the others."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from sidx.database.connection import Database, open_engine
from sidx.database.directory import directory_at
from sidx.database.embedded import Embedded
from sidx.database.engine import Engine
from sidx.database.relay.guest import Relay
from sidx.database.relay.host import Host
from sidx.database.relay.wire import PATIENCE_SECONDS, RETRY_SECONDS
from sidx.errors import DatabaseLockedError

Opened = TypeVar("Opened", bound=Database)

FLAG = "writer.lock"


@contextmanager
def open_shared(location: str, read_only: bool, bind: Callable[[Engine], Opened]) -> Iterator[Opened]:
    """Open a database so that a reader is never locked out, and a writer waits for a reader to end."""
    with ExitStack() as opened:
        db = bind(_reading_engine(location) if read_only else _open_after_readers(location))
        opened.enter_context(db)
        if isinstance(db.engine, Embedded):
            if not read_only:
                opened.enter_context(_flagged_as_writer(db.engine.path))
            if db.engine.is_sole_user:
                opened.enter_context(Host(db, db.engine.path))
        yield db


def _reading_engine(location: str) -> Engine:
    try:
        return open_engine(location, read_only=True)
    except DatabaseLockedError:
        return Relay(location)


@contextmanager
def _flagged_as_writer(directory: Path) -> Iterator[None]:
    """Tells a writer from a reader, so that a passing `sidx status` does not keep `sidx follow` from starting."""
    import fcntl

    with (directory / FLAG).open("ab") as flag:
        fcntl.flock(flag, fcntl.LOCK_SH)
        yield


def _open_after_readers(location: str) -> Engine:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return open_engine(location, read_only=False)
        except DatabaseLockedError:
            if _has_writer(directory_at(location)) or time.monotonic() > deadline:
                raise
        time.sleep(RETRY_SECONDS)


def _has_writer(directory: Path) -> bool:
    import fcntl

    with (directory / FLAG).open("ab") as flag:
        try:
            fcntl.flock(flag, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
