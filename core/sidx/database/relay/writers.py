"""Tells a writer from a reader, so that a passing `sidx status` does not keep `sidx follow` from starting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sidx.database.connection import open_engine
from sidx.database.directory import directory_at
from sidx.database.engine import Engine
from sidx.database.relay.wire import PATIENCE_SECONDS, RETRY_SECONDS
from sidx.errors import DatabaseLockedError

FLAG = "writer.lock"


@contextmanager
def flagged_as_writer(directory: Path) -> Iterator[None]:
    import fcntl

    with (directory / FLAG).open("ab") as flag:
        fcntl.flock(flag, fcntl.LOCK_SH)
        yield


def open_after_readers(location: str) -> Engine:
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
