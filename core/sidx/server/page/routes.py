"""The paths of the pages."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Scope

from sidx.audit.coverage import extent
from sidx.chain import LAKE
from sidx.errors import SettingsError
from sidx.server.errors import RequestError, echo, nearest
from sidx.server.filters import PAGING
from sidx.server.page.addresses import MOST_COUNTED, Address
from sidx.server.page.overview import Overview, plugins_of
from sidx.server.page.reading import Excerpt, Reader, order_of, stored_rows
from sidx.server.page.rendering import PREFIX, render, url
from sidx.server.service import Service
from sidx.text import bare, did_you_mean

TABLE_ROWS, MOST_ROWS = 50, 200
_LONGEST_SEARCH = 300


def front(request: Request, reader: Reader) -> Response:
    state = request.app.state
    overview: Overview | None = getattr(state, "overview", None)
    if overview is None or overview.snapshot is not reader.snapshot:
        overview = Overview.read(reader)
        # What a busy moment left unread is tried again.
        is_read = overview.failures is not None and not any(each.refusal for each in overview.latest)
        state.overview = overview if is_read else None
    closed = overview.last_close_time
    lag = max((datetime.now(UTC) - closed).total_seconds(), 0) if closed else None
    window, problems = extent(overview.lake.window), state.service.health().problems()
    return _page("front", request, reader, overview=overview, lag=lag, window=window, problems=problems)


def plugin(request: Request, reader: Reader) -> Response:
    name, plugins = request.path_params["name"], {each.name: each for each in plugins_of(reader.snapshot)}
    if name not in plugins:
        raise RequestError(404, "unknown_plugin", f"no plugin {echo(name)} is active here{nearest(name, plugins)}")
    # A view may add up all of history, so it is read only when it is opened.
    latest = [reader.preview(table) for table in plugins[name].tables if table.kind == "table"]
    return _page("plugin", request, reader, plugin=plugins[name], latest=latest)


def table(request: Request, reader: Reader) -> Response:
    shown, given = reader.snapshot.table(request.path_params["name"]), request.query_params
    # The form for a new filter. No column's name starts with `_`.
    parameters = [(name, value) for name, value in given.multi_items() if not name.startswith("_")]
    filters = [each for each in parameters if each[0] not in PAGING]
    order = [each for each in parameters if each[0] == "order"]
    if column := given.get("_column"):
        operator = given.get("_operator", "eq")
        name = column if operator == "eq" and column not in PAGING else f"{column}.{operator}"
        return RedirectResponse(url("table", shown.name, [*filters, (name, given.get("_value", "")), *order]), 303)
    status, excerpt = 200, Excerpt(shown, filters, reader.snapshot.whole(shown))
    try:
        if re.fullmatch("[0-9]{1,9}", limit := given.get("limit", "")) and int(limit) > MOST_ROWS:
            raise RequestError(400, "bad_parameter", f"a page shows up to {MOST_ROWS} rows. The API gives more")
        excerpt = reader.page(shown, parameters, TABLE_ROWS)
    except RequestError as error:
        status = 200 if shown.arguments and not parameters else error.status
        excerpt = Excerpt(shown, filters, excerpt.whole, refusal=str(error))
    kept = [each for each in parameters if each[0] != "after"]
    direction = given.get("order", order_of(reader.snapshot, shown))
    return _page("table", request, reader, status=status, excerpt=excerpt, filters=filters, kept=kept, order=direction)


def address(request: Request, reader: Reader) -> Response:
    if (parsed := _address_in(request.path_params["text"], reader)) != request.path_params["text"]:
        return RedirectResponse(url("address", parsed), 303)
    return _page("address", request, reader, address=Address.read(reader, parsed), most_counted=MOST_COUNTED)


def search(request: Request, reader: Reader) -> Response:
    tables, chain = reader.snapshot.tables, reader.snapshot.db.chain
    word = bare(text := request.query_params.get("q", "")[:_LONGEST_SEARCH]).lower()
    names = {each.plugin: "plugin" for each in tables.values() if each.plugin} | dict.fromkeys(tables, "table")
    if not word:
        target = "/"
    elif word in names:
        target = url(names[word], word)
    elif re.fullmatch("[0-9][0-9,]{0,12}", word):
        headers = reader.snapshot.table(chain.tables[0].name)
        target = url("table", headers.name, [(headers.key[0], word.replace(",", ""))])
    elif re.fullmatch("(0x)?[0-9a-f]{64}", word):
        digits = "0x" * ("0x" in chain.address_pattern) + word[-64:]
        target = url("table", chain.parties[0].table.name, [(chain.naming.name("tx_hash"), digits)])
    elif re.fullmatch(r"\w{,30}", word) and not word.startswith("0x"):
        kinds = f"an address, a transaction's hash, a {chain.unit}, a table or a plugin"
        hint = did_you_mean(word, names)
        raise RequestError(404, "not_found", f"{echo(text)} is not {kinds}{f'; {hint}' if hint else ''}")
    else:
        target = url("address", _address_in(text, reader))
    return RedirectResponse(target, 303)


def _address_in(text: str, reader: Reader) -> str:
    try:
        return reader.snapshot.db.chain.parse_address(text[:_LONGEST_SEARCH])
    except SettingsError as error:
        raise RequestError(400, "bad_address", str(error)) from None


def _page(template: str, request: Request, reader: Reader, **values: Any) -> Response:
    snapshot, db = reader.snapshot, reader.snapshot.db
    return render(
        template,
        snapshot=snapshot,
        chain=db.chain,
        network=next((name for name, known in db.chain.networks.items() if known == db.passphrase), db.passphrase),
        held=extent(snapshot.owners[LAKE].spans),
        stored_rows=partial(stored_rows, snapshot),
        query=request.query_params,
        **values,
    )


def _route(path: str, answer: Callable[[Request, Reader], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        service: Service = request.app.state.service
        return await service.run(lambda snapshot: answer(request, Reader(snapshot, service.seconds)))

    return Route(path, endpoint)


ROUTES = [
    _route("/", front),
    _route(f"{PREFIX}/search", search),
    _route(f"{PREFIX}/plugin/{{name}}", plugin),
    _route(f"{PREFIX}/table/{{name}}", table),
    _route(f"{PREFIX}/address/{{text}}", address),
]


def is_for_people(scope: Scope) -> bool:
    """Whether an error is to be told as a page. The port for metrics has none."""
    path = scope["path"]
    return (path in ("/", PREFIX) or path.startswith(f"{PREFIX}/")) and ROUTES[0] in scope["app"].routes
