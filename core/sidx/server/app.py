"""The routes, and the application that is made of them."""

import json
import time
from collections.abc import Sequence
from http import HTTPStatus

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sidx.server import openapi
from sidx.server.catalogue import Snapshot
from sidx.server.errors import RequestError, echo, nearest
from sidx.server.filters import listing_of
from sidx.server.guard import Access, Guard, refusal
from sidx.server.page import routes as pages
from sidx.server.paging import read_page
from sidx.server.service import Service
from sidx.server.stream import events

JSON = "application/json"

DOCUMENTED: dict[str, openapi.Json] = {events.PATH: events.OPERATION}
"""The OpenAPI entries of paths that `openapi.document` does not know."""


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def tables(request: Request) -> Response:
    def listed(snapshot: Snapshot) -> Response:
        entries = [openapi.described(snapshot, table) for table in snapshot.tables.values()]
        return JSONResponse({"chain": snapshot.db.chain.name, "network": snapshot.db.passphrase, "tables": entries})

    return await service_of(request).run(listed)


async def rows(request: Request) -> Response:
    service = service_of(request)

    def page(snapshot: Snapshot) -> Response:
        listing = listing_of(snapshot.table(request.path_params["name"]), request.query_params.multi_items())
        return Response(read_page(snapshot, listing, service.seconds).as_json(), media_type=JSON)

    return await service.run(page)


async def document(request: Request) -> Response:
    has_token = bool(request.app.state.access.token)
    return await service_of(request).run(
        lambda snapshot: JSONResponse(openapi.document(snapshot.tables.values(), has_token, DOCUMENTED))
    )


def health(request: Request) -> Response:
    found = service_of(request).health().health()
    return Response(json.dumps(found), 200 if found["healthy"] else 503, media_type=JSON)


def metrics(request: Request) -> Response:
    return Response(service_of(request).health().metrics(), media_type=CONTENT_TYPE_LATEST)


MONITORING = [Route("/health", health), Route("/metrics", metrics)]
ROUTES = [Route("/tables", tables), Route("/tables/{name}", rows), Route("/openapi.json", document), *MONITORING]
"""All but the owner's. A route reads through `service_of(request).run`, and refuses by raising `RequestError`."""
ROUTES += [Route(events.PATH, events.stream), *pages.ROUTES]


def application(service: Service, routes: Sequence[Route], access: Access) -> Starlette:
    sharing = Middleware(CORSMiddleware, allow_origins=access.origins, allow_headers=["Authorization", "Last-Event-ID"])
    app = Starlette(
        routes=routes,
        # A browser's preflight has no token.
        middleware=[Middleware(_Counter, service), *[sharing] * bool(access.origins), Middleware(Guard, access)],
        exception_handlers={RequestError: _refuse, HTTPException: _refuse},
    )
    app.state.service, app.state.access, app.router.redirect_slashes = service, access, False
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestError):
        return refusal(
            request.scope, error, {"Retry-After": "1"} if error.status == HTTPStatus.SERVICE_UNAVAILABLE else None
        )
    assert isinstance(error, HTTPException)
    if error.status_code != HTTPStatus.NOT_FOUND:
        cause = RequestError(error.status_code, "bad_method", f"this path does not take {request.method}")
        return refusal(request.scope, cause, dict(error.headers or {}))
    path, known = request.scope["path"], (route.path for route in request.app.routes)
    return refusal(
        request.scope, RequestError(404, "unknown_path", f"there is no path {echo(path)}{nearest(path, known)}")
    )


class _Counter:
    """Counts replies by status, and times each up to its first byte."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["method"] == "GET":
                self._service.health().request_seconds.labels(message["status"]).observe(time.monotonic() - started)
            await send(message)

        await self._app(scope, receive, counted)
