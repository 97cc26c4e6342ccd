"""Serves on a TCP port, to clients that may be anyone."""

import asyncio
import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from starlette.routing import Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from sidx.errors import SettingsError
from sidx.server.app import MONITORING, ROUTES, application
from sidx.server.guard import Access, is_loopback
from sidx.server.running import running
from sidx.server.service import Service
from sidx.server.stream import events
from sidx.settings import Settings

SLOW_SECONDS = 30.0
"""For a client to send a request, and to take what has been sent to it."""
WAITING_BYTES = 64 << 20
"""Of replies that clients have not taken yet, all together."""
MOST_CONNECTIONS = 800
"""Well under the usual limit of 1,024 open files, which the writer needs too."""

log = logging.getLogger(__name__)


@contextmanager
def serving(service: Service, settings: Settings, host: str, port: int, public: bool) -> Iterator[str]:
    """Serve the tables during the block. Gives the URL, whose port the system picks if `port` is 0."""
    with _serving(service, ROUTES, settings, host, port, settings.serve_token, public) as url:
        log.info("serving tables on %s", url)
        yield url


@contextmanager
def serving_metrics(service: Service, settings: Settings, host: str, port: int) -> Iterator[str]:
    with _serving(service, MONITORING, settings, host, port, None, public=True) as url:
        log.info("serving /metrics and /health on %s port %s", host, url.rpartition(":")[2])
        yield url


@contextmanager
def _serving(
    service: Service, routes: Sequence[Route], settings: Settings, host: str, port: int, token: str | None, public: bool
) -> Iterator[str]:
    try:
        if not 0 <= port <= 65535:
            raise OverflowError("a port is a number from 0 to 65535")
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if not ((is_private := is_loopback(str(address[0]))) or token or public):
            raise SettingsError(
                f"{host or address[0]} is not a loopback address, so other machines could read every table. "
                "Set a token in SIDX_SERVE_TOKEN, or say --public"
            )
        listener = socket.create_server(address, family=family, backlog=MOST_CONNECTIONS)
    except (OSError, OverflowError, UnicodeError) as error:
        raise SettingsError(f"cannot serve on {host} port {port}: {error}") from None
    hosts = frozenset(name.lower() for name in (host, *settings.serve_hosts)) if is_private else None
    app = application(service, routes, Access(token, settings.serve_origins, hosts))
    with listener, running(app, listener, http=_Impatient):
        name = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
        yield f"http://{name}:{listener.getsockname()[1]}"


class _Impatient(H11Protocol):
    """Drops a client that is slow to ask or to read. uvicorn would keep its connection and its reply for ever."""

    _asking: asyncio.TimerHandle | None = None
    _reading: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio would do this, had the listener been made with the protocol's number.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_request()
        if len(self.connections) > MOST_CONNECTIONS:
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for timer in filter(None, (self._asking, self._reading)):
            timer.cancel()

    def on_response_complete(self) -> None:
        self._await_request()
        super().on_response_complete()

    def shutdown(self) -> None:
        super().shutdown()
        if self.cycle and self.scope["path"] == events.PATH:  # It would never end.
            self.transport.abort()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._reading = self.loop.call_later(SLOW_SECONDS, self.transport.abort)
        behind = [each for each in self.connections if isinstance(each, _Impatient) and each._reading]
        waiting = 0
        for each in sorted(behind, key=lambda each: each._reading.when() if each._reading else 0, reverse=True):
            if waiting > WAITING_BYTES:
                each.transport.abort()
            waiting += each.transport.get_write_buffer_size()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._reading:
            self._reading.cancel()
            self._reading = None

    def _await_request(self) -> None:
        answered = self.cycle

        def drop_if_silent() -> None:
            if self.cycle is answered:
                self.transport.abort()

        if self._asking:
            self._asking.cancel()
        self._asking = self.loop.call_later(SLOW_SECONDS, drop_if_silent)
