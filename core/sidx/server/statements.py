"""Runs the statements of other processes. Only the owner's socket has this path, since SQL can reach the host."""

import asyncio
import json
import os
import re
import secrets
import threading
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from sidx.database.connection import Database
from sidx.database.embedded import Embedded
from sidx.database.engine import WHOLE_RESULT
from sidx.database.guest import arrow_stream
from sidx.database.reading import reading_statement, without_quoted
from sidx.database.wire import HEADER, PATIENCE_SECONDS, Frame
from sidx.errors import DatabaseError, DatabaseUnavailableError, QueryError, SidxError

MOST_READERS = 4
READER_BYTES = 512 << 20
READER_LIMITS = {
    "max_memory_usage": READER_BYTES,
    "max_bytes_before_external_group_by": READER_BYTES // 4,
    "max_bytes_before_external_sort": READER_BYTES // 4,
    "max_bytes_ratio_before_external_group_by": 0,
    "max_bytes_ratio_before_external_sort": 0,
    "max_block_size": 8192,  # So that an export of wide rows fits.
    "max_threads": min(os.cpu_count() or 1, 4),
}
_LIFTED_LIMIT = re.compile(r"\b(max_memory_usage|max_untracked_memory|max_result_bytes|profile|compatibility) = ")
_LOOK_SECONDS = 0.05
_MOST_THREADS = 512

Chunks = Generator[bytes | memoryview, None, None]


class Statements:
    """A job's statements run as they would in its own process. Those of a mere reader run within limits."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._seats = threading.Semaphore(MOST_READERS)
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "sidx-guest")
        self._databases: dict[bool, Database] = {}
        self._opened = ExitStack()
        self._guard = threading.Condition()
        self._running, self._is_closing = 0, False

    def close(self) -> None:
        """Cancels the reads, which can be made again, and waits for the writes."""
        with self._guard:
            self._is_closing = True
            self._guard.wait_for(lambda: not self._running)
        self._threads.shutdown()
        self._opened.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = bytearray()
            async for piece in Request(scope, receive).stream():
                body += piece
        except ClientDisconnect:
            return
        with self._guard:
            self._running += (is_open := not self._is_closing)
        if not is_open:
            await Response(status_code=503)(scope, receive, send)
            return
        try:
            end = body.index(b"\n")
            await self._attend(json.loads(body[:end]), memoryview(body)[end + 1 :], receive, send)
        finally:
            with self._guard:
                self._running -= 1
                self._guard.notify_all()

    async def _attend(self, request: dict[str, Any], data: memoryview, receive: Receive, send: Send) -> None:
        """Has one request answered, and cancels it if its process leaves first."""
        loop, is_read = asyncio.get_running_loop(), request["kind"] == "read"
        is_over = has_ended = False
        sending: Future[None] = Future()
        # Connections that write are kept for each set of settings, so those of a job share their tag.
        tag = secrets.token_hex(8) if is_read else request["job"]

        async def put(frame: Frame, payload: bytes | memoryview) -> None:
            body = HEADER.pack(frame, len(payload)) + payload
            await send({"type": "http.response.body", "body": body, "more_body": frame == Frame.DATA})

        def emit(frame: Frame, payload: bytes | memoryview = b"") -> None:
            nonlocal sending, has_ended
            has_ended = frame != Frame.DATA
            if is_over:
                raise CancelledError
            (sending := asyncio.run_coroutine_threadsafe(put(frame, payload), loop)).result()

        await send({"type": "http.response.start", "status": 200})
        answer = asyncio.wrap_future(self._threads.submit(self._answer, self._result(request, data, tag), emit))
        leaving: asyncio.Future[Any] = asyncio.ensure_future(receive())
        while not (answer.done() or leaving.done() or (is_read and self._is_closing)):
            await asyncio.wait([answer, leaving], timeout=_LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        is_over = True
        leaving.cancel()
        # Again and again, because the statement may not have started yet.
        while not (await asyncio.wait([answer], timeout=_LOOK_SECONDS))[0]:
            sending.cancel()
            # A reply's own end looks like a process that leaves, and the tag may be that of its other statements.
            if not has_ended:
                await asyncio.wrap_future(self._threads.submit(lambda: self._database(True).engine.cancel(tag)))
        await answer

    def _answer(self, result: Chunks, emit: Callable[..., None]) -> None:
        with suppress(CancelledError):
            try:
                with closing(result):
                    for chunk in result:
                        emit(Frame.DATA, chunk)
            except SidxError as error:
                may_pass = isinstance(error, DatabaseUnavailableError)
                emit(Frame.OUTAGE if may_pass else Frame.ERROR, json.dumps([str(error), error.code]).encode())
            else:
                emit(Frame.END)

    def _result(self, request: dict[str, Any], data: memoryview, tag: str) -> Chunks:
        kind, sql, settings = request["kind"], request["sql"], {**request["settings"], "log_comment": tag}
        if kind == "read" and request["job"]:
            yield from self._database(True).stream(sql, request["format"], request["parameters"], settings)
        elif kind == "read":
            yield from self._within_limits(sql, request["format"], request["parameters"], settings)
        elif not request["job"]:
            raise DatabaseError(f"{self._directory} was opened for reading", "READONLY")
        elif kind == "transform":
            yield arrow_stream(self._database(False).transform(sql, request["structure"], [data], settings))
        else:
            self._write(kind, sql, data, settings)

    def _write(self, kind: str, sql: str, data: memoryview, settings: dict[str, Any]) -> None:
        db = self._database(False)
        assert isinstance(db.engine, Embedded)
        with db.engine.memory.sharing():
            if kind == "command":
                db.command(sql, settings)
            else:
                import pyarrow

                db.insert(sql, pyarrow.ipc.open_stream(pyarrow.py_buffer(data)).read_all())

    def _within_limits(self, sql: str, fmt: str, parameters: dict[str, str], settings: dict[str, Any]) -> Chunks:
        """It runs in this process's memory, so within limits that the reader cannot lift."""
        db = self._database(True)
        if lifted := _lifted_limit(sql := reading_statement(db, sql)):
            raise QueryError(f"a query cannot set {lifted} while another process holds the database")
        settings |= READER_LIMITS | ({"max_result_bytes": READER_BYTES // 16} if fmt == WHOLE_RESULT else {})
        if not self._seats.acquire(timeout=PATIENCE_SECONDS):
            raise DatabaseUnavailableError(
                f"{db.name} is answering {MOST_READERS} other queries. Try again when one ends"
            )
        try:
            yield from db.stream(sql, fmt, parameters, settings)
        except DatabaseError as error:
            if error.code != "MEMORY_LIMIT_EXCEEDED":
                raise
            raise DatabaseError(
                f"{db.name}: a query may use {READER_BYTES >> 20} MiB while another process holds the database, "
                "and this one needs more. Narrow it, or run it when that process has ended",
                error.code,
            ) from None
        finally:
            self._seats.release()

    def _database(self, read_only: bool) -> Database:
        """Connections of their own, since the holder's may only read."""
        with self._guard:
            if read_only not in self._databases:
                db = Database(Embedded(str(self._directory), read_only), read_only)
                self._databases[read_only] = self._opened.enter_context(db)
            return self._databases[read_only]


def _lifted_limit(sql: str) -> str | None:
    clauses = re.findall(r"\bSETTINGS .*", without_quoted(sql))
    return next((found[1] for clause in clauses if (found := _LIFTED_LIMIT.search(clause))), None)
