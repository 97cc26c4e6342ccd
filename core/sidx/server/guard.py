"""Who may ask: the token, the host that a request names, and the origin of the page that makes it."""

import base64
import re
import secrets
from dataclasses import dataclass, field
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sidx.server.errors import RequestError, echo
from sidx.server.page.rendering import error_page
from sidx.server.page.routes import is_for_people

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d*)?")


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()
    """Those of other sites' pages that may read replies, or `*`."""
    hosts: frozenset[str] | None = None
    """The names that a request may have for the server, beside loopback's own. None allows any."""


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refusal(scope: Scope, error: RequestError, headers: dict[str, str] | None = None) -> Response:
    if is_for_people(scope):
        return error_page(error, headers)
    return JSONResponse({"error": str(error), "code": error.code}, error.status, headers)


class Guard:
    """Stands before every route."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_as_data(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Content-Type-Options"] = "nosniff"
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_as_data)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        access, host, origin = self._access, headers.get("host", "").lower(), headers.get("origin")
        name = (found[1] or found[2]) if (found := _HOST.fullmatch(host)) else ""
        # Any site can point a name of its own at loopback, and its pages would then be of the same origin.
        if access.hosts is not None and not (is_loopback(name) or name in access.hosts):
            cause = f"this server does not answer for the host {echo(host)}. Behind a proxy, add it to serve_hosts"
            return refusal(scope, RequestError(403, "foreign_host", cause))
        if origin and origin.partition("://")[2] != host and not {origin, "*"} & set(access.origins):
            cause = f"pages of {echo(origin)} may not use this server. To let them, add that to serve_origins"
            return refusal(scope, RequestError(403, "foreign_origin", cause))
        if access.token and not secrets.compare_digest(_token_in(headers), access.token.encode()):
            cause = "this server needs its token, in the header `Authorization: Bearer TOKEN`"
            scheme = "Basic" if "text/html" in headers.get("accept", "") else "Bearer"
            return refusal(scope, RequestError(401, "bad_token", cause), {"WWW-Authenticate": f'{scheme} realm="sidx"'})
        return None


def _token_in(headers: Headers) -> bytes:
    """A browser asks for a user and a password, and the token is then the password."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
