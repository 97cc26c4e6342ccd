"""The side of the process that holds the directory."""

import json
import logging
import os
import re
import secrets
import selectors
import socket
import threading
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from sidx.database.connection import Database
from sidx.database.engine import WHOLE_RESULT
from sidx.database.reading import reading_statement, without_quoted
from sidx.database.relay.wire import PATIENCE_SECONDS, Frame, address_of, receive, send, socket_path
from sidx.errors import DatabaseError, QueryError, SidxError

REQUEST_SECONDS = 2
CANCEL_EVERY_SECONDS = 0.05
CANCEL_TRIES = 40

MOST_GUESTS = 4
GUEST_BYTES = 512 << 20
GUEST_LIMITS = {
    "max_memory_usage": GUEST_BYTES,
    "max_bytes_before_external_group_by": GUEST_BYTES // 4,
    "max_bytes_before_external_sort": GUEST_BYTES // 4,
    "max_bytes_ratio_before_external_group_by": 0,
    "max_bytes_ratio_before_external_sort": 0,
    "max_block_size": 8192,  # So that an export of wide rows fits.
    "max_threads": min(os.cpu_count() or 1, 4),
}
_LIFTED_LIMIT = re.compile(r"\b(max_memory_usage|max_untracked_memory|max_result_bytes|profile|compatibility) = ")

log = logging.getLogger(__name__)


class Host:
    """Answers read-only statements on a socket that only the owner can open, for as long as it is entered."""

    def __init__(self, db: Database, directory: Path) -> None:
        self._db = db
        self._path = socket_path(directory)
        self._seats = threading.Semaphore(MOST_GUESTS)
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
                with closing(self._result(request, tag)) as chunks:
                    for chunk in chunks:
                        send(connection, Frame.DATA, chunk)
            except SidxError as error:
                send(connection, Frame.ERROR, json.dumps([str(error), getattr(error, "code", None)]).encode())
            else:
                send(connection, Frame.END)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)

    def _result(self, request: dict[str, Any], tag: str) -> Generator[bytes, None, None]:
        """Runs in this process's memory, so within limits that the guest cannot lift."""
        sql = reading_statement(self._db, request["sql"])
        if lifted := _lifted_limit(sql):
            raise QueryError(f"a query cannot set {lifted} while another process holds the database")
        settings = {**request["settings"], **GUEST_LIMITS, "log_comment": tag}
        if request["format"] == WHOLE_RESULT:
            settings["max_result_bytes"] = GUEST_BYTES // 16
        if not self._seats.acquire(timeout=PATIENCE_SECONDS):
            raise DatabaseError(f"{self._db.name} is answering {MOST_GUESTS} other queries. Try again when one ends")
        try:
            yield from self._db.stream(sql, request["format"], request["parameters"], settings)
        except DatabaseError as error:
            if error.code != "MEMORY_LIMIT_EXCEEDED":
                raise
            raise DatabaseError(
                f"{self._db.name}: a query may use {GUEST_BYTES >> 20} MiB while another process holds the database, "
                "and this one needs more. Narrow it, or run it when that process has ended",
                error.code,
            ) from None
        finally:
            self._seats.release()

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


def _lifted_limit(sql: str) -> str | None:
    clauses = re.findall(r"\bSETTINGS .*", without_quoted(sql))
    return next((found[1] for clause in clauses if (found := _LIFTED_LIMIT.search(clause))), None)


def _start(work: Callable[..., None], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="sidx-relay", daemon=True)
    thread.start()
    return thread
