"""`/stream`: the changes as server-sent events."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Hashable
from contextlib import AsyncExitStack, suppress

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from sidx.server import openapi
from sidx.server.catalogue import Snapshot
from sidx.server.errors import RequestError, echo, nearest
from sidx.server.service import Service
from sidx.server.stream.changes import MOST_TABLES, POLL_SECONDS, SHARED_POLL_SECONDS, Change, Stream
from sidx.server.stream.feed import Feed, UnreadError

PATH = "/stream"
QUIET_SECONDS = 15.0
"""After so long a comment is sent, or a proxy would close the connection."""

_MEDIA_TYPE = "text/event-stream"
_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_TEXT = {"type": "string"}
_PARAMETERS: dict[str, tuple[openapi.Json, str]] = {
    "tables": (_TEXT, f"Up to {MOST_TABLES} names, with commas between."),
    "after": (_TEXT, "The id of the last event that was applied. The header `Last-Event-ID` overrides it."),
    "from": (_TEXT | {"pattern": "^(now|[0-9]{1,10})$"}, "Without a cursor: the first ledger, or `now`."),
    "wait": ({"type": "boolean", "default": True}, "With false, the stream ends once it has sent all there is."),
}
OPERATION = openapi.operation(
    "stream",
    "The events `rows` and `retract`. A client that applies them holds exactly the tables.",
    {"200": {"description": "Server-sent events.", "content": {_MEDIA_TYPE: {}}}},
    [
        {"name": name, "in": "query", "schema": schema, "description": doc, "required": name == "tables"}
        for name, (schema, doc) in _PARAMETERS.items()
    ],
)

log = logging.getLogger(__name__)


async def stream(request: Request) -> Response:
    given = request.query_params
    for name in given:
        if name not in _PARAMETERS:
            raise RequestError(400, "bad_parameter", f"there is no parameter {echo(name)}{nearest(name, _PARAMETERS)}")
        if len(given.getlist(name)) > 1:
            raise RequestError(400, "bad_parameter", f"`{name}` is given twice")
    if (wait := given.get("wait", "true")) not in ("true", "false"):
        raise RequestError(400, "bad_parameter", f"`wait` is true or false, not {echo(wait)}")
    if not hasattr(state := request.app.state, "hub"):
        state.hub = Hub(state.service)
    hub: Hub = state.hub
    tables = [name for name in given.get("tables", "").split(",") if name]
    after = request.headers.get("last-event-id") or given.get("after")
    opened = await hub.service.run(lambda _: Stream(hub.feed, tables, after, given.get("from")))
    events = hub.events(opened, wait == "true") if request.method == "GET" else iter(())
    return StreamingResponse(events, headers=_HEADERS, media_type=_MEDIA_TYPE)


class Hub:
    """The streams of one server. One task watches the database for all of them, while there are any."""

    def __init__(self, service: Service) -> None:
        self.service, self.feed = service, Feed(service.catalogue, service.database, service.seconds)
        self._streams = 0
        self._watching: asyncio.Task[None] | None = None
        self._failure: RequestError | None = None
        self._news = asyncio.Event()
        self._reading: dict[Hashable, asyncio.Task[None]] = {}
        self._history = asyncio.Lock()

    async def events(self, stream: Stream, wait: bool) -> AsyncIterator[bytes]:
        self._streams += 1
        if not self._watching or self._watching.done():
            self._failure, self._watching = None, asyncio.create_task(self._watch())
        try:
            while True:
                news = self._news
                if change := await self._next(stream):
                    yield change.as_event()
                    del change
                    yield b""  # Returns once the client has taken the event, so a slow one holds no second.
                elif not (wait or stream.is_settling):
                    return
                elif not await _is_set(news, SHARED_POLL_SECONDS if stream.is_settling else QUIET_SECONDS):
                    yield b":\n\n"
        except RequestError as error:
            data = json.dumps({"error": str(error), "code": error.code, "status": error.status})
            yield f"event: failure\ndata: {data}\n\n".encode()
        finally:
            self._streams -= 1

    async def _next(self, stream: Stream) -> Change | None:
        while not self._failure:
            try:
                return stream.next()
            except UnreadError as error:
                key = error.key
                if key not in self._reading:
                    self._reading[key] = asyncio.create_task(self._read(error))
                    self._reading[key].add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._reading[key])
        raise RequestError(self._failure.status, self._failure.code or "", str(self._failure))

    async def _read(self, unread: UnreadError) -> None:
        """Streams that are far behind take one seat between them, and leave the others to pages and to the tip."""
        try:
            async with self._history if unread.is_history else AsyncExitStack():
                await self.service.run(lambda _: unread.read())
        finally:
            del self._reading[unread.key]

    async def _watch(self) -> None:
        seen: Snapshot | None = None
        writes: int | None = None
        while self._streams and not self._failure:
            try:
                now = seen.db.engine.memory.writes if seen else None
                if now is None or now != writes:
                    before, seen, writes = seen, await self.service.run(lambda _: self.feed.refresh()), now
                    if seen is not before:
                        self._tell()
            except RequestError as error:
                if error.code != "busy":
                    self._failure = error
                    self._tell()
            except Exception:  # Or every stream would go quiet, as if nothing were new.
                log.exception("the streams cannot watch the database")
                self._failure = RequestError(500, "failed", "the server cannot watch the database")
                self._tell()
            await asyncio.sleep(SHARED_POLL_SECONDS if writes is None else POLL_SECONDS)

    def _tell(self) -> None:
        news, self._news = self._news, asyncio.Event()
        news.set()


async def _is_set(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
