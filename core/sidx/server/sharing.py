"""A second terminal. An embedded database admits one process, so that process is a server to the others.

Every command comes this way, and few ever have a guest. So the server is imported only when one connects.
"""

import logging
import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from sidx.database.connection import Database, open_engine
from sidx.database.embedded import Embedded
from sidx.database.engine import Engine
from sidx.database.wire import PATH, address_of, socket_path
from sidx.errors import DatabaseLockedError

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

    from sidx.server.service import Service

Opened = TypeVar("Opened", bound=Database)

log = logging.getLogger(__name__)


@contextmanager
def open_shared(
    location: str,
    read_only: bool,
    stays: bool,
    bind: Callable[[Engine], Opened],
    service: Callable[[Opened], "Service"],
) -> Iterator[Opened]:
    """Open a database, whichever process holds it. One that `stays` becomes the holder when that one ends."""

    @cache
    def tables() -> "ASGIApp":
        from sidx.server.app import ROUTES, application
        from sidx.server.guard import Access

        return application(service(db), ROUTES, Access())

    @contextmanager
    def hold() -> Iterator[Engine]:
        with closing(Embedded(location, read_only)) as own, _HOST.hosting(own.path, tables):
            yield own

    try:
        engine = open_engine(location, read_only)
    except DatabaseLockedError:
        from sidx.database.guest import Guest

        engine = Guest(location, read_only, hold, stays)
    with bind(engine) as db, ExitStack() as hosting:
        if isinstance(engine, Embedded):
            hosting.enter_context(_HOST.hosting(engine.path, tables))
        yield db


class _Host:
    """Answers on a socket that only the owner can open, for as long as anything in this process holds the directory."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._holders: list[Callable[[], ASGIApp]] = []
        self._opened = ExitStack()

    @contextmanager
    def hosting(self, directory: Path, tables: Callable[[], "ASGIApp"]) -> Iterator[None]:
        with self._guard:
            self._holders.append(tables)
            if len(self._holders) == 1:
                try:
                    self._opened.enter_context(self._listening(directory))
                except OSError as error:
                    path = socket_path(directory)
                    log.warning("other processes cannot use the database while this one runs: %s: %s", path, error)
        try:
            yield
        finally:
            with self._guard:
                if len(self._holders) == 1:
                    self._opened.close()
                self._holders.remove(tables)

    @contextmanager
    def _listening(self, directory: Path) -> Iterator[None]:
        path = socket_path(directory)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.parent.chmod(0o700)
        path.unlink(missing_ok=True)  # A killed process leaves its socket.
        stopping, stopped = socket.socketpair()
        with socket.socket(socket.AF_UNIX) as listener, stopping, stopped:
            with address_of(path) as address:
                listener.bind(address)
            path.chmod(0o600)
            listener.listen()
            thread = threading.Thread(target=self._serve, args=(directory, listener, stopped), daemon=True)
            thread.start()
            try:
                yield
            finally:
                stopping.close()
                thread.join()
                path.unlink(missing_ok=True)

    def _serve(self, directory: Path, listener: socket.socket, stopped: socket.socket) -> None:
        with selectors.DefaultSelector() as selector:
            for each in (listener, stopped):
                selector.register(each, selectors.EVENT_READ)
            if any(key.fileobj is stopped for key, _ in selector.select()):
                return

        from sidx.server.running import running
        from sidx.server.statements import Statements

        statements = Statements(directory)

        async def app(scope: "Scope", receive: "Receive", send: "Send") -> None:
            is_statement = (scope["method"], scope["path"]) == ("POST", PATH)
            await (statements if is_statement else self._holders[0]())(scope, receive, send)

        with running(app, listener, timeout_graceful_shutdown=0), closing(statements):
            stopped.recv(1)


_HOST = _Host()
