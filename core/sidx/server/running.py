"""Runs an application on a socket, on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp

_PLAIN: dict[str, Any] = {
    "interface": "asgi3",
    "http": "h11",
    "ws": "none",
    "lifespan": "off",
    "log_config": None,
    "access_log": False,
    "server_header": False,
    "proxy_headers": False,
    "timeout_graceful_shutdown": 1,
}


@contextmanager
def running(app: ASGIApp, listener: socket.socket, **options: Any) -> Iterator[None]:
    """The socket listens already, so a client need not wait for the thread to start."""
    server = uvicorn.Server(uvicorn.Config(app, **_PLAIN | options))

    async def serve() -> None:
        await server.serve([listener])
        for connection in list(server.server_state.connections):
            connection.transport.abort()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="sidx-server", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
