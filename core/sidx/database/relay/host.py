"""The side of the process that holds the directory."""

import json
import logging
import secrets
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from sidx.database.connection import Database
from sidx.database.reading import reading_statement
from sidx.database.relay.wire import Frame, address_of, receive, send, socket_path
from sidx.errors import SidxError

REQUEST_SECONDS = 2
CANCEL_EVERY_SECONDS = 0.05
CANCEL_TRIES = 40

log = logging.getLogger(__name__)


class Host:
    """Answers read-only statements on a socket that only the owner can open, for as long as it is entered."""

    def __init__(self, db: Database, directory: Path) -> None:
        self._db = db
        self._path = socket_path(directory)
        self._listener = socket.socket(socket.AF_UNIX)
        self._stop_signal, self._stopped = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, name="sidx-relay", daemon=True)

    def __enter__(self) -> Self:
        try:
            self._listen()
        except OSError as error:
            log.warning("other processes cannot read the database while this one runs: %s: %s", self._path, error)
        else:
            self._acceptor.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_signal.close()
        if self._acceptor.ident:
            self._acceptor.join()
            self._path.unlink(missing_ok=True)
        self._listener.close()
        self._stopped.close()

    def _listen(self) -> None:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        self._path.parent.chmod(0o700)
        self._path.unlink(missing_ok=True)  # A killed process leaves its socket.
        with address_of(self._path) as address:
            self._listener.bind(address)
        self._path.chmod(0o600)
        self._listener.listen()

    def _accept(self) -> None:
        visits: list[threading.Thread] = []
        while self._wait_for(self._listener):
            connection, _ = self._listener.accept()
            visits = [*filter(threading.Thread.is_alive, visits), _start(self._attend, connection)]
        for visit in visits:
            visit.join()

    def _attend(self, connection: socket.socket) -> None:
        """Has one request answered, and cancels it if the guest leaves or the host stops first."""
        connection.settimeout(REQUEST_SECONDS)
        with connection, connection.makefile("rb") as file, suppress(OSError, ValueError):
            request = json.loads(receive(file)[1])
            connection.settimeout(None)
            tag = secrets.token_hex(8)
            answer = _start(self._answer, connection, request, tag)
            self._wait_for(connection)
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            self._cancel(answer, tag)

    def _answer(self, connection: socket.socket, request: dict[str, Any], tag: str) -> None:
        with suppress(OSError):
            try:
                sql = reading_statement(self._db, request["sql"])
                settings = {**request["settings"], "log_comment": tag}
                with closing(self._db.stream(sql, request["format"], request["parameters"], settings)) as chunks:
                    for chunk in chunks:
                        send(connection, Frame.DATA, chunk)
            except SidxError as error:
                send(connection, Frame.ERROR, json.dumps([str(error), getattr(error, "code", None)]).encode())
            else:
                send(connection, Frame.END)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)

    def _cancel(self, answer: threading.Thread, tag: str) -> None:
        """Repeats itself, because the statement may not have started yet."""
        for _ in range(CANCEL_TRIES):
            answer.join(CANCEL_EVERY_SECONDS)
            if not answer.is_alive():
                return
            self._db.engine.cancel(tag)

    def _wait_for(self, peer: socket.socket) -> bool:
        """Waits until `peer` has news or the host stops, and tells whether the host goes on."""
        with selectors.DefaultSelector() as selector:
            for each in (peer, self._stopped):
                selector.register(each, selectors.EVENT_READ)
            return all(key.fileobj is peer for key, _ in selector.select())


def _start(work: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="sidx-relay", daemon=True)
    thread.start()
    return thread
